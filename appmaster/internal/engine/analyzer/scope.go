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
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// scope binds expressions against a relation, and collects the nodes that they need on top of it.
type scope struct {
	*analysis
	relation               // in view: at first, the first input
	at       *ast.Relation // being resolved
	op       ast.Op        // as which it is
	inputs   []*relation

	seesHidden  bool
	having      bool      // while binding an aggregation's condition, which may use its results
	lateral     []*field  // the named results of a list, so far
	params      []*field  // of the lambdas around what is being bound, the innermost first
	generates   bool      // the list that is being bound has a table function
	inCondition bool      // which has no rows of its own for a window or a table function
	groups      *grouping // while binding the results of an aggregation
	window      *window   // while binding the function of an Over
	pending     []pending
}

// pending is a node that waits for its input, which an aggregation makes only when all is bound.
type pending struct {
	op     plan.Op
	made   []*expr.Expr
	attach func(input *plan.Node) *plan.Node // in place of op, for a subquery
	uses   []*expr.Expr                      // the input's columns that attach needs
}

// viewing returns a new scope for the same step.
func (s *scope) viewing(r relation) *scope {
	return &scope{analysis: s.analysis, relation: r, at: s.at, op: s.op, inputs: s.inputs}
}

// column returns a plain column with e's value.
func (s *scope) column(e *expr.Expr, name string) *expr.Expr {
	if e.IsColumn() {
		return e
	}
	for _, p := range s.pending {
		if compute, ok := p.op.(plan.Compute); ok {
			if i := slices.IndexFunc(compute.Exprs, e.Equal); i >= 0 && !e.Volatile() {
				return p.made[i]
			}
		}
	}
	column := plan.NewColumn(cmp.Or(name, e.String()), e.Type).WithInside(e.Inside)
	if last := s.lastPending(e); last != nil {
		if compute, ok := last.op.(plan.Compute); ok {
			last.op, last.made = plan.Compute{Exprs: append(compute.Exprs, e)}, append(last.made, column)
			return column
		}
	}
	s.add(plan.Compute{Exprs: []*expr.Expr{e}}, column)
	return column
}

func (s *scope) add(op plan.Op, made ...*expr.Expr) {
	s.pending = append(s.pending, pending{op: op, made: made})
}

// lastPending returns the latest pending node, if there is one and e doesn't need what it makes.
func (s *scope) lastPending(e *expr.Expr) *pending {
	if len(s.pending) == 0 {
		return nil
	}
	last := &s.pending[len(s.pending)-1]
	if e.Any(func(part *expr.Expr) bool { return part.IsColumn() && part.Within(last.made) }) {
		return nil
	}
	return last
}

// finish adds the pending nodes, and returns a relation with the fields in view.
func (s *scope) finish() relation {
	for _, p := range s.pending {
		if p.attach != nil {
			s.node = p.attach(s.node)
		} else {
			s.node = plan.New(p.op, p.made, s.node)
		}
	}
	s.pending = nil
	return relation{node: s.node, fields: s.fields, hidden: s.hidden}
}

// then finishes with one more node.
func (s *scope) then(op plan.Op) relation {
	s.add(op)
	return s.finish()
}

// orElse tries bind again with other fields in view if it fails, as Spark does where a name may mean a result or a column.
func (s *scope) orElse(others []*field, bind func() error) error {
	fields, pending := s.fields, slices.Clone(s.pending)
	err := bind()
	if err == nil || len(others) == len(fields) || ast.IsUnsupported(err) || errors.As(err, new(retried)) {
		return err
	}
	s.fields, s.pending = others, pending
	defer func() { s.fields = fields }()
	if bind() == nil {
		return nil
	}
	return retried{err}
}

// retried is an error that orElse didn't cure. If the queries around a subquery tried too, each would double the work.
type retried struct{ error }

func (r retried) Unwrap() error { return r.error }

func (s *scope) bind(e *ast.Expr) (function.Value, error) {
	v, err := applyRule(valueRules, s, e.Op, e)
	if errors.Is(err, errNotGrouped) && s.groups != nil {
		if key := s.equivalentKey(e); key != nil {
			v, err = key.value(), nil
		}
	}
	if err == nil {
		s.types[e] = v.Type
	}
	return v, err
}

// bindResults is bindFields for a list in which an item may use the name of an earlier one.
func (s *scope) bindResults(items []*ast.Expr) ([]*field, error) { return s.bindList(items, true) }

func (s *scope) bindFields(items []*ast.Expr) ([]*field, error) { return s.bindList(items, false) }

// bindList resolves a list of columns. As in Spark, windows and those that are volatile or can fail are computed for
// each row that the list's table functions make.
func (s *scope) bindList(items []*ast.Expr, lateral bool) (_ []*field, err error) {
	s.indexNames(len(items))
	around, bound := s.generates, make([][]*field, len(items))
	s.generates = slices.ContainsFunc(items, func(e *ast.Expr) bool { return isTableCall(s, nil, e) })
	defer func() { s.generates = around }()
	for _, i := range s.bindingOrder(items) {
		e := items[i]
		if bound[i], err = applyRule(fieldRules, s, e.Op, e); err != nil {
			return nil, err
		} else if _, named := e.Op.(ast.Alias); lateral && (named || isColumn(e) && isFieldName(s, e.Op, e)) {
			s.lateral = append(s.lateral, bound[i]...)
		}
	}
	fields := slices.Concat(bound...)
	for _, f := range fields {
		if !f.column.IsColumn() {
			f.column = s.column(f.column, f.name)
		}
	}
	return fields, nil
}

// nameValue makes a new field. It leaves one that must wait for table functions to bindList to make a column of.
func nameValue(s *scope, _ ast.ExprOp, e *ast.Expr) ([]*field, error) {
	v, err := s.bind(e)
	if err != nil {
		return nil, err
	}
	name := s.columnName(e)
	if !v.Volatile() && !(s.generates && v.CanFail()) {
		v.Expr = s.column(v.Expr, name)
	}
	return []*field{newField(name, v.Expr, v.Nullable)}, nil
}

func (s *scope) bindColumns(items []*ast.Expr) ([]*expr.Expr, error) {
	fields, err := s.bindFields(items)
	return columnsOf(fields), err
}

// chosenOrAll binds a list of columns in which none means all.
func (s *scope) chosenOrAll(items []*ast.Expr) ([]*expr.Expr, error) {
	if len(items) == 0 {
		return columnsOf(s.fields), nil
	}
	return s.bindColumns(items)
}

func (s *scope) bindOrder(keys []*ast.Expr) (order []plan.Order, err error) {
	for _, e := range keys {
		direction, directed := e.Op.(ast.SortKey)
		if directed {
			e = e.Args[0]
		}
		columns, err := s.bindColumns([]*ast.Expr{e})
		if err = cmp.Or(err, checkComparable(columns)); err != nil {
			return nil, err
		}
		for _, column := range columns {
			order = append(order, plan.Order{Column: column, Descending: direction.Descending, NullsLast: direction.NullsLast})
		}
	}
	return order, nil
}

var errInCondition = errors.New("a condition can't hold a window or a table function (UNSUPPORTED_EXPR_FOR_OPERATOR); compute that as a column first")

func (s *scope) bindCondition(condition *ast.Expr) (*expr.Expr, error) {
	s.inCondition = true
	v, err := s.bind(condition)
	if err != nil {
		return nil, err
	} else if v.Type.Kind != vector.KindBool && v.Type.Kind != vector.KindNull {
		return nil, fmt.Errorf("the condition %v has type %v, not boolean (DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN); compare it with something", v.Expr, v.Type)
	}
	return s.mode().Cast(v.Expr, vector.Bool)
}
