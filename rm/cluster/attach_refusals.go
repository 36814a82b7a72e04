package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
)

const (
	// A refused agent calls every few seconds, and is listed until it has stopped for this long.
	refusalMemory = 15 * time.Second
	maxRefused    = 1024
)

// refusedAgents are those that the leader keeps turning away.
type refusedAgents struct {
	agents map[refusedKey]*refusedAgent
	pruned time.Duration
}

type refusedKey struct{ node, address, instance string }

type refusedAgent struct {
	first, last time.Duration
	// warning is empty while it may only be a machine that has rebooted.
	warning string
}

// note records a call, and returns the agent's entry.
func (r *refusedAgents) note(hello *pb.Hello, now time.Duration) *refusedAgent {
	r.prune(now)
	key := refusedKey{hello.Endpoint.Node, hello.Endpoint.AgentAddress, hello.Instance}
	agent := r.agents[key]
	if agent == nil {
		if agent = (&refusedAgent{first: now}); len(r.agents) < maxRefused {
			r.agents[key] = agent
		}
	}
	agent.last = now
	return agent
}

func (r *refusedAgents) prune(now time.Duration) {
	if r.agents == nil {
		r.agents = map[refusedKey]*refusedAgent{}
	} else if now-r.pruned > time.Second {
		r.pruned = now
		maps.DeleteFunc(r.agents, func(_ refusedKey, agent *refusedAgent) bool { return now-agent.last > refusalMemory })
	}
}

func (r *refusedAgents) warnings(now time.Duration) (warnings []string) {
	r.prune(now)
	for _, agent := range r.agents {
		if agent.warning != "" {
			warnings = append(warnings, agent.warning)
		}
	}
	slices.Sort(warnings)
	return abridge.Lines(warnings, "more agents are refused")
}

// refuseAgent tells the agent and the operator the same.
func (c *Cluster) refuseAgent(hello *pb.Hello, code codes.Code, format string, args ...any) error {
	agent := c.nodes.refused.note(hello, c.now)
	warning := fmt.Sprintf("the agent of node %s at %s is refused: ", hello.Endpoint.Node, hello.Endpoint.AgentAddress) + fmt.Sprintf(format, args...)
	if agent.warning == "" {
		c.warn("an agent is refused", zap.String("why", warning))
	}
	agent.warning = warning
	return status.Error(code, warning)
}

// checkAllegiance refuses an agent that has followed another cluster, or later state than this leader's. UNAVAILABLE
// sends it on to the other managers, one of which may be its own. It also refuses one that lacks what the
// cluster has come to depend on.
func (c *Cluster) checkAllegiance(hello *pb.Hello) error {
	const wayBack = "If this manager is the mistake, stop it. If not, "
	switch id := c.config.Cluster; {
	case hello.Cluster != "" && hello.Cluster != id:
		return c.refuseAgent(hello, codes.Unavailable, "it belongs to the cluster %.40s, and this is %s. %s", hello.Cluster, id,
			wayBack+"run `bobbin join --anew TOKEN` on the node, which ends its containers")
	case hello.Epoch > c.config.Epoch:
		return c.refuseAgent(hello, codes.Unavailable, "it has followed a leader of epoch %d, and this one's is %d, so etcd's state is out of date. %s",
			hello.Epoch, c.config.Epoch, wayBack+"remove agent.json from the node's agent.dir and restart its agent")
	case max(hello.Format, 1) < c.facts.Format:
		return status.Errorf(codes.FailedPrecondition,
			"node %s runs an earlier release than the cluster, whose upgrade is finalised; install the managers' release there", hello.Endpoint.Node)
	}
	return nil
}

// checkOriginal lets an agent take the place of the node's last one only if that is gone. n is nil for a new node.
//
// A rebooted machine and a copy of a machine say the same hello. What tells them apart is whether the last agent is heard
// from again, so the newcomer waits for a little more than a heartbeat. A copy remembers the verdict, and repeats it to every
// leader: it can't slip in while the original restarts, or has yet to find a new leader.
func (c *Cluster) checkOriginal(n *node, hello *pb.Hello) error {
	const wayBack = "To make it a node of its own, run `bobbin join --anew --name NAME TOKEN` there"
	if n == nil && hello.Copy {
		return c.refuseAgent(hello, codes.AlreadyExists, "it is a copy of one that has gone. %s", wayBack)
	} else if n == nil {
		return nil
	}
	sameAddress := hello.Endpoint.AgentAddress == n.record.Endpoint.AgentAddress
	same := hello.Instance == n.record.Instance || sameAddress && hello.OwnsAddress
	if hello.Instance == "" || n.record.Instance == "" {
		same = sameAddress
	}
	heard, grace := n.heard, c.config.NodeTimeout/(heartbeatsPerTimeout-1)
	switch {
	case hello.Copy:
	case same || n.lost() || c.now-heard > grace:
		return nil
	case heard <= c.nodes.refused.note(hello, c.now).first:
		return status.Errorf(codes.Aborted, "another agent was node %s until just now, at %s; this one takes over once that has been silent for %v",
			n.name, n.record.Endpoint.AgentAddress, grace)
	}
	return c.refuseAgent(hello, codes.AlreadyExists, "it is a copy of the one at %s. %s", n.record.Endpoint.AgentAddress, wayBack)
}
