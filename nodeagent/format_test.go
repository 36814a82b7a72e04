package nodeagent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func TestSavedFormatsOpen(t *testing.T) {
	n := newNode(t, func(n *node) {
		must.Do(os.CopyFS(n.dir, os.DirFS("testdata/format1")))
		n.keeperConfig.Dir, n.agentConfig.KeeperDir = n.path("keeper"), n.path("keeper")
	})
	const container = "container_e02_1767225600000_0001_01_00000"
	expect(t, "label", n.expectExit(container+"2", pb.Exit_CAUSE_EXITED, 7, "").GetLabel(), "task 2")
	n.expectExit(container+"3", pb.Exit_CAUSE_LOST, 0, "keeper was killed")
	chunks := must.Get(n.app(1, alice).logs(&pb.LogRequest{Label: "task 1"}))
	expect(t, "output", text(chunks), "older\nnewer\n")
	expect(t, "its offset", chunks[0].GetOffset(), 100)
	n.locked(func() {
		expect(t, "exits", len(n.exits), 2)
		expect(t, "the epoch, which was another cluster's", n.hello.GetEpoch(), 0)
	})
}

func TestNewerFormatsAreRefusedUntouched(t *testing.T) {
	t.Parallel()
	n := prepareNode(t, func(n *node) { n.keeperConfig.Dir = n.path("keeper") })
	for file, daemon := range map[string]string{"keeper/journal": "keeper", "agent/agent.json": "agent", "work/format.json": "agent"} {
		const newer = `{"version":2,"format":2,"home":"moved"}`
		must.Do(os.MkdirAll(filepath.Dir(n.path(file)), 0o700))
		must.Do(os.WriteFile(n.path(file), []byte(newer), 0o600))
		cfg := map[string]any{"keeper": n.keeperConfig, "agent": n.agentConfig}[daemon]
		expect(t, daemon+" fails", n.startDaemon(daemon, cfg, nil).Wait() != nil, true)
		expect(t, "it names "+file, strings.Contains(n.log(daemon), file+" is in format 2"), true)
		expect(t, file, string(must.Get(os.ReadFile(n.path(file)))), newer)
		must.Do(os.Remove(n.path(file)))
	}
}
