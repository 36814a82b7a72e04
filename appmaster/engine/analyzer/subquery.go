package analyzer

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// outer is the query around a subquery.
type outer struct {
	scope  *scope
	beyond *outer
	uses   int // of its columns, so far
}

func (o *outer) usesSoFar() int {
	if o == nil {
		return 0
	}
	return o.uses
}

// bindOuter binds a column in the query around the scope's.
func (s *scope) bindOuter(column *ast.Expr) (function.Value, error) {
	o := s.outer
	s.outer = o.beyond
	v, err := o.scope.bind(column)
	if s.outer = o; err != nil {
		return v, err
	} else if plan.UsesOuter(v.Expr) {
		return v, ast.Unsupportedf("the column %v of a query two levels out", column)
	} else if v.Type.Has(vector.KindMap) {
		return v, ast.Unsupportedf("the map in the outer query's column %v", column).Instead("compute what the subquery needs of it with WithColumn first")
	}
	o.uses++
	v.Expr = plan.Outer(o.scope.column(v.Expr, "")) // a struct's field is no column yet
	return v, nil
}

// mayMeanOuter holds for a condition such as i.k = o.Col("k") in a subquery that is itself made from o. Both names are
// then the subquery's, though the second was surely meant to be the outer query's.
func mayMeanOuter(s *scope, _ any, e *ast.Expr) bool {
	if s.outer == nil || len(e.Args) != 2 {
		return false
	}
	var own, outer [2]*field
	for i, arg := range e.Args {
		c, ok := arg.Op.(ast.Column)
		if !ok {
			return false
		} else if own[i], _ = s.find(c, false); own[i] == nil {
			return false
		} else if c.Of != nil {
			outer[i], _ = s.outer.scope.find(c, false)
		}
	}
	for i, f := range outer {
		if f != nil && (own[0].column == own[1].column || own[i].alias != "" && own[i].alias != f.alias) {
			return true
		}
	}
	return false
}

func refuseOwnAsOuter(_ *scope, _ ast.Call, e *ast.Expr) (function.Value, error) {
	return function.Value{}, fmt.Errorf(`in %v both columns are the subquery's own, since it is made from the same frame as the query around it; `+
		`give each an Alias, and write Col("alias.name")`, e)
}

func hasSubquery(e *ast.Expr) bool {
	return e.Any(func(part *ast.Expr) bool {
		_, ok := part.Op.(ast.Subquery)
		return ok
	})
}

// boundSubquery is a subquery, and for IN the comparisons of its columns with the scope's.
type boundSubquery struct {
	plan.Subquery
	fields     []*field
	correlated bool
	equalities []*expr.Expr
	nullable   bool // whether an equality is
}

func (s *scope) bindSubquery(op ast.Subquery, e *ast.Expr) (q boundSubquery, err error) {
	around := &outer{scope: s, beyond: s.outer}
	s.outer = around
	rows, err := s.resolve(op.Rows)
	if s.outer = around.beyond; err != nil {
		return q, err
	}
	q = boundSubquery{Subquery: plan.Subquery{Root: rows.node}, fields: rows.fields, correlated: around.uses > 0}
	if obstacle := q.Obstacle(); obstacle != "" {
		return q, ast.Unsupportedf("%s above a subquery's use of an outer column", obstacle)
	} else if wanted := max(1, len(e.Args)); op.Kind != ast.Exists && len(q.fields) != wanted {
		return q, fmt.Errorf("the subquery has the columns %q, where %d is wanted; Select that", namesOf(q.fields), wanted)
	}
	for i, arg := range e.Args {
		v, err := s.bind(arg)
		if err != nil {
			return q, err
		}
		equal, err := s.mode().Call(expr.OpEqual, s.column(v.Expr, ""), q.fields[i].column)
		if err != nil {
			return q, err
		}
		q.equalities, q.nullable = append(q.equalities, equal), q.nullable || v.Nullable || q.fields[i].nullable
	}
	return q, nil
}

func (s *scope) attach(join func(outer *plan.Node) *plan.Node) {
	s.pending = append(s.pending, pending{attach: join})
}

// subquery joins each row with the subquery's value for it.
func subquery(s *scope, op ast.Subquery, e *ast.Expr) (function.Value, error) {
	q, err := s.bindSubquery(op, e)
	if err != nil {
		return function.Value{}, err
	}
	count := plan.NewColumn("count(1)", vector.Int64)
	switch {
	case op.Kind == ast.In && len(q.equalities) != 1:
		return function.Value{}, ast.Unsupportedf("IN of several columns, other than as a filter's condition,")
	case op.Kind == ast.In:
		result := plan.NewColumn("in", vector.Bool)
		s.attach(func(outer *plan.Node) *plan.Node { return q.In(outer, q.equalities[0], result) })
		return function.Value{Expr: result, Nullable: q.nullable}, nil
	case op.Kind == ast.Exists:
		if !q.correlated {
			q.Root = plan.New(plan.Limit{Rows: 1}, nil, q.Root)
		}
		q.Root = plan.New(plan.Aggregate{Calls: []plan.Call{{Func: operator.Count}}}, []*expr.Expr{count}, q.Root)
		s.attach(q.Attach)
		return function.Value{Expr: typed(expr.OpGreater, vector.Bool, count, expr.Int(vector.Int64, 0))}, nil
	}
	value := q.fields[0].column
	if !q.HasOneRow() {
		first := plan.NewColumn(value.Name, value.Type)
		calls := []plan.Call{{Func: operator.Count}, {Func: operator.First, Arg: value}}
		q.Root, value = plan.New(plan.Aggregate{Calls: calls}, []*expr.Expr{count, first}, q.Root), typed(expr.OpOnlyRow, value.Type, count, first)
	}
	s.attach(q.Attach)
	return function.Value{Expr: value, Nullable: true}, nil
}

// asSemiJoin reads a filter's term as EXISTS, NOT EXISTS or IN, whose value needn't be known. NOT IN needs it, for nulls.
func asSemiJoin(term *ast.Expr) (sub *ast.Expr, how plan.JoinType, ok bool) {
	sub, how = term, plan.Semi
	if term.Op == (ast.Call{Name: expr.OpNot}) && len(term.Args) == 1 {
		sub, how = term.Args[0].Bare(), plan.Anti
	}
	op, _ := sub.Op.(ast.Subquery)
	return sub, how, op.Kind == ast.Exists || op.Kind == ast.In && how == plan.Semi
}

func (s *scope) semiJoin(term *ast.Expr) error {
	sub, how, _ := asSemiJoin(term)
	s.inCondition = true
	q, err := s.bindSubquery(sub.Op.(ast.Subquery), sub)
	if err != nil {
		return err
	}
	if !q.correlated && len(q.equalities) == 0 {
		q.Root = plan.New(plan.Limit{Rows: 1}, nil, q.Root)
	}
	s.attach(func(outer *plan.Node) *plan.Node { return q.Semi(outer, how, q.equalities...) })
	return nil
}
