package translate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

func project(input *ast.Relation, columns ...*ast.Expr) *ast.Relation {
	return ast.New(ast.Project{Columns: columns}, input)
}

func (r *Request) describe(m *spark.Names) *ast.Relation {
	input := r.relation(m.Input)
	if len(m.Names) > 0 {
		input = project(input, each(m.Names, named)...)
	}
	return r.summary(input, []string{"count", "mean", "stddev", "min", "max"})
}

// summary computes each column's statistics as a list of strings, and then has a row for each position in those.
func (r *Request) summary(input *ast.Relation, statistics []string) *ast.Relation {
	if len(statistics) == 0 {
		statistics = []string{"count", "mean", "stddev", "min", "25%", "50%", "75%", "max"}
	}
	lists := []*ast.Expr{ast.NewCall("array", each(statistics, ast.Text)...).As("names")}
	cells := []*ast.Expr{ast.NewCall("get", column("names"), column("pos")).As("summary")}
	for i, f := range r.analyze("", input).Schema {
		if f.Type.IsNumeric() || f.Type.Kind == vector.KindString {
			list := fmt.Sprint("column", i)
			values := each(statistics, func(name string) *ast.Expr { return cast(statistic(name, f), vector.String) })
			lists, cells = append(lists, ast.NewCall("array", values...).As(list)), append(cells, ast.NewCall("get", column(list), column("pos")).As(f.Name))
		}
	}
	all := ast.New(ast.Aggregate{Results: append(lists, ast.NewCall("count", integer(1)))}, input)
	return project(project(all, named("*"), ast.NewCall("posexplode", column("names"))), cells...)
}

func statistic(name string, f vector.Field) *ast.Expr {
	value, number := column(f.Name), column(f.Name)
	if f.Type.Kind == vector.KindString {
		number = ast.NewExpr(ast.Cast{To: vector.Double, Try: true}, value)
	}
	switch name = strings.ToLower(name); name {
	case "count", "approx_count_distinct", "min", "max":
		return ast.NewCall(name, value)
	case "count_distinct":
		return ast.NewExpr(ast.Call{Name: "count", Distinct: true}, value)
	case "mean", "stddev":
		return ast.NewCall(name, number)
	}
	digits, isPercentile := strings.CutSuffix(name, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	require(isPercentile && err == nil && percent >= 0 && percent <= 100, "%q is no statistic; use count, mean, stddev, min, max or a percentile such as 75%% (UNRECOGNIZED_STATISTIC)", name)
	found := ast.NewCall("percentile_approx", number, double(percent/100))
	if f.Type.Kind == vector.KindDecimal {
		return withDoublesDigits(found)
	}
	return found
}

// withDoublesDigits spells a decimal as Spark does one that it has made of a double: with no needless zero, but for
// that of a whole number below ten million.
func withDoublesDigits(decimal *ast.Expr) *ast.Expr {
	short := ast.NewCall("regexp_replace", cast(decimal, vector.String), ast.Text(`\.0*$|(\.\d*?)0+$`), ast.Text("$1"))
	return ast.NewCall("regexp_replace", short, ast.Text(`^-?\d{1,7}$`), ast.Text("$0.0"))
}

// doubles returns numeric columns as doubles.
func (r *Request) doubles(input *ast.Relation, names ...string) []*ast.Expr {
	for _, f := range r.analyze("", project(input, each(names, named)...)).Schema {
		require(f.Type.IsNumeric(), "the column %q is of the type %v, and a number is needed", f.Name, f.Type)
	}
	return each(names, func(name string) *ast.Expr { return cast(named(name), vector.Double) })
}

// pairwise is an aggregate of two columns in which nulls count as 0.
func (r *Request) pairwise(m *spark.ColumnPair, function, title string, otherwise float64) *ast.Relation {
	require(m.Method == nil || *m.Method == "pearson", "the only method of correlation is pearson")
	input := r.relation(m.Input)
	args := each(r.doubles(input, m.First, m.Second), func(e *ast.Expr) *ast.Expr { return ast.NewCall("coalesce", e, double(0)) })
	return project(input, ast.NewCall("coalesce", ast.NewCall(function, args...), double(otherwise)).As(title))
}

func (r *Request) approxQuantile(m *spark.ApproxQuantile) *ast.Relation {
	require(m.RelativeError >= 0, "the relative error can't be %v", m.RelativeError)
	accuracy := integer(int64(min(math.Ceil(1/m.RelativeError), math.MaxInt32)))
	input := r.relation(m.Input)
	quantiles := each(r.doubles(input, m.Columns...), func(e *ast.Expr) *ast.Expr {
		number := ast.NewCall("nanvl", e, ast.Null(vector.Double))
		found := ast.NewCall("percentile_approx", number, ast.NewCall("array", each(m.Probabilities, double)...), accuracy)
		return ast.NewCall("coalesce", found, cast(ast.NewCall("array"), vector.List(vector.Double)))
	})
	return project(input, ast.NewCall("array", quantiles...).As("approx_quantile"))
}

// freqItems lists the values of columns that have no more of them than Spark keeps counters for. With more, its answer has
// false positives that depend on the order of rows.
func (r *Request) freqItems(m *spark.FreqItems) *ast.Relation {
	support := *cmp.Or(m.Support, new(0.01))
	require(support >= 1e-4 && support <= 1, "the support must be from 0.0001 to 1, not %v", support)
	input, counters := r.relation(m.Input), int(1/support)
	r.keep(0)
	return project(ast.New(ast.Rows{Rows: [][]*ast.Expr{{}}}), each(m.Columns, func(name string) *ast.Expr {
		values := r.distinct("freqItems", input, named(name), counters+1)
		refuseIf(values.Len() > counters, "freqItems of a column with more than 1/support different values")
		list := vector.New(vector.List(values.Type))
		list.Elems.Append(values, nil)
		list.EndValue(0)
		return constant(list).As(name + "_freqItems")
	})...)
}

// distinct returns up to so many different values of an expression, in order.
func (r *Request) distinct(action string, input *ast.Relation, e *ast.Expr, most int) *vector.Vector {
	values := limit(ast.New(ast.Deduplicate{}, project(input, e.As("value"))), most)
	return r.rows(action, ast.New(ast.Sort{Keys: []*ast.Expr{column("value")}}, values)).Columns[0]
}

// setting returns one of Spark's that is a number.
func (r *Request) setting(key string, otherwise int) int {
	text, ok := r.session.Get(key)
	if !ok {
		return otherwise
	}
	return must(strconv.Atoi(text))
}

// pivot finds op's values if it has none.
func (r *Request) pivot(op ast.Pivot, input *ast.Relation) *ast.Relation {
	if len(op.Values) > 0 {
		return ast.New(op, input)
	}
	r.keep(0)
	const key = "spark.sql.pivotMaxValues"
	most := r.setting(key, 10_000)
	values := r.distinct("pivot", input, op.Column, most+1)
	require(values.Len() <= most, "the column to pivot by has more than %d different values; list those you need, or raise %s", most, key)
	if values.Len() == 0 {
		return ast.New(ast.Aggregate{Groups: op.Groups}, input)
	}
	for i := range values.Len() {
		value := vector.New(values.Type)
		value.AppendRow(values, i)
		op.Values = append(op.Values, constant(value))
	}
	return ast.New(op, input)
}

func (r *Request) crosstab(m *spark.ColumnPair) *ast.Relation {
	text := func(name string) *ast.Expr { return cast(named(name), vector.String) }
	orNull := func(name string, e *ast.Expr) *ast.Expr {
		return ast.NewCall("when", ast.NewCall("isnull", named(name)), ast.Text("null"), e)
	}
	counts := r.pivot(ast.Pivot{
		Groups:  ast.Groups{Keys: []*ast.Expr{orNull(m.First, text(m.First)).As(m.First + "_" + m.Second)}},
		Column:  orNull(m.Second, ast.NewCall("replace", text(m.Second), ast.Text("`"), ast.Text(""))),
		Results: []*ast.Expr{ast.NewCall("count", integer(1))},
	}, r.relation(m.Input))
	return ast.New(ast.FillNa{Value: ast.Int(vector.Int64, 0)}, counts)
}

// transpose has a column for each row of its input, named by the index, and a row for each other column.
func (r *Request) transpose(m *spark.Transpose) *ast.Relation {
	input := r.relation(m.Input)
	schema := r.analyze("", input).Schema
	refuseIf(len(schema) == 0, "transposing no columns")
	at := 0
	if len(m.Index) > 0 {
		require(m.Index[0].GetAttribute() != nil, "the index to transpose by must be a column (TRANSPOSE_INVALID_INDEX_COLUMN)")
		at = schema.Index(r.analyze("", project(input, r.expr(m.Index[0]))).Schema[0].Name)
	}
	require(at >= 0 && !schema[at].Type.IsNested(), "the index to transpose by can't be nested (TRANSPOSE_INVALID_INDEX_COLUMN)")
	index, others := column(schema[at].Name), slices.Delete(slices.Clone(schema), at, at+1)
	common := commonType(others.Types())
	columns := []*ast.Expr{cast(index, vector.String)}
	for _, f := range others {
		columns = append(columns, cast(column(f.Name), common))
	}
	sorted := ast.New(ast.Sort{Keys: []*ast.Expr{index}}, ast.New(ast.Filter{Condition: ast.NewCall("isnotnull", index)}, input))
	most := r.setting("spark.sql.transposeMaxValues", 500)
	rows := r.rows("transpose", limit(project(sorted, columns...), most+1))
	require(rows.Len <= most, "at most %d rows can be transposed (TRANSPOSE_EXCEED_ROW_LIMIT)", most)
	r.keep(int(rows.DataSize()))

	schema = vector.Schema{{Name: "key", Type: vector.String}}
	for i := range rows.Len {
		schema = append(schema, vector.Field{Name: strings.Clone(rows.Columns[0].StringAt(i)), Type: common})
	}
	turned, nullable := vector.NewBatch(schema.Types()), slices.Repeat([]bool{true}, len(schema))
	turned.Len, nullable[0] = len(others), false
	for c, f := range others {
		turned.Columns[0].AppendString(f.Name)
		for i := range rows.Len {
			turned.Columns[1+i].AppendRow(rows.Columns[1+c], i)
		}
	}
	return r.divide(datatype.Row(schema, nullable), turned)
}

// commonType is the one that holds all of some types exactly, where that is plain to see.
func commonType(types []vector.Type) vector.Type {
	if len(types) == 0 {
		return vector.String
	}
	widest := slices.MaxFunc(types, func(a, b vector.Type) int { return cmp.Compare(a.Kind, b.Kind) })
	for _, t := range types {
		widens := t.IsInteger() && widest.IsInteger() || t.IsNumeric() && widest.Kind == vector.KindDouble
		refuseIf(!t.Equal(widest) && !widens, "transposing columns of the types %v and %v", t, widest)
	}
	return widest
}
