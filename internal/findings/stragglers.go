package findings

import (
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

// stragglers tells tasks that were slow for their data from those that were slow for their node.
func (s *stage) stragglers() (all []found) {
	slow := map[int32][]eventlog.Attempt{} // by task
	for _, a := range s.Attempts {
		if Straggles(a.To-a.From, s.median) && (a.Outcome == pb.TaskOutcome_TASK_SUCCEEDED || a.Outcome == pb.TaskOutcome_TASK_KILLED) {
			slow[a.Index] = append(slow[a.Index], a)
		}
	}
	if len(slow) == 0 {
		return nil
	}
	usualBytes, usualRows := median(s.Stage, input), median(s.Stage, rows)
	var skewed []eventlog.Attempt
	onNode := map[string][]eventlog.Attempt{}
	// Only the attempt that succeeded knows how much its task had to read.
	for _, a := range s.Attempts {
		if a.Outcome != pb.TaskOutcome_TASK_SUCCEEDED || slow[a.Index] == nil {
			continue
		}
		if input(a.Metrics) > 2*usualBytes || rows(a.Metrics) > 2*usualRows {
			skewed = append(skewed, a)
			continue
		}
		for _, attempt := range slow[a.Index] {
			node := s.cluster.nodes[attempt.Executor]
			onNode[node] = append(onNode[node], attempt)
		}
	}
	if len(skewed) > 0 {
		worst := longest(skewed)
		all = append(all, found{
			kind: pb.Finding_SKEW, cost: worst.To - worst.From - s.median, title: s.title("Skew"),
			text: fmt.Sprintf("Task %d read %v (%d rows) and took %v; the median task read %v (%d rows) and took %v. "+
				"A few keys or files hold most of the data, so more executors would not help: filter out or salt the largest keys, or split the largest files.",
				worst.Index, conf.Size(input(worst.Metrics)), rows(worst.Metrics), brief(worst.To-worst.From), conf.Size(usualBytes), usualRows, brief(s.median)),
		})
	}
	return append(all, s.sickNode(onNode)...)
}

// sickNode blames the node where most tasks were slow, if there is one. A single slow task may be slow for its rows,
// unless a copy elsewhere was not, or the driver has told the user that the node is to blame.
func (s *stage) sickNode(slowOn map[string][]eventlog.Attempt) (worst []found) {
	ran, overtaken := map[string]int{}, map[int32]bool{}
	for _, a := range s.Attempts {
		if a.Outcome == pb.TaskOutcome_TASK_SUCCEEDED || Straggles(a.To-a.From, s.median) {
			ran[s.cluster.nodes[a.Executor]]++
		}
		if a.Speculative && a.Outcome == pb.TaskOutcome_TASK_SUCCEEDED && !Straggles(a.To-a.From, s.median) {
			overtaken[a.Index] = true
		}
	}
	var most time.Duration
	for node, slow := range slowOn {
		slowest := longest(slow)
		took := slowest.To - slowest.From
		if len(ran) < 2 || 2*len(slow) <= ran[node] || len(slow) < 2 && !overtaken[slowest.Index] && !s.blames(node) || took <= most {
			continue
		}
		most, worst = took, []found{{
			kind: pb.Finding_SICK_NODE, cost: took - s.median, title: s.title("Slow node " + node),
			text: fmt.Sprintf("%d of its %s took up to %v against a median of %v, with no more input than the rest, so the cause is the machine and not the data. "+
				"Have its disks and load looked at, or drain it; spark.speculation=true runs copies of such tasks elsewhere.",
				len(slow), count(ran[node], "task"), brief(took), brief(s.median)),
		}}
	}
	return worst
}

func (s *stage) blames(node string) bool {
	return slices.ContainsFunc(s.cluster.Jobs, func(job *eventlog.Job) bool {
		return slices.ContainsFunc(job.Stragglers, func(g *pb.Straggler) bool {
			return g.Kind == pb.Straggler_KIND_SICK_NODE && g.Stage == s.Stage.Stage && g.Node == node
		})
	})
}
