package logs

import (
	"cmp"
	"context"
	"errors"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/nodeagent/output"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	chunkBytes   = logbundle.MaxChunk
	leastBatch   = 4 << 10
	chunkFraming = 100 // about what a chunk takes beside its data
)

var streams = [output.Streams]pb.Stream{output.Stdout: pb.Stream_STREAM_STDOUT, output.Stderr: pb.Stream_STREAM_STDERR}

// reader serves one request. It is told which logs have changed, and reads the files at its own pace.
type reader struct {
	store   *Store
	request *pb.LogRequest
	news    *mailbox.Box[[]*containerLog]
	app     *Application
	// Store.mu guards these: the logs that are in news, those not yet read to their end, and a pacer's dues.
	waiting          map[*containerLog]bool
	unread           map[*containerLog]*progress
	unconfirmed      map[*containerLog]progress
	unconfirmedBytes int64
	receipt          *receipt

	dirs openDirs
	// tailed are the logs that were there at the start, if only their last lines are wanted.
	tailed map[*containerLog]bool
	batch  []*pb.LogChunk
	// size is the batch's, which is sent when it reaches limit.
	size, limit int
	// endedNs is the last that was sent.
	endedNs int64
	send    func(*pb.LogChunks) error
}

// notice needs Store.mu.
func (r *reader) notice(log *containerLog) {
	if !r.request.Selects(log.ID, log.Label, log.Master) || r.waiting[log] {
		return
	}
	if r.unread[log] == nil {
		r.unread[log] = new(progress)
	}
	r.waiting[log] = true
	r.news.Put(func(logs *[]*containerLog) { *logs = append(*logs, log) })
}

// wake has the reader look again at what it is to confirm.
func (r *reader) wake() { r.news.Put(func(*[]*containerLog) {}) }

func wants(request *pb.LogRequest, stream int) bool {
	return request.GetStream() == pb.Stream_STREAM_BOTH || request.GetStream() == streams[stream]
}

// HandedIn is the answer to a reader that comes too late.
func HandedIn(application string) error {
	return status.Errorf(codes.NotFound, "the logs of %s have been handed in to the managers", application)
}

// Read sends what request asks for, in batches.
func (app *Application) Read(ctx context.Context, request *pb.LogRequest, send func(*pb.LogChunks) error) error {
	r := &reader{
		store: app.store, app: app, request: request, send: send, news: mailbox.New[[]*containerLog](), waiting: map[*containerLog]bool{},
		dirs: openDirs{}, unread: map[*containerLog]*progress{}, unconfirmed: map[*containerLog]progress{}, tailed: map[*containerLog]bool{},
		limit: min(max(cmp.Or(int(request.GetBatchBytes()), chunkBytes), leastBatch), chunkBytes),
	}
	if err := r.subscribe(); err != nil {
		return err
	}
	defer r.unsubscribe()
	err := r.news.Forward(ctx, func(logs *[]*containerLog) error {
		for _, log := range *logs {
			if err := r.read(log); err != nil {
				return err
			}
		}
		return r.endRound()
	})
	if errors.Is(err, errAllRead) {
		return nil
	}
	return err
}

var errAllRead = errors.New("all the output has been read")

func (r *reader) subscribe() error {
	app := r.app
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if app.retired {
		return HandedIn(app.id)
	}
	app.readers[r] = true
	if r.paces() && app.pacer == nil {
		app.setPacer(r, false)
	}
	for _, log := range app.logs {
		r.notice(log)
		if r.request.GetTailLines() > 0 {
			r.tailed[log] = true
		}
	}
	if !r.request.GetFollow() || app.closed {
		r.news.Close(errAllRead)
	}
	return nil
}

func (r *reader) unsubscribe() {
	r.dirs.close()
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	delete(r.app.readers, r)
	r.dropPacer()
}

// read sends what one log has gained.
func (r *reader) read(log *containerLog) error {
	r.store.mu.Lock()
	delete(r.waiting, log)
	at, ended := r.unread[log], log.ended // before reading, so that the files are then whole
	r.store.mu.Unlock()
	before := *at
	for stream := range streams {
		if wants(r.request, stream) {
			if err := r.readStream(log, stream, &at.offsets[stream], ended); err != nil {
				return err
			}
		}
	}
	delete(r.tailed, log)
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if at.whole = ended; ended {
		delete(r.unread, log)
	}
	r.sent(log, before, *at)
	return nil
}

// endRound sends the rest of what has been read, and tells a reader that confirms how far that is.
func (r *reader) endRound() error {
	r.store.mu.Lock()
	batch, endedNs := &pb.LogChunks{Receipt: r.nextReceipt()}, r.app.endedNs
	for log := range r.waiting {
		if log.ended {
			endedNs = min(endedNs, log.endedNs-1)
		}
	}
	r.store.mu.Unlock()
	if r.request.GetReceipts() && endedNs > r.endedNs {
		batch.EndedNs, r.endedNs = endedNs, endedNs
	}
	return r.flush(batch)
}

// readStream stops at the end that it first finds, so that one container that never pauses doesn't starve the rest.
func (r *reader) readStream(log *containerLog, stream int, offset *int64, ended bool) error {
	name := output.Name(log.ID, stream)
	dir, err := r.dirs.of(log)
	if err == nil && r.tailed[log] {
		*offset, err = output.LastLines(dir, name, int(r.request.GetTailLines()))
	}
	var end int64
	if err == nil {
		_, end, err = output.Extent(dir, name)
	}
	var lostTo int64
	if ended {
		lostTo = log.LostTo[stream]
	}
	lostEnd := lostTo > end
	for more := *offset < end || ended && end > 0; more && err == nil; {
		chunk := log.chunk(stream)
		chunk.Data, chunk.Offset, err = output.Read(dir, name, *offset, r.limit)
		if err != nil {
			break
		}
		*offset = chunk.GetOffset() + int64(len(chunk.GetData()))
		more = *offset < end && len(chunk.GetData()) > 0
		chunk.End = ended && !more && !lostEnd
		if err := r.add(chunk); err != nil {
			return err
		}
	}
	// One bad disk must not hide the logs on the others. What can't be read shows as a gap, of a byte if its size is unknown.
	if err != nil {
		r.store.cfg.Log.Warn("can't read a container's output", zap.String("container", log.ID), zap.Error(err))
		lostEnd, lostTo = ended || !r.request.GetFollow(), max(lostTo, end, *offset+1)
	}
	if lostEnd {
		chunk := log.chunk(stream)
		chunk.Offset, chunk.End = lostTo, true
		return r.add(chunk)
	}
	return nil
}

func (log *containerLog) chunk(stream int) *pb.LogChunk {
	return &pb.LogChunk{Container: log.ID, Label: log.Label, Master: log.Master, Node: log.app.store.cfg.Node, Stream: streams[stream]}
}

func (r *reader) add(chunk *pb.LogChunk) error {
	r.batch = append(r.batch, chunk)
	if r.size += len(chunk.GetData()) + chunkFraming; r.size < r.limit {
		return nil
	}
	return r.flush(new(pb.LogChunks))
}

func (r *reader) flush(batch *pb.LogChunks) error {
	batch.Chunks, r.batch, r.size = r.batch, nil, 0
	if len(batch.GetChunks()) == 0 && batch.GetReceipt() == 0 && batch.GetEndedNs() == 0 {
		return nil
	}
	return r.send(batch)
}
