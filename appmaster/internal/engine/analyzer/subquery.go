package analyzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func isSubquery(e *ast.Expr) bool {
	_, ok := e.Op.(ast.Subquery)
	return ok
}

func hasSubquery(e *ast.Expr) bool { return e.Any(isSubquery) }

// correlate resolves rows that may use the scope's columns.
func (s *scope) correlate(tree *ast.Relation) (*relation, plan.Subquery, error) {
	around := &outer{scope: s, beyond: s.outer, names: map[*ast.Expr]string{}}
	s.outer = around
	rows, err := s.resolve(tree)
	if s.outer = around.beyond; err != nil {
		return nil, plan.Subquery{}, err
	}
	s.outerNames[tree] = around.names
	return rows, plan.Subquery{Root: rows.node}, nil
}

func checkJoinable(q plan.Subquery) error {
	if obstacle := q.Obstacle(); obstacle != "" {
		return ast.Unsupportedf("%s", obstacle)
	}
	return nil
}

// boundSubquery is a subquery, and for IN the comparisons of outer columns with its own.
type boundSubquery struct {
	plan.Subquery
	fields     []*field
	equalities []function.Value
}

func (s *scope) bindSubquery(op ast.Subquery, e *ast.Expr) (q boundSubquery, err error) {
	rows, sub, err := s.correlate(op.Rows)
	if err != nil {
		return q, err
	}
	q, args := boundSubquery{Subquery: sub, fields: rows.fields}, comparedValues(e)
	if wanted := max(1, len(args)); op.Kind != ast.Exists && len(q.fields) != wanted {
		class := map[ast.SubqueryKind]string{
			ast.In: "DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH", ast.Scalar: "INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
		}
		return q, fmt.Errorf("the subquery has the columns %q, where %d is wanted (%s)", namesOf(q.fields), wanted, class[op.Kind])
	}
	_, sorts := s.at.Op.(ast.Sort)
	_, joins := s.at.Op.(ast.Join)
	if op.Kind != ast.Scalar && sorts {
		return q, fmt.Errorf("IN and EXISTS can't be keys of a sort (%s.UNSUPPORTED_IN_EXISTS_SUBQUERY); compute that as a column first", subqueryClass)
	} else if op.Kind == ast.Scalar && s.groups != nil && !s.having && q.Params() != nil {
		return q, errors.New("a correlated subquery is neither grouped by nor aggregated (SCALAR_SUBQUERY_IS_IN_GROUP_BY_OR_AGGREGATE_FUNCTION); group by it too, or use first")
	} else if op.Kind == ast.Scalar && (sorts || joins) && q.Params() != nil {
		return q, fmt.Errorf("a sort or a join can't use a correlated subquery's value (%s.UNSUPPORTED_CORRELATED_SCALAR_SUBQUERY); compute it as a column first", subqueryClass)
	}
	for i, arg := range args {
		v, err := s.bind(arg)
		if err != nil {
			return q, err
		}
		equal, err := s.equateWithRows(v, q.fields[i].value())
		if err != nil {
			return q, err
		}
		q.equalities = append(q.equalities, equal)
	}
	if op.Kind == ast.Scalar && q.PerRow(q.Root) != nil && q.HasOneRow() {
		return q, nil
	}
	return q, checkJoinable(q.Subquery)
}

// comparedValues returns the arguments of IN, for which a struct's may stand.
func comparedValues(e *ast.Expr) []*ast.Expr {
	if len(e.Args) != 1 {
		return e.Args
	}
	row := e.Args[0].Bare()
	if isCall(row, "struct", len(row.Args)) {
		return row.Args
	} else if !isCall(row, "named_struct", len(row.Args)) {
		return e.Args
	}
	var values []*ast.Expr
	for i := 1; i < len(row.Args); i += 2 {
		values = append(values, row.Args[i])
	}
	return values
}

// equateWithRows compares a value of the scope with a subquery's column. They meet as a union's columns do.
func (s *scope) equateWithRows(own, theirs function.Value) (_ function.Value, err error) {
	common, err := s.mode().CommonByPosition(own.Type, theirs.Type)
	if err = cmp.Or(err, expr.CheckOrdered(common)); err != nil {
		return own, fmt.Errorf("%v has type %v, and the subquery's column %v (DATATYPE_MISMATCH.IN_SUBQUERY_DATA_TYPE_MISMATCH)", own.Expr, own.Type, theirs.Type)
	}
	if own, err = function.Cast(s.mode(), own, common, false); err == nil {
		theirs, err = function.Cast(s.mode(), theirs, common, false)
	}
	if err != nil {
		return own, err
	}
	equal := typed(expr.OpEqual, vector.Bool, plan.Outer(s.column(own.Expr, "")), theirs.Expr)
	return function.Value{Expr: equal, Nullable: own.Nullable || theirs.Nullable}, nil
}

func (q boundSubquery) nullable() bool {
	return slices.ContainsFunc(q.equalities, func(v function.Value) bool { return v.Nullable })
}

// matching returns the rows that satisfy q's equalities, or with orNull those that might but for a null.
func (q boundSubquery) matching(orNull bool) plan.Subquery {
	var conditions []*expr.Expr
	for _, equal := range q.equalities {
		if orNull && equal.Nullable {
			equal.Expr = typed(expr.OpCoalesce, vector.Bool, equal.Expr, expr.Int(vector.Bool, 1))
		}
		conditions = append(conditions, equal.Expr)
	}
	switch {
	case conditions != nil:
		return plan.Subquery{Root: plan.New(plan.Filter{Conditions: conditions}, nil, q.Root)}
	case q.Params() == nil:
		return plan.Subquery{Root: plan.New(plan.Limit{Rows: 1}, nil, q.Root)}
	}
	return q.Subquery
}

// attach adds a pending join with q.
func (s *scope) attach(q plan.Subquery, join func(outer *plan.Node) *plan.Node) {
	s.pending = append(s.pending, pending{attach: join, uses: q.Params()})
}

// subquery joins each row with the subquery's value for it. As in Spark, IN is false where SQL would have it null.
func subquery(s *scope, op ast.Subquery, e *ast.Expr) (function.Value, error) {
	q, err := s.bindSubquery(op, e)
	if err != nil {
		return function.Value{}, err
	} else if isNullIn(e) {
		return s.nullIn(q), nil
	} else if op.Kind != ast.Scalar {
		return function.Value{Expr: s.exists(q.matching(false)), Nullable: q.nullable()}, nil
	}
	value := q.fields[0].column
	if !q.HasOneRow() {
		count, first := plan.NewColumn("count(1)", vector.Int64), plan.NewColumn(value.Name, value.Type)
		calls := []plan.Call{{Func: operator.Count}, {Func: operator.First, Arg: value}}
		q.Root, value = plan.New(plan.Aggregate{Calls: calls}, []*expr.Expr{count, first}, q.Root), typed(expr.OpOnlyRow, value.Type, count, first)
	}
	s.attach(q.Subquery, q.Attach)
	return function.Value{Expr: value.WithInside(q.fields[0].column.Inside), Nullable: true}, nil
}

func (s *scope) exists(q plan.Subquery) *expr.Expr {
	count := plan.NewColumn("count(1)", vector.Int64)
	q.Root = plan.New(plan.Aggregate{Calls: []plan.Call{{Func: operator.Count}}}, []*expr.Expr{count}, q.Root)
	s.attach(q, q.Attach)
	return typed(expr.OpGreater, vector.Bool, count, expr.Int(vector.Int64, 0))
}

// asSemiJoin returns the subquery of a filter's term that is just EXISTS or IN or their negation, or nil.
func asSemiJoin(term *ast.Expr) (sub *ast.Expr, how plan.JoinType) {
	if sub, how = negated(term), plan.Anti; sub == nil {
		sub, how = term, plan.Semi
	}
	if op, ok := sub.Op.(ast.Subquery); !ok || op.Kind == ast.Scalar || isNullIn(sub) {
		return nil, ""
	}
	return sub, how
}

func (s *scope) semiJoin(term *ast.Expr) error {
	sub, how := asSemiJoin(term)
	s.inCondition = true
	q, err := s.bindSubquery(sub.Op.(ast.Subquery), sub)
	if err != nil {
		return sub.Site.Blame(err)
	} else if how == plan.Anti && q.mayBeNull() {
		s.add(plan.Filter{Conditions: []*expr.Expr{s.notInOrNull(q)}})
		return nil
	}
	rows := q.matching(how == plan.Anti)
	s.attach(rows, func(outer *plan.Node) *plan.Node { return rows.Lateral(outer, how) })
	return nil
}
