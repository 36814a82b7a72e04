package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

// untilGo is shell text that waits for the file "go".
const untilGo = "until [ -e go ]; do sleep 0.02; done"

func TestRunGivesEachTaskItsTurn(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		c := cluster.Shared(t)
		c.Dir = t.TempDir()
		// A line is written in pieces, and the last has no end.
		result := c.Must("run", "--deploy-mode", mode, "--tasks", "100", "--memory", "32m", "--env", "A=1, 2=3", "--", "sh", "-c",
			`printf "$BOBBIN_TASK/$BOBBIN_TASKS "; echo "$BOBBIN_ATTEMPT ${BOBBIN_NODE%-*} $A $PWD"; printf "e$BOBBIN_TASK" >&2`)
		var stdout, stderr []string
		for task := range 100 {
			stdout = append(stdout, fmt.Sprintf("%d/100 1 node 1, 2=3 %s", task, c.Dir))
			stderr = append(stderr, fmt.Sprint("e", task))
		}
		wantLines(t, result.Stdout, stdout...)
		wantLines(t, result.Stderr, append(stderr, "bobbin: submitted "+result.ApplicationID())...)
		if got := c.Must("app", "logs", result.ApplicationID(), "--task", "7", "--stream", "stderr").Stdout; got != "e7" {
			t.Errorf("task 7's log is %q", got)
		}
	})
}

func TestRunRetriesAndSumsUpFailures(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	result := c.Run("run", "--tasks", "6", "--retries", "1", "--", "sh", "-c",
		`echo $BOBBIN_TASK.$BOBBIN_ATTEMPT; case $BOBBIN_TASK.$BOBBIN_ATTEMPT in 0.1|[235].*) echo no luck >&2; exit 7;; esac`).
		Expect(1, "3 of 6 tasks failed: 2-3, 5", "task 5 on node-", "status 7", "last error line: no luck")
	wantLines(t, result.Stdout, "0.1", "0.2", "1.1", "2.1", "2.2", "3.1", "3.2", "4.1", "5.1", "5.2")
	c.Run("run", "--timeout", "100ms", "--", "sleep", "600").Expect(1, "time limit")
}

func TestRunShipsFilesToScratch(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		c := cluster.Shared(t)
		c.Dir = t.TempDir()
		putFile(t, c.Dir, "show.sh", "#!/bin/sh\ncat renamed pack/a.txt empty; printf %s \"$1\"\n")
		putFile(t, c.Dir, "a.txt", mode)
		putFile(t, c.Dir, "empty", "")
		cluster.Launch(t, exec.CommandContext(t.Context(), "tar", "czf", filepath.Join(c.Dir, "a.tgz"), "-C", c.Dir, "a.txt")).Wait().Expect(0)
		got := c.Must("run", "--deploy-mode", mode, "--scratch", "--files", "show.sh, a.txt#renamed", "--files", "empty",
			"--archives", "a.tgz#pack", "--", "./show.sh", "\xff $A").Stdout
		if want := mode + mode + "\xff $A"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestRunEndsWhenItsReaderDoes(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	pipeline := exec.Command("sh", "-c", `"$0" run --profile "$1" --deploy-mode cluster -- yes | head -n 1`, cluster.Binary(t), c.Profile)
	wantLines(t, cluster.Launch(t, pipeline).Wait().Expect(0, "was killed", "nothing reads its output").Stdout, "y")
}

func TestGangStartsAndFailsTogether(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	c.Dir = t.TempDir()
	// In the first round rank 1 fails, once all have started; the others would wait forever.
	result := c.Must("run", "--gang", "--tasks", "3", "--retries", "1", "--", "sh", "-c", `
		touch $BOBBIN_ATTEMPT.$RANK
		until [ $(ls $BOBBIN_ATTEMPT.* | wc -l) = $WORLD_SIZE ]; do sleep 0.02; done
		case $BOBBIN_ATTEMPT.$RANK in 1.1) exit 1;; 1.*) exec sleep 600;; esac
		echo $RANK $MASTER_ADDR:$MASTER_PORT`)
	master := strings.Fields(result.Stdout)[1]
	wantText(t, master, "127.", ":")
	wantLines(t, result.Stdout, "0 "+master, "1 "+master, "2 "+master)
}

func TestRunOnThrowawayClusterGetsWhatItAsksFor(t *testing.T) {
	t.Parallel()
	result := cluster.NewShell(t).Must("run", "--gang", "--tasks", "3", "--cores", "50", "--label", "zone=a", "--resource", "seat=2", "--", "sh", "-c", "echo $RANK")
	wantLines(t, result.Stdout, "0", "1", "2")
}

func TestNewAttemptRerunsNoFinishedTask(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--cores", "2")
	c.Dir = t.TempDir()
	id := c.Detach("run", "--tasks", "12", "--", "sh", "-c", `echo $BOBBIN_TASK.$BOBBIN_ATTEMPT >>ran; [ $BOBBIN_TASK -lt 8 ] || { touch at.$BOBBIN_TASK; `+untilGo+`; }`)
	awaitFiles(t, 2, filepath.Join(c.Dir, "at.*"))
	// What has been reported has been checkpointed.
	c.AwaitApp(id, "has reported 8 tasks", func(app cluster.Application) bool { return app.Progress > 0.66 })
	killBatchMaster(c)
	ran := func() string { text, _ := os.ReadFile(filepath.Join(c.Dir, "ran")); return string(text) }
	cluster.Eventually(t, "the second attempt runs tasks", func() bool { return strings.Count(ran(), ".2") == 2 })
	putFile(t, c.Dir, "go", "")
	c.Must("app", "wait", id)
	want := []string{"8.2", "9.2"}
	for task := range 12 {
		want = append(want, strconv.Itoa(task)+".1")
	}
	wantLines(t, ran(), want...)
}

func TestLostTaskUsesNoRetry(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	job := c.Go("run", "--", "sh", "-c", `echo try $BOBBIN_ATTEMPT; [ $BOBBIN_ATTEMPT = 2 ] || exec sleep 600`)
	job.Await("try 1")
	c.Crash("keeper-1")
	wantLines(t, job.Wait().Expect(0).Stdout, "try 1", "try 2")
}

func TestRunGoesOnThroughManagerCrash(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		c := cluster.Start(t, "--cores", "2")
		c.Dir = t.TempDir()
		job := c.Go("run", "--deploy-mode", mode, "--tasks", "40", "--", "sh", "-c", `echo $BOBBIN_TASK; [ $BOBBIN_TASK -lt 20 ] || `+untilGo)
		job.Await(`\b23\n`)
		c.Crash("rm-1")
		putFile(t, c.Dir, "go", "")
		var want []string
		for task := range 40 {
			want = append(want, strconv.Itoa(task))
		}
		wantLines(t, job.Wait().Expect(0).Stdout, want...)
	})
}

func TestWaitReasonIsPrintedUntilANodeJoins(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	job := c.Go("run", "--deploy-mode", "cluster", "--", "echo", "ran")
	job.Await("is waiting.*no nodes")
	wantText(t, c.Must("app", "why", job.ApplicationID()).Stdout, "no nodes")
	wantText(t, c.Must("app", "status", job.ApplicationID()).Stdout, "PENDING", "no nodes")
	c.Stop()
	c.Restart("--nodes", "1")
	wantLines(t, job.Wait().Expect(0).Stdout, "ran")
}
