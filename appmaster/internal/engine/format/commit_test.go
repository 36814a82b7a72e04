package format_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/csv"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/must"
)

func sink(path string, mode format.Mode, partitionBy ...string) format.Sink {
	return format.Sink{Path: path, Encoding: csv.Encoding{Header: true}, Mode: mode, PartitionBy: partitionBy}
}

func numbers(t *testing.T, lines ...string) (vector.Schema, *vector.Batch) {
	t.Helper()
	return formattest.Table(t, "n int", lines...)
}

var writeID = regexp.MustCompile(`-[a-z2-7]{16}`)

// tree lists all that is below a folder, hidden or not.
func tree(t *testing.T, store *storage.Store, dir string) (names []string) {
	t.Helper()
	for _, entry := range must.Get(store.List(t.Context(), dir)) {
		name := writeID.ReplaceAllString(entry.Name(), "")
		if !entry.Dir {
			names = append(names, name)
			continue
		}
		below := tree(t, store, entry.Location)
		if len(below) == 0 && storage.CanRename(dir) {
			below = []string{""}
		}
		for _, child := range below {
			names = append(names, name+"/"+child)
		}
	}
	return names
}

func TestSaveModes(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		t.Helper()
		t.Setenv("HADOOP_USER_NAME", config.User)
		cluster, path := &formattest.Cluster{Values: settings.Values{}}, root+"/out"
		for key, value := range config.Hadoop {
			cluster.Values[settings.HadoopPrefix+key] = value
		}
		denied := errors.New("another driver has taken over")
		for i, step := range []struct {
			mode   format.Mode
			denied error
			want   string // the rows afterwards
			fails  bool
		}{
			{format.ErrorIfExists, denied, "", true},
			{format.ErrorIfExists, nil, "1", false},
			{format.ErrorIfExists, nil, "1", true},
			{format.Ignore, nil, "1", false},
			{format.Append, denied, "1", true},
			{format.Append, nil, "1 5", false},
			{format.Overwrite, denied, "1 5", true},
			{format.Overwrite, nil, "7", false},
		} {
			schema, batch := formattest.Table(t, "n int, k int", fmt.Sprintf("%d|%d", i, i))
			cluster.Denied = step.denied
			err := cluster.Write(t.Context(), sink(path, step.mode, "k"), schema, batch)
			var want []string
			for n := range strings.FieldsSeq(step.want) {
				want = append(want, n+"|"+n)
			}
			got := read(t, cluster.Values, path)
			if (err != nil) != step.fails || (want == nil) == strings.HasPrefix(got, "n int") || want != nil && got != fmt.Sprint(schema, want) {
				t.Fatalf("step %d: %v; then read %s", i, err, got)
			}
		}
		store := storage.New(config)
		defer func() { _ = store.Close() }()
		if got := tree(t, store, root); !slices.Equal(got, []string{"out/_SUCCESS", "out/k=7/part-00000-c000.csv"}) {
			t.Errorf("left %q", got)
		}
	})
}

func TestOnlyTheChosenAttemptIsCommitted(t *testing.T) {
	ctx, root := t.Context(), t.TempDir()
	schema, batch := numbers(t, "1", "2")
	write := must.Get(sink(root+"/out", format.ErrorIfExists).Begin(ctx, &formattest.Cluster{}, schema))
	paused := must.Get(write.Open(ctx, formattest.Env(0, 1)))
	must.Get(formattest.Attempt(ctx, write, formattest.Env(0, 2), batch)) // its executor is lost with the receipt
	chosen := must.Get(formattest.Attempt(ctx, write, formattest.Env(0, 3), batch))
	if _, err := os.Stat(root + "/out"); err == nil {
		t.Error("the output is there before the commit")
	}
	must.Do(write.Commit(ctx, [][]byte{chosen}))
	if paused.Write(batch) == nil {
		t.Error("a late attempt has made the staging folder anew")
	}
	paused.Abort()
	if got := read(t, nil, root+"/out"); got != "n int [1 2]" {
		t.Error(got)
	}
	if got := tree(t, storage.New(storage.Config{}), root); !slices.Equal(got, []string{"out/_SUCCESS", "out/part-00000-c000.csv"}) {
		t.Errorf("left %q", got)
	}
}

func TestUnsharedPathIsAnError(t *testing.T) {
	root := t.TempDir()
	schema, _ := numbers(t)
	write := must.Get(sink(root+"/disk/out", format.ErrorIfExists).Begin(t.Context(), &formattest.Cluster{}, schema))
	// An executor with a disk of its own has none of what the driver made.
	if err := os.Rename(root+"/disk", root+"/drivers-disk"); err != nil {
		t.Fatal(err)
	}
	_, err := write.Open(t.Context(), formattest.Env(0, 0))
	if _, statErr := os.Stat(root + "/disk"); !task.IsFatal(err) || !strings.Contains(err.Error(), "not the folder that the driver sees") || statErr == nil {
		t.Error(err, statErr)
	}
}

// The journals here are saved samples of format 1, as a driver that died in the middle of a commit leaves them.
func TestJournalsHideAnUnfinishedCommit(t *testing.T) {
	for journal, want := range map[string]string{
		`{"version":1,"committed":false,"files":["d/new.csv"],"replaced":["d/","d/old.csv"]}`: "n int [1]",
		`{"version":1,"committed":true,"files":["d/new.csv"],"replaced":["d/","d/old.csv"]}`:  "n int [2]",
		`{"version":2}`: "is in format 2, from a newer bobbin",
	} {
		dir := formattest.Files(t, "d/old.csv", "n\n1\n", "d/new.csv", "n\n2\n", "_journal-x", journal)
		if got := read(t, nil, dir); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", journal, got, want)
		}
	}
}

func TestAKeyValueFolderHeedsItsTablesJournal(t *testing.T) {
	dir := formattest.Files(t, "k=1/old.csv", "n\n1\n", "k=1/new.csv", "n\n2\n", "_journal-x", `{"version":1,"files":["k=1/new.csv"]}`)
	if got := read(t, nil, dir+"/k=1"); got != "n int [1]" {
		t.Error(got)
	}
}

// Each append adds a row to every folder, so a reader that saw part of one would count no multiple of the folders.
func TestReadersNeverSeeHalfAnAppend(t *testing.T) {
	const folders = 20
	var lines []string
	for k := range folders {
		lines = append(lines, fmt.Sprint("1|", k))
	}
	dir := t.TempDir() + "/out"
	schema, batch := formattest.Table(t, "n int, k int", lines...)
	appendOnce := func() error {
		return new(formattest.Cluster).Write(t.Context(), sink(dir, format.Append, "k"), schema, batch)
	}
	for round := range 8 {
		done := make(chan error, 1)
		go func() { done <- appendOnce() }()
		for round > 0 && len(done) == 0 {
			table := must.Get(format.Source{Path: dir, Format: csv.Format{}}.Open(t.Context(), &formattest.Cluster{}))
			if size := table.Stats().Bytes; size%int64(folders*len("n\n1\n")) != 0 {
				t.Errorf("the table has %d bytes", size)
			}
		}
		must.Do(<-done)
	}
}

func TestWritesThatRace(t *testing.T) {
	for mode, want := range map[format.Mode]string{format.ErrorIfExists: "[1]", format.Ignore: "[1]", format.Append: "[1 1]", format.Overwrite: "[1]"} {
		ctx, root, cluster := t.Context(), t.TempDir(), &formattest.Cluster{}
		schema, batch := numbers(t, "1")
		late := must.Get(sink(root+"/out", mode).Begin(ctx, cluster, schema))
		receipt := must.Get(formattest.Attempt(ctx, late, formattest.Env(0, 0), batch))
		must.Do(cluster.Write(ctx, sink(root+"/out", mode), schema, batch))
		err := late.Commit(ctx, [][]byte{receipt})
		if got := read(t, nil, root+"/out"); got != "n int "+want || (err != nil) != (mode == format.ErrorIfExists) {
			t.Errorf("mode %d: %s, %v", mode, got, err)
		}
	}
}

func TestDynamicOverwriteKeepsOtherFolders(t *testing.T) {
	dir := formattest.Files(t, "k=1/a.csv", "n\n1\n", "k=2/a.csv", "n\n2\n")
	schema, batch := formattest.Table(t, "n int, k int", "20|2", "30|3")
	cluster := &formattest.Cluster{Values: settings.Values{settings.OverwriteMode.Name: "DYNAMIC"}}
	must.Do(cluster.Write(t.Context(), sink(dir, format.Overwrite, "k"), schema, batch))
	if got := read(t, nil, dir); got != "n int, k int [1|1 20|2 30|3]" {
		t.Error(got)
	}
}

func TestEachFolderGetsOneFileThoughItsRowsSpill(t *testing.T) {
	var lines []string
	for i := range 7 {
		lines = append(lines, fmt.Sprintf("%d%s|%d", i, strings.Repeat("x", 1<<20), i%5))
	}
	ctx, dir, env := t.Context(), t.TempDir()+"/out", formattest.Env(0, 0)
	env.IO = formattest.IO{Dir: t.TempDir()}
	schema, batch := formattest.Table(t, "s string, k int", lines...)
	write := must.Get(sink(dir, format.ErrorIfExists, "k").Begin(ctx, &formattest.Cluster{}, schema))
	writer := must.Get(write.Open(ctx, env))
	for range 6 {
		must.Do(writer.Write(batch))
	}
	must.Do(write.Commit(ctx, [][]byte{must.Get(writer.Close())}))
	_, got, err := new(formattest.Cluster).Read(ctx, format.Source{Path: dir + "/k=1", Format: csv.Format{Header: true}})
	want := slices.Repeat([]string{strings.TrimSuffix(lines[1], "|1"), strings.TrimSuffix(lines[6], "|1")}, 6)
	if files := must.Get(filepath.Glob(dir + "/*/*")); err != nil || !slices.Equal(got, want) || len(files) != 5 || env.Metrics.SpillDiskBytes == 0 {
		t.Errorf("%d rows in %q, with %d bytes spilled: %v", len(got), files, env.Metrics.SpillDiskBytes, err)
	}
}

func TestEmptyTableKeepsItsColumns(t *testing.T) {
	dir := t.TempDir()
	schema, _ := numbers(t)
	if err := new(formattest.Cluster).Write(t.Context(), sink(dir, format.ErrorIfExists), schema); err != nil || read(t, nil, dir) != "n string []" {
		t.Error(err, read(t, nil, dir))
	}
}

func TestManyKeyValueFolders(t *testing.T) {
	lines := []string{"0|NULL", "1|../a=b%"}
	for i := 2; i < 20; i++ {
		lines = append(lines, fmt.Sprintf("%d|k%d", i, i%9))
	}
	dir := t.TempDir() + "/out"
	schema, batch := formattest.Table(t, "n int, k string", lines...)
	if err := new(formattest.Cluster).Write(t.Context(), sink(dir, format.ErrorIfExists, "K"), schema, batch); err != nil {
		t.Fatal(err)
	}
	_, got, err := new(formattest.Cluster).Read(t.Context(), format.Source{Path: dir, Format: csv.Format{Header: true}})
	slices.Sort(got)
	slices.Sort(lines)
	if files := must.Get(filepath.Glob(dir + "/*/*")); err != nil || !slices.Equal(got, lines) || len(files) != 11 {
		t.Error(got, files, err)
	}
}

func TestRefusedWrites(t *testing.T) {
	dir := formattest.Files(t, "file", "precious", "work/main.go", "precious")
	t.Chdir(dir + "/work")
	schema, batch := numbers(t, "1")
	for want, s := range map[string]source.Sink{
		"is a file":                 sink("../file", format.Overwrite),
		"would delete your working": sink("..", format.Overwrite),
		`no column "k"`:             sink("out", format.Overwrite, "k"),
		"no column is left":         sink("out", format.Overwrite, "n"),
	} {
		if err := new(formattest.Cluster).Write(t.Context(), s, schema, batch); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if got := tree(t, storage.New(storage.Config{}), dir); !slices.Equal(got, []string{"file", "work/main.go"}) {
		t.Errorf("left %q", got)
	}
}
