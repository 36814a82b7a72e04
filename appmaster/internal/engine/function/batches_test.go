package function_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/engine/vector/vectortest"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// overRows use the lists a and b, the value x and the maps m and n, all of one random type, and the struct s.
var overRows = []string{
	"struct(x, a)", "s.p", "array(s, null).q", "with_field(s, 'r', x)", "drop_fields(s, 'p')", "coalesce(s.p, x, get(a, s.q % 3))",
	"try_element_at(a, -1)", "element_at(m, get(map_keys(n), 0))", "map_values(m)", "map_from_entries(map_entries(m))", "map(1, x, 2, s.p)",
	"concat(a, b)", "flatten(array(b, a))", "reverse(a)", "slice(a, 2, 2)", "array_repeat(x, s.q % 3)", "array_append(a, x)", "array_compact(a)",
	"array_min(a)", "array_sort(a)", "sort_array(a, false)", "array_position(a, x)", "array_remove(a, x)", "array_union(a, b)",
	"array_intersect(a, b)", "array_except(a, b)", "arrays_overlap(a, b)", "arrays_zip(a, b)", "sequence(0, s.q % 4)",
	"transform(a, (y, i) -> struct(y, i, x))", "transform(a, y -> filter(b, z -> z != y))", "filter(a, (y, i) -> isnull(y) OR (i > 0))",
	"exists(a, y -> y = x)", "forall(a, y -> isnull(y) OR ((s.q % 2) = 0))", "aggregate(a, x, (t, y) -> greatest(t, y), t -> array(t, x))",
	"aggregate(a, b, (t, y) -> array_prepend(t, y))", "zip_with(a, b, (y, z) -> coalesce(z, y, x))",
	"array_sort(a, (y, z) -> cast(isnull(y) as int) - cast(isnull(z) as int))", "map_filter(m, (k, v) -> isnotnull(v))",
	"transform_values(m, (k, v) -> struct(k, x))", "transform_keys(m, (k, v) -> array(k))", "map_zip_with(m, n, (k, y, z) -> array(y, z))",
	"array_insert(a, s.q % 4 * 2 + 1, x)", "array(x, s.p, null)", "concat(b, a, b)", "str_to_map(concat(s.q, ':', size(a), ',x'), ',', if(isnull(x), ':', ';'))",
	"cast(m as map<string,string>)", "cast(s as struct<u:string,v:bigint>)", "from_json(to_json(s), 'q int')",
}

// A kernel must give a row the same in any batch: whatever its neighbours, whatever lies under their nulls, and with gaps
// in the children that a filter has left.
func TestRowsGetTheSameInAnyBatch(t *testing.T) {
	const rows, seeds = 12, 40
	s, answered := sessions{}.in(t, "set true UTC"), map[string]int{}
	var schema vector.Schema
	batches := rapid.Custom(func(t *rapid.T) *vector.Batch {
		elem := vectortest.Type(t, 2)
		entries := vector.Map(vectortest.Type(t, 0), elem)
		schema = vector.Schema{
			{Name: "a", Type: vector.List(elem)}, {Name: "b", Type: vector.List(elem)}, {Name: "x", Type: elem}, {Name: "m", Type: entries}, {Name: "n", Type: entries},
			{Name: "s", Type: vector.Struct(vector.Field{Name: "p", Type: elem}, vector.Field{Name: "q", Type: vector.Int32})}, {Name: "keep", Type: vector.Int8},
		}
		b := &vector.Batch{Len: rows}
		for _, f := range schema {
			b.Columns = append(b.Columns, vectortest.Vector(t, f.Type, rows))
		}
		return b
	})
	for seed := range seeds {
		b, encoder := batches.Example(seed), new(vector.Encoder)
		together, apart := [][]byte{encoder.Encode(nil, b, nil)}, [][]byte{}
		for row := range rows {
			alone := vector.NewBatch(b.Types())
			for c, column := range alone.Columns {
				column.AppendRow(b.Columns[c], row)
			}
			apart = append(apart, encoder.Encode(nil, alone, []int32{0}))
		}
		query := func(frames [][]byte, sqls ...string) *frame.DataFrame {
			var project ast.Project
			for _, sql := range sqls {
				project.Columns = append(project.Columns, parse(s, "cast("+sql+" as string)"))
			}
			kept := s.FromTree(ast.New(ast.Values{Schema: schema, Frames: frames})).Filter(frame.Col("keep").EqNullSafe(1).Not())
			return s.FromTree(ast.New(project, kept.Tree()))
		}
		sqls := slices.DeleteFunc(slices.Clone(overRows), func(sql string) bool {
			_, err := query(together, sql).Schema(t.Context())
			return err != nil && strings.Contains(err.Error(), "a map has no order")
		})
		got, want := must.Get(query(together, sqls...).Rows(t.Context())), must.Get(query(apart, sqls...).Rows(t.Context()))
		for c, sql := range sqls {
			for row := range want {
				if answered[sql]++; got[row][c] != want[row][c] {
					t.Errorf("seed %d: %s over %v gives %v, but in a batch of one %v", seed, sql, schema[2].Type, got[row][c], want[row][c])
				}
			}
		}
	}
	for _, sql := range overRows {
		if answered[sql] < seeds*rows/4 {
			t.Errorf("%s was refused for most types", sql)
		}
	}
}
