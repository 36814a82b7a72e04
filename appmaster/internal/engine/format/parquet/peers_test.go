package parquet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
)

const sampleSchema = "id bigint, flag boolean, tiny tinyint, n int, x double, small decimal(7,2), money decimal(15,2), " +
	"wide decimal(30,1), word string, raw binary, day date, at timestamp, tags array<string>, grid array<array<int>>"

// sampleLines is the table that testdata/peers.py writes.
func sampleLines() (lines []string) {
	start := time.Date(1969, 12, 31, 23, 0, 0, 0, time.UTC)
	for i := range 120 {
		list := func(elements ...string) string { return "[" + strings.Join(elements[:i%4], ", ") + "]" }
		cells := strings.Split(fmt.Sprintf("%d|%t|%d|%d|%d.5|-%d.25|%d000000000.01|-%d00000000000000000000000.5|wörd%d|b%d|%s|%s.25|%s|%s",
			i, i%3 == 0, i-60, -1000*i, i, i, i+1, i+1, i%4, i, start.AddDate(0, 0, i).Format(time.DateOnly),
			start.Add(time.Duration(i)*time.Minute).Format(time.DateTime),
			list("a", "NULL", fmt.Sprint("t", i)), list(fmt.Sprintf("[%d, %d]", i, i), "NULL", "[]")), "|")
		for c := 1; c < len(cells); c++ {
			if (i+c)%7 == 0 {
				cells[c] = "NULL"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines
}

func samples(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/*-*.parquet")
	if err != nil || len(paths) < 9 {
		t.Fatal(paths, err)
	}
	return paths
}

func checkSample(t *testing.T, path string) {
	t.Helper()
	schema, lines, err := formattest.Splitting(3000).Read(t.Context(), format.Source{Path: path, Format: Format{}})
	if diff := cmp.Diff(sampleLines(), lines); err != nil || schema.String() != sampleSchema || diff != "" {
		t.Errorf("%s: %v\n%v\n%.2000s", path, err, schema, diff)
	}
}

func TestReadsWhatPeersWrite(t *testing.T) {
	for _, path := range samples(t) {
		checkSample(t, path)
	}
}

func TestUnsupportedColumnsMatterOnlyIfUsed(t *testing.T) {
	src, cluster := format.Source{Path: "testdata/unusual.parquet", Format: Format{}}, &formattest.Cluster{}
	schema, lines, err := cluster.Read(t.Context(), src)
	if want := "{1, 2}|255|4294967295|18446744073709551615|1.5|{k -> 1}|NULL|end"; err != nil || len(lines) != 1 || lines[0] != want {
		t.Fatal(schema, lines, err)
	}
	table, err := src.Open(t.Context(), cluster)
	if err == nil {
		err = cluster.Scan(t.Context(), table, source.Request{Columns: []int{4}}, func(source.Chunk) error { return nil })
	}
	if err == nil || !strings.Contains(err.Error(), `the column "clock" is of type time`) {
		t.Error(err)
	}
}

// rewrite writes the sample table with our own encoder.
func rewrite(t *testing.T, encoding Encoding) string {
	t.Helper()
	cluster, dir := &formattest.Cluster{}, t.TempDir()+"/out"
	table, err := format.Source{Path: "testdata/pyarrow-default.parquet", Format: Format{}}.Open(t.Context(), cluster)
	if err != nil {
		t.Fatal(err)
	}
	all := vector.Sequence(nil, 0, len(sampleLines()))
	if err := cluster.Write(t.Context(), format.Sink{Path: dir, Encoding: encoding}, table.Schema(), pick(t, table, all)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestReadsWhatItWrites(t *testing.T) {
	for _, compression := range []string{"", "zstd", "gzip", "none"} {
		checkSample(t, rewrite(t, Encoding{Compression: compression, RowGroupRows: 50}))
	}
	checkSample(t, rewrite(t, Encoding{Int96: true}))
}

func TestPeersReadWhatItWrites(t *testing.T) {
	python := os.Getenv("BOBBIN_TEST_PYTHON")
	if python == "" {
		t.Skip("set BOBBIN_TEST_PYTHON to a Python that has pyarrow, duckdb and pyspark")
	}
	check := exec.CommandContext(t.Context(), python, "testdata/peers.py", "check", rewrite(t, Encoding{RowGroupRows: 50}))
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
