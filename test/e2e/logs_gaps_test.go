package e2e

import (
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const awaitGo = `until [ -e "$0/go" ]; do sleep 0.05; done; `

func TestTheNextLeaderKnowsWhoseLogsWereOnALostNode(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1", "--set", "rm.nodeTimeout=3s"), t.TempDir()
	// In client mode no attempt's record names the node, and a silent task leaves no copy.
	id := c.Go("run", "--", "sh", "-c", `touch "$0/began"; sleep 600`, dir).ApplicationID()
	awaitFiles(t, 1, filepath.Join(dir, "began"))
	loseNode(t, c)
	c.Must("admin", "user", "add", "ada") // Writes keep their order, so the loss is stored by now.
	c.Crash("rm-1")
	c.Run("app", "logs", id).Expect(1, "the logs on node-1 can't be read: it is lost")
}

func TestAFollowersTailIsTakenOnlyOnce(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1"), t.TempDir()
	id := c.Detach("run", "--", "sh", "-c", `touch "$0/began"; `+awaitGo+`seq 100; touch "$0/printed"`, dir)
	awaitFiles(t, 1, filepath.Join(dir, "began"))
	var printed strings.Builder
	outage := sync.OnceFunc(func() {
		c.Signal("rm-1", syscall.SIGSTOP)
		putFile(t, dir, "go", "")
		awaitFiles(t, 1, filepath.Join(dir, "printed"))
		c.Crash("rm-1")
	})
	must.Succeed(t, c.Client().Logs(t.Context(), &pb.LogRequest{Application: id, Label: "task 0", Follow: true, TailLines: 1}, func(batch *pb.LogChunks) error {
		outage()
		for _, chunk := range batch.Chunks {
			printed.Write(chunk.Data)
		}
		return nil
	}))
	if lines := strings.Count(printed.String(), "\n"); lines != 100 {
		t.Errorf("got %d lines of 100", lines)
	}
}

func TestWhatADrainSavedIsNotAllOnceTheNodeHasResumed(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--set", "rm.nodeTimeout=3s")
	running := c.Go("run", "--", "sh", "-c", "echo in $$; sleep 600")
	id := running.ApplicationID()
	running.Await(`in \d+`)
	c.Must("admin", "node", "drain", "node-1", "--timeout", "1ms", "--wait")
	c.Must("admin", "node", "resume", "node-1")
	running.Await(`in \d+\nin \d+`)
	loseNode(t, c)
	c.Run("app", "logs", id).Expect(1, "the logs on node-1 may lack their last seconds")
}

func TestANodeIsDrainedOnlyOnceAnEndedApplicationsLogsAreSafe(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1", "--set", "rm.nodeTimeout=3s"), t.TempDir()
	id := c.Detach("run", "--", "sh", "-c", `touch "$0/began"; `+awaitGo+`head -c 10000000 /dev/urandom | base64; echo last words`, dir)
	awaitFiles(t, 1, filepath.Join(dir, "began"))
	c.Must("admin", "node", "drain", "node-1")
	putFile(t, dir, "go", "")
	c.Must("admin", "node", "drain", "node-1", "--wait")
	loseNode(t, c)
	if got := c.Must("app", "logs", id, "--task", "0", "--tail", "1").Stdout; got != "last words\n" {
		t.Errorf("got %q", got)
	}
}

func TestAFollowerOutlastsANodeThatMissedTheWholeApplication(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2", "--cores", "1", "--set", "rm.nodeTimeout=3s")
	c.Signal("agent-1", syscall.SIGSTOP)
	t.Cleanup(func() { c.Signal("agent-1", syscall.SIGCONT) })
	running := c.Go("run", "--tasks", "2", "--", "echo", "done")
	c.AwaitApp(running.ApplicationID(), "it has ended", func(app cluster.Application) bool { return app.State == "SUCCEEDED" })
	c.Signal("agent-1", syscall.SIGCONT)
	wantLines(t, running.Wait().Expect(0).Stdout, "done", "done")
}
