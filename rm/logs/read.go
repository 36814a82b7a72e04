package logs

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
)

const (
	agentRetryPause = 200 * time.Millisecond
	// While one node's logs are sent, the next few are asked for theirs.
	nodesAtOnce = 8
	// Until a leader is this old, a reader waits for nodes to report to it.
	reportTimeout = 3 * time.Second
	// A submitter that hangs up has this long to come back, as one does that only gave up on the leader.
	relayReturn = 5 * time.Second
)

// ReadLogs gathers an application's logs from each node's agent, or from what the managers have of it.
func (s *Service) ReadLogs(ctx context.Context, request *pb.LogRequest, send func(*pb.LogChunks) error) error {
	w, err := s.Role.Watch(request.Application)
	if err != nil {
		return err
	}
	defer w.Stop()
	r := reader{Service: s, request: request, tally: newLogTally(), stored: make(chan struct{}, nodesAtOnce)}
	if r.target, err = s.Callers.Target(ctx, request.Application); err != nil {
		return err
	}
	found, err := r.awaitReports(ctx)
	if err != nil {
		return err
	}
	if request.Confirms {
		w.Post(cluster.JoinRelay{Application: request.Application})
		defer time.AfterFunc(relayReturn, func() { w.Post(cluster.LeaveRelay{Application: request.Application, Silent: rpc.WentSilent(ctx)}) })
	}
	// An empty batch tells a follower that its tail is taken, so that it asks for no other if the stream breaks.
	if request.Follow && request.TailLines != 0 {
		if err := send(new(pb.LogChunks)); err != nil {
			return err
		}
	}
	group, reading := errgroup.WithContext(ctx)
	if !request.Follow {
		group.SetLimit(1 + nodesAtOnce) // One searches for them.
	}
	group.Go(func() error { return r.search(reading, w, found, group, send) })
	if err := group.Wait(); err != nil {
		return err
	}
	return r.sendGaps(ctx, send)
}

// ConfirmLogs passes a reader's receipt on to its node.
func (s *Service) ConfirmLogs(ctx context.Context, receipt *pb.LogReceipt) (*pb.Empty, error) {
	target, err := s.Callers.Target(ctx, receipt.Application)
	if err != nil {
		return nil, err
	}
	return leader.Do(ctx, s.Role, &cluster.ConfirmLogs{Target: target, Receipt: receipt})
}

// find checks the caller anew, so that a follower who is revoked stops.
func (r reader) find(ctx context.Context, seen int) (cluster.LogNodes, error) {
	target, err := r.Callers.Target(ctx, r.request.Application)
	if err != nil {
		return cluster.LogNodes{}, err
	}
	return leader.Ask(ctx, r.Role, &cluster.FindLogs{Target: target, MastersOnly: r.request.MastersOnly, Seen: seen})
}

// awaitReports gives a new leader a moment to learn where the logs are. A follower hears of each node as it reports.
func (r reader) awaitReports(ctx context.Context) (cluster.LogNodes, error) {
	for {
		found, err := r.find(ctx, 0)
		if err != nil || r.request.Follow || found.TermAge >= reportTimeout || found.Awaited.Len() == 0 {
			return found, err
		}
		if !pause.For(ctx, agentRetryPause) {
			return found, context.Cause(ctx)
		}
	}
}

// search begins to read each node that is found, and for a follower each that comes later.
func (r reader) search(ctx context.Context, w *leader.Watcher, found cluster.LogNodes, group *errgroup.Group, send func(*pb.LogChunks) error) (err error) {
	var turn chan struct{}
	begun, unheardAtFirst := map[string]bool{}, found.Awaited
	for first := true; ; first = false {
		last, unreported := true, found.Awaited
		if r.request.Follow { // It waits to hear from them all. Those that were lost first may have taken logs with them.
			last, unreported = found.Over && found.Awaited.Len() == 0, found.Missed
		}
		if len(begun) == 0 || last {
			found.Names = append(found.Names, r.storedNodes(ctx, found)...)
		}
		for _, name := range found.Names {
			if begun[name] {
				continue
			}
			part := r
			part.narrow = r.request.Follow && len(begun) >= wideStreams
			if !first && !unheardAtFirst.Contains(name) {
				part.request = r.request.Resumed()
			}
			begun[name], turn = true, part.begin(ctx, group, name, turn, send)
		}
		if last {
			r.tally.unreported(slices.DeleteFunc(unreported.Keys(), func(name string) bool { return begun[name] }))
			return nil
		}
		if err = w.Wait(ctx); err != nil {
			return err
		}
		if found, err = r.find(ctx, found.Seen); err != nil {
			return err
		}
	}
}

// storedNodes finds the nodes that were gone before this leader began, which are known only by what they left.
func (r reader) storedNodes(ctx context.Context, found cluster.LogNodes) []string {
	if r.request.MastersOnly {
		return nil
	}
	names := r.Blobs.LoggedNodes(ctx, r.request.Application)
	if found.Missed.Len() > 0 {
		names = append(names, slices.Sorted(maps.Keys(r.copiesElsewhere(ctx, r.request.Application, "")))...)
	}
	return names
}

// reader is one request for logs. Each node's part has a copy.
type reader struct {
	*Service
	target  cluster.Target
	request *pb.LogRequest
	tally   *logTally
	// stored has a token for each node whose stored logs are being read.
	stored chan struct{}
	// narrow has this node's logs come in small batches.
	narrow bool
	// unsaved says that the node may have more than a drain saved.
	unsaved bool
}

// begin reads a node's logs, and returns what is closed once they are sent. Unless they are followed, they wait for turn.
func (r reader) begin(ctx context.Context, group *errgroup.Group, node string, turn chan struct{}, send func(*pb.LogChunks) error) chan struct{} {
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

// read sends one node's logs. After a broken stream it sends them from the start; readers skip by offset what they have.
func (r reader) read(ctx context.Context, node string, send func(*pb.LogChunks) error) error {
	var unreadable error
	for sentCopy := false; !r.Blobs.Touch(blobs.Logs(r.request.Application, node)); {
		source, err := leader.Ask(ctx, r.Role, &cluster.GetLogSource{Target: r.target, Node: node})
		if err != nil {
			return err
		}
		unreadable, r.unsaved = errors.New("it is lost"), source.Unsaved
		if source.Address != "" && (source.Writing || !source.Awaited || !r.request.Follow) {
			// An agent that has restarted doesn't know what it handed in before, and just sends nothing.
			sent := false
			err = r.readAgent(ctx, node, source, func(chunks *pb.LogChunks) error { sent = true; return send(chunks) })
			if sent || status.Code(err) == codes.Unavailable {
				r.request = r.request.Resumed()
			}
			if code := status.Code(err); code == codes.NotFound {
				unreadable, r.unsaved = errHandedIn, false
				break
			} else if err == nil && !sent && !source.Writing {
				unreadable = nil
				break
			} else if code != codes.Unavailable {
				return err
			}
			unreadable = errors.New(rpc.Describe(err))
		}
		if !r.request.Follow || source.Address == "" && !source.Writing {
			break
		}
		// A follower gets what there is now, and the rest if the node returns. A copy's gaps would then stay, so a
		// submitter's relay waits for the end instead.
		if source.Address == "" && !sentCopy && !r.request.Confirms {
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
func (r reader) readStored(ctx context.Context, node string, unreadable error, send func(*pb.LogChunks) error) error {
	select {
	case r.stored <- struct{}{}:
		defer func() { <-r.stored }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	id, copied, whole := r.request.Application, false, false
	var index logbundle.Index
	for _, name := range []blobs.Name{blobs.Logs(id, node), blobs.CopiedLogs(id, node), blobs.SavedLogs(id, node)} {
		parts, err := r.Blobs.ReadParts(ctx, name)
		if loss := r.Blobs.Loss(name); loss != "" {
			r.tally.add(logGap{node: node, notice: "the logs on " + node + " were " + loss})
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer parts.Close()
		for _, file := range parts.Files {
			index.Add(file)
		}
		if name == blobs.Logs(id, node) || name == blobs.SavedLogs(id, node) && !r.unsaved {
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
