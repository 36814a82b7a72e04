package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

const agentRetryPause = 200 * time.Millisecond

func (s applicationService) Logs(request *pb.LogRequest, stream grpc.ServerStreamingServer[pb.LogChunks]) error {
	return s.logs(stream.Context(), request, stream.Send)
}

// logs is Logs for any front door. It gathers from each node's agent, or from what the node has handed in.
func (s applicationService) logs(ctx context.Context, request *pb.LogRequest, send func(*pb.LogChunks) error) error {
	w, err := s.m.watch(ctx, request.Application)
	if err != nil {
		return err
	}
	defer w.stop()
	var sending sync.Mutex
	reader := logReader{m: s.m, request: request, send: func(chunks *pb.LogChunks) error {
		sending.Lock()
		defer sending.Unlock()
		return send(chunks)
	}}
	group, ctx := errgroup.WithContext(ctx)
	if !request.Follow {
		group.SetLimit(2) // One node at a time, beside the search for them.
	}
	group.Go(func() error {
		for begun, seen := map[string]bool{}, 0; ; {
			found, err := inspect(ctx, s.m, request.Application, func(_ *leader, a *application) logNodes { return a.logNodes(request, seen) })
			if err != nil {
				return err
			}
			if seen = found.seen; found.over && !request.MastersOnly {
				found.names = append(found.names, s.m.blobs.LoggedNodes(request.Application)...)
			}
			for _, name := range found.names {
				if !begun[name] {
					begun[name] = true
					group.Go(func() error { return reader.read(ctx, name) })
				}
			}
			if found.over || !request.Follow {
				return nil
			}
			if err := w.wait(ctx); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

type logNodes struct {
	names []string
	// seen is how many of a live application's nodes have now been named.
	seen int
	over bool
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
	send    func(*pb.LogChunks) error
}

// logSource is how a node stands with regard to one application's logs.
type logSource struct {
	// address is its agent's, or empty if the node is lost or gone.
	address string
	keys    *auth.Keyring
	// writing says that more may come.
	writing bool
}

func (r logReader) source(ctx context.Context, node string) (logSource, error) {
	return inspect(ctx, r.m, r.request.Application, func(l *leader, a *application) logSource {
		source := logSource{writing: !a.over()}
		if n := l.nodes[node]; n != nil && !n.lost() {
			source.address, source.keys = n.record.Endpoint.AgentAddress, l.nodeKeys(n)
			for _, c := range n.containers {
				source.writing = source.writing || c.application == a
			}
		}
		return source
	})
}

// read sends one node's logs. After a broken stream it sends them from the start; readers skip by offset what they have.
func (r logReader) read(ctx context.Context, node string) error {
	bundle := blobs.Logs(r.request.Application, node)
	var unreadable error
	for !r.m.blobs.Touch(bundle) {
		source, err := r.source(ctx, node)
		if err != nil {
			return err
		}
		unreadable = errors.New("it is lost")
		if source.address != "" {
			// An agent that has restarted doesn't know what it handed in before, and just sends nothing.
			counted, sent := r, false
			counted.send = func(chunks *pb.LogChunks) error { sent = true; return r.send(chunks) }
			err = counted.readAgent(ctx, node, source)
			if code := status.Code(err); code == codes.NotFound || err == nil && !sent && !source.writing {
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
		select {
		case <-time.After(agentRetryPause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	file, err := r.m.blobs.Read(ctx, bundle)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = r.m.blobs.Read(ctx, blobs.SavedLogs(r.request.Application, node))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return r.explain(node, unreadable)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return blobs.ReadBundle(file, r.request, r.send)
}

// explain says, in the logs themselves, that a node's part of them is missing.
func (r logReader) explain(node string, why error) error {
	if why == nil {
		return nil
	}
	text := fmt.Sprintf("bobbin: the logs on %s can't be read: %v\n", node, why)
	return r.send(&pb.LogChunks{Chunks: []*pb.LogChunk{{Container: node, Label: node, Node: node, Stream: pb.Stream_STREAM_STDERR, Data: []byte(text), End: true}}})
}

func (r logReader) readAgent(ctx context.Context, node string, source logSource) error {
	connection, err := rpc.Dial(source.address, r.m.trust.ClientTLS(auth.NodeServer(node)), rpc.FixedToken(managerToken(source.keys)))
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	request := proto.CloneOf(r.request)
	request.Follow = request.Follow && source.writing
	stream, err := pb.NewAgentClient(connection).Logs(ctx, request)
	if err != nil {
		return err
	}
	return rpc.Each(stream.Recv, r.send)
}

func (s applicationService) History(request *pb.HistoryRequest, stream grpc.ServerStreamingServer[pb.HistoryChunk]) error {
	return s.history(stream.Context(), request, stream.Send)
}

// history is History for any front door. It sends nothing for an attempt that recorded nothing.
func (s applicationService) history(ctx context.Context, request *pb.HistoryRequest, send func(*pb.HistoryChunk) error) error {
	latest, err := inspect(ctx, s.m, request.Application, func(_ *leader, a *application) int32 { return a.record.Application.Attempt })
	if err != nil {
		return err
	}
	file, err := s.m.blobs.ReadGrowing(ctx, blobs.History(request.Application, cmp.Or(request.Attempt, latest)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	offset, err := file.Seek(request.Offset, io.SeekStart)
	if err != nil {
		return invalid(err)
	}
	return blobs.Send(file, func(data []byte) error {
		offset += int64(len(data))
		return send(&pb.HistoryChunk{Offset: offset - int64(len(data)), Data: data})
	})
}
