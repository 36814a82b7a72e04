package hadoop

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

// Each node of StartForFaults has this much, so an app master of NodeMemoryMiB has its node to itself.
const (
	NodeCores     = "2"
	NodeMemoryMiB = "2048"
)

// StartForFaults starts three managers and three nodes.
func StartForFaults(t testing.TB, flags ...string) *cluster.Cluster {
	t.Helper()
	size := []string{"--managers", "3", "--nodes", "3", "--cores", NodeCores, "--memory", NodeMemoryMiB + "m", "--set", "rm.nodeTimeout=20s"}
	return Start(t, append(size, flags...)...)
}

// Fault is something that happens to a cluster of StartForFaults while an application runs.
type Fault struct {
	Name string
	// Kills says that the victim is ended. No other fault may end it.
	Kills  bool
	strike func(c *cluster.Cluster, id string, victim cluster.Container)
}

// The faults. Those that kill end all else on the victim's node too, or may.
var (
	Failover       = Fault{"failover", false, failOver}
	AgentRestart   = Fault{"agent's restart", false, restartOnEveryNode("agent")}
	ShuffleRestart = Fault{"shuffle service's restart", false, restartOnEveryNode("shuffle")}
	LostNode       = Fault{"lost node", true, loseNode}
	Preemption     = Fault{"preemption", true, preempt}

	Faults = []Fault{Failover, AgentRestart, ShuffleRestart, LostNode, Preemption}
)

// Strike returns once the cluster has taken in the fault, and checks what became of the victim, one of the application's containers.
func (f Fault) Strike(c *cluster.Cluster, id string, victim cluster.Container) {
	c.T.Helper()
	f.strike(c, id, victim)
	c.AwaitApp(id, "shows what became of "+victim.ID, func(app cluster.Application) bool {
		runs := slices.ContainsFunc(app.Running, func(other cluster.Container) bool { return other.ID == victim.ID })
		return runs != f.Kills
	})
}

func failOver(c *cluster.Cluster, _ string, _ cluster.Container) {
	old := c.Leader()
	// It stays down, or it might win the election again.
	c.Signal(old, syscall.SIGSTOP)
	cluster.Eventually(c.T, "another manager leads", func() bool { return c.Leader() != old })
	c.Crash(old)
}

func restartOnEveryNode(daemon string) func(*cluster.Cluster, string, cluster.Container) {
	return func(c *cluster.Cluster, _ string, _ cluster.Container) {
		for _, machine := range []string{"-1", "-2", "-3"} {
			c.Crash(daemon + machine)
		}
	}
}

// loseNode leaves the node's ports open and silent, as if the machine had lost its power.
func loseNode(c *cluster.Cluster, id string, victim cluster.Container) {
	app, machine := c.App(id), strings.TrimPrefix(victim.Node, "node")
	for _, daemon := range []string{"agent" + machine, "shuffle" + machine} {
		c.Signal(daemon, syscall.SIGSTOP)
		c.T.Cleanup(func() { c.Signal(daemon, syscall.SIGCONT) })
	}
	for _, container := range app.Running {
		if container.Node == victim.Node {
			Kill(container)
		}
	}
	cluster.Eventually(c.T, "the node is lost", func() bool { return strings.Contains(c.Must("admin", "node", "list").Stdout, "LOST") })
}

// Kill ends a container's processes at once.
func Kill(container cluster.Container) {
	for pid := range cluster.ProcessesMentioning("CONTAINER_ID=" + container.ID) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have gone with its parent.
	}
}

// preempt has another queue take the whole of the victim's node, for a moment.
func preempt(c *cluster.Cluster, _ string, victim cluster.Container) {
	c.Must("admin", "node", "label", victim.Node, "wanted=yes")
	c.Must("admin", "queue", "add", "urgent", "--guaranteed", "100%")
	c.Must("admin", "queue", "set", "default", "--preemption-grace", "1s")
	c.Must("run", "--queue", "urgent", "--label", "wanted=yes", "--cores", NodeCores, "--memory", NodeMemoryMiB+"m", "--", "true")
}
