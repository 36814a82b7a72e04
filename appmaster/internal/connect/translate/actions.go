package translate

import (
	"context"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/show"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

// Stream hands emit the rows of a tree, whose analysis is q. If the driver has them, that takes no job, and q may be nil.
func Stream(ctx context.Context, q *session.Query, tree *ast.Relation, emit func(*vector.Batch) error) error {
	op, local := tree.Op.(ast.Values)
	if !local {
		return q.Stream(ctx, emit)
	}
	var decoder vector.Decoder
	for _, frame := range op.Frames {
		b := vector.NewBatch(op.Schema.Types())
		decoder.Decode(b, frame, nil)
		if err := b.Each(emit); err != nil {
			return err
		}
	}
	return nil
}

// rows runs a query whose answer a translation needs.
func (r *Request) rows(action string, tree *ast.Relation) *vector.Batch {
	return must(r.analyze(action, tree).Rows(r.ctx))
}

func limit(tree *ast.Relation, rows int) *ast.Relation {
	return ast.New(ast.Limit{Rows: integer(min(rows, math.MaxInt32))}, tree)
}

// answer is rows that are true of this moment. columns is as in "name string, size int"; a cell is nil or of its column's type.
func (r *Request) answer(columns string, rows ...[]any) *ast.Relation {
	r.making.volatile = true
	var schema vector.Schema
	if columns != "" {
		schema = must(vector.ParseSchema(columns))
	}
	b := vector.NewBatch(schema.Types())
	for _, row := range rows {
		for i, cell := range row {
			appendCell(b.Columns[i], cell)
		}
		b.Len++
	}
	return ast.New(session.Values(schema, nil, b, 1))
}

func appendCell(v *vector.Vector, cell any) {
	switch cell := cell.(type) {
	case string:
		v.AppendString(cell)
	case bool:
		v.AppendBool(cell)
	case float64:
		v.AppendFloat(cell)
	case []any:
		start := v.ChildLen()
		for _, element := range cell {
			appendCell(v.Elems, element)
		}
		v.EndValue(start)
	default:
		v.AppendNull()
	}
}

func (r *Request) show(m *spark.ShowString, html bool) *ast.Relation {
	rows := max(int(m.Rows), 0)
	q := r.analyze("show", limit(r.relation(m.Input), rows+1))
	style := show.Style{Truncate: int(m.Truncate), Vertical: m.Vertical, Zone: settings.TimeZone.Get(q.Settings), Exact: true}
	lines := style.Append(style.Header(q.Schema), must(q.Rows(r.ctx)))
	if html {
		return r.answer("html_string string", []any{show.HTML(lines, rows)})
	}
	return r.answer("show_string string", []any{style.Text(lines, rows)})
}

// tail counts the rows, to know how many to leave out.
func (r *Request) tail(m *spark.Count) *ast.Relation {
	r.making.volatile = true
	require(m.Rows >= 0, "tail takes 0 rows or more, not %d (INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE)", m.Rows)
	input := r.relation(m.Input)
	skipped := must(r.analyze("tail", input).Count(r.ctx)) - int64(m.Rows)
	refuseIf(skipped > math.MaxInt32, "the tail of more than %d rows", math.MaxInt32)
	return ast.New(ast.Offset{Rows: integer(max(skipped, 0))}, input)
}

// observe changes no rows. Its metrics are a query of their own; see Observed.
func (r *Request) observe(m *spark.Observe) *ast.Relation {
	r.metrics(m)
	return r.relation(m.Input)
}

func (r *Request) metrics(m *spark.Observe) *session.Query {
	q := r.analyze("observe", r.apply(ast.Aggregate{Results: r.exprs(m.Metrics)}, m.Input))
	for _, f := range q.Schema {
		check(datatype.CheckLiteral(f.Type))
	}
	return q
}

// Observed computes the metrics of the request's observations. Call it before the action, which may change what they read.
func (r *Request) Observed() (observed []*spark.ObservedMetrics, err error) {
	defer catch(&err)
	for _, m := range r.observed {
		q := r.metrics(m.GetObserve())
		observed = append(observed, &spark.ObservedMetrics{
			Name: m.GetObserve().Name, PlanId: m.Common.GetPlanId(), Keys: q.Schema.Names(),
			Values: each(must(q.Rows(r.ctx)).Columns, func(v *vector.Vector) *spark.Literal { return datatype.Literal(v, 0) }),
		})
	}
	return observed, nil
}
