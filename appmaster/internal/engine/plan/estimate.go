package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

func (n *Node) estimateRows() float64 {
	const elementsPerList, rounds = 4, 10
	rows := 0.0
	for _, input := range n.Inputs {
		rows += input.Rows()
	}
	switch op := n.Op.(type) {
	case Scan:
		rows = float64(op.Table.Stats().Rows)
	case Range:
		rows = float64(op.Count)
	case Values:
		rows = float64(op.Rows)
	case Checkpoint:
		rows = float64(op.Rows)
	case Cached:
		rows = op.Body.Root().Rows()
	case Shared:
		rows = op.Body.Root().Rows()
	case Recursion:
		rows = op.Anchor.Root().Rows() * rounds
	case Filter:
		for _, condition := range op.Conditions {
			rows *= n.Inputs[0].selectivity(condition)
		}
	case Aggregate:
		groups := 1.0
		for _, key := range op.Keys {
			groups *= n.Inputs[0].stats(key).distinct
		}
		rows = min(rows, groups)
	case Join:
		rows = n.joinRows(op)
	case Sort:
		rows = min(rows, cmp.Or(float64(op.Limit), rows))
	case Limit:
		rows = min(rows, float64(op.Rows))
	case Offset:
		rows -= float64(op.Rows)
	case Expand:
		rows *= float64(len(op.Variants))
	case Explode:
		rows *= elementsPerList
	}
	return min(max(rows, 1), math.MaxInt64) // a loop of joins would reach infinity
}

func (n *Node) joinRows(op Join) float64 {
	left, right := n.Inputs[0], n.Inputs[1]
	// Several keys between two tables are likely one compound key, which has no more values than a table has rows.
	type link struct {
		origins [2]*Node
		domain  float64
	}
	var links []link
	for k := range op.Keys[0] {
		a, b := left.stats(op.Keys[0][k]), right.stats(op.Keys[1][k])
		origins, domain := [2]*Node{a.origin, b.origin}, max(1, sharedDomain(a, b)*max(a.fraction, b.fraction))
		if at := slices.IndexFunc(links, func(l link) bool { return l.origins == origins }); at >= 0 {
			links[at].domain = max(links[at].domain, domain, min(links[at].domain*domain, a.origin.Rows(), b.origin.Rows()))
		} else {
			links = append(links, link{origins, domain})
		}
	}
	pairs := left.Rows() * right.Rows()
	for _, l := range links {
		pairs /= l.domain
	}
	for range op.Conditions {
		pairs *= unknownSelectivity
	}
	switch op.Type {
	case Left:
		return max(pairs, left.Rows())
	case Full:
		return max(pairs, left.Rows(), right.Rows())
	case Semi:
		return min(pairs, left.Rows())
	case Anti:
		return max(left.Rows()-pairs, left.Rows()/4)
	default:
		return pairs
	}
}

// sharedDomain is how many values two join keys range over. One that looks unique is taken to be what the other
// refers to.
func sharedDomain(a, b valueStats) float64 {
	const nearly = 0.9
	domain := max(a.domain, b.domain)
	for _, s := range []valueStats{a, b} {
		if s.domain >= nearly*s.origin.Rows() {
			domain = min(domain, s.domain)
		}
	}
	return domain
}

// KeyFraction estimates the fraction of n's rows whose key is among the values of from's key, of which there are rows.
func (n *Node) KeyFraction(key *expr.Expr, from *Node, fromKey *expr.Expr, rows float64) float64 {
	a, b := n.stats(key), from.stats(fromKey)
	if rows < from.Rows() || b.distinct >= from.Rows() {
		b.distinct = min(rows, b.domain*b.fraction)
	}
	return min(1, min(rows, b.distinct)/max(1, sharedDomain(a, b)*a.fraction))
}

// Width estimates the bytes that a row of these columns takes in memory.
func (n *Node) Width(columns []*expr.Expr) (bytes float64) {
	for _, column := range columns {
		bytes += n.stats(column).width
	}
	return max(bytes, 1)
}
