package batch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	pb "github.com/bobbin/bobbin/proto"
)

const (
	// A failure that is always the node's fault is the task's after all.
	maxNodeFaults = 20
	// A job stops once this many tasks have failed to launch and none has run.
	hopelessLaunches = 100

	// These keep the summary readable, and a checkpoint within its limit.
	listedFailures    = 1000
	explainedFailures = 5
	savedHistories    = 500
	longestReason     = 1000
)

// taskTracker knows which tasks have finished, and how. It holds only those in between, so its size follows
// the cluster's and not the job's. A gang is one task to it.
type taskTracker struct {
	tasks, retries int
	atMostOnce     bool
	// next is the first task that was never started. Those before it are open, or have finished.
	next    int
	open    map[int]*taskState
	waiting []int // Open tasks that need a container, oldest first.
	tally
}

type taskState struct {
	Starts, Failures, NodeFaults int
	// Idle is set in a checkpoint of an at-most-once job, for a task that was waiting to be started again.
	Idle bool `json:",omitempty"`
}

// notRepeated is added to the reason of a task that fails for --at-most-once.
const notRepeated = "; with --at-most-once it is not run again, and some or all of its work may be done"

type tally struct {
	Succeeded, Failed, NotLaunched int
	FailedTasks                    []int
	Reasons                        []string
}

func newTaskTracker(tasks, retries int) *taskTracker {
	return &taskTracker{tasks: tasks, retries: retries, open: map[int]*taskState{}}
}

// wanted is how many tasks need a container.
func (l *taskTracker) wanted() int { return l.tasks - l.next + len(l.waiting) }

func (l *taskTracker) finished() bool { return l.Succeeded+l.Failed == l.tasks || l.hopeless() }

func (l *taskTracker) hopeless() bool {
	return l.NotLaunched >= hopelessLaunches && l.NotLaunched == l.Succeeded+l.Failed
}

// start picks a task that is wanted, and says which start of it this is, from 1.
func (l *taskTracker) start() (task, attempt int) {
	if len(l.waiting) > 0 {
		task, l.waiting = l.waiting[0], l.waiting[1:]
	} else {
		task, l.open[l.next] = l.next, &taskState{}
		l.next++
	}
	l.open[task].Starts++
	return task, l.open[task].Starts
}

// end records how a started task's container ended.
func (l *taskTracker) end(task int, node string, exit *pb.Exit) {
	past := l.open[task]
	if exit.Cause == pb.Exit_CAUSE_NODE_FAULT {
		past.NodeFaults++
	}
	if exit.OwnFault() || past.NodeFaults > maxNodeFaults {
		past.Failures++
	}
	switch {
	case exit.Succeeded():
		l.Succeeded++
		delete(l.open, task)
	case l.atMostOnce && !exit.OwnFault() && !exit.NeverStarted:
		l.fail(task, node, &pb.Exit{Label: exit.Label, Message: exit.Summary() + notRepeated})
		delete(l.open, task)
	case past.Failures <= l.retries:
		l.waiting = append(l.waiting, task)
	default:
		l.fail(task, node, exit)
		delete(l.open, task)
	}
}

func (l *taskTracker) fail(task int, node string, exit *pb.Exit) {
	l.Failed++
	if exit.Cause == pb.Exit_CAUSE_LAUNCH_FAILED {
		l.NotLaunched++
	}
	if len(l.FailedTasks) < listedFailures {
		l.FailedTasks = append(l.FailedTasks, task)
	}
	if len(l.Reasons) < explainedFailures {
		reason := fmt.Sprintf("%s on %s: %s", exit.Label, node, exit.Summary())
		if exit.Cause == pb.Exit_CAUSE_LAUNCH_FAILED && strings.Contains(exit.Message, node) {
			reason = exit.Label + " " + exit.Message
		}
		if starts := l.open[task].Starts; starts > 1 {
			reason += fmt.Sprintf(" (attempt %d)", starts)
		}
		if stderr := strings.TrimSpace(string(exit.StderrTail)); stderr != "" {
			reason += "; its last error line: " + stderr[strings.LastIndexByte(stderr, '\n')+1:]
		}
		l.Reasons = append(l.Reasons, strings.ToValidUTF8(reason[:min(len(reason), longestReason)], "\uFFFD"))
	}
}

// outcome sums up the failures of a job that has finished.
func (l *taskTracker) outcome() error {
	switch {
	case l.Failed == 0:
		return nil
	case l.tasks == 1:
		return errors.New(l.Reasons[0])
	}
	summary := fmt.Sprintf("%d of %d tasks failed: %s", l.Failed, l.tasks, ranges(l.FailedTasks))
	if l.Failed > len(l.FailedTasks) {
		summary += " and more"
	}
	if l.Succeeded+l.Failed < l.tasks {
		summary += "; none could be launched, so the rest were not tried"
	}
	return errors.New(summary + "\n  " + strings.Join(l.Reasons, "\n  "))
}

// ranges writes numbers as "0-2, 7".
func ranges(numbers []int) string {
	var parts []string
	for numbers = slices.Sorted(slices.Values(numbers)); len(numbers) > 0; {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := strconv.Itoa(numbers[0])
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	return strings.Join(parts, ", ")
}

// checkpoint is a tracker as the next attempt gets it.
type checkpoint struct {
	Next int
	// Bit i of Open is set if task Next-1-i is open. A million of them fit in a checkpoint.
	Open []byte
	// Histories has open tasks that were started more than once, as many as there is room for.
	Histories map[int]taskState
	Tally     tally
}

func (l *taskTracker) save() ([]byte, error) {
	saved := checkpoint{Next: l.next, Histories: map[int]taskState{}, Tally: l.tally}
	if l.atMostOnce {
		for _, task := range l.waiting[:min(len(l.waiting), savedHistories)] {
			past := *l.open[task]
			past.Idle = true
			saved.Histories[task] = past
		}
	}
	for task, past := range l.open {
		bit := l.next - 1 - task
		if missing := bit/8 + 1 - len(saved.Open); missing > 0 {
			saved.Open = append(saved.Open, make([]byte, missing)...)
		}
		saved.Open[bit/8] |= 1 << (bit % 8)
		if !saved.Histories[task].Idle && *past != (taskState{Starts: 1}) && len(saved.Histories) < savedHistories {
			saved.Histories[task] = *past
		}
	}
	return encode(saved)
}

// restore takes up what save returned. The tasks that were running ended with their attempt, so they wait again
// or fail.
func (l *taskTracker) restore(data []byte) error {
	saved, err := decode[checkpoint]("the checkpoint", data)
	if err != nil {
		return err
	}
	l.next, l.tally = saved.Next, saved.Tally
	for bit := range 8 * len(saved.Open) {
		if saved.Open[bit/8]&(1<<(bit%8)) != 0 {
			past := saved.Histories[l.next-1-bit]
			past.Starts = max(past.Starts, 1)
			l.open[l.next-1-bit] = &past
		}
	}
	for _, task := range slices.Sorted(maps.Keys(l.open)) {
		if past := l.open[task]; past.Idle || !l.atMostOnce {
			past.Idle, l.waiting = false, append(l.waiting, task)
		} else {
			l.end(task, "its node", &pb.Exit{Label: label(task), Cause: pb.Exit_CAUSE_LOST, Message: "it was lost with the app master"})
		}
	}
	return nil
}
