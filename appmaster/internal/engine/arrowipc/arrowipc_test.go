package arrowipc

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/engine/vector/vectortest"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

func texts(v *vector.Vector) string {
	var text []byte
	for i := range v.Len() {
		text = append(v.AppendText(text, i), ';')
	}
	return string(text)
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// drawStream flushes rows that are in no order, repeat, and come in several batches.
func drawStream(t *rapid.T, w *Writer, typ vector.Type) (stream []byte, want *vector.Vector) {
	want = vector.New(typ)
	for range rapid.IntRange(0, 3).Draw(t, "batches") {
		v := vector.New(typ)
		v.Take(vectortest.Vector(t, typ, 6), rapid.SliceOfN(rapid.Int32Range(0, 5), 1, 11).Draw(t, "rows"))
		w.Append(&vector.Batch{Columns: []*vector.Vector{v}, Len: v.Len()})
		want.Append(v, nil)
	}
	var buffer bytes.Buffer
	must(t, w.Flush(&buffer))
	return buffer.Bytes(), want
}

func TestRowsSurviveAStream(t *testing.T) {
	var table Table
	rapid.Check(t, func(t *rapid.T) {
		typ := vectortest.Type(t, 3)
		w, err := NewWriter(vector.Schema{{Name: "a", Type: typ}}, Options{})
		must(t, err)
		for range 2 {
			stream, want := drawStream(t, w, typ)
			must(t, table.Read(stream))
			if got := table.Rows.Columns[0]; !got.Type.Equal(typ) || table.Rows.Len != want.Len() || texts(got) != texts(want) {
				t.Fatalf("%s %s came back as %s %s", typ, texts(want), got.Type, texts(got))
			}
		}
	})
}

func TestDamageGivesAnErrorOrUsableRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := vectortest.Type(t, 2)
		w, err := NewWriter(vector.Schema{{Name: "a", Type: typ}}, Options{})
		must(t, err)
		stream, _ := drawStream(t, w, typ)
		for range 30 {
			broken, table := bytes.Clone(stream), Table{}
			broken[rapid.Uint32().Draw(t, "at")%uint32(len(broken))] = rapid.Byte().Draw(t, "byte")
			if table.Read(broken) == nil {
				for _, v := range table.Rows.Columns {
					texts(v)
				}
			}
		}
		if new(Table).Read(stream[:len(stream)-9]) == nil {
			t.Fatal("a stream that is cut short was read")
		}
	})
}

func TestSchemasAreSparks(t *testing.T) {
	schema, err := vector.ParseSchema("a timestamp, b array<void>, c map<string,interval day>, d struct<x:int,y:binary,x:decimal(5,2)>, e struct<>")
	must(t, err)
	w, err := NewWriter(schema, Options{Zone: "Asia/Tokyo", NotNull: []bool{true}})
	must(t, err)
	var got []string
	for _, field := range w.schema.Fields() {
		got = append(got, field.String())
	}
	want := `a: type=timestamp[us, tz=Asia/Tokyo]
b: type=list<element: null, nullable>, nullable
c: type=map<utf8, duration[us], items_nullable>, nullable
d: type=struct<x_0: int32 nullable, y: binary nullable, x_1: decimal(5, 2) nullable>, nullable
e: type=struct<>, nullable`
	if strings.Join(got, "\n") != want {
		t.Errorf("the schema is\n%s", strings.Join(got, "\n"))
	}
	if _, err := NewWriter(schema, Options{UniqueNames: true}); err == nil {
		t.Error("a repeated name was taken")
	}
}

func TestOtherLayoutsAreRead(t *testing.T) {
	for _, c := range []struct {
		typ        arrow.DataType
		json, want string
	}{
		{arrow.BinaryTypes.LargeString, `["a", null, ""]`, "a;NULL;;"},
		{arrow.BinaryTypes.StringView, `["a", null, "longer than twelve bytes"]`, "a;NULL;longer than twelve bytes;"},
		{&arrow.FixedSizeBinaryType{ByteWidth: 1}, `["YQ==", null]`, "a;NULL;"},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, `["a", null, "a"]`, "a;NULL;a;"},
		{arrow.LargeListOf(arrow.PrimitiveTypes.Int8), `[[1, null], null, []]`, "[1, NULL];NULL;[];"},
		{arrow.ListViewOf(arrow.PrimitiveTypes.Int8), `[[1], null]`, "[1];NULL;"},
		{arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Int8), `[null, [1, 2]]`, "NULL;[1, 2];"},
		{arrow.Null, `[null]`, "NULL;"},
		{arrow.ListOf(arrow.Null), `[[null]]`, "[NULL];"},
		{arrow.StructOf(), `[{}, null]`, "{};NULL;"},
		{arrow.PrimitiveTypes.Uint8, `[1]`, "UNSUPPORTED_ARROWTYPE"},
		{arrow.FixedWidthTypes.Timestamp_ns, `[1]`, "UNSUPPORTED_ARROWTYPE"},
		{arrow.FixedWidthTypes.Time64ns, `[1]`, "unsupported"},
	} {
		a, _, err := array.FromJSON(memory.DefaultAllocator, c.typ, strings.NewReader(c.json))
		must(t, err)
		var stream bytes.Buffer
		record := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Type: c.typ, Nullable: true}}, nil), []arrow.Array{a}, int64(a.Len()))
		w := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
		must(t, errors.Join(w.Write(record), w.Write(record), w.Write(record), w.Close()))
		var table Table
		err = table.Read(stream.Bytes())
		_, unsupported := errors.AsType[*ast.Unsupported](err)
		switch {
		case err == nil && texts(table.Rows.Columns[0]) != strings.Repeat(c.want, 3):
			t.Errorf("%s is read as %s", c.typ, texts(table.Rows.Columns[0]))
		case err != nil && unsupported != (c.want == "unsupported"), err != nil && !unsupported && !strings.Contains(err.Error(), c.want):
			t.Errorf("%s: %v", c.typ, err)
		}
	}
}
