package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/invalid"
)

const (
	defaultDrainTimeout = time.Hour
	maxLabels           = 64
)

// NodeChange is what an administrator's changes to a node have in common. Each is answered once it is stored.
type NodeChange struct {
	Call[*pb.Node]
	By *pb.User
}

func (e *NodeChange) make(c *Cluster, name, action string, request proto.Message, change func(*node) error) error {
	n, err := c.nodes.find(name)
	if err != nil {
		return err
	}
	if err := change(n); err != nil {
		return err
	}
	if c.audit(e.By, action, zap.String("node", name), zap.Any("request", request)); n.removed() {
		return e.answerOnceStored(c, &pb.Node{Name: name})
	}
	return e.answerOnceStored(c, n.summary())
}

// DrainNode keeps an earlier drain's deadline, unless it has one of its own.
type DrainNode struct {
	NodeChange
	Request *pb.Drain
}

func (e *DrainNode) apply(c *Cluster) error {
	return e.make(c, e.Request.Node, "drain node", e.Request, func(n *node) error {
		if timeout := milliseconds(e.Request.TimeoutMs); n.record.DrainDeadlineMs == 0 || timeout > 0 {
			n.edit(func(record *pb.NodeRecord) {
				record.DrainDeadlineMs = c.wall.Add(cmp.Or(timeout, defaultDrainTimeout)).UnixMilli()
			})
			n.updateDrain()
		}
		return nil
	})
}

// ResumeNode ends an operator's drain.
type ResumeNode struct {
	NodeChange
	Request *pb.NodeRef
}

func (e *ResumeNode) apply(c *Cluster) error {
	return e.make(c, e.Request.Node, "resume node", e.Request, func(n *node) error {
		n.edit(func(record *pb.NodeRecord) { record.DrainDeadlineMs = 0 })
		n.slow = nil
		n.updateDrain()
		return nil
	})
}

// LabelNode sets and unsets labels that are well formed.
type LabelNode struct {
	NodeChange
	Request *pb.NodeLabels
}

func (e *LabelNode) apply(c *Cluster) error {
	request := e.Request
	return e.make(c, request.Node, "label node", request, func(n *node) error {
		labels := map[string]string{}
		maps.Copy(labels, n.record.OperatorLabels)
		maps.Copy(labels, request.Set)
		for _, key := range request.Unset {
			if _, ok := labels[key]; !ok && n.record.AgentLabels[key] != "" {
				return invalid.Errorf("the label %s comes from the configuration of %s's agent; remove it there", key, n.name)
			}
			delete(labels, key)
		}
		if len(labels) > maxLabels {
			return invalid.Errorf("a node may have %d labels", maxLabels)
		}
		if request.GetExclusive() && len(labels)+len(n.record.AgentLabels) == 0 {
			return invalid.Errorf("an exclusive node runs only what asks for its labels, and %s has none", n.name)
		}
		n.edit(func(record *pb.NodeRecord) {
			if record.OperatorLabels = labels; request.Exclusive != nil {
				record.Exclusive = *request.Exclusive
			}
		})
		n.update()
		return nil
	})
}

// RemoveNode refuses the node's tokens from now on.
type RemoveNode struct {
	NodeChange
	Request *pb.NodeRef
}

func (e *RemoveNode) apply(c *Cluster) error {
	return e.make(c, e.Request.Node, "remove node", e.Request, func(n *node) error {
		if count := len(n.containers.all); n.link != nil && count > 0 {
			return errNodeBusy(n.name, count, c.now-n.heard, c.config.NodeTimeout)
		}
		n.lose(fmt.Sprintf("its node, %s, was removed", n.name))
		n.unschedule()
		n.edit(func(record *pb.NodeRecord) {
			*record = pb.NodeRecord{
				Endpoint: &pb.Endpoint{Node: n.name}, LostMs: c.wall.UnixMilli(), RemovedMs: c.wall.UnixMilli(),
				Applications: record.Applications, LogsUnsaved: record.LogsUnsaved,
			}
		})
		n.status, n.slow = nil, nil
		n.forgetInTime()
		return nil
	})
}

// errNodeBusy refuses to remove a node that has containers. One that has died looks well until a heartbeat is overdue.
func errNodeBusy(name string, containers int, silence, timeout time.Duration) error {
	left := max(timeout-silence, time.Second).Round(time.Second)
	if silence > HeartbeatInterval(timeout)+time.Second {
		return status.Errorf(codes.FailedPrecondition,
			"%s has %d containers, but has been silent for %v; unless it reports, it is LOST in %v, and can be removed then",
			name, containers, silence.Round(time.Second), left)
	}
	return status.Errorf(codes.FailedPrecondition,
		"%s runs %d containers; first `bobbin admin node drain %[1]s --wait`; if it is down, it can be removed in %[3]v, once it is LOST",
		name, containers, left)
}
