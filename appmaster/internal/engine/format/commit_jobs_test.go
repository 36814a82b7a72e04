package format_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/csv"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/test/must"
)

func TestTwoDynamicOverwritesLeaveOnesRows(t *testing.T) {
	const folders = 200
	ctx, dir := t.Context(), t.TempDir()
	cluster := &formattest.Cluster{Values: settings.Values{settings.OverwriteMode.Name: "dynamic"}}
	var commits []func() error
	for n := range 2 {
		var lines []string
		for k := range folders {
			lines = append(lines, fmt.Sprint(n, "|", k))
		}
		schema, batch := formattest.Table(t, "n int, k int", lines...)
		write := must.Get(sink(dir, format.Overwrite, "k").Begin(ctx, cluster, schema))
		receipt := must.Get(formattest.Attempt(ctx, write, formattest.Env(0, 0), batch))
		commits = append(commits, func() error { return write.Commit(ctx, [][]byte{receipt}) })
	}
	var jobs errgroup.Group
	for _, commit := range commits {
		jobs.Go(commit)
	}
	must.Do(jobs.Wait())
	_, rows, err := cluster.Read(ctx, format.Source{Path: dir, Format: csv.Format{Header: true}})
	if ones := strings.Count(" "+strings.Join(rows, " "), " 1|"); err != nil || len(rows) != folders || ones%folders != 0 {
		t.Errorf("there are %d rows, %d of them the second job's: %v", len(rows), ones, err)
	}
}

func TestAnAppendIsKnownByItsRows(t *testing.T) {
	dir := t.TempDir()
	attempt := func(number int) *formattest.Cluster {
		return &formattest.Cluster{Values: settings.Values{}.WithAttempt(filepath.Base(filepath.Dir(dir)), number)}
	}
	schema, all := numbers(t, "1", "2", "3")
	_, one := numbers(t, "2")
	_, rest := numbers(t, "3", "1")
	_, others := numbers(t, "1", "2", "4")
	must.Do(attempt(1).Write(t.Context(), sink(dir, format.Append), schema, all))
	if err := attempt(2).Write(t.Context(), sink(dir, format.Append), schema, others); err == nil || !strings.Contains(err.Error(), "an earlier attempt") {
		t.Error(err)
	}
	must.Do(attempt(3).Write(t.Context(), sink(dir, format.Append), schema, one, rest))
	if got := read(t, nil, dir); got != "n int [1 2 3]" {
		t.Error(got)
	}
	if err := attempt(3).Write(t.Context(), sink(dir, format.Overwrite), schema, all); err != nil {
		t.Error(err)
	}
	read(t, attempt(4).Values, dir)
	if err := attempt(4).Write(t.Context(), sink(dir, format.Overwrite), schema, all); err == nil || !strings.Contains(err.Error(), "has read the table") {
		t.Error(err)
	}
}

func TestTablesWithALogAreNotWritten(t *testing.T) {
	schema, batch := numbers(t, "1")
	for file, kind := range map[string]string{
		"_delta_log/00000000000000000000.json": "Delta Lake", "metadata/v1.metadata.json": "Iceberg",
		".hoodie/hoodie.properties": "Hudi", "_spark_metadata/0": "Spark streaming",
	} {
		dir := formattest.Files(t, file, "{}")
		for _, s := range []format.Sink{sink(dir, format.Append), sink(dir, format.Overwrite), sink(dir+"/k=1", format.ErrorIfExists)} {
			err := new(formattest.Cluster).Write(t.Context(), s, schema, batch)
			if left := must.Get(os.ReadDir(dir)); err == nil || !strings.Contains(err.Error(), kind) || len(left) != 1 {
				t.Errorf("%s, mode %d: %v; left %v", file, s.Mode, err, left)
			}
		}
	}
}

func TestOutputHasTheSubmittersUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o002))
	cluster, root := &formattest.Cluster{Values: settings.Values{}.WithOwnUmask()}, t.TempDir()+"/new"
	syscall.Umask(0o027) // a container's
	schema, batch := formattest.Table(t, "n int, k int", "1|1")
	for _, mode := range []format.Mode{format.ErrorIfExists, format.Overwrite, format.Append} {
		must.Do(cluster.Write(t.Context(), sink(root+"/out", mode, "k"), schema, batch))
		must.Do(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if want := map[bool]fs.FileMode{false: 0o664, true: 0o775}[info.IsDir()]; info.Mode().Perm() != want {
				t.Errorf("mode %d: %s is %v", mode, path, info.Mode())
			}
			return err
		}))
	}
}
