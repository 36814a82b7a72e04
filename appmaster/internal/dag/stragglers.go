package dag

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
)

// Slowness is why a straggler was slow.
type Slowness int

// The kinds of straggler, numbered as pb.Straggler_Kind is.
const (
	Skew        Slowness = iota // it had more input than its peers
	SickNode                    // it had the same input, on a node that was slow
	Unexplained                 // it had the same input, on a node that ran other tasks at the usual pace
)

// Straggler is the slowest of a stage's tasks that were slow for one reason.
type Straggler struct {
	Kind               Slowness
	Stage              int32
	StageName          string
	Task               int
	Node               string
	Others             int // how many more were slow for that reason
	Took, MedianTook   time.Duration
	Input, MedianInput Input
}

func (g Straggler) String() string {
	round := func(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
	text := fmt.Sprintf("in stage %d (%s), task %d took %v against a median of %v", g.Stage, g.StageName, g.Task, round(g.Took), round(g.MedianTook))
	if g.Others > 0 {
		text += fmt.Sprintf(", and %d more were slow too", g.Others)
	}
	switch g.Kind {
	case Skew:
		return fmt.Sprintf("skew: %s. It read %v against a median of %v, so a copy would not help; spread the largest keys or files over more partitions",
			text, g.Input, g.MedianInput)
	case SickNode:
		return fmt.Sprintf("slow node: %s. It had no more input than its peers, so the cause is %s, not the data", text, g.Node)
	default:
		return fmt.Sprintf("slow task: %s. It had no more input than its peers and %s ran those at the usual pace, so look at what the task does with its rows", text, g.Node)
	}
}

func (in Input) String() string {
	if in.Rows == 0 {
		return conf.Size(in.Bytes).String()
	}
	return fmt.Sprintf("%v (%d rows)", conf.Size(in.Bytes), in.Rows)
}

type slowAttempt struct {
	*attempt
	sample
	overtakenIn time.Duration // how long the copy that won took
}

const (
	maxSlowest = 64
	// A task is worth the user's attention if it takes twice the median, and this much longer.
	notableDelay = 500 * time.Millisecond
	// The first task on an executor may build what the others share, so it takes more to mention one with no known cause.
	unexplainedDelay = 5 * time.Second
	// A node is reported to the cluster from its second straggler on.
	stragglersToReport = 2
)

// noteSlow keeps the slowest attempts, slowest first.
func (t *timings) noteSlow(a slowAttempt) {
	i, _ := slices.BinarySearchFunc(t.slowest, a, func(x, y slowAttempt) int { return cmp.Compare(y.took, x.took) })
	if i < maxSlowest {
		t.slowest = slices.Insert(t.slowest[:min(len(t.slowest), maxSlowest-1)], i, a)
	}
}

// diagnose says why a complete stage's stragglers were slow, whether or not speculation is on.
func (sp *speculator) diagnose(st *Stage) []Straggler {
	if len(st.slowest) == 0 {
		return nil
	}
	median := st.median()
	threshold := max(sp.threshold(median.took), 2*median.took, median.took+notableDelay)
	var found []Straggler
	for _, a := range st.slowest {
		if a.took <= threshold {
			break
		}
		n := a.executor.node
		kind := st.slowness(a, median, sp.threshold(median.took))
		if kind == Unexplained && a.took < median.took+unexplainedDelay {
			continue
		}
		if kind == SickNode {
			n.stragglers++
		}
		same := func(g Straggler) bool { return g.Kind == kind && (kind != SickNode || g.Node == n.name) }
		if i := slices.IndexFunc(found, same); i >= 0 {
			found[i].Others++
			continue
		}
		found = append(found, Straggler{
			Kind: kind, Stage: st.id, StageName: st.Spec.Name, Task: a.Index, Node: n.name,
			Took: a.took, MedianTook: median.took, Input: a.Input, MedianInput: median.Input,
		})
	}
	for _, g := range found {
		if n := sp.executors.nodes[g.Node]; g.Kind == SickNode && n.stragglers >= stragglersToReport {
			sp.round.emit(SlowNode{Node: n.name, Stragglers: n.stragglers})
		}
	}
	return found
}

func (st *Stage) slowness(a slowAttempt, median sample, usual time.Duration) Slowness {
	fastest, finishedAny := st.fastest[a.executor.node]
	switch {
	case a.exceeds(median.Input):
		return Skew
	case !finishedAny || fastest > usual, a.overtakenIn > 0 && a.overtakenIn <= usual && len(st.fastest) > 1:
		return SickNode
	}
	return Unexplained
}
