//go:build linux

package load

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// Asks has the app masters make rate asks a second, each for size containers that end after a second.
// The outcome is that of the grants. It returns once every exit has been delivered too.
func (c *Cluster) Asks(rate float64, size int, length time.Duration) Outcome {
	c.T.Helper()
	return c.AsksBeside(func() error { return nil }, rate, size, length)
}

// AsksBeside is Asks, while other work runs.
func (c *Cluster) AsksBeside(work func() error, rate float64, size int, length time.Duration) Outcome {
	c.T.Helper()
	var beside errgroup.Group
	before := c.exits.Load()
	outcome := c.measure(&c.grants, func() int {
		beside.Go(work)
		return size * Offer(rate, length, func(n int, due time.Time) { c.masters[n%len(c.masters)].ask(shortAsk, size, due) })
	})
	c.must(beside.Wait())
	c.await("all have ended", func() bool { return int(c.exits.Load()-before) == len(outcome.Delays) })
	return outcome
}

// Submission is a cluster-mode application. It gets its app master, which ends after a second and so fails it.
func Submission(name string) *pb.Submission {
	return &pb.Submission{Name: name, Type: "load", MasterResources: shape, Master: &pb.LaunchSpec{Command: [][]byte{[]byte("true")}}}
}

// Submissions has the users make rate of them a second. A delay runs until the answer, which follows the write to etcd.
func (c *Cluster) Submissions(rate float64, length time.Duration) Outcome {
	c.T.Helper()
	var answers Recorder
	return c.measure(&answers, func() int {
		return Offer(rate, length, func(n int, due time.Time) {
			go func() {
				if _, err := c.Users[n%userCount].Submit(c.ctx, Submission("load")); err != nil {
					c.fail(fmt.Errorf("submit: %w", err))
					return
				}
				answers.Add(time.Since(due))
			}()
		})
	})
}

// Recovery is how long after a leader's end each thing was back.
type Recovery struct{ FirstGrant, EveryMaster, EveryNode time.Duration }

// Failover signals a leader that also leads etcd, and has every app master ask for a container.
// A leader that is paused is killed afterwards.
func (c *Cluster) Failover(signal syscall.Signal) (r Recovery) {
	c.T.Helper()
	leader := c.alignLeaders()
	c.AwaitStandby()
	c.collectGarbage()
	start, welcomed := time.Now(), c.agents.welcomed.Load()
	c.Signal(leader, signal)
	if signal == syscall.SIGSTOP {
		defer c.Signal(leader, syscall.SIGKILL)
	}
	c.await("the leader is missed", func() bool { return int(c.registered.Load()) < c.Size.Masters || c.agents.welcomed.Load() > welcomed })
	for _, m := range c.masters {
		m.ask(shortAsk, 1, start)
	}
	note := func(when *time.Duration, reached bool) {
		if reached && *when == 0 {
			*when = time.Since(start)
		}
	}
	c.await("the cluster has recovered", func() bool {
		note(&r.FirstGrant, c.grants.Count() > 0)
		note(&r.EveryMaster, c.grants.Count() == c.Size.Masters)
		note(&r.EveryNode, int(c.agents.welcomed.Load()-welcomed) >= c.Size.Nodes && int(c.agents.attached.Load()) == c.Size.Nodes)
		return r.EveryMaster > 0 && r.EveryNode > 0
	})
	c.grants.Take()
	return r
}

// AwaitStandby returns once the leader's successor has a file open for each node and app master.
// In a small cluster its other files matter, and the third manager shows how many those are.
func (c *Cluster) AwaitStandby() {
	c.T.Helper()
	status := c.Status()
	at := slices.IndexFunc(status.Managers, func(m *pb.Manager) bool { return m.Name == status.Leader })
	files := func(after int) int {
		return len(must.Get(os.ReadDir(fmt.Sprintf("/proc/%d/fd", c.PID(status.Managers[(at+after)%len(status.Managers)].Name)))))
	}
	peers := c.Size.Nodes + c.Size.Masters
	cluster.Eventually(c.T, "every peer stands by", func() bool { return files(1) >= max(peers, files(2)+peers/2) })
}

// alignLeaders restarts leaders until one also leads etcd, and returns its name once everyone is connected to it.
func (c *Cluster) alignLeaders() string {
	c.T.Helper()
	nodes, masters := c.agents.attached.Load(), c.registered.Load()
	for {
		var status *pb.ClusterStatus
		cluster.Eventually(c.T, "every manager and node is there", func() bool {
			status = c.Status()
			return len(status.Managers) == c.Size.Managers && len(status.Warnings) == 0 && c.agents.attached.Load() == nodes && c.registered.Load() == masters
		})
		if status.Leader == status.EtcdLeader {
			return status.Leader
		}
		c.Signal(status.Leader, syscall.SIGTERM)
		cluster.Eventually(c.T, "another leads", func() bool { return c.Status().Epoch > status.Epoch })
	}
}
