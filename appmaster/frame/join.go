package frame

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
)

// JoinType says which rows a join gives.
type JoinType string

// The types of join.
const (
	Inner JoinType = "inner" // the pairs that match
	Left  JoinType = "left"  // and the left rows that have no match, with nulls
	Right JoinType = "right" // and the right rows that have no match
	Full  JoinType = "full"  // and the rows of both sides that have none
	Semi  JoinType = "semi"  // just the left rows that have a match
	Anti  JoinType = "anti"  // just the left rows that have none
)

// Join joins df, the left side, with other. on is any condition, or a name or []string of columns that both sides have:
// those must be equal, and come out once, first. The planner picks the order of joins and what to broadcast.
func (df *DataFrame) Join(other *DataFrame, on any, how JoinType) *DataFrame {
	return df.derive(func(left *scope) (_ relation, err error) {
		if known := []JoinType{Inner, Left, Right, Full, Semi, Anti}; !slices.Contains(known, how) {
			return relation{}, fmt.Errorf("%q is not a type of join; use one of %q", how, known)
		}
		right := &scope{analysis: left.analysis}
		if right.relation, err = other.resolve(left.analysis); err != nil {
			return relation{}, err
		}
		switch on := on.(type) {
		case string:
			return joinUsing(left, right, []string{on}, how)
		case []string:
			return joinUsing(left, right, on, how)
		case Column:
			condition, err := beside(left, right).bindCondition(on)
			return join(left, right, []*expr.Expr{condition}, how).relation, err
		}
		return relation{}, fmt.Errorf("it joins on a Column, a name or a []string, not a %T", on)
	})
}

// CrossJoin pairs every row of df with every row of other.
func (df *DataFrame) CrossJoin(other *DataFrame) *DataFrame { return df.Join(other, []string{}, Inner) }

func beside(left, right *scope) *scope {
	return &scope{analysis: left.analysis, relation: relation{
		fields: slices.Concat(left.fields, right.fields), hidden: slices.Concat(left.hidden, right.hidden),
	}}
}

func join(left, right *scope, conditions []*expr.Expr, how JoinType) *scope {
	op, inputs := plan.Join{Type: plan.JoinType(how), Conditions: conditions}, []*plan.Node{left.node, right.node}
	if how == Right {
		op.Type = plan.Left
		slices.Reverse(inputs)
	}
	if !op.Type.HasPairs() {
		right = &scope{}
	}
	joined := beside(left, right)
	joined.node = plan.New(op, nil, inputs...)
	return joined
}

func joinUsing(left, right *scope, names []string, how JoinType) (relation, error) {
	var (
		keys       [2][]field
		conditions []*expr.Expr
	)
	for k, name := range names {
		for i, side := range []*scope{left, right} {
			f, err := side.find(reference{name: name})
			if err != nil {
				return relation{}, fmt.Errorf("on the %s: %w", []string{"left", "right"}[i], err)
			}
			keys[i] = append(keys[i], f)
		}
		equal, err := expr.Call(expr.OpEqual, keys[0][k].column, keys[1][k].column)
		if err != nil {
			return relation{}, err
		}
		conditions = append(conditions, equal)
	}
	s, shown := join(left, right, conditions, how), slices.Clone(keys[0])
	for k, condition := range conditions {
		switch how {
		case Right:
			shown[k] = keys[1][k]
		case Full:
			either, err := expr.Call(expr.OpCoalesce, condition.Args...)
			if err != nil {
				return relation{}, err
			}
			shown[k] = field{name: shown[k].name, column: s.column(either, shown[k].name)}
		}
	}
	for _, f := range s.fields {
		if !slices.ContainsFunc(slices.Concat(keys[:]...), func(key field) bool { return key.column == f.column && key.name == f.name }) {
			shown = append(shown, f)
		}
	}
	return s.finish().showing(shown), nil
}
