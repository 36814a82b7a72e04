package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/csv"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// read describes a table in one line, or returns the error's text.
func read(t *testing.T, values settings.Values, path string, predicates ...source.Predicate) string {
	t.Helper()
	src := format.Source{Path: path, Format: csv.Format{Header: true, InferSchema: true}}
	schema, rows, err := (&formattest.Cluster{Values: values}).Read(t.Context(), src, predicates...)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(schema, rows)
}

func TestFoldersAndGlobs(t *testing.T) {
	dir := formattest.Files(t, "a/1.csv", "n\n1\n", "a/2.txt", "n\n2\n", "a/deep/3.csv", "n\n3\n", "b/4.csv", "n\n4\n",
		"a/_SUCCESS", "x", "a/.1.csv.crc", "x", "a/_temporary/5.csv", "x", "odd[1].csv", "n\n6\n", "empty/_SUCCESS", "")
	t.Chdir(dir)
	for path, want := range map[string]string{
		"b": "n int [4]", "./b/": "n int [4]", "a/*": "n int [1 2 3]", "*/*.csv": "n int [1 4]", "a/**/*.csv": "n int [1 3]", "{a/deep,b}": "n int [3 4]",
		"odd[1].csv": "n int [6]", "file://" + dir + "/b": "n int [4]", "[b-c]": "n int [4]",
		"missing.csv": dir + "/missing.csv: no such file or folder; check the path",
		"a/*.json":    "no file matches " + dir + "/a/*.json; check the path",
		"empty":       dir + "/empty has no files to read (names that start with _ or . don't count)",
		"gs://b/k":    "gs://b/k: gs:// is not supported; use a path, s3://, s3a:// or hdfs://",
	} {
		if got := read(t, nil, path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestKeyValueFolders(t *testing.T) {
	dir := formattest.Files(t, "y=2023/c=a%2Fb/0.csv", "n\n1\n", "y=2024/c=x/0.csv", "n\n2\n", "y=2024/c=__HIVE_DEFAULT_PARTITION__/0.csv", "n\n3\n")
	_, constants := formattest.Table(t, "y int", "2024")
	for want, predicates := range map[string][]source.Predicate{
		"[1|2023|a/b 3|2024|NULL 2|2024|x]": nil,
		"[1|2023|a/b]":                      {{Column: 1, Op: source.Less, Values: constants.Columns[0]}},
		"[2|2024|x]":                        {{Column: 1, Op: source.In, Values: constants.Columns[0]}, {Column: 2, Op: source.NotNull}},
		"[]":                                {{Column: 1, Op: source.IsNull}},
	} {
		if got := read(t, nil, dir, predicates...); got != "n int, y int, c string "+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := read(t, nil, formattest.Files(t, "y=1/0.csv", "n\n1\n", "0.csv", "n\n1\n")); !strings.Contains(got, "read them separately") {
		t.Error(got)
	}
}

func TestCutShortGzipIsAnError(t *testing.T) {
	dir := formattest.Files(t, "a.csv.gz", "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x01\x04\x00\xfb\xffn\n1\n")
	if got := read(t, nil, dir); !strings.Contains(got, "a.csv.gz: unexpected EOF") {
		t.Error(got)
	}
}
