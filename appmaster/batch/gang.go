package batch

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"

	pb "github.com/bobbin/bobbin/proto"
)

// MASTER_PORT is picked from below the range that Linux gives to outgoing connections.
const (
	firstPort = 20000
	portCount = 12000
)

// gang runs all of a job's tasks at once. When one fails it stops the rest, who would wait for that one forever.
type gang struct {
	*master
	// members are gathered until there are enough, and then stay until each has ended.
	members map[string]*pb.Lease
	ranks   map[string]int // nil while gathering

	// verdict is the exit that decides how this round counts.
	verdict     *pb.Exit
	verdictNode string
	// mayHaveRun is set once a member of this round has ended that was not sure never to have started.
	mayHaveRun bool
}

func (g *gang) wanted() int {
	if g.taskTracker.wanted() == 0 {
		return 0
	}
	return g.width - len(g.members)
}

func (g *gang) running() int { return min(len(g.members), len(g.ranks)) }

func (g *gang) place(lease *pb.Lease) {
	if g.members[lease.Grant.Container] = lease; len(g.members) < g.width {
		return
	}
	// Neighbouring ranks talk the most, so they share a node.
	leases := slices.SortedFunc(maps.Values(g.members), func(a, b *pb.Lease) int {
		return cmp.Or(cmp.Compare(a.Endpoint.Node, b.Endpoint.Node), cmp.Compare(a.Grant.Container, b.Grant.Container))
	})
	host, _, _ := net.SplitHostPort(leases[0].Endpoint.AgentAddress) // With a bad address, the start fails and says so.
	port := strconv.Itoa(firstPort + rand.N(portCount))
	_, attempt := g.taskTracker.start()
	g.ranks = map[string]int{}
	for rank, member := range leases {
		g.ranks[member.Grant.Container] = rank
		g.launch(member, rank, attempt,
			"RANK="+strconv.Itoa(rank), "WORLD_SIZE="+strconv.Itoa(g.width), "MASTER_ADDR="+host, "MASTER_PORT="+port)
	}
}

func (g *gang) exited(exit *pb.Exit) {
	member := g.members[exit.Container]
	delete(g.members, exit.Container)
	if member == nil || g.ranks == nil {
		return
	}
	exit.Label = label(g.ranks[exit.Container])
	g.mayHaveRun = g.mayHaveRun || !exit.NeverStarted
	if weight(exit) > weight(g.verdict) {
		g.verdict, g.verdictNode = exit, member.Endpoint.Node
		if !exit.Succeeded() {
			for container := range g.members {
				delete(g.unrecorded, container)
				g.link.Release(container)
			}
		}
	}
	if len(g.members) == 0 {
		g.verdict.NeverStarted = !g.mayHaveRun
		g.taskTracker.end(0, g.verdictNode, g.verdict)
		g.ranks, g.verdict, g.mayHaveRun = nil, nil, false
	}
}

// weight ranks exits by how well they explain a round. Members that fail because a peer was lost are not at fault.
func weight(exit *pb.Exit) int {
	switch {
	case exit == nil:
		return 0
	case exit.Succeeded():
		return 1
	case exit.Cause == pb.Exit_CAUSE_RELEASED:
		return 2
	case exit.OwnFault():
		return 3
	default:
		return 4
	}
}
