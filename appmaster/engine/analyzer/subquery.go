package analyzer

import (
	"cmp"
	"fmt"
	"slices"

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
	uses   int                  // of its columns, so far
	names  map[*ast.Expr]string // of those columns, for the subquery's title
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
	}
	if _, sorts := s.op.(ast.Sort); sorts || s.isAggregation() && !s.having {
		return v, fmt.Errorf("a subquery can't group, aggregate or sort by the outer %v (%s.CORRELATED_REFERENCE)", column, subqueryClass)
	}
	o.uses++
	o.names[column] = o.scope.outerName(column)
	v.Expr = plan.Outer(o.scope.column(v.Expr, "")) // a struct's field is no column yet
	return v, nil
}

// subqueryClass is that of the errors for what Spark doesn't let a subquery do.
const subqueryClass = "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY"

// isOuterAggregate holds, in a subquery's condition, for an aggregate of nothing but outer columns.
func isOuterAggregate(s *scope, _ any, e *ast.Expr) bool {
	if s.outer == nil || !s.inCondition || kindOf(e) != function.Aggregate {
		return false
	}
	own := s
	if s.groups != nil {
		own = s.groups.input
	}
	return e.Any(isColumn) && !e.Any(func(part *ast.Expr) bool {
		c, ok := part.Op.(ast.Column)
		return ok && (own.has(c) || own.hasBelow(c))
	})
}

// callOuterAggregate has the aggregation around the subquery compute the call.
func callOuterAggregate(s *scope, _ ast.Call, e *ast.Expr) (function.Value, error) {
	return s.bindOuter(e)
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
		if f != nil && (own[0].column == own[1].column || own[i].qualifier != nil && !slices.Equal(own[i].qualifier, f.qualifier)) {
			return true
		}
	}
	return false
}

func refuseOwnAsOuter(_ *scope, _ ast.Call, e *ast.Expr) (function.Value, error) {
	return function.Value{}, fmt.Errorf(`in %v both columns are the subquery's own, since it is made from the same frame as the query around it; `+
		`give each an alias, and write "alias.name"`, e)
}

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
	return function.Value{Expr: value, Nullable: true}, nil
}

func (s *scope) exists(q plan.Subquery) *expr.Expr {
	count := plan.NewColumn("count(1)", vector.Int64)
	q.Root = plan.New(plan.Aggregate{Calls: []plan.Call{{Func: operator.Count}}}, []*expr.Expr{count}, q.Root)
	s.attach(q, q.Attach)
	return typed(expr.OpGreater, vector.Bool, count, expr.Int(vector.Int64, 0))
}

// negated returns what e is the negation of, or nil.
func negated(e *ast.Expr) *ast.Expr {
	if isCall(e, expr.OpNot, 1) {
		return e.Args[0].Bare()
	}
	for i := 0; i < 2 && isCall(e, expr.OpEqual, 2); i++ {
		if c, ok := e.Args[i].Op.(ast.Literal); ok && expr.Literal(c.Value).Equal(expr.Int(vector.Bool, 0)) {
			return e.Args[1-i].Bare()
		}
	}
	return nil
}

// hasIn reports whether e is IN of a subquery, or has one under nothing but AND, OR and NOT.
func hasIn(e *ast.Expr) bool {
	e = e.Bare()
	if inner := negated(e); inner != nil {
		return hasIn(inner)
	}
	op, _ := e.Op.(ast.Subquery)
	return op.Kind == ast.In || (isCall(e, expr.OpAnd, 2) || isCall(e, expr.OpOr, 2)) && slices.ContainsFunc(e.Args, hasIn)
}

func negatesIn(_ *scope, _ any, e *ast.Expr) bool { return negated(e) != nil && hasIn(e) }

// negateIn moves NOT down to an IN, since NOT IN too is false where SQL would have it null.
func negateIn(s *scope, _ ast.Call, e *ast.Expr) (function.Value, error) {
	e = negated(e)
	op, isIn := e.Op.(ast.Subquery)
	if inner := negated(e); inner != nil {
		return s.bind(inner)
	} else if !isIn {
		opposite := map[bool]string{true: expr.OpOr, false: expr.OpAnd}[isCall(e, expr.OpAnd, 2)]
		return s.bind(ast.NewCall(opposite, ast.NewCall(expr.OpNot, e.Args[0]), ast.NewCall(expr.OpNot, e.Args[1])))
	}
	q, err := s.bindSubquery(op, e)
	if err != nil {
		return function.Value{}, err
	}
	return function.Value{Expr: s.notIn(q), Nullable: q.nullable()}, nil
}

// notIn needs no comparison of all pairs if there is one column.
func (s *scope) notIn(q boundSubquery) *expr.Expr {
	if !q.mayBeNull() {
		return typed(expr.OpNot, vector.Bool, s.exists(q.matching(true)))
	}
	return typed(expr.OpCoalesce, vector.Bool, s.notInOrNull(q), expr.Int(vector.Bool, 0))
}

// mayBeNull holds for IN of one column that may meet a null.
func (q boundSubquery) mayBeNull() bool { return len(q.equalities) == 1 && q.nullable() }

func (s *scope) notInOrNull(q boundSubquery) *expr.Expr {
	result := plan.NewColumn("not in", vector.Bool)
	s.attach(q.matching(false), func(outer *plan.Node) *plan.Node { return q.NotIn(outer, q.equalities[0].Expr, result) })
	return result
}

// asSemiJoin returns the subquery of a filter's term that is just EXISTS or IN or their negation, or nil.
func asSemiJoin(term *ast.Expr) (sub *ast.Expr, how plan.JoinType) {
	if sub, how = negated(term), plan.Anti; sub == nil {
		sub, how = term, plan.Semi
	}
	if op, ok := sub.Op.(ast.Subquery); !ok || op.Kind == ast.Scalar {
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
