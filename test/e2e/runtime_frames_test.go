package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

const framesJob = "test/jobs/frames"

func (r tasksRun) stages() (rows []stageRow) {
	r.shell.T.Helper()
	r.shell.JSON(&rows, "app", "stages", r.ApplicationID())
	return rows
}

// wantCleanOutput waits until the job's folder has, besides its gates, only four parts and a marker that is no older.
func (r tasksRun) wantCleanOutput() {
	t, out := r.shell.T, filepath.Join(r.shell.Dir, "out")
	t.Helper()
	cluster.Eventually(t, "no temporary file is left", func() bool {
		beside, _ := filepath.Glob(filepath.Join(r.shell.Dir, "[._]*"))
		within, _ := os.ReadDir(out)
		return len(beside) == 0 && len(within) == 5
	})
	marker, err := os.Stat(filepath.Join(out, "_SUCCESS"))
	parts, _ := filepath.Glob(filepath.Join(out, "part-*.csv"))
	if err != nil || len(parts) != 4 {
		t.Fatal(parts, err)
	}
	for _, part := range parts {
		if info, err := os.Stat(part); err != nil || info.ModTime().After(marker.ModTime()) {
			t.Errorf("%s was written after the marker: %v", part, err)
		}
	}
}

func TestAPausedOriginalThatResumesLateCommitsNothing(t *testing.T) {
	t.Parallel()
	r := startJob(cluster.Shared(t), framesJob, "--num-executors 2 speculation=true", "write", "written", "read")
	original := r.at("original", 1)[0]
	original.signal(syscall.SIGSTOP)
	r.at("written", 1)
	r.open("original")
	original.signal(syscall.SIGCONT)
	r.until("has two idle executors", func(app cluster.Application) bool { return len(app.Notes) == 2 })
	r.wantCleanOutput()
	r.open("written")
	r.printed(allIDs)
	if write := r.stages()[0]; write.Copies == 0 || write.Succeeded != 4 {
		t.Errorf("%+v", write)
	}
}

func TestAnExecutorKilledAfterItsCommitsDoublesNoRow(t *testing.T) {
	t.Parallel()
	r := startJob(cluster.Shared(t), framesJob, "--num-executors 1", "write", "read")
	writer := r.at("original", 1)[0]
	if _, err := os.Stat(filepath.Join(r.shell.Dir, "out")); err == nil {
		t.Error("the output is there before it is whole")
	}
	writer.signal(syscall.SIGKILL)
	r.printed(allIDs)
	r.wantCleanOutput()
	if write := r.stages()[0]; write.Failed != 1 || write.Succeeded != 4 {
		t.Errorf("%+v", write)
	}
}

func TestARepartitionedFrameSurvivesALostNode(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "2")
	r := startJob(c, framesJob, "--num-executors 2", "repartition")
	r.at("half", 2)
	strike(c, r, holderOfLatest(c), 3)
	r.open("half")
	r.printed(allIDs)
	if !slices.ContainsFunc(r.stages(), func(row stageRow) bool { return row.Attempt > 0 }) {
		t.Errorf("no stage was run again: %+v", r.stages())
	}
}

func TestCollectIsLimitedAndAnIteratorIsNot(t *testing.T) {
	t.Parallel()
	out := startJob(cluster.Shared(t), framesJob, "driver.maxResultSize=10k", "collect", "iterate").printed(allIDs).Stdout
	if !strings.HasPrefix(out, "0 rows: ") || !strings.Contains(out, "bigger than spark.driver.maxResultSize (10 KiB)") {
		t.Error(out)
	}
}
