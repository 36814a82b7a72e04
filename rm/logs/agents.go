package logs

import (
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
)

// A stream from an agent holds a window and a batch while its reader is behind. A follower has one to each of its
// application's nodes at once, so only its first few are wide.
const (
	wideWindow, narrowWindow = 512 << 10, 64 << 10
	narrowBatch              = 32 << 10
	wideStreams              = 4
)

// agentLinks are the connections on which logs are read. One user's readers share one to each node, and the agent
// charges it to that user.
type agentLinks struct {
	mu   sync.Mutex
	open map[agentLinkKey]*agentLink
}

type agentLinkKey struct {
	node, address, user string
	window              int32
}

type agentLink struct {
	*grpc.ClientConn
	streams int
}

// use returns a connection, and whether it is new. The caller must call release.
func (links *agentLinks) use(key agentLinkKey, trust auth.Trust) (_ *grpc.ClientConn, fresh bool, err error) {
	links.mu.Lock()
	defer links.mu.Unlock()
	if fresh = links.open[key] == nil; fresh {
		connection, err := rpc.Dial(key.address, trust.ClientTLS(auth.NodeServer(key.node)), nil, grpc.WithStaticStreamWindowSize(key.window))
		if err != nil {
			return nil, false, err
		}
		if links.open == nil {
			links.open = map[agentLinkKey]*agentLink{}
		}
		links.open[key] = &agentLink{ClientConn: connection}
	}
	links.open[key].streams++
	return links.open[key].ClientConn, fresh, nil
}

func (links *agentLinks) release(key agentLinkKey) {
	links.mu.Lock()
	defer links.mu.Unlock()
	link := links.open[key]
	if link.streams--; link.streams == 0 {
		delete(links.open, key)
		go func() { _ = link.Close() }() // It can wait for an agent that hangs.
	}
}

func (r reader) readAgent(ctx context.Context, node string, source cluster.LogSource, send func(*pb.LogChunks) error) error {
	request := proto.CloneOf(r.request)
	request.Follow, request.Receipts, request.BatchBytes = request.Follow && source.Writing, request.Confirms, 0
	caller, _ := rpc.Caller(ctx, pb.Identity_KIND_USER) // There is none when the leader reads for itself.
	key := agentLinkKey{node, source.Address, caller.GetUser(), wideWindow}
	if r.narrow {
		key.window, request.BatchBytes = narrowWindow, narrowBatch
	}
	connection, fresh, err := r.agents.use(key, r.Trust)
	if err != nil {
		return err
	}
	defer r.agents.release(key)
	account, held := budget.Of(ctx), int64(budget.Call)
	if fresh {
		held += budget.Connection
	}
	if err := account.TakeBulk(held); err != nil {
		return err
	}
	defer account.Give(held)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	token := identity.ManagerToken(r.Issuer.Edition().NodeKeys(node), key.user)
	stream, err := pb.NewAgentClient(connection).Logs(ctx, request, grpc.PerRPCCredentials(rpc.FixedToken(token)))
	if err != nil {
		return err
	}
	return rpc.Each(stream.Recv, func(batch *pb.LogChunks) error { return holding(ctx, batch, int64(key.window), send) })
}

// holding sends a batch, and meanwhile charges the reader for it and for what can pile up behind it.
func holding(ctx context.Context, batch *pb.LogChunks, behind int64, send func(*pb.LogChunks) error) error {
	account, held := budget.Of(ctx), behind+int64(proto.Size(batch))
	if err := account.TakeBulk(held); err != nil {
		return err
	}
	defer account.Give(held)
	return send(batch)
}
