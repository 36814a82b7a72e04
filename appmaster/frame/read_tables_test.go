package frame_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
)

// The tests here are of which files make a table, and which columns. Each names its fault.

func wantSchema(t *testing.T, df *frame.DataFrame, want string) {
	t.Helper()
	if got, err := df.Schema(t.Context()); err != nil || got.String() != want {
		t.Errorf("the schema is %v, %v; want %s", got, err, want)
	}
}

// parquetOf returns the bytes of a file that has the rows of some JSON.
func parquetOf(t *testing.T, s *frame.Session, ddl, json string) string {
	t.Helper()
	out := t.TempDir() + "/out"
	must(t, s.ReadJSON(formattest.Files(t, "in.json", json), frame.Schema(ddl)).WriteParquet(t.Context(), out))
	parts, _ := filepath.Glob(out + "/*.parquet")
	data, err := os.ReadFile(parts[0])
	must(t, err)
	return string(data)
}

// D4.
func TestASchemaMayNameAFoldersColumn(t *testing.T) {
	s, _ := frametest.Start(t)
	schema := frame.Schema("k string, id bigint")
	for _, df := range []*frame.DataFrame{
		s.ReadParquet(formattest.Files(t, "k=7/0.parquet", parquetOf(t, s, "id int", `{"id":1}`)), schema),
		s.ReadJSON(formattest.Files(t, "K=7/0.json", `{"id":1}`), schema),
		s.ReadCSV(formattest.Files(t, "k=7/0.csv", "id\n1\n"), schema, frame.Header),
		s.ReadCSV(formattest.Files(t, "k=7/0.csv", "renamed\n1\n"), schema, frame.Header),
		s.ReadCSV(formattest.Files(t, "k=7/0.csv", "1\n"), schema),
	} {
		wantSchema(t, df, "k string, id bigint")
		frametest.WantRows(t, df.Filter(frame.Col("k").Eq("7")), "7 1")
	}
	frametest.WantFailure(t, s.ReadJSON(formattest.Files(t, "id=x/0.json", "{}"), schema), "id=x", "bigint")
}

// D13.
func TestAFoldersValueBeatsTheFilesOwn(t *testing.T) {
	s, _ := frametest.Start(t)
	const row = `{"k":"own","n":1}`
	for _, df := range []*frame.DataFrame{
		s.ReadParquet(formattest.Files(t, "k=7/0.parquet", parquetOf(t, s, "k string, n int", row))),
		s.ReadJSON(formattest.Files(t, "k=7/0.json", row)),
		s.ReadCSV(formattest.Files(t, "k=7/0.csv", "k,n\nown,1\n"), frame.Header),
	} {
		frametest.WantRows(t, df.Filter(frame.Col("k").Eq(7)), "7 1")
	}
}

// D5.
func TestADeltaTableHasItsLogsRows(t *testing.T) {
	s, _ := frametest.Start(t)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/files/delta")))
	wantSchema(t, s.ReadParquet(dir), "id bigint, zip string, note string")
	frametest.WantRows(t, s.ReadParquet(dir), "1 01220 -", "3 a b -", "5 1220 new")
	frametest.WantRows(t, s.ReadParquet(dir+"/zip=01220").Select("id"), "1")
	frametest.WantRows(t, s.ReadParquet(dir+"/*/*.parquet").Select("id"), "1", "3", "5")
	frametest.WantFailure(t, s.ReadJSON(dir), "Delta Lake", "ReadParquet")
	if err := s.Range(0, 1).WriteParquet(t.Context(), dir, frame.Append); err == nil || !strings.Contains(err.Error(), "Delta Lake") {
		t.Error("an append gave", err)
	}
	next := fmt.Sprintf("%s/_delta_log/%020d.json", dir, 4)
	for want, commit := range map[string]string{
		"deletion vectors":  `{"add":{"path":"x.parquet","size":1,"deletionVector":{"storageType":"u","pathOrInlineDv":"x"}}}`,
		"the feature novel": `{"protocol":{"minReaderVersion":3,"readerFeatures":["novel"]}}`,
		"column mapping":    `{"metaData":{"configuration":{"delta.columnMapping.mode":"name"}}}`,
	} {
		must(t, os.WriteFile(next, []byte(commit), 0o600))
		frametest.WantFailure(t, s.ReadParquet(dir), "Delta Lake", want)
	}
	must(t, os.Remove(fmt.Sprintf("%s/_delta_log/%020d.json", dir, 2)))
	frametest.WantFailure(t, s.ReadParquet(dir), "lacks version 2")
}

// D5.
func TestADeltaTableWithSidecarsOrNoFiles(t *testing.T) {
	s, _ := frametest.Start(t)
	data := parquetOf(t, s, "n int", `{"n":1}`)
	sidecar := parquetOf(t, s, "add struct<path:string,size:bigint>",
		fmt.Sprintf(`{"add":{"path":"a.parquet","size":%d}} {"add":{"path":"b.parquet","size":%[1]d}}`, len(data)))
	dir := formattest.Files(t, "a.parquet", data, "b.parquet", data, "_delta_log/_sidecars/s.parquet", sidecar,
		"_delta_log/00000000000000000007.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json",
		`{"protocol":{"minReaderVersion":3,"readerFeatures":["v2Checkpoint"]}}`+"\n"+
			`{"metaData":{"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"n\",\"type\":\"long\"}]}"}}`+"\n"+
			fmt.Sprintf(`{"sidecar":{"path":"s.parquet","sizeInBytes":%d}}`, len(sidecar)),
		"_delta_log/00000000000000000008.json", `{"remove":{"path":"a.parquet"}}`)
	frametest.WantRows(t, s.ReadParquet(dir), "1")
	must(t, os.WriteFile(dir+"/_delta_log/00000000000000000009.json", []byte(`{"remove":{"path":"b.parquet"}}`), 0o600))
	wantSchema(t, s.ReadParquet(dir), "n bigint")
	frametest.WantRows(t, s.ReadParquet(dir).Agg(frame.Count("*")), "0")
}

// D5.
func TestOtherTablesWithLogs(t *testing.T) {
	s, _ := frametest.Start(t)
	batch := func(names ...string) string {
		text := "v1"
		for _, name := range names {
			text += fmt.Sprintf("\n{\"path\":\"file:///elsewhere/out/%s\",\"size\":7,\"action\":\"add\"}", name)
		}
		return text
	}
	frametest.WantRows(t, s.ReadJSON(formattest.Files(t,
		"k=1/a.json", `{"n":1}`, "k=2/b.json", `{"n":2}`, "k=2/c.json", `{"n":3}`, "k=2/failed-attempt.json", `{"n":3}`,
		"_spark_metadata/9.compact", batch("k=1/a.json", "k=2/b.json"), "_spark_metadata/10", batch("k=2/c.json"),
	)), "1 1", "2 2", "3 2")
	for want, marker := range map[string]string{"Iceberg": "metadata/v1.metadata.json", "Hudi": "data/.hoodie_partition_metadata"} {
		dir := formattest.Files(t, marker, "{}", "data/0.parquet", parquetOf(t, s, "n int", `{"n":1}`))
		frametest.WantFailure(t, s.ReadParquet(dir), want)
		frametest.WantFailure(t, s.ReadParquet(dir+"/data/*.parquet"), want)
	}
}

// D6.
func TestFilesThatAreNoDataAreLeftOut(t *testing.T) {
	s, _ := frametest.Start(t)
	dir := formattest.Files(t, "a.csv", "1", "b.csv._COPYING_", "2", "a.csv.bak", "3", "a.csv~", "4", "backup/a.csv", "5")
	frametest.WantRows(t, s.ReadCSV(dir), "1")
	frametest.WantRows(t, s.ReadCSV(dir, frame.AllFiles), "1", "3", "4", "5")
	frametest.WantRows(t, s.ReadCSV(dir+"/backup"), "5")
	frametest.WantRows(t, s.ReadCSV(formattest.Files(t, "k=1/a.csv", "1", "backup/k=1/a.csv", "2", "k=1/tmp/a.csv", "3")), "1 1")
	frametest.WantRows(t, s.ReadCSV(formattest.Files(t, "2024/01/a.csv", "1", "2024/02/a.csv", "2")), "1", "2")
	frametest.WantRows(t, s.ReadCSV(formattest.Files(t, "2024/a.csv", "1", "backup/a.csv", "2")), "1")
	frametest.WantRows(t, s.ReadCSV(formattest.Files(t, "d=1/a.csv", "1", "d=1.bak/a.csv", "2")), "1 1")
	for _, twin := range []string{"a - Copy.csv", "a (1).csv", "a copy.csv", "a copy 2.csv", "a.csv.gz"} {
		frametest.WantFailure(t, s.ReadCSV(formattest.Files(t, "a.csv", "1", twin, "1")), twin, "a copy of a.csv", "frame.AllFiles")
	}
	frametest.WantRows(t, s.ReadCSV(formattest.Files(t, "a.csv", "1", "a (1).csv", "22")), "1", "22")
	frametest.WantFailure(t, s.ReadCSV(formattest.Files(t, "README.txt", "Exports", "a.csv", "n\n1"), frame.Header), "is in README.txt")
	unclear := formattest.Files(t, "a.csv", "1", "late/a.csv", "2")
	frametest.WantFailure(t, s.ReadCSV(unclear), "the folder late", "frame.AllFiles", "frame.SkipSubfolders")
	frametest.WantRows(t, s.ReadCSV(unclear, frame.SkipSubfolders), "1")
}

// D12.
func TestAFrameHasItsFilesAsTheyWere(t *testing.T) {
	s, _ := frametest.Start(t)
	ctx, dir := t.Context(), formattest.Files(t, "a.csv", "1\n")
	df := s.ReadCSV(dir)
	must(t, os.WriteFile(dir+"/b.csv", []byte("2\n"), 0o600))
	frametest.WantRows(t, df, "1")
	must(t, os.Rename(dir+"/b.csv", dir+"/a.csv"))
	frametest.WantFailure(t, df, "a.csv", "has changed since")

	must(t, s.Range(0, 3).WriteParquet(ctx, dir+"/t"))
	df = s.ReadParquet(dir + "/t")
	must(t, s.Range(5, 8).WriteParquet(ctx, dir+"/t", frame.Overwrite))
	frametest.WantFailure(t, df, "was removed after")
}

// D12.
func TestAFileWrittenOverWhileItIsReadIsAnError(t *testing.T) {
	s, _ := frametest.Start(t)
	path := formattest.Files(t, "a.txt", "old\n") + "/a.txt"
	must(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
	frametest.WantFailure(t, s.ReadText(path).Select(overwrite(frame.Lit(path), "value")), "has changed since")
}

var overwrite = frame.Func2("overwrite", func(path, line string) (string, error) { return line, os.WriteFile(path, []byte("new\n"), 0o600) })

// D21.
func TestFilesWhoseColumnsGrew(t *testing.T) {
	s, _ := frametest.Start(t)
	first := parquetOf(t, s, "n int, x float, s struct<a:int>", `{"n":1,"x":0.5,"s":{"a":1}}`)
	last := parquetOf(t, s, "n bigint, x double, s struct<b:string,a:decimal(3,1)>, note string", `{"n":3000000000,"x":0.1,"s":{"a":2.5,"b":"b"},"note":"new"}`)
	files := []string{"10-a.parquet", last} // among more files than the driver samples for statistics
	for i := range 40 {
		files = append(files, fmt.Sprintf("%02d.parquet", i), first)
	}
	df := s.ReadParquet(formattest.Files(t, files...))
	wantSchema(t, df, "n bigint, x double, s struct<a:decimal(11,1),b:string>, note string")
	frametest.WantRows(t, df.Select("n", "x", "s.a", "s.b", "note").Distinct(), "1 0.5 1.0 - -", "3000000000 0.1 2.5 b new")
	frametest.WantRows(t, df.Filter(frame.Col("n").Gt(1<<31)).Select("note"), "new")
	frametest.WantFailure(t, s.ReadParquet(formattest.Files(t, "a", first, "b", parquetOf(t, s, "n string", `{"n":"x"}`))), `"n" is of type string here, but int`)

	dir := formattest.Files(t, "a.csv", "n\n1\n", "b.csv", "note,n\nnew,2\n")
	frametest.WantFailure(t, s.ReadCSV(dir, frame.Header), "b.csv", `"note"`, "frame.MergeSchema")
	frametest.WantRows(t, s.ReadCSV(dir, frame.Header, frame.InferSchema, frame.MergeSchema), "1 -", "2 new")
	frametest.WantRows(t, s.ReadJSON(formattest.Files(t, "a.json", `{"n":1}`, "b.json", `{"n":3000000000,"note":"new"}`)), "1 -", "3000000000 new")
}

// D5, D12 and D21, where listing and looking at a file cost requests.
func TestTablesOnEachStorage(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		t.Helper()
		s, store := startOn(t, config), storage.New(config)
		defer store.Close()
		put := func(path, content string) {
			location := storage.Join(root, path)
			must(t, store.MkdirAll(t.Context(), storage.Dir(location)), store.WriteFile(t.Context(), location, []byte(content)))
		}

		must(t, filepath.WalkDir("testdata/files/delta", func(path string, _ os.DirEntry, _ error) error {
			if data, err := os.ReadFile(path); err == nil {
				put(path, string(data))
			}
			return nil
		}))
		frametest.WantRows(t, s.ReadParquet(root+"/testdata/files/delta").Select("id"), "1", "3", "5")

		put("a.csv", "1\n")
		df := s.ReadCSV(root + "/a.csv")
		frametest.WantRows(t, df, "1")
		put("new.csv", "2\n")
		must(t, store.Remove(t.Context(), root+"/a.csv"), store.Rename(t.Context(), root+"/new.csv", root+"/a.csv"))
		frametest.WantFailure(t, df, "has changed since")

		// The odd file is neither the newest nor among those that are looked at.
		put("many/69-odd.parquet", parquetOf(t, s, "n int, note string", `{"n":1,"note":"odd"}`))
		plain := parquetOf(t, s, "n int", `{"n":1}`)
		for i := range 70 {
			put(fmt.Sprintf("many/%02d.parquet", i), plain)
		}
		frametest.WantRows(t, s.ReadParquet(root+"/many", frame.MergeSchema).Agg(frame.Sum("n"), frame.Max("note")), "71 odd")
		if df := s.ReadParquet(root + "/many"); storage.IsLocal(root) {
			wantSchema(t, df, "n int, note string")
		} else {
			frametest.WantFailure(t, df, "69-odd.parquet", "frame.MergeSchema")
		}
	})
}
