package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
)

// drain is a node's way out of service, by an operator's wish or its agent's.
type drain struct {
	draining bool
	// drainedBy is the deadline. noticeDue and then overdue are set as it comes near, and passes.
	drainedBy          time.Duration
	noticeDue, overdue bool
	drainAlarm         alarm
	// awaitingDrain are answered when the node is no longer DRAINING.
	awaitingDrain []*AwaitDrained
	// logsSaved is set from when savingLogs is.
	logsSaved, savingLogs bool
	// latelyEnded are applications whose logs the agent may still be handing in, oldest first.
	latelyEnded []string
}

// updateDrain follows a change in the operator's deadline or the agent's. The earlier of the two holds.
func (n *node) updateDrain() {
	var deadlines []time.Duration
	if stored := n.record.DrainDeadlineMs; stored != 0 {
		deadlines = append(deadlines, -n.cluster.since(stored))
	}
	if n.status.GetLeaving() != "" {
		deadlines = append(deadlines, milliseconds(n.status.LeavingInMs))
	}
	if n.draining, n.overdue, n.noticeDue = len(deadlines) > 0, false, false; n.draining {
		n.setDrainDeadline(slices.Min(deadlines))
	} else {
		n.cluster.alarms.stop(&n.drainAlarm)
	}
	n.update()
	n.tellHosted()
	n.reviewDrain()
}

func (n *node) setDrainDeadline(left time.Duration) {
	c, ahead := n.cluster, pb.NoticeWithin(left)
	n.drainedBy = c.now + left
	c.setAlarm(&n.drainAlarm, left-ahead, func() {
		if n.noticeDue = ahead > 0; n.noticeDue {
			n.enforceDrain()
		}
		c.setAlarm(&n.drainAlarm, n.drainedBy-c.now, func() {
			n.overdue = true
			n.enforceDrain()
			n.reviewDrain()
		})
	})
}

// enforceDrain sends what is due. It also repeats the notices that an agent may have missed while it was detached.
func (n *node) enforceDrain() {
	if n.awaited {
		return
	}
	for _, c := range n.containers.all {
		if c.sendNotice(); n.overdue {
			c.evict(pb.Exit_CAUSE_DRAINED, fmt.Sprintf("its node, %s, was drained and the deadline passed", n.name))
		} else if n.noticeDue {
			c.giveNotice(&notice{pb.Exit_CAUSE_DRAINED, fmt.Sprintf("its node, %s, was drained and the deadline was near", n.name), n.drainedBy})
		}
	}
}

// doneWith notes that an application needs none of the files that it has here.
func (n *node) doneWith(a *application) {
	n.applications[a] = false
	n.reviewDrain()
}

// reviewDrain follows anything that may have brought a drain nearer its end.
func (n *node) reviewDrain() {
	if n.saveLogs(); n.draining {
		n.changed()
	}
	if len(n.awaitingDrain) > 0 && n.state() != pb.Node_DRAINING {
		for _, call := range n.awaitingDrain {
			call.finish(n.cluster, n.summary(), nil)
		}
		n.awaitingDrain = nil
	}
}

// drainWaitsFor says what keeps a draining node from being drained. It is empty if nothing does.
func (n *node) drainWaitsFor() string {
	if n.awaited {
		return "its agent to report"
	}
	if count := len(n.containers.all) + len(n.strays); count > 0 {
		return fmt.Sprintf("%d containers to end", count)
	}
	var needing []string
	for a, needed := range n.applications {
		if needed && !n.overdue {
			needing = append(needing, a.id)
		}
	}
	if len(needing) > 0 {
		return "the shuffle files of " + strings.Join(abridge.Lines(needing, "more"), ", ")
	} else if n.savingLogs {
		return "its logs to be saved"
	}
	return ""
}

// SaveLogs is to take the logs that a draining node has yet to hand in, and then send LogsSaved. The node would
// do so only after their applications' ends, by when it may have been switched off, and the managers' copies are bounded.
type SaveLogs struct {
	Node, Address string
	Applications  []string
}

func (n *node) saveLogs() {
	if !n.draining || len(n.containers.all) > 0 {
		n.logsSaved = false
	} else if !n.logsSaved && !n.savingLogs && n.link != nil && len(n.applications)+len(n.latelyEnded) > 0 {
		save := SaveLogs{Node: n.name, Address: n.record.Endpoint.AgentAddress, Applications: append(n.hostedIDs(), n.latelyEnded...)}
		n.logsSaved, n.savingLogs, n.latelyEnded = true, true, nil
		n.cluster.out.SaveLogs = append(n.cluster.out.SaveLogs, save)
	}
}

// noteEnded ignores an id that only the agent knows.
func (n *node) noteEnded(id string) {
	const kept = 32
	if a := n.cluster.applications.get(id); a != nil && !slices.Contains(n.latelyEnded, a.id) {
		n.latelyEnded = append(n.latelyEnded[max(0, len(n.latelyEnded)-kept+1):], a.id)
	}
}

// logsUnsaved reports whether anything may have been printed here since a drain saved the logs.
func (n *node) logsUnsaved() bool {
	if n.lost() {
		return n.record.LogsUnsaved
	}
	return !n.draining || len(n.containers.all) > 0 || n.savingLogs
}

// LogsSaved follows SaveLogs, whether that worked or not.
type LogsSaved struct{ Node string }

func (e LogsSaved) apply(c *Cluster) error {
	if n := c.nodes.byName[e.Node]; n != nil {
		n.savingLogs = false
		n.reviewDrain()
	}
	return nil
}

// AwaitDrained is answered once a node is not DRAINING.
type AwaitDrained struct {
	Call[*pb.Node]
	Node string
}

func (e *AwaitDrained) apply(c *Cluster) error {
	n, err := c.nodes.find(e.Node)
	if err == nil {
		n.awaitingDrain = append(n.awaitingDrain, e)
		n.reviewDrain()
	}
	return err
}
