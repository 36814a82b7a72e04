//go:build linux

// Package manager measures a real manager under simulated agents and app masters, each with its own TLS connection.
//
// There is an app master for every 10 nodes, and 100 containers run on each node throughout. Work is offered on a fixed
// schedule for 8 s. A delay counts from when its work was due, and a rate until the nodes have their grants too.
// Something is listed every second meanwhile, and without a break in the burst.
// The generator shares the machine with the manager and its embedded etcd.
//
// Submissions are in cluster mode: each is stored, launched and ended. The failover is a SIGKILL, or for silence a SIGSTOP, to the one of three managers
// that also leads etcd. Every agent and app master then moves with the code that real ones use, and no container may be lost.
// Output is copied to those three too, at 128 MiB/s for 10 s, after a round that isn't timed, in which each node is checked with the leader.
//
// The core alone has 10 containers on each node, and takes a step for each event: an ask, an exit or its acknowledgement.
package manager

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/load"
	"github.com/bobbin/bobbin/test/must"
)

const (
	length, offered = 8 * time.Second, "limit: what is offered"
	// Each of 10,000 nodes copies its output once in this long.
	copyRound = 10 * time.Second
)

func TestMain(m *testing.M) { cluster.Main(m) }

// atEachSize runs measure on a cluster of each size, and reports each feature's rows together.
func atEachSize(b *testing.B, managers int, measure func(*load.Cluster) []figure.Row) {
	var bySize [][]figure.Row
	for _, nodes := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			c := load.Start(b, load.Size{Managers: managers, Nodes: nodes, Masters: nodes / 10, Containers: 100 * nodes})
			rows := measure(c)
			c.Check()
			for i := range rows {
				rows[i].Via, rows[i].Size = figure.GRPC, humanize.Comma(int64(nodes))+" nodes"
			}
			bySize = append(bySize, rows)
		})
	}
	figure.ReportByFeature(bySize)
}

func BenchmarkWork(b *testing.B) {
	atEachSize(b, 1, func(c *load.Cluster) []figure.Row {
		var bulk, single, submissions, burst load.Outcome
		listings := listDuring(c, time.Second, func() { single, bulk = c.Asks(2000, 1, length), c.Asks(200, 100, length) })
		// All that a manager can do: as many containers as a fifth of those that run, asked for within 10 ms.
		busyListings := listDuring(c, 10*time.Millisecond, func() { burst = c.Asks(float64(100*c.Size.Masters), 200, 10*time.Millisecond) })
		submissions = c.Submissions(2000, length)
		return []figure.Row{
			{Feature: "Grants, and as many exits, in asks of 100", Bobbin: figure.Rate(bulk.Rate, "/s"), Peer: offered, Theirs: figure.Rate(20_000, "/s")},
			{Feature: "Grants in a burst", Bobbin: figure.Rate(burst.Rate, "/s")},
			{Feature: "Ask to grant at p99, at 2,000 single asks/s", Bobbin: figure.Time(single.Delays.At(0.99))},
			{Feature: "Stored submissions", Bobbin: figure.Rate(submissions.Rate, "/s"), Peer: offered, Theirs: figure.Rate(2000, "/s")},
			{Feature: "The manager's processor time meanwhile", Bobbin: figure.Cost(submissions.Cores, "cores")},
			{Feature: "List a page of applications under load", Bobbin: figure.Time(listings.applications.At(0.5))},
			{Feature: "List every node under load", Bobbin: figure.Time(listings.nodes.At(0.5))},
			{Feature: "Either listing in the burst, at worst", Bobbin: figure.Time(max(busyListings.nodes.At(1), busyListings.applications.At(1)))},
			{Feature: "The manager's peak memory, from its start through the single asks", Bobbin: figure.Memory(single.PeakMiB)},
			{Feature: "The same, through the burst", Bobbin: figure.Memory(burst.PeakMiB)},
		}
	})
}

func BenchmarkLargest(b *testing.B) {
	c := load.Start(b, load.Size{Managers: 1, Nodes: 15_000, Masters: 1500, Containers: 1_500_000})
	outcome := c.Asks(200, 100, time.Minute)
	c.Check()
	const size = "15,000 nodes"
	figure.Row{Feature: "Grants, and as many exits, for a minute", Via: figure.GRPC, Size: size, Bobbin: figure.Rate(outcome.Rate, "/s"), Peer: offered, Theirs: figure.Rate(20_000, "/s")}.Report()
	figure.Row{Feature: "Ask to grant at p99 meanwhile", Via: figure.GRPC, Size: size, Bobbin: figure.Time(outcome.Delays.At(0.99))}.Report()
}

func BenchmarkThreeManagers(b *testing.B) {
	atEachSize(b, 3, func(c *load.Cluster) []figure.Row {
		c.AwaitStandby()
		copyLogs := c.CopyLogs(copyRound)
		must.Succeed(b, copyLogs())
		few, many := c.AsksBeside(copyLogs, 200, 1, copyRound), c.AsksBeside(copyLogs, 2000, 1, copyRound)
		recovery := c.Failover(syscall.SIGKILL)
		successorMiB := cluster.MemoryMiB(c.PID(c.Status().Leader), "VmHWM")
		silence := c.Failover(syscall.SIGSTOP)
		return []figure.Row{
			{Feature: "Ask to grant at p99, while nodes copy all the output that they may: 2,000 asks/s", Bobbin: figure.Time(many.Delays.At(0.99))},
			{Feature: "The same, at 200 asks/s", Bobbin: figure.Time(few.Delays.At(0.99))},
			{Feature: "Failover, to the first grant", Bobbin: figure.Time(recovery.FirstGrant)},
			{Feature: "Failover, until every node is back and every app master has a grant", Bobbin: figure.Time(max(recovery.EveryMaster, recovery.EveryNode))},
			{Feature: "The same, when the leader goes silent", Bobbin: figure.Time(max(silence.EveryMaster, silence.EveryNode))},
			{Feature: "A new leader's peak memory, once everything is back", Bobbin: figure.Memory(successorMiB)},
		}
	})
}

type listings struct{ applications, nodes load.Delays }

// listDuring lists nodes and applications in turn, this far apart, while work runs.
func listDuring(c *load.Cluster, apart time.Duration, work func()) listings {
	var applications, nodes load.Recorder
	timed := func(delays *load.Recorder, list func(context.Context, *load.Cluster) error) {
		began := time.Now()
		if err := list(c.T.Context(), c); err != nil {
			c.T.Error(err)
		}
		delays.Add(time.Since(began))
	}
	working, done := context.WithCancel(c.T.Context())
	var listing sync.WaitGroup
	listing.Go(func() {
		for turn := 0; pause.For(working, apart); turn++ {
			if turn%2 == 0 {
				timed(&nodes, listNodes)
			} else {
				timed(&applications, listApplications)
			}
		}
	})
	work()
	done()
	listing.Wait()
	return listings{applications.Take(), nodes.Take()}
}

func listApplications(ctx context.Context, c *load.Cluster) error {
	page, err := c.Admin.Applications.List(ctx, &pb.ListApplications{})
	if err == nil && len(page.Applications) < c.Size.Masters {
		err = fmt.Errorf("only %d applications were listed", len(page.Applications))
	}
	return err
}

func listNodes(ctx context.Context, c *load.Cluster) error {
	stream, err := c.Admin.Admin.ListNodes(ctx, &pb.Empty{})
	listed := 0
	if err == nil {
		err = rpc.Each(stream.Recv, func(list *pb.NodeList) error { listed += len(list.Nodes); return nil })
	}
	if err == nil && listed != c.Size.Nodes {
		err = fmt.Errorf("%d of %d nodes were listed", listed, c.Size.Nodes)
	}
	return err
}
