package rm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pb "github.com/bobbin/bobbin/proto"
)

const defaultDrainTimeout = time.Hour

// drain is a node's way out of service, by an operator's wish or its agent's.
type drain struct {
	draining bool
	// until is the deadline in the scheduler's time, and overdue says that it has passed. Containers get notice before.
	until              time.Duration
	overdue, noticeDue bool
	deadline           alarm
	// whenDrained are called when the node is no longer DRAINING.
	whenDrained []func()
	// logsSaved is set from when saveLogs begins.
	logsSaved, savingLogs bool
}

func (l *leader) setDrainDeadline(n *node, left time.Duration) {
	n.draining, n.overdue, n.noticeDue, n.until = true, false, false, l.now()+left
	ahead := pb.NoticeWithin(left)
	n.deadline.set(l, left-ahead, func() {
		if n.noticeDue = ahead > 0; n.noticeDue {
			l.enforceDrain(n)
		}
		n.deadline.set(l, n.until-l.now(), func() {
			n.overdue = true
			l.enforceDrain(n)
			l.reviewDrain(n)
		})
	})
}

// enforceDrain sends what is due. It also repeats the notices that an agent may have missed while it was detached.
func (l *leader) enforceDrain(n *node) {
	for _, c := range n.containers {
		l.sendNotice(c)
		if n.overdue {
			l.evict(c, pb.Exit_CAUSE_DRAINED, fmt.Sprintf("its node, %s, was drained and the deadline passed", n.name))
		} else if n.noticeDue {
			l.giveNotice(c, &notice{pb.Exit_CAUSE_DRAINED, fmt.Sprintf("its node, %s, was drained and the deadline was near", n.name), n.until})
		}
	}
}

// updateDrain follows a change in the operator's deadline or the agent's. The earlier of the two holds.
func (l *leader) updateDrain(n *node) {
	var deadlines []time.Duration
	if stored := n.record.DrainDeadlineMs; stored != 0 {
		deadlines = append(deadlines, time.Until(time.UnixMilli(stored)))
	}
	if n.status.GetLeaving() != "" {
		deadlines = append(deadlines, milliseconds(n.status.LeavingInMs))
	}
	if len(deadlines) > 0 {
		l.setDrainDeadline(n, slices.Min(deadlines))
	} else {
		n.draining, n.overdue, n.noticeDue = false, false, false
		n.deadline.stop()
	}
	l.updateNode(n)
	l.tellHosted(n)
	l.reviewDrain(n)
}

func (l *leader) reviewDrain(n *node) {
	l.saveLogs(n)
	if n.draining {
		l.brief(n)
	}
	if len(n.whenDrained) == 0 || n.state() == pb.Node_DRAINING {
		return
	}
	for _, done := range n.whenDrained {
		done()
	}
	n.whenDrained = nil
}

// drainWaitsFor says what keeps a draining node from being drained. It is empty if nothing does.
func (n *node) drainWaitsFor() string {
	if n.awaited {
		return "its agent to report"
	}
	if count := len(n.containers) + len(n.strays); count > 0 {
		return fmt.Sprintf("%d containers to end", count)
	}
	needing := map[string]bool{}
	for a, needed := range n.applications {
		if needed && !n.overdue {
			needing[a.id] = true
		}
	}
	if len(needing) == 0 && n.savingLogs {
		return "its logs to be saved"
	} else if len(needing) == 0 {
		return ""
	}
	return "the shuffle files of " + strings.Join(firstFew(slices.Collect(maps.Keys(needing)), "more"), ", ")
}

// firstFew sorts lines, and replaces all but three with their number.
func firstFew(lines []string, rest string) []string {
	if slices.Sort(lines); len(lines) > 3 {
		return append(lines[:3], fmt.Sprint(len(lines)-3, " ", rest))
	}
	return lines
}

func (n *node) state() pb.Node_State {
	switch {
	case n.lost():
		return pb.Node_LOST
	case n.draining && n.drainWaitsFor() != "":
		return pb.Node_DRAINING
	case n.draining:
		return pb.Node_DRAINED
	case n.status.GetUnhealthy() != "":
		return pb.Node_UNHEALTHY
	default:
		return pb.Node_RUNNING
	}
}
