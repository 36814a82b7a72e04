package rm

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

const (
	agentRetryPause = 200 * time.Millisecond
	// While one node's logs are sent, the next few are asked for theirs.
	nodesAtOnce = 8
)

func (s applicationService) Logs(request *pb.LogRequest, stream grpc.ServerStreamingServer[pb.LogChunks]) error {
	return s.logs(stream.Context(), request, stream.Send)
}

// logs is Logs for any front door. It gathers from each node's agent, or from what the managers have of it.
func (s applicationService) logs(ctx context.Context, request *pb.LogRequest, send func(*pb.LogChunks) error) error {
	w, err := s.m.watch(ctx, request.Application)
	if err != nil {
		return err
	}
	defer w.stop()
	if err := s.m.awaitReports(ctx, request); err != nil {
		return err
	}
	if request.Confirms {
		defer w.relaying(ctx)()
	}
	call := ctx
	group, ctx := errgroup.WithContext(ctx)
	if !request.Follow {
		group.SetLimit(1 + nodesAtOnce) // One searches for them.
	}
	reader := logReader{m: s.m, request: request, tally: newLogTally(), stored: make(chan struct{}, nodesAtOnce)}
	group.Go(func() error {
		var turn chan struct{}
		for begun, seen := map[string]bool{}, 0; ; {
			found, err := inspect(ctx, s.m, request.Application, func(l *leader, a *application) logNodes {
				found := a.logNodes(request, seen)
				if found.over || !request.Follow {
					found.unreported = l.unreportedNodes(a, request)
				}
				// A follower waits to hear from them all. Those that were lost first may have taken logs with them.
				if request.Follow && found.over {
					found.over, found.unreported = len(found.unreported) == 0, l.lostUnreported(a, request)
				}
				return found
			})
			if err != nil {
				return err
			}
			// A node that was gone before this leader began is known only by what it left.
			if seen = found.seen; (turn == nil || found.over) && !request.MastersOnly {
				found.names = append(found.names, s.m.blobs.LoggedNodes(ctx, request.Application)...)
			}
			for _, name := range found.names {
				if !begun[name] {
					reader.narrow = request.Follow && len(begun) >= wideStreams
					begun[name], turn = true, reader.begin(ctx, group, name, turn, send)
				}
			}
			if found.over || !request.Follow {
				reader.tally.unreported(slices.DeleteFunc(found.unreported, func(name string) bool { return begun[name] }))
				return nil
			}
			if err := w.wait(ctx); err != nil {
				return err
			}
		}
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return reader.sendGaps(call, send)
}

type logNodes struct {
	names []string
	// seen is how many of a live application's nodes have now been named.
	seen int
	over bool
	// unreported may have some of the logs too.
	unreported []string
}

// logNodes names the nodes that may have what request asks for, the app masters' first.
func (a *application) logNodes(request *pb.LogRequest, seen int) logNodes {
	found := logNodes{seen: len(a.nodes), over: a.over()}
	for _, attempt := range a.record.Attempts {
		if attempt.Node != "" {
			found.names = append(found.names, attempt.Node)
		}
	}
	if !request.MastersOnly {
		found.names = slices.Concat(found.names, a.nodeNames(seen), a.record.Nodes)
	}
	return found
}

type logReader struct {
	m       *manager
	request *pb.LogRequest
	tally   *logTally
	// stored has a token for each node whose stored logs are being read.
	stored chan struct{}
	// narrow has this node's logs come in small batches.
	narrow bool
}

// begin reads a node's logs, and returns what is closed once they are sent. Unless they are followed, they wait for turn.
func (r logReader) begin(ctx context.Context, group *errgroup.Group, node string, turn chan struct{}, send func(*pb.LogChunks) error) chan struct{} {
	awaitTurn := func() error {
		if turn != nil && !r.request.Follow {
			select {
			case <-turn:
			case <-ctx.Done():
			}
		}
		return context.Cause(ctx)
	}
	done := make(chan struct{})
	group.Go(func() error {
		err := r.read(ctx, node, func(chunks *pb.LogChunks) error {
			if err := awaitTurn(); err != nil {
				return err
			}
			return r.tally.pass(node, chunks, send)
		})
		if err == nil {
			err = awaitTurn()
			close(done)
		}
		return err
	})
	return done
}

// logSource is how a node stands with regard to one application's logs.
type logSource struct {
	// address is its agent's, or empty if the node is lost or gone.
	address string
	keys    *auth.Keyring
	// writing says that more may come.
	writing bool
	// awaited says that the node has yet to tell this leader what runs there.
	awaited bool
}

func (r logReader) source(ctx context.Context, node string) (logSource, error) {
	return inspect(ctx, r.m, r.request.Application, func(l *leader, a *application) logSource {
		source := logSource{writing: !a.over()}
		if n := l.nodes[node]; n != nil && !n.lost() {
			source.address, source.keys, source.awaited = n.record.Endpoint.AgentAddress, l.nodeKeys(n), n.awaited
			for _, c := range n.containers {
				source.writing = source.writing || c.application == a
			}
		}
		return source
	})
}

// read sends one node's logs. After a broken stream it sends them from the start; readers skip by offset what they have.
func (r logReader) read(ctx context.Context, node string, send func(*pb.LogChunks) error) error {
	var unreadable error
	for sentCopy := false; !r.m.blobs.Touch(blobs.Logs(r.request.Application, node)); {
		source, err := r.source(ctx, node)
		if err != nil {
			return err
		}
		unreadable = errors.New("it is lost")
		if source.address != "" && (source.writing || !source.awaited || !r.request.Follow) {
			// An agent that has restarted doesn't know what it handed in before, and just sends nothing.
			sent := false
			err = r.readAgent(ctx, node, source, func(chunks *pb.LogChunks) error { sent = true; return send(chunks) })
			if sent && r.request.Follow && r.request.TailLines != 0 {
				r.request = proto.CloneOf(r.request)
				r.request.TailLines = 0 // The next tail would leave out what is printed meanwhile.
			}
			if code := status.Code(err); code == codes.NotFound {
				unreadable = errHandedIn
				break
			} else if err == nil && !sent && !source.writing {
				unreadable = nil
				break
			} else if code != codes.Unavailable {
				return err
			}
			unreadable = errors.New(rpc.Describe(err))
		}
		if !r.request.Follow || source.address == "" && !source.writing {
			break
		}
		// A follower gets what there is now, and the rest if the node returns. A copy's gaps would then stay, so a
		// submitter's relay waits for the end instead.
		if source.address == "" && !sentCopy && !r.request.Confirms {
			if sentCopy, err = true, r.readStored(ctx, node, nil, send); err != nil {
				return err
			}
		}
		if !pause.For(ctx, agentRetryPause) {
			return context.Cause(ctx)
		}
	}
	return r.readStored(ctx, node, unreadable, send)
}

var errHandedIn = errors.New("it no longer has them, and the managers didn't get them all")

// readStored sends what the node handed in, or else what the managers took from it earlier.
// If a part may be missing because the node is unreadable, it notes that in the tally.
func (r logReader) readStored(ctx context.Context, node string, unreadable error, send func(*pb.LogChunks) error) error {
	select {
	case r.stored <- struct{}{}:
		defer func() { <-r.stored }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	id, copied, whole := r.request.Application, false, false
	var index logbundle.Index
	for _, name := range []blobs.Name{blobs.Logs(id, node), blobs.CopiedLogs(id, node), blobs.SavedLogs(id, node)} {
		file, err := r.m.blobs.ReadGrowing(ctx, name)
		if loss := r.m.blobs.Loss(name); loss != "" {
			r.tally.add(logGap{node: node, notice: "the logs on " + node + " were " + loss})
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if index.Add(file); name != blobs.CopiedLogs(id, node) {
			whole = true
			break
		}
		copied = true
	}
	switch {
	case whole:
	case unreadable != nil && (copied || !errors.Is(unreadable, errHandedIn)):
		r.tally.unreadable(node, copied, unreadable)
	case !copied:
		r.tally.absent(node)
	}
	return index.Send(r.request, func(batch *pb.LogChunks) error { return holding(ctx, batch, 0, send) })
}
