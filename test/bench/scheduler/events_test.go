package scheduler

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/must"
)

// fullCluster has four pools of nodes. Each has cores left or memory, but not both, which is the hardest case for a search.
type fullCluster struct {
	*scheduler.Scheduler
	app *scheduler.App
	now time.Duration
}

func poolNode(i int) scheduler.NodeSpec {
	return scheduler.NodeSpec{Name: nodeName(i), Rack: rackName(i), Labels: labels("abcd"[i%4:][:1]),
		Capacity: resource.Amount{Cores: nodeCores, MemoryMiB: nodeMiB}}
}

func newFullCluster(nodes int) *fullCluster {
	c := &fullCluster{Scheduler: must.Get(scheduler.New(scheduler.DefaultConfig()))}
	c.app = must.Get(c.AddApp(scheduler.AppSpec{User: "ada"}))
	for i := range nodes {
		shape := resource.Amount{Cores: nodeCores, MemoryMiB: int64(1+i/4%16) * 3000}
		if i%3 == 0 {
			shape = resource.Amount{Cores: int64(1 + i/4%8), MemoryMiB: nodeMiB}
		}
		c.Recover(c.app, must.Get(c.SetNode(poolNode(i))), scheduler.ContainerSpec{Shape: shape})
	}
	c.schedule()
	return c
}

// schedule lets a second pass, so that no reason is answered from the last one's cache.
func (c *fullCluster) schedule() {
	for c.now += time.Second; c.Schedule(c.now).Wake == c.now; {
	}
}

func (c *fullCluster) ask(memoryMiB int, pool string) error {
	defer c.schedule()
	return c.SetAsk(c.app, 1, scheduler.Ask{Count: 1, Labels: labels(pool), Shape: resource.Amount{Cores: 1, MemoryMiB: int64(memoryMiB)}})
}

// BenchmarkEvents times what could be tempted to go over all nodes. Each event reports whether it had the expected result.
func BenchmarkEvents(b *testing.B) {
	const repeats = 2000
	events := []struct {
		about string
		run   func(c *fullCluster, i int) bool
	}{
		{"an ask of a size not seen before", func(c *fullCluster, i int) bool { return c.ask(100+30*i, "") == nil }},
		{"why an ask waits", func(c *fullCluster, _ int) bool {
			c.schedule()
			return strings.Contains(c.Why(c.app), "no room on the")
		}},
		{"an ask that no node could hold", func(c *fullCluster, i int) bool { return c.ask(nodeMiB+1+i, "a") != nil }},
		{"a new list of nodes to avoid", func(c *fullCluster, i int) bool {
			c.Avoid(c.app, []string{nodeName(i % 1000), nodeName(i / 1000)})
			c.schedule()
			return c.AppUsage(c.app).PendingContainers == 1
		}},
		{"a node joins and leaves", func(c *fullCluster, i int) bool {
			n := must.Get(c.SetNode(poolNode(1_000_000 + i)))
			defer c.schedule()
			return len(c.RemoveNode(n)) == 0
		}},
	}
	var rows [][]figure.Row
	for _, nodes := range []int{1000, 100_000} {
		c := newFullCluster(nodes)
		runtime.GC()
		var sized []figure.Row
		for _, event := range events {
			began := time.Now()
			for i := range repeats {
				if !event.run(c, i) {
					b.Fatalf("%s went wrong; the application is %s", event.about, c.Why(c.app))
				}
			}
			sized = append(sized, figure.Row{Feature: "On a full cluster: " + event.about, Via: figure.InProcess,
				Size: humanize.Comma(int64(nodes)) + " nodes", Bobbin: figure.Time(time.Since(began) / repeats)})
		}
		rows = append(rows, sized)
	}
	figure.ReportByFeature(rows)
}
