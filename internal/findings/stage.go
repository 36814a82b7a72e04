package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

// leastCost is the least time that a finding must have cost.
const leastCost = time.Second

// cluster is a history, with what every stage looks up in it.
type cluster struct {
	*eventlog.History
	nodes map[int32]string // by executor
}

func newCluster(history *eventlog.History) cluster {
	c := cluster{history, map[int32]string{}}
	for _, e := range history.Executors {
		c.nodes[e.Executor] = e.Node
	}
	return c
}

// stage is one that has succeeded.
type stage struct {
	*eventlog.Stage
	cluster cluster
	// median is the time of its successful attempts, and busy the time of all, summed.
	median, busy time.Duration
	// firstTask is when its work began, which leaves out the wait for executors.
	firstTask time.Duration
}

// newStage returns nil for a stage of which nothing can be said.
func newStage(c cluster, recorded *eventlog.Stage) *stage {
	if !recorded.Ended || recorded.Failure != "" || len(recorded.Attempts) == 0 {
		return nil
	}
	s := &stage{Stage: recorded, cluster: c, median: MedianTime(recorded), firstTask: recorded.To}
	for _, a := range recorded.Attempts {
		s.busy, s.firstTask = s.busy+a.To-a.From, min(s.firstTask, a.From)
	}
	return s
}

func (s *stage) findings() []found {
	all := s.stragglers()
	// Stragglers leave slots idle too, and more partitions would not mend that.
	if len(all) == 0 {
		all = s.partitions()
	}
	return append(all, s.spill()...)
}

func (s *stage) title(what string) string { return fmt.Sprintf("%s in stage %d", what, s.Stage.Stage) }

// slots returns how many tasks could run at once at a time.
func (s *stage) slots(at time.Duration) (slots int) {
	for _, e := range s.cluster.Executors {
		if e.From <= at && (!e.Ended || e.To >= at) {
			slots += int(s.cluster.Start.Slots)
		}
	}
	return slots
}

// MedianTime is that of a stage's successful attempts, or 0 if it has none.
func MedianTime(s *eventlog.Stage) time.Duration {
	return time.Duration(median(s, (*pb.TaskMetrics).GetRunUs)) * time.Microsecond
}

func median(s *eventlog.Stage, value func(*pb.TaskMetrics) int64) int64 {
	return cmp.Or(append(s.Quantiles(value, 0.5), 0)...)
}

// Straggles reports whether a task took so much longer than its stage's median that people would notice.
func Straggles(took, median time.Duration) bool {
	return median > 0 && took > 2*median && took > median+leastCost
}

func input(m *pb.TaskMetrics) int64 { return m.GetInputBytes() + m.GetShuffleReadBytes() }

func rows(m *pb.TaskMetrics) int64 { return m.GetInputRows() + m.GetShuffleReadRows() }

func longest(attempts []eventlog.Attempt) eventlog.Attempt {
	return slices.MaxFunc(attempts, func(a, b eventlog.Attempt) int { return cmp.Compare(a.To-a.From, b.To-b.From) })
}
