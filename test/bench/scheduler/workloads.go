package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
)

const (
	nodeCores    = 16
	nodeMiB      = 64 * 1024
	nodesPerRack = 40

	// In churn, this many containers end between two rounds of scheduling, and their owners ask for as many again.
	churnBatch = 100
)

// The workloads grow with the cluster, from the sizes that they have at this many nodes.
const usualNodes = 5000

func nodeCount() int { return usualNodes * *scale }
func slots() int     { return nodeCount() * nodeCores }

// A workload is given unchanged to both schedulers. The early applications are served before the clock starts.
type workload struct {
	name        string
	labels      []string // nodes take them in turn
	queues      []queue
	early, apps []app
	// grants is how many end the run.
	grants         int
	churn, preempt bool
}

type queue struct {
	path string
	// percent is the guarantee, as a part of the parent's.
	percent float64
}

type app struct {
	queue, user string
	asks        []ask
}

type ask struct {
	count, cores, memoryMiB int
	label                   string
	node                    int // preferred, or -1
}

func nodeName(i int) string { return fmt.Sprintf("node%d", i) }
func rackName(i int) string { return fmt.Sprintf("/rack%d", i/nodesPerRack) }

func (w *workload) labelOf(node int) string {
	if len(w.labels) == 0 {
		return ""
	}
	return w.labels[node%len(w.labels)]
}

// tree adds levels of ten equal queues under a parent, and returns the leaves.
func (w *workload) tree(parent string, levels int) (leaves []string) {
	if levels == 0 {
		return []string{parent}
	}
	for i := range 10 {
		path := fmt.Sprintf("q%d", len(w.queues))
		if parent != "" {
			path = fmt.Sprintf("%s.%s_%d", parent, path, i)
		}
		w.queues = append(w.queues, queue{path, 10})
		leaves = append(leaves, w.tree(path, levels-1)...)
	}
	return leaves
}

func spread(count int, leaves []string, asks func() []ask) (apps []app) {
	for i := range count {
		apps = append(apps, app{leaves[i%len(leaves)], fmt.Sprintf("user%d", i/len(leaves)), asks()})
	}
	return apps
}

func plain(count int) func() []ask {
	return func() []ask { return []ask{{count, 1, nodeMiB / nodeCores, "", -1}} }
}

func workloads() []*workload {
	random := rand.New(rand.NewPCG(1, 2))

	fill := &workload{name: "fill", grants: slots()}
	fill.apps = spread(100, fill.tree("", 1), plain(slots()/100))

	small := &workload{name: "small-apps", grants: slots()}
	small.apps = spread(10_000**scale, small.tree("", 3), plain(8))

	churn := &workload{name: "churn", grants: 300_000, churn: true}
	shape := 0
	churn.early = spread(1000**scale, churn.tree("", 2), func() []ask {
		shape = (shape + 7) % 50
		return []ask{{200, 1 + shape%5, 2048 * (1 + shape/5), "", -1}}
	})

	local := &workload{name: "locality", labels: []string{"a", "b", "c", "d"}, grants: slots() * 9 / 10}
	local.apps = spread(1000**scale, local.tree("", 2), func() (asks []ask) {
		label := random.IntN(len(local.labels))
		for range 18 {
			node := random.IntN(nodeCount()/len(local.labels))*len(local.labels) + label
			asks = append(asks, ask{4, 1, nodeMiB / nodeCores, local.labels[label], node})
		}
		return asks
	})

	// Ten borrowers hold the cluster; then the guaranteed queues ask for half of it, in containers of one or two victims.
	preempt := &workload{name: "preemption", preempt: true, queues: []queue{{"borrowers", 10}, {"owners", 90}}}
	preempt.early = spread(10, []string{"borrowers"}, plain(slots()/5))
	preempt.apps = spread(100**scale, preempt.tree("owners", 2), func() []ask {
		preempt.grants += 300
		return append(plain(200)(), ask{100, 2, 2 * nodeMiB / nodeCores, "", -1})
	})

	return []*workload{fill, small, churn, local, preempt}
}

// write gives the workload as the lines that yarn/Bench.java reads.
func (w *workload) write(to io.Writer) error {
	out := bufio.NewWriter(to)
	line := func(words ...any) { _, _ = fmt.Fprintln(out, words...) } // Flush reports the error
	orDash := func(label string) string {
		if label == "" {
			return "-"
		}
		return label
	}
	line("run", w.grants, w.churn, churnBatch, w.preempt)
	for i := range nodeCount() {
		line("node", nodeName(i), rackName(i), nodeCores, nodeMiB, orDash(w.labelOf(i)))
	}
	for _, q := range w.queues {
		line("queue", q.path, q.percent)
	}
	for i, apps := range [][]app{w.early, w.apps} {
		for _, a := range apps {
			line("app", a.queue, a.user, i == 0)
			for _, k := range a.asks {
				line("ask", k.count, k.cores, k.memoryMiB, orDash(k.label), k.node)
			}
		}
	}
	return out.Flush()
}
