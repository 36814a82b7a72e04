package logs

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/nodeagent/output"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// A round takes no more logs than could each have this much of its allowance.
	leastCopy   = 512
	copyTimeout = 30 * time.Second
)

// copied says what the leader has of a stream: all before whole, and from from to to.
type copied struct{ whole, from, to int64 }

// Copy sends the leader what containers print, so that it outlives the node. The leader sets the pace.
// A node where nothing is printed sends nothing. leader says which that is, and whether the node is attached to it.
func (s *Store) Copy(ctx context.Context, managers *rpc.Managers, leader func() (epoch int64, attached bool)) {
	allowance := &pb.LogAllowance{PauseMs: 1000, Bytes: 128 << 10}
	for epoch, failing := int64(0), false; pause.For(ctx, time.Duration(allowance.GetPauseMs())*time.Millisecond); {
		round := copyRound{store: s, dirs: openDirs{}, copies: map[*Application]*pb.LogCopy{}}
		current, attached := leader()
		if !attached {
			continue
		}
		round.begin(current != epoch, int(allowance.GetBytes()/leastCopy))
		if epoch = current; len(round.streams) == 0 {
			continue
		}
		next, err := round.send(ctx, managers, allowance.GetBytes())
		if round.end(err == nil); err == nil {
			allowance = next
		} else if !failing && ctx.Err() == nil {
			s.cfg.Log.Warn("can't copy containers' output to the leader", zap.Error(err))
		}
		failing = err != nil
	}
}

type copyRound struct {
	store   *Store
	streams []*copyingStream
	dirs    openDirs
	copies  map[*Application]*pb.LogCopy
}

type copyingStream struct {
	log    *containerLog
	stream int
	copied
	end int64
}

// begin takes up to most of the logs that the leader lacks a part of. A copy stays with the leader that took it, so a new one gets all anew.
func (r *copyRound) begin(anew bool, most int) {
	s := r.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if anew {
		for app := range s.live {
			for _, log := range app.logs {
				log.copied, s.uncopied[log] = [output.Streams]copied{}, true
			}
		}
	}
	for log := range s.uncopied {
		switch app := log.app; {
		case app.closed:
			delete(s.uncopied, log)
		case len(r.streams) < most*output.Streams:
			delete(s.uncopied, log)
			for stream := range output.Streams {
				r.streams = append(r.streams, &copyingStream{log: log, stream: stream, copied: log.copied[stream]})
			}
			r.copies[app] = &pb.LogCopy{Application: app.id, Cap: s.cfg.ContainerCap * int64(len(app.logs))}
		}
	}
}

// send shares the allowance among the streams. Their newest bytes come first, since those say why a node died.
// What is left of it goes to fill the gaps that bursts have left.
func (r *copyRound) send(ctx context.Context, managers *rpc.Managers, allowance int64) (*pb.LogAllowance, error) {
	for _, s := range r.streams {
		r.measure(s)
	}
	share := r.share(allowance, func(s *copyingStream) int64 { return s.end - s.to })
	for _, s := range r.streams {
		from := s.end - min(s.end-s.to, share)
		if from > s.to {
			s.from = from
		}
		allowance, s.to = allowance-r.add(s, from, s.end), s.end
	}
	share = r.share(allowance, func(s *copyingStream) int64 { return s.from - s.whole })
	for _, s := range r.streams {
		if s.from -= r.add(s, s.from-min(s.from-s.whole, share), s.from); s.from == s.whole {
			s.whole, s.from = s.to, s.to
		}
	}
	r.dirs.close()
	request := &pb.LogCopies{Copies: slices.Collect(maps.Values(r.copies))}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	return rpc.Call(ctx, managers, rpc.Forever, func(connection *grpc.ClientConn) (*pb.LogAllowance, error) {
		return pb.NewBlobsClient(connection).CopyLogs(ctx, request)
	})
}

// measure finds a stream's end, and gives up on what the log cap has dropped. One that can't be read has nothing new.
func (r *copyRound) measure(s *copyingStream) {
	var start int64
	if dir, err := r.dirs.of(s.log); err == nil {
		start, s.end, _ = output.Extent(dir, output.Name(s.log.ID, s.stream))
	}
	s.copied, s.end = copied{max(s.whole, start), max(s.from, start), max(s.to, start)}, max(s.end, s.to)
}

func (r *copyRound) share(allowance int64, want func(*copyingStream) int64) int64 {
	wants := make([]int64, len(r.streams))
	for i, s := range r.streams {
		wants[i] = want(s)
	}
	return logbundle.Share(wants, allowance)
}

// add puts in the copy what can still be read of a stream between two offsets, and returns how far apart they are.
func (r *copyRound) add(s *copyingStream, from, to int64) int64 {
	dir, err := r.dirs.of(s.log)
	for at, into := from, r.copies[s.log.app]; at < to && err == nil; {
		chunk := s.log.chunk(s.stream)
		chunk.Data, chunk.Offset, err = output.Read(dir, output.Name(s.log.ID, s.stream), at, int(min(to-at, logbundle.MaxChunk)))
		if err != nil || len(chunk.GetData()) == 0 {
			break
		}
		at = chunk.GetOffset() + int64(len(chunk.GetData()))
		into.Bundle, err = logbundle.Append(into.GetBundle(), chunk)
	}
	return to - from
}

// end records what the leader now has, and leaves the rest for the next round.
func (r *copyRound) end(taken bool) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	for _, s := range r.streams {
		if taken {
			s.log.copied[s.stream] = s.copied
		}
		if !taken || s.whole < s.to {
			r.store.uncopied[s.log] = true
		}
	}
}
