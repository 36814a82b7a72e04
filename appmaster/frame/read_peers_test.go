package frame_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

// D5, D9 and D20, with files that Spark writes while the test runs.
func TestNestedTypesPassThroughSparkPyarrowAndDuckDB(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	runPython(t, "testdata/files.py", "write", dir)
	s, _ := frametest.Start(t, "sql.session.timeZone=Europe/Paris")
	table := s.ReadParquet(dir + "/spark-parquet")
	schema, err := table.Schema(ctx)
	must(t, err)
	for name, df := range map[string]*frame.DataFrame{
		"parquet": table, "legacy": s.ReadParquet(dir + "/spark-legacy"), "json": s.ReadJSON(dir+"/spark-json", frame.Schema(schema.String())),
	} {
		must(t, df.WriteParquet(ctx, dir+"/"+name+"-to-parquet"), df.WriteJSON(ctx, dir+"/"+name+"-to-json"))
	}
	must(t, os.CopyFS(dir+"/appended", os.DirFS(dir+"/spark-parquet")), table.WriteParquet(ctx, dir+"/appended", frame.Append))
	runPython(t, "testdata/files.py", "check", dir)

	frametest.WantRows(t, s.ReadCSV(dir+"/spark-csv"), `1 a\b`, `2 a\b, c\`)
	must(t, os.CopyFS(dir+"/stream/k=7", os.DirFS(dir+"/stream/k=0")))
	frametest.WantRows(t, s.ReadParquet(dir+"/stream"), "0 0", "1 1", "2 0")
}

// D22. BOBBIN_TEST_PARQUET_DATA is the folder named data in a copy of the repository apache/parquet-testing.
func TestFilesOfParquetTestingAreCopied(t *testing.T) {
	data := os.Getenv("BOBBIN_TEST_PARQUET_DATA")
	if data == "" {
		t.Skip("set BOBBIN_TEST_PARQUET_DATA to the data folder of apache/parquet-testing")
	}
	s, _ := frametest.Start(t)
	copies, refusals := t.TempDir(), map[string]error{}
	must(t, fs.WalkDir(os.DirFS(data), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".parquet") {
			refusals[name] = s.ReadParquet(filepath.Join(data, name), frame.IgnoreChecksums).WriteParquet(t.Context(), filepath.Join(copies, name))
		}
		return err
	}))
	lackedBySpark, counts := regexp.MustCompile(`has the type (decimal\((39|[4-9]\d)|interval)`), map[string]int{}
	for line := range strings.Lines(runPython(t, "testdata/files.py", "compare", data, copies)) {
		name, verdict, _ := strings.Cut(strings.TrimSpace(line), " ")
		refusal := refusals[name]
		if counts[verdict]++; verdict == "unreadable" {
			t.Logf("pyarrow can't read %s; bobbin's error is %v", name, refusal)
		} else if verdict != "same" && (refusal == nil || !lackedBySpark.MatchString(refusal.Error())) {
			t.Errorf("%s: %s: %v", name, verdict, refusal)
		}
	}
	if t.Log(counts); counts["same"] == 0 {
		t.Error("no file was compared")
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
