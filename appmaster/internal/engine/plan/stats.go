package plan

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// valueStats are estimates of an expression's values.
type valueStats struct {
	origin    *Node   // where they come from
	domain    float64 // how many different ones there are at the origin
	known     bool    // whether domain is more than a guess
	fraction  float64 // of the domain that tests of this very column have left
	distinct  float64 // at most how many different ones are left
	low, high float64 // of values held in Ints; low > high if unknown
	width     float64 // bytes in memory
}

const wordBytes = 8

// stats estimates an expression of n's columns. A function of one column is taken to have as many values as it.
func (n *Node) stats(e *expr.Expr) valueStats {
	if e.IsColumn() {
		s := n.columnStats(e)
		s.distinct = max(1, min(s.distinct, n.Rows()))
		return s
	}
	s := n.guess(e.Type)
	if columns := expr.Columns(e); len(columns) == 1 {
		of := n.stats(columns[0])
		s.origin, s.domain, s.fraction, s.distinct = of.origin, of.domain, of.fraction, of.distinct
	}
	return s
}

func (n *Node) guess(t vector.Type) valueStats {
	const typicalText = 16
	s := valueStats{origin: n, domain: n.Rows(), distinct: n.Rows(), fraction: 1, low: 1, width: wordBytes}
	if t.Layout() >= vector.LayoutBytes {
		s.width += typicalText
	}
	return s
}

func (n *Node) columnStats(column *expr.Expr) valueStats {
	if at := expr.Position(n.Made, column.ID); at >= 0 {
		return n.madeStats(at)
	}
	side := vector.Bit(len(n.Inputs) == 2 && column.Within(n.Inputs[1].Columns))
	s := n.Inputs[side].stats(column)
	switch op := n.Op.(type) {
	case Filter:
		for _, condition := range op.Conditions {
			if tested := testedColumn(condition); tested != nil && tested.ID == column.ID {
				s.fraction *= s.selectivity(condition)
			}
		}
		s.distinct = min(s.distinct, s.domain*s.fraction)
	case Join:
		if k := slices.IndexFunc(op.Keys[side], column.Equal); k >= 0 && op.Type == Inner {
			s.distinct = min(s.distinct, n.Inputs[1-side].Rows())
		}
	}
	return s
}

func (n *Node) madeStats(at int) valueStats {
	s := n.guess(n.Made[at].Type)
	switch op := n.Op.(type) {
	case Compute:
		return n.Inputs[0].stats(op.Exprs[at])
	case Cached:
		return op.Body.stats()[at]
	case Shared:
		return op.Body.stats()[at]
	case Expand:
		for _, variant := range op.Variants {
			if variant[at].IsColumn() {
				return n.Inputs[0].stats(variant[at])
			}
		}
		s.domain, s.distinct = float64(len(op.Variants)), float64(len(op.Variants))
	case Range:
		first, last := float64(op.Start), float64(op.Start+(op.Count-1)*op.Step)
		s.low, s.high, s.known = min(first, last), max(first, last), true
	case Scan:
		if columns := op.Table.Stats().Columns; len(columns) > 0 {
			s.learn(columns[at])
		}
	}
	return s
}

func (s *valueStats) learn(stats source.ColumnStats) {
	if bounds := stats.Bounds; bounds != nil && len(bounds.Ints) == 2 && !bounds.IsWide() {
		s.low, s.high, s.known = float64(bounds.Ints[0]), float64(bounds.Ints[1]), true
		s.domain = min(s.domain, s.high-s.low+1)
	}
	if stats.Distinct > 0 {
		s.domain, s.known = min(s.domain, float64(stats.Distinct)), true
	}
	if stats.Width > 0 && s.width > wordBytes {
		s.width = wordBytes + float64(stats.Width)
	}
	s.distinct = s.domain
}

// The fractions of rows that are taken to pass a test of which nothing is known, and a match with unknown values.
const unknownSelectivity, matchSelectivity = 0.4, 0.1

// selectivity estimates the fraction of n's rows that pass a condition.
func (n *Node) selectivity(condition *expr.Expr) float64 {
	if column := testedColumn(condition); column != nil {
		return n.stats(column).selectivity(condition)
	}
	switch condition.Op {
	case expr.OpAnd:
		return n.selectivity(condition.Args[0]) * n.selectivity(condition.Args[1])
	case expr.OpOr:
		return 1 - (1-n.selectivity(condition.Args[0]))*(1-n.selectivity(condition.Args[1]))
	case expr.OpNot:
		return 1 - n.selectivity(condition.Args[0])
	case expr.OpNotEqual, expr.OpNotNull:
		return 1 - matchSelectivity
	case expr.OpLess, expr.OpLessEqual, expr.OpGreater, expr.OpGreaterEqual, expr.OpIn, expr.OpColumn:
		return unknownSelectivity
	case OpInKeys:
		return condition.Args[1].Value.Floats[0]
	}
	return matchSelectivity
}

// selectivity estimates the fraction of the values that pass a test against constants.
func (s valueStats) selectivity(condition *expr.Expr) float64 {
	switch condition.Op {
	case OpInKeys:
		return condition.Args[1].Value.Floats[0]
	case expr.OpEqual, expr.OpIn:
		each := matchSelectivity
		if s.known {
			each = 1 / s.domain
		}
		return min(1, each*float64(len(condition.Args)-1))
	}
	if column, low, high := expr.IntRange(condition); column != nil && s.low <= s.high {
		return max(0, min(float64(high), s.high)-max(float64(low), s.low)+1) / (s.high - s.low + 1)
	}
	return unknownSelectivity
}

// CheapestFirst orders conditions on n's rows by what each costs for a row that it drops. Those that can fail stay
// last, in their order, so that they see no row which a guard would drop.
func (n *Node) CheapestFirst(conditions []*expr.Expr) []*expr.Expr {
	const fewValues = 1000 // so few are likely in a dictionary
	ranks := map[*expr.Expr]float64{}
	for _, condition := range conditions {
		for _, column := range expr.Columns(condition) {
			s := n.stats(column)
			if s.known && s.domain < fewValues {
				s.width = wordBytes
			}
			ranks[condition] += s.width / max(0.01, 1-n.selectivity(condition))
		}
	}
	return slices.SortedStableFunc(slices.Values(conditions), func(a, b *expr.Expr) int {
		if a.CanFail() || b.CanFail() {
			return vector.Bit(a.CanFail()) - vector.Bit(b.CanFail())
		}
		return cmp.Compare(ranks[a], ranks[b])
	})
}
