package vector_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/engine/vector/vectortest"
)

func textOf(v *vector.Vector, i int) string { return string(v.AppendText(nil, i)) }

func batchOf(v *vector.Vector) *vector.Batch {
	return &vector.Batch{Columns: []*vector.Vector{v}, Len: v.Len()}
}

func TestNestedRowsSurviveEveryCopy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := vectortest.Type(t, 4)
		src := vectortest.Vector(t, typ, rapid.IntRange(1, 8).Draw(t, "rows"))
		rows := rapid.SliceOfN(rapid.Int32Range(0, int32(src.Len()-1)), 1, 12).Draw(t, "selection")
		hashes := batchOf(src).Hash(nil)
		for name, copyTo := range map[string]func(v *vector.Vector){
			"Take":   func(v *vector.Vector) { v.Take(src, rows) },
			"Append": func(v *vector.Vector) { v.Append(src, rows) },
			"AppendRow": func(v *vector.Vector) {
				for _, row := range rows {
					v.AppendRow(src, int(row))
				}
			},
			"frame": func(v *vector.Vector) {
				new(vector.Decoder).Decode(batchOf(v), new(vector.Encoder).Encode(nil, batchOf(src), rows), nil)
			},
			"gob": func(v *vector.Vector) {
				v.Take(src, rows)
				data, _ := v.GobEncode()
				if err := v.GobDecode(data); err != nil || !v.Type.Equal(typ) {
					t.Fatalf("%v came back as %v: %v", typ, v.Type, err)
				}
			},
		} {
			v := vectortest.Vector(t, typ, 1) // so that offsets don't start at zero
			copyTo(v)
			v = v.Slice(v.Len()-len(rows), v.Len())
			for i, hash := range batchOf(v).Hash(nil) {
				row := int(rows[i])
				if textOf(v, i) != textOf(src, row) || vector.Compare(v, i, src, row) != 0 || hash != hashes[row] {
					t.Fatalf("%s made %s of %s, or changed its hash", name, textOf(v, i), textOf(src, row))
				}
			}
		}
	})
}

func TestNestedValuesAreInATotalOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := vectortest.Vector(t, vectortest.Type(t, 2), 12)
		order, hashes := vector.Sequence(nil, 0, v.Len()), batchOf(v).Hash(nil)
		compare := func(i, j int32) int { return vector.Compare(v, int(i), v, int(j)) }
		slices.SortFunc(order, compare)
		for at, i := range order {
			for _, j := range order[at:] {
				if c := compare(i, j); c > 0 || c != -compare(j, i) || c == 0 && hashes[i] != hashes[j] {
					t.Fatalf("%s and %s compare as %d", textOf(v, int(i)), textOf(v, int(j)), c)
				}
				if c := bytes.Compare(v.AppendSortKey(nil, int(i), math.MaxInt), v.AppendSortKey(nil, int(j), math.MaxInt)); c != compare(i, j) {
					t.Fatalf("the sort keys of %s and %s compare as %d", textOf(v, int(i)), textOf(v, int(j)), c)
				}
			}
		}
	})
}

func TestNoTextIsTakenForTheEndOfASortKey(t *testing.T) {
	v, last := vector.New(vector.List(vector.String)), []byte(nil)
	for i, texts := range [][]string{{""}, {"", "z"}, {"\x00"}, {"\x00", "z"}, {"\x00\x00"}, {"\x00z"}, {"\x01"}, {"\x01\x00"}, {"\x02"}} {
		start := v.ChildLen()
		for _, text := range texts {
			v.Elems.AppendString(text)
		}
		v.EndValue(start)
		key := v.AppendSortKey(nil, i, math.MaxInt)
		if bytes.Compare(last, key) >= 0 {
			t.Errorf("the key of %q is not after that of the list before it", texts)
		}
		last = key
	}
}

func TestMapsAreEqualInAnyOrder(t *testing.T) {
	v := vector.New(vector.Map(vector.Int32, vector.Int32))
	for _, entries := range [][]int64{{1, 10, 2, 20}, {2, 20, 1, 10}, {1, 20, 2, 10}} {
		start := v.ChildLen()
		for i, x := range entries {
			v.Fields[i%2].AppendInt(x)
		}
		v.EndValue(start)
	}
	hashes := batchOf(v).Hash(nil)
	if vector.Compare(v, 0, v, 1) != 0 || hashes[0] != hashes[1] || vector.Compare(v, 1, v, 2) >= 0 || hashes[0] == hashes[2] {
		t.Errorf("only the first two maps are equal; their hashes are %x", hashes)
	}
}

func TestTypesAndFlatValuesReadBackFromTheirText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := vectortest.Type(t, 4)
		if got, err := vector.ParseType(typ.String()); err != nil || !got.Equal(typ) {
			t.Fatalf("%v was read as %v: %v", typ, got, err)
		}
		v := vectortest.Vector(t, vectortest.Type(t, 0), 1)
		if !v.IsNull(0) && (!v.AppendParsed(v.AppendText(nil, 0)) || vector.Compare(v, 0, v, 1) != 0) {
			t.Fatalf("the %v %s does not read back", v.Type, textOf(v, 0))
		}
	})
}

func TestSchemaText(t *testing.T) {
	for text, want := range map[string]string{
		"a STRUCT<Id INT, m: Map<string, array<decimal(5, 2)>>>, b: real": "a struct<Id:int,m:map<string,array<decimal(5,2)>>>, b float",
		"i Interval Day  To Minute, `j k` interval year,":                 "i interval day to minute, j k interval year",
		"a struct<>":               "a struct<>",
		"a map<int>, b int":        `column "a" of the schema: "map<int>" is not a type`,
		"a interval month to day":  `column "a" of the schema: "interval month to day" is not a type`,
		"a int unsigned, b int":    `column "a" of the schema: "int unsigned" is not a type`,
		"a array<int":              `column "a" of the schema: "array<int" is not a type`,
		"a int, b":                 `the schema needs a name and a type at "b"`,
		"a array<decimal(39, 2)> ": `column "a" of the schema: decimal(39,2) needs a precision`,
	} {
		schema, err := vector.ParseSchema(text)
		if err == nil && schema.String() != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want %s", text, schema, err, want)
		}
	}
	nested := func(depth int) string { return strings.Repeat("array<", depth) + "int" + strings.Repeat(">", depth) }
	if typ, err := vector.ParseType(nested(vector.MaxDepth)); err != nil || typ.Depth() != vector.MaxDepth {
		t.Errorf("the deepest type: %v", err)
	}
	if _, err := vector.ParseType(nested(vector.MaxDepth + 1)); !errors.Is(err, vector.ErrTooDeep) {
		t.Errorf("a type too deep: %v", err)
	}
}
