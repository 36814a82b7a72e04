package parquet

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/task"
)

// pick reads all columns at the given rows of a table, as a filter would have them read.
func pick(t *testing.T, table source.Table, rows []int32) *vector.Batch {
	t.Helper()
	batch, request, first := vector.NewBatch(table.Schema().Types()), source.Request{}, int32(0)
	for i := range batch.Columns {
		request.Columns = append(request.Columns, i)
	}
	err := new(formattest.Cluster).Scan(t.Context(), table, request, func(chunk source.Chunk) error {
		var inChunk []int32
		for ; len(rows) > 0 && rows[0] < first+int32(chunk.Len()); rows = rows[1:] {
			inChunk = append(inChunk, rows[0]-first)
		}
		first, batch.Len = first+int32(chunk.Len()), batch.Len+len(inChunk)
		for i := 0; i < len(batch.Columns) && len(inChunk) > 0; i++ {
			v, err := chunk.Column(i, inChunk)
			if err != nil {
				return err
			}
			for row, code := range v.Codes {
				if v.Dict.StringAt(int(code)) != v.StringAt(row) {
					t.Fatalf("row %d of column %d isn't what its code says", row, i)
				}
			}
			batch.Columns[i].Append(v, nil)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

func checkPicks(t *testing.T, path string, lines []string) {
	t.Helper()
	table, err := format.Source{Path: path, Format: Format{}}.Open(t.Context(), &formattest.Cluster{})
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, oneIn := range []int{1, 2, 5, 30, 100, 20_000} {
		rows := slices.DeleteFunc(vector.Sequence(nil, 0, len(lines)), func(int32) bool { return random.IntN(oneIn) > 0 })
		if !slices.Equal(formattest.Lines(pick(t, table, rows)), vector.Gather(nil, lines, rows)) {
			t.Errorf("%s: one row in %d gives other values", path, oneIn)
		}
	}
}

func TestPickedRowsOfSamples(t *testing.T) {
	for _, path := range samples(t) {
		checkPicks(t, path, sampleLines())
	}
}

func written(t *testing.T, encoding Encoding, ddl string, lines ...string) string {
	t.Helper()
	schema, batch := formattest.Table(t, ddl, lines...)
	dir := t.TempDir() + "/out"
	if err := new(formattest.Cluster).Write(t.Context(), format.Sink{Path: dir, Encoding: encoding}, schema, batch); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The columns have runs, whole pages of nulls, and a dictionary that gives way to plain pages.
func TestPickedRowsOfManyPages(t *testing.T) {
	lines := make([]string, 70_000)
	for i := range lines {
		sometimes := fmt.Sprint("s", i)
		if i%5 == 0 || i > 15_000 && i < 35_000 {
			sometimes = "NULL"
		}
		lines[i] = fmt.Sprintf("%d|%d|w%d|%s|g%d|%s", i, i/100%7, i*7%1000, sometimes, min(i/2, 1<<20)*(1+i/40_000)+i/40_000*i%2, []string{"-0.0", "0.0", "NaN"}[i%3])
	}
	checkPicks(t, written(t, Encoding{RowGroupRows: 69_000}, "id bigint, runs int, few string, sometimes string, growing string, x double", lines...), lines)
}

func TestRowGroupsAreSkippedByTheirBounds(t *testing.T) {
	const ddl = "id int, x double, s string"
	dir := written(t, Encoding{RowGroupRows: 2}, ddl, "1|1.0|a", "2|NaN|b", "3|3.0|NULL", "4|4.0|NULL", "5|5.0|e", "6|6.0|f")
	_, constants := formattest.Table(t, ddl, "3|5.0|e")
	for _, c := range []struct {
		column int
		op     source.Op
		want   string
	}{
		{0, source.In, "34"}, {0, source.Less, "12"}, {0, source.LessOrEqual, "1234"}, {0, source.GreaterOrEqual, "3456"},
		{1, source.Less, "1234"}, {1, source.Greater, "123456"}, {2, source.In, "56"}, {2, source.NotNull, "1256"}, {2, source.IsNull, "123456"},
	} {
		predicate := source.Predicate{Column: c.column, Op: c.op, Values: constants.Columns[c.column]}
		_, lines, err := new(formattest.Cluster).Read(t.Context(), format.Source{Path: dir, Format: Format{}}, predicate)
		got := ""
		for _, line := range lines {
			got += line[:1]
		}
		if err != nil || got != c.want {
			t.Errorf("%+v: read the rows %s, %v", c, got, err)
		}
	}
}

func TestFilesWithOtherColumns(t *testing.T) {
	dir := t.TempDir()
	for name, from := range map[string]string{
		"a": written(t, Encoding{}, "id int, s string", "1|x"),
		"b": written(t, Encoding{}, "extra date, ID bigint", "2024-01-02|3000000000"),
	} {
		if err := os.Rename(from, dir+"/"+name); err != nil {
			t.Fatal(err)
		}
	}
	_, _, err := new(formattest.Cluster).Read(t.Context(), format.Source{Path: dir, Format: Format{AsInSpark: true}})
	if err == nil || !strings.Contains(err.Error(), "is of type bigint here, but int in the table") {
		t.Error(err)
	}
	schema, lines, err := new(formattest.Cluster).Read(t.Context(), format.Source{Path: dir, Format: Format{}})
	if got := fmt.Sprint(schema, lines, err); got != "id bigint, s string, extra date [1|x|NULL 3000000000|NULL|2024-01-02] <nil>" {
		t.Error(got)
	}
}

// readDamaged fails unless a file gives rows, or a fatal error that names it.
func readDamaged(t *testing.T, path string, data []byte) error {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, err := new(formattest.Cluster).Read(t.Context(), format.Source{Path: path, Format: Format{}})
	if err != nil && (!task.IsFatal(err) || !strings.Contains(err.Error(), path)) {
		t.Fatal(err)
	}
	return err
}

func TestDamagedFilesGiveErrors(t *testing.T) {
	random, scratch := rand.New(rand.NewPCG(3, 4)), t.TempDir()+"/damaged.parquet"
	for _, path := range samples(t) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if readDamaged(t, scratch, data[:len(data)-1]) == nil {
			t.Errorf("%s was read though cut short", path)
		}
		for range 60 {
			changed := slices.Clone(data)
			changed[random.IntN(len(data))] = byte(random.Uint32())
			_ = readDamaged(t, scratch, changed)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, path := range samples(f) {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	scratch := f.TempDir() + "/fuzzed.parquet"
	f.Fuzz(func(t *testing.T, data []byte) { _ = readDamaged(t, scratch, data) })
}
