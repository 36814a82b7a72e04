package frame_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("the error is %v; want one with %q", err, part)
	}
}

// startOn is start for a job that uses some storage.
func startOn(t *testing.T, config storage.Config, conf ...string) *frame.Session {
	t.Helper()
	t.Setenv("HADOOP_USER_NAME", config.User)
	for key, value := range config.Hadoop {
		conf = append(conf, "hadoop."+key+"="+value)
	}
	s, _ := frametest.Start(t, conf...)
	return s
}

// D14.
func TestATableRewrittenFromItselfLosesNoAppendOnEveryStorage(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		t.Helper()
		ctx, s := t.Context(), startOn(t, config, "sql.sources.partitionOverwriteMode=dynamic")
		rows := func(from, to int64) *frame.DataFrame {
			return s.Range(from, to, 1).WithColumn("k", col("id").Mod(2))
		}
		for i, made := range []func(table *frame.DataFrame) *frame.DataFrame{
			func(table *frame.DataFrame) *frame.DataFrame { return table },
			func(table *frame.DataFrame) *frame.DataFrame {
				return rows(0, 9).Filter(col("id").In(table.Select("id")))
			},
			func(table *frame.DataFrame) *frame.DataFrame {
				kept, err := table.Checkpoint(ctx)
				must(t, err)
				return kept
			},
		} {
			dir := fmt.Sprint(root, "/", i)
			must(t, rows(0, 2).WriteParquet(ctx, dir))
			df := made(s.ReadParquet(dir))
			must(t, rows(2, 3).WriteParquet(ctx, dir, frame.Append))
			wantError(t, df.WriteParquet(ctx, dir, frame.Overwrite), "was added after the frame")
			frametest.WantRows(t, s.ReadParquet(dir).Select("id"), "0", "1", "2")
		}

		// Neither the frame's own writes count, nor those to folders that it leaves alone.
		dir, byKey := root+"/keyed", frame.PartitionBy("k")
		must(t, rows(0, 2).WriteParquet(ctx, dir, byKey))
		even, err := s.ReadParquet(dir).Filter(col("k").Eq(0)).Checkpoint(ctx)
		must(t, err, rows(3, 4).WriteParquet(ctx, dir, byKey, frame.Append))
		must(t, even.WriteParquet(ctx, dir, byKey, frame.Overwrite), even.WriteParquet(ctx, dir, byKey, frame.Overwrite))
		must(t, rows(4, 5).WriteParquet(ctx, dir, byKey, frame.Append))
		wantError(t, even.WriteParquet(ctx, dir, byKey, frame.Overwrite), "was added after the frame")
		frametest.WantRows(t, s.ReadParquet(dir).Select("id"), "0", "1", "3", "4")
	})
}

func TestAnAppendThatWouldSpoilTheTableIsRefused(t *testing.T) {
	s, _ := frametest.Start(t, "sql.sources.partitionOverwriteMode=dynamic")
	ctx, dir, byKey := t.Context(), t.TempDir(), frame.PartitionBy("k")
	with := func(value any) *frame.DataFrame {
		return s.Range(0, 1).Select("id", lit(1).As("k"), frame.Array(frame.Struct(lit(value).As("x"))).As("l"))
	}
	df, flat := with(1), s.Range(0, 1)
	must(t, df.WriteParquet(ctx, dir+"/keyed", byKey), df.WriteParquet(ctx, dir+"/plain"), flat.WriteCSV(ctx, dir+"/named", frame.Header), flat.WriteCSV(ctx, dir+"/bare"))
	for want, err := range map[string]error{
		`by ["k"], and this write by []`:     df.WriteParquet(ctx, dir+"/keyed", frame.Append),
		`by ["k"], and this write by ["id"]`: df.WriteParquet(ctx, dir+"/keyed", frame.Append, frame.PartitionBy("id")),
		`by [], and this write by ["k"]`:     df.WriteParquet(ctx, dir+"/plain", frame.Overwrite, byKey),
		"has parquet files":                  df.WriteJSON(ctx, dir+"/plain", frame.Append),
		`has int in the column "l" where`:    with("x").WriteParquet(ctx, dir+"/keyed", frame.Append, byKey),
		"add frame.Header":                   flat.WriteCSV(ctx, dir+"/named", frame.Append),
		"leave out frame.Header":             flat.WriteCSV(ctx, dir+"/bare", frame.Append, frame.Header),
	} {
		wantError(t, err, want)
	}
	must(t, with(0.5).WithColumn("more", lit(true)).WriteParquet(ctx, dir+"/keyed", frame.Append, byKey), flat.WriteCSV(ctx, dir+"/named", frame.Append, frame.Header))
	frametest.WantRows(t, s.ReadParquet(dir+"/keyed").Select("l.x", "more"), "[1] -", "[0.5] true")
	frametest.WantRows(t, s.ReadCSV(dir+"/named", frame.Header), "0", "0")
}

func TestAWriteUsesTheFoldersThatOtherToolsSpelled(t *testing.T) {
	s, _ := frametest.Start(t, "sql.sources.partitionOverwriteMode=dynamic")
	for _, folder := range []string{"k=1.50", "k=New%20York", "K=True", "k=2024-1-2", "k=1.0/J=a%20b"} {
		dir := formattest.Files(t, folder+"/0.json", `{"n":1}`)
		schema, err := s.ReadJSON(dir).Schema(t.Context())
		must(t, err)
		byKeys := frame.PartitionBy(schema.Names()[1:]...)
		for _, mode := range []frame.FileOption{frame.Overwrite, frame.Append} {
			must(t, s.ReadJSON(dir).WithColumnRenamed("K", "k").WriteJSON(t.Context(), dir, byKeys, mode))
		}
		frametest.WantRows(t, s.ReadJSON(dir).Select("n"), "1", "1")
		frametest.WantRows(t, s.ReadJSON(dir+"/"+folder), "1", "1")
	}
	dir := formattest.Files(t, "k=a b/0.json", `{"n":1}`, "k=a%20b/0.json", `{"n":2}`)
	wantError(t, s.ReadJSON(dir).WriteJSON(t.Context(), dir, frame.PartitionBy("k"), frame.Overwrite), "for one value")
}

func TestOddKeysComeBackFromTheirFolders(t *testing.T) {
	s, _ := frametest.Start(t)
	type row struct{ N, K string }
	for _, keys := range [][]string{{"caf\xe9", "caf\xe8"}, {"c._COPYING_", "d_$folder$"}, {" 1", "1"}, {"Nan", "inf"}} {
		dir, want := t.TempDir()+"/out", []row{{"a", keys[0]}, {"b", keys[1]}}
		var got []row
		must(t, s.FromSlice(want).WriteParquet(t.Context(), dir, frame.PartitionBy("K")))
		if must(t, s.ReadParquet(dir).OrderBy("N").Collect(t.Context(), &got)); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	wantError(t, s.Range(0, 1).WithColumn(".k", lit(1)).WriteParquet(t.Context(), t.TempDir(), frame.PartitionBy(".k")), "rename it")
}

func TestClocksAndInstantsMixOnlyInUTC(t *testing.T) {
	utc, _ := frametest.Start(t)
	dir := formattest.Files(t, "a", parquetOf(t, utc, "t timestamp_ntz", `{"t":"2024-01-01T12:00:00"}`), "b", parquetOf(t, utc, "t timestamp", `{"t":null}`))
	frametest.WantRows(t, utc.ReadParquet(dir).Select(frame.Hour("t")), "12", "-")
	west, _ := frametest.Start(t, "sql.session.timeZone=America/New_York")
	frametest.WantFailure(t, west.ReadParquet(dir), "of type timestamp_ntz here")
}
