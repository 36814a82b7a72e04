package logs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/nodeagent/output"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// A round takes no more logs than could each have this much of its allowance.
	leastCopy = 512
	// One manager has this long for a round, and more for each MiB, before the next is tried. All together have roundTimeout.
	copyTimeout, copyTimeoutAMiB = 5 * time.Second, 3 * time.Second
	roundTimeout                 = time.Minute
	// A manager of the first release asks for no heartbeat, but one shows that the leader has changed.
	defaultHeartbeat = 5 * time.Second
)

// copied says what the holder has of a stream: all before whole, and from from to to.
type copied struct{ whole, from, to int64 }

// holder is the manager that has the copies: LogAllowance.Holder, or else the leader's epoch.
type holder struct {
	id    uint64
	epoch int64
}

// Copy sends a manager what containers print, so that it outlives the node. The manager sets the pace. A node where
// no live application has printed sends nothing. leader gives the epoch, and whether the node is attached.
func (s *Store) Copy(ctx context.Context, managers *rpc.Standbys, leader func() (epoch int64, attached bool)) {
	allowance := &pb.LogAllowance{PauseMs: 1000, Bytes: 128 << 10}
	var held holder
	var called time.Time // zero until the first answer
	for failing := false; pause.For(ctx, time.Duration(allowance.GetPauseMs())*time.Millisecond); {
		round := copyRound{store: s, dirs: openDirs{}, copies: map[*Application]*pb.LogCopy{}}
		epoch, attached := leader()
		if attached {
			round.begin(int(allowance.GetBytes() / leastCopy))
		}
		heartbeat := cmp.Or(time.Duration(allowance.GetHeartbeatMs())*time.Millisecond, defaultHeartbeat)
		if len(round.streams) == 0 && (called.IsZero() || time.Since(called) < heartbeat) || !round.nameLive() {
			continue
		}
		began := time.Now()
		next, err := round.send(ctx, managers, held, allowance.GetBytes())
		if round.end(err == nil); err == nil {
			now := holder{id: next.GetHolder()}
			if now.id == 0 {
				now.epoch = epoch
			}
			if now != held && !called.IsZero() {
				s.copyAnew()
			}
			allowance, held, called = next, now, began
		} else if !failing && ctx.Err() == nil {
			s.cfg.Log.Warn("can't copy containers' output to a manager", zap.Error(err))
		}
		failing = err != nil
	}
}

// copyAnew is for a new holder, since a copy stays with the manager that took it.
func (s *Store) copyAnew() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for app := range s.live {
		for _, log := range app.logs {
			log.copied, s.uncopied[log] = [output.Streams]copied{}, true
		}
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

// begin takes up to most of the logs that the holder lacks a part of.
func (r *copyRound) begin(most int) {
	s := r.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for log := range s.uncopied {
		if log.app.closed {
			delete(s.uncopied, log)
		} else if len(r.streams) < most*output.Streams {
			delete(s.uncopied, log)
			for stream := range output.Streams {
				r.streams = append(r.streams, &copyingStream{log: log, stream: stream, copied: log.copied[stream]})
			}
			r.name(log.app)
		}
	}
}

// name needs Store.mu.
func (r *copyRound) name(app *Application) {
	r.copies[app] = &pb.LogCopy{Application: app.id, Cap: r.store.cfg.ContainerCap * int64(len(app.logs))}
}

// nameLive puts every application that has logs in the round, and reports whether there is any.
func (r *copyRound) nameLive() bool {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	for app := range r.store.live {
		r.name(app)
	}
	return len(r.copies) > 0
}

// send shares the allowance among the streams. Their newest bytes come first, since those say why a node died.
// What is left of it goes to fill the gaps that bursts have left.
func (r *copyRound) send(ctx context.Context, managers *rpc.Standbys, held holder, allowance int64) (next *pb.LogAllowance, _ error) {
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
	request := &pb.LogCopies{Copies: slices.Collect(maps.Values(r.copies)), Holder: held.id, SentNs: time.Now().UnixNano()}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	err := managers.Do(ctx, func(connection *grpc.ClientConn) (err error) {
		ctx, cancel := context.WithTimeout(ctx, copyTimeout+copyTimeoutAMiB*time.Duration(proto.Size(request)>>20))
		defer cancel()
		next, err = pb.NewBlobsClient(connection).CopyLogs(ctx, request)
		return err
	})
	return next, err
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

// end records what the holder now has, and leaves the rest for the next round.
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
