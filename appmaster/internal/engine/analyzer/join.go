package analyzer

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func hasCondition(_ *scope, op any, _ *ast.Expr) bool { return op.(ast.Join).On != nil }

// pairs is a scope with the fields of both inputs.
func (s *scope) pairs() *scope {
	left, right := s.inputs[0], s.inputs[1]
	both := beside(*left, *right)
	both.from = s.inputs
	return s.viewing(both)
}

// beside has the fields of both. Of the hidden ones, only the keys of joins stay in reach.
func beside(left, right relation) relation {
	keys := matching(slices.Concat(left.hidden, right.hidden), func(f *field) bool { return f.joinKey })
	return relation{fields: slices.Concat(left.fields, right.fields), hidden: keys}
}

func joinOn(s *scope, op ast.Join) (relation, error) {
	both := s.pairs()
	if err := checkUseOfIn(op.On); err != nil {
		return relation{}, err
	}
	op.On = s.withPlainNotIn(op)
	condition, err := both.bindOn(op.On)
	if err != nil {
		return relation{}, err
	}
	sides := [2]relation{*s.inputs[0], *s.inputs[1]}
	for _, p := range both.pending {
		if !p.addToEither(&sides) {
			return relation{}, fmt.Errorf("a subquery in a join's condition can't use both sides (%s.UNSUPPORTED_CORRELATED_EXPRESSION_IN_JOIN_CONDITION)", subqueryClass)
		}
	}
	if len(both.pending) > 0 && op.Type == ast.Inner { // where IN and EXISTS can be joins that only drop rows
		both = s.pairs()
		both.node = plan.New(plan.Join{Type: plan.Inner}, nil, s.inputs[0].node, s.inputs[1].node)
		err := both.restrict(op.On)
		return both.finish(), err
	}
	return s.join(sides[0], sides[1], op.Type, condition)
}

func (s *scope) bindOn(on *ast.Expr) (*expr.Expr, error) {
	condition, err := s.bindCondition(on)
	if err == nil && condition.Positional() {
		err = ast.Unsupportedf("a random number or a row's ID in a join's condition").Instead("compute it as a column first")
	}
	return condition, err
}

// addToEither puts what a join's condition needs on the side that has the columns for it, if one has.
func (p pending) addToEither(sides *[2]relation) bool {
	if compute, ok := p.op.(plan.Compute); ok {
		for i, e := range compute.Exprs {
			add := func(input *plan.Node) *plan.Node {
				return plan.New(plan.Compute{Exprs: []*expr.Expr{e}}, p.made[i:i+1], input)
			}
			if !(pending{attach: add, uses: expr.Columns(e)}).addToEither(sides) {
				return false
			}
		}
		return true
	}
	for i, side := range sides {
		if !slices.ContainsFunc(p.uses, func(column *expr.Expr) bool { return !column.Within(side.node.Columns) }) {
			sides[i].node = p.attach(side.node)
			return true
		}
	}
	return false
}

var equalities = []string{expr.OpEqual, expr.OpSame, expr.OpNotEqual}

// sameOnBothSides returns, for a join's df.Col("k") = df.Col("k") that can't be taken at its word, one k from each side.
func (s *scope) sameOnBothSides(call ast.Call, e *ast.Expr) (pair []*field) {
	if s.relation.tree != nil || len(s.from) != 2 || len(e.Args) != 2 || !slices.ContainsFunc(equalities, func(op string) bool { return sameFunction(call.Name, op) }) {
		return nil
	}
	var meant []*field
	for _, arg := range e.Args {
		c, _ := arg.Op.(ast.Column)
		if c.Of == nil {
			return nil
		}
		shown, _ := s.candidates(c)
		if len(shown) == 0 {
			return nil
		}
		meant = append(meant, shown...)
	}
	if len(meant) == 2 && meant[0] != meant[1] || slices.ContainsFunc(meant, func(f *field) bool { return f.origin != meant[0].origin }) {
		return nil
	}
	for _, side := range s.from {
		own := matching(side.fields, func(f *field) bool { return f.origin == meant[0].origin })
		if len(own) != 1 {
			return nil
		}
		pair = append(pair, own[0])
	}
	return pair
}

func isSameOnBothSides(s *scope, op any, e *ast.Expr) bool {
	return s.sameOnBothSides(op.(ast.Call), e) != nil
}

// equateSides is Spark's reading of such a condition, in a join of two frames that are made from one.
func equateSides(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	pair := s.sameOnBothSides(call, e)
	f, _ := function.Lookup(call.Name)
	return f.Call(s.context(nil), []function.Value{pair[0].value(), pair[1].value()})
}

func (s *scope) join(left, right relation, how ast.JoinType, conditions ...*expr.Expr) (relation, error) {
	for i, side := range []relation{left, right} {
		if !isPreserved(how, i) && s.outer.usesSoFar() > 0 && (plan.Subquery{Root: side.node}).Params() != nil {
			return relation{}, fmt.Errorf("that side of a %s join can't use an outer column (%s.ACCESSING_OUTER_QUERY_COLUMN_IS_NOT_ALLOWED)", how, subqueryClass)
		}
	}
	op, inputs := plan.Join{Type: plan.JoinType(how), Conditions: conditions}, []*plan.Node{left.node, right.node}
	switch how {
	case ast.Inner:
	case ast.Left:
		right = right.orNull()
	case ast.Right:
		op.Type, left = plan.Left, left.orNull()
		slices.Reverse(inputs)
	case ast.Full:
		left, right = left.orNull(), right.orNull()
	case ast.Semi, ast.Anti:
		right = relation{}
	default:
		known := []ast.JoinType{ast.Inner, ast.Left, ast.Right, ast.Full, ast.Semi, ast.Anti}
		return relation{}, fmt.Errorf("%q is not a type of join; use one of %q", how, known)
	}
	r := beside(left, right)
	r.node = plan.New(op, nil, inputs...)
	return r, nil
}

// isPreserved reports whether each row of input 0 or 1 can be joined by itself, without the rest of that input.
func isPreserved(how ast.JoinType, input int) bool {
	return how == ast.Inner || how != ast.Full && (input == 1) == (how == ast.Right)
}

func (r relation) orNull() relation {
	nullable := func(f *field) { f.nullable = true }
	return relation{fields: changed(r.fields, nullable), hidden: changed(r.hidden, nullable)}
}

// joinUsing shows each key once, first: the left's, or for a right join the right's, or for a full one either.
func joinUsing(s *scope, op ast.Join) (relation, error) {
	var (
		conditions []*expr.Expr
		keys       [2][]identity
	)
	if op.Natural {
		op.Using = namesOf(matching(s.fields, func(f *field) bool { return s.inputs[1].named(f.name) != nil && s.named(f.name) == f }))
	}
	for _, name := range op.Using {
		var pair [2]*expr.Expr
		for side, input := range s.inputs {
			f := input.named(name) // the first of several, as in Spark
			if f == nil {
				return relation{}, fmt.Errorf("on the %s: there is no column %q; the columns are %.2000q (UNRESOLVED_USING_COLUMN_FOR_JOIN)",
					[]string{"left", "right"}[side], name, namesOf(input.fields))
			}
			pair[side], keys[side] = f.column, append(keys[side], f.identity())
		}
		equal, err := s.mode().Call(expr.OpEqual, pair[:]...)
		if err != nil {
			return relation{}, err
		}
		conditions = append(conditions, equal)
	}
	r, err := s.join(*s.inputs[0], *s.inputs[1], op.Type, conditions...)
	if err != nil {
		return r, err
	}
	joined := s.viewing(r)
	var shown, hidden []*field
	for k := range conditions {
		var pair []*field // of which a semi or anti join has only the first
		for _, side := range keys {
			if at := slices.IndexFunc(r.fields, func(f *field) bool { return f.identity() == side[k] }); at >= 0 {
				pair = append(pair, r.fields[at])
			}
		}
		switch op.Type {
		case ast.Right:
			slices.Reverse(pair)
		case ast.Full:
			either, err := s.mode().Call(expr.OpCoalesce, pair[0].column, pair[1].column)
			if err != nil {
				return relation{}, err
			}
			pair = slices.Insert(pair, 0, newField(pair[0].name, joined.column(either, pair[0].name), true))
		}
		shown, hidden = append(shown, pair[0]), append(hidden, changed(pair[1:], func(f *field) { f.joinKey = true })...)
	}
	all := slices.Concat(keys[:]...)
	joined.fields = append(shown, matching(r.fields, func(f *field) bool { return !slices.Contains(all, f.identity()) })...)
	joined.hidden = append(hidden, r.hidden...)
	return joined.finish(), nil
}
