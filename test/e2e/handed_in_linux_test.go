package e2e

import (
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

// The keeper remembers an exit until it is acknowledged, which can be after the logs were handed in and removed.
func TestLogsOutliveAnAgentThatRestartsJustAfterHandingThemIn(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	id := c.Must("submit", "--deploy-mode", "cluster", cluster.Job(t, "examples/revenue"), "examples/revenue/orders.csv").ApplicationID()
	awaitHandIn := func() {
		cluster.Eventually(t, "the node has handed in its logs", func() bool {
			left, _ := filepath.Glob(filepath.Join(c.State, "node-1", "work", "logs", "*"))
			return len(left) == 0
		})
	}
	awaitHandIn()
	c.Crash("agent-1")
	c.Must("run", "--", "echo", "attached again")
	awaitHandIn()
	wantRevenue(t, c.Must("app", "logs", id, "--driver", "--stream", "stdout").Stdout)
}
