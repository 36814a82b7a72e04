package datasource_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/csv"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/jsonl"
	"github.com/bobbin/bobbin/test/must"
)

func repeated(rows int, line string) string {
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, line, i)
	}
	return text.String()
}

func TestFilesOfManyBlocks(t *testing.T) {
	const rows = 30_000
	for _, c := range []struct{ format, options, content string }{
		{"csv", "header true", "i,s\r\n" + repeated(rows, "%d,\"x,\\\"y\"\r\n")},
		{"csv", "header true\noption multiLine true", "i,s\r\n" + repeated(rows, "%d,\"x,\r\n\\\"y\"\r\n")},
		{"csv", "lineSep ||", repeated(rows, "%d,and some more||")},
		{"json", "mode DROPMALFORMED", repeated(rows, "{'i':%d,'s':[1, 2]}\nx\n")},
		{"json", "multiLine true", "[" + repeated(rows, "{\n\"i\":%d},") + "{}]"},
	} {
		r, err := newTrial(t, c.format, fmt.Sprintf("option inferSchema true\noption %s\nfile in %q", c.options, c.content)).run(t, formattest.Splitting(300_000))
		if err != nil || len(r.Rows) < rows {
			t.Fatalf("%s: %d rows, %v", c.options, len(r.Rows), err)
		}
		for i, row := range r.Rows[:rows] {
			if *row[0] != fmt.Sprint(i) || len(row) > 1 && *row[1] != *r.Rows[0][1] {
				t.Fatalf("%s: row %d has %s", c.options, i, *row[0])
			}
		}
	}
}

func TestCompressedFilesAreReadAgain(t *testing.T) {
	schema, batch := formattest.Table(t, "value string", strings.Fields(repeated(40_000, "row%d\n"))...)
	for _, compression := range []string{"gzip", "deflate", "snappy", "lz4", "zstd"} {
		files := datasource.Files{Format: "text", Paths: []string{t.TempDir() + "/out"}, Options: map[string]string{"compression": compression}}
		cluster := new(formattest.Cluster)
		if err := cluster.Write(t.Context(), must.Get(files.Sink(schema, format.ErrorIfExists, nil, nil)), schema, batch); err != nil {
			t.Fatal(err)
		}
		if _, rows, err := cluster.Read(t.Context(), files); err != nil || len(rows) != batch.Len {
			t.Errorf("%s: %d rows, %v", compression, len(rows), err)
		}
	}
}

func TestErrorsHaveSparksClasses(t *testing.T) {
	dir, cluster := t.TempDir(), new(formattest.Cluster)
	schema, batch := formattest.Table(t, "a int", "1")
	_, missing := datasource.Files{Paths: []string{dir + "/none"}}.Open(t.Context(), cluster)
	_, empty := datasource.Files{Paths: []string{dir}}.Open(t.Context(), cluster)
	exists := cluster.Write(t.Context(), must.Get(datasource.Files{Paths: []string{dir}}.Sink(schema, format.ErrorIfExists, nil, nil)), schema, batch)
	for class, err := range map[string]error{"PATH_NOT_FOUND": missing, "UNABLE_TO_INFER_SCHEMA": empty, "PATH_ALREADY_EXISTS": exists} {
		if text := fmt.Sprint(err); !strings.Contains(text, "("+class+")") || strings.Contains(text, "frame.") {
			t.Errorf("got %v, want %s", err, class)
		}
	}
}

func TestFileColumns(t *testing.T) {
	dir, cluster := formattest.Files(t, "a b.csv", "1\n", "c.csv", "22\n"), new(formattest.Cluster)
	table := source.WithFileColumns{Table: must.Get(datasource.Files{Format: "csv", Paths: []string{dir}}.Open(t.Context(), cluster))}
	size := source.Predicate{Column: table.Schema().Index("file_size"), Op: source.In, Values: &vector.Vector{Type: vector.Int64, Ints: []int64{2}}}
	var names []string
	request := source.Request{Columns: []int{table.Schema().Index("input_file_name")}, Predicates: []source.Predicate{size}}
	err := cluster.Scan(t.Context(), table, request, func(chunk source.Chunk) error {
		names = append(names, must.Get(chunk.Column(0, nil)).StringAt(0))
		return nil
	})
	if want := "[file://" + dir + "/a%20b.csv]"; err != nil || fmt.Sprint(names) != want {
		t.Errorf("got %v, %v; want %s", names, err, want)
	}
}

// BenchmarkRead infers types and reads all columns, with Go's defaults and with Spark's.
func BenchmarkRead(b *testing.B) {
	const header, line = "id,status,amount,day\n", "%d,shipped,1234.50,2024-01-02\n"
	options := map[string]string{"header": "true", "inferSchema": "true"}
	for _, c := range []struct {
		name, content string
		format        format.Format
	}{
		{"small", header + repeated(100, line), csv.Format{Header: true, InferSchema: true}},
		{"plain", header + repeated(200_000, line), csv.Format{Header: true, InferSchema: true}},
		{"escaped", header + repeated(200_000, `%d,"a \"b\"",1234.50,2024-01-02`+"\n"), csv.Format{Header: true, InferSchema: true}},
		{"json", repeated(100_000, `{"id":%d,"status":"shipped","amount":1234.50,"day":"2024-01-02"}`+"\n"), jsonl.Format{}},
	} {
		dir := formattest.Files(b, "in", c.content)
		for i, src := range []source.Source{format.Source{Path: dir, Format: c.format}, datasource.Files{Format: c.format.Name(), Paths: []string{dir}, Options: options}} {
			b.Run(c.name+[]string{"/go", "/spark"}[i], func(b *testing.B) {
				b.SetBytes(int64(len(c.content)))
				for cluster := new(formattest.Cluster); b.Loop(); {
					_ = cluster.Scan(b.Context(), must.Get(src.Open(b.Context(), cluster)), source.Request{Columns: []int{0, 1, 2, 3}}, func(chunk source.Chunk) error {
						for i := range 4 {
							must.Get(chunk.Column(i, nil))
						}
						return nil
					})
				}
			})
		}
	}
}
