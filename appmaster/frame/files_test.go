package frame_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/appmaster/frame"
)

func TestFilesRoundTripInEachFormat(t *testing.T) {
	ctx, s, dir := t.Context(), appmaster.NewSession(t, nil), t.TempDir()
	id := frame.Col("id")
	rows := s.Range(0, 10_000, 3).Select(id, frame.Concat(frame.Lit("a\n\""), id).As("note"), id.Mod(3).As("k"))
	byKey := frame.PartitionBy("k")
	if err := errors.Join(
		rows.WriteCSV(ctx, dir+"/csv", byKey, frame.Header, frame.Delimiter(';'), frame.Compression("gzip")),
		rows.WriteJSON(ctx, dir+"/json", byKey),
		rows.WriteParquet(ctx, dir+"/parquet", byKey),
		// A table can be replaced by a query of itself.
		s.ReadParquet(dir+"/parquet").WriteParquet(ctx, dir+"/parquet", byKey, frame.Overwrite, frame.Compression("zstd")),
	); err != nil {
		t.Fatal(err)
	}
	for name, df := range map[string]*frame.DataFrame{
		"csv": s.ReadCSV(dir+"/csv", frame.Header, frame.InferSchema), "json": s.ReadJSON(dir + "/json"), "parquet": s.ReadParquet(dir + "/parquet"),
	} {
		got, err := df.Filter(frame.Col("k").Eq(1).And(id.Gt(9990))).Agg(frame.Count("*"), frame.Sum(id), frame.Max("note")).Rows(ctx)
		if want := "[[3 29982 a\n\"9997]]"; err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestAFailedWriteKeepsTheOldData(t *testing.T) {
	ctx, s, dir := t.Context(), appmaster.NewSession(t, nil), t.TempDir()
	if err := s.Range(0, 5).WriteParquet(ctx, dir+"/out"); err != nil {
		t.Fatal(err)
	}
	err := s.Range(-50_000, 1, 4).Select(frame.Lit(1).Div(frame.Col("id"))).WriteParquet(ctx, dir+"/out", frame.Overwrite)
	rows, readErr := s.ReadParquet(dir + "/out").Count(ctx)
	if left, _ := os.ReadDir(dir); err == nil || readErr != nil || rows != 5 || len(left) != 1 {
		t.Error(err, readErr, rows, left)
	}
}

func TestWrongFileOptions(t *testing.T) {
	s := appmaster.NewSession(t, nil)
	for want, err := range map[string]error{
		"frame.Header means nothing to ReadParquet": s.ReadParquet("x", frame.Header).Show(t.Context()),
		`"number" is not a type`:                    s.ReadJSON("x", frame.Schema("a number")).Show(t.Context()),
		"must be an ASCII character":                s.ReadCSV("x", frame.Delimiter('§')).Show(t.Context()),
		"not a compression for text files":          s.Range(0, 1).WriteCSV(t.Context(), t.TempDir(), frame.Compression("rar")),
		"give one save mode":                        s.Range(0, 1).WriteCSV(t.Context(), t.TempDir(), frame.Append, frame.Overwrite),
		"can't name a folder":                       s.Range(0, 1).Select("id", frame.Struct("id").As("s")).WriteJSON(t.Context(), t.TempDir(), frame.PartitionBy("s")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTextFilesPassThroughSparkAndDuckDB(t *testing.T) {
	const ddl = "id bigint, note string, x double, day date, moment timestamp"
	ctx, s, dir, id := t.Context(), appmaster.NewSession(t, nil), t.TempDir(), frame.Col("id")
	rows := s.Range(0, 50, 1).Select(id, frame.When(id.Gt(0), frame.Concat(frame.Lit("é,\n\"\\"), id)).As("note"), id.Div(1e5).As("x"),
		frame.DateAdd(frame.Date("2024-02-01"), id).As("day"), frame.Timestamp("2024-01-02 03:04:05.678").As("moment"))
	want, err := rows.Rows(ctx)
	if err = errors.Join(err, rows.WriteCSV(ctx, dir+"/csv", frame.Header), rows.WriteJSON(ctx, dir+"/json")); err != nil {
		t.Fatal(err)
	}
	runPython(t, "testdata/text_peers.py", dir, ddl)
	for name, df := range map[string]*frame.DataFrame{
		"Spark's CSV":   s.ReadCSV(dir+"/spark-csv", frame.Header, frame.InferSchema, frame.Escape('\\')),
		"DuckDB's CSV":  s.ReadCSV(dir+"/duckdb-csv*", frame.Header, frame.InferSchema),
		"Spark's JSON":  s.ReadJSON(dir+"/spark-json", frame.Schema(ddl)),
		"DuckDB's JSON": s.ReadJSON(dir+"/duckdb-json*", frame.Schema(ddl)),
	} {
		if got, err := df.Rows(ctx); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: %.300s, %v", name, fmt.Sprint(got), err)
		}
	}
	if got, err := s.ReadCSV(dir + "/spark-nulls").Rows(ctx); fmt.Sprint(got) != "[[<nil> <nil>] [1 a] [<nil> <nil>]]" {
		t.Errorf("Spark's rows of nulls: %v, %v", got, err)
	}
}
