package nodeagent

import (
	"cmp"
	"context"
	"errors"
	"os"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/output"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	chunkBytes   = logbundle.MaxChunk
	leastBatch   = 4 << 10
	chunkFraming = 100 // about what a chunk takes beside its data
)

var streams = [output.Streams]pb.Stream{output.Stdout: pb.Stream_STREAM_STDOUT, output.Stderr: pb.Stream_STREAM_STDERR}

// logReader serves one request. It is told which logs have changed, and reads the files at its own pace.
type logReader struct {
	agent   *Agent
	request *pb.LogRequest
	news    *mailbox.Box[[]*containerLog]
	app     *application
	// Agent.mu guards these: the logs that are in news, those not yet read to their end, and a pacer's dues.
	waiting          map[*containerLog]bool
	unread           map[*containerLog]*progress
	unconfirmed      map[*containerLog]progress
	unconfirmedBytes int64
	receipt          *receipt

	dirs logDirs
	// tailed are the logs that were there at the start, if only their last lines are wanted.
	tailed map[*containerLog]bool
	batch  []*pb.LogChunk
	// size is the batch's, which is sent when it reaches limit.
	size, limit int
	// endedNs is the last that was sent.
	endedNs int64
	send    func(*pb.LogChunks) error
}

// notice needs Agent.mu.
func (r *logReader) notice(log *containerLog) {
	if !r.request.Selects(log.Container, log.Label, log.Master) || r.waiting[log] {
		return
	}
	if r.unread[log] == nil {
		r.unread[log] = new(progress)
	}
	r.waiting[log] = true
	r.news.Put(func(logs *[]*containerLog) { *logs = append(*logs, log) })
}

// wake has the reader look again at what it is to confirm.
func (r *logReader) wake() { r.news.Put(func(*[]*containerLog) {}) }

func wants(request *pb.LogRequest, stream int) bool {
	return request.GetStream() == pb.Stream_STREAM_BOTH || request.GetStream() == streams[stream]
}

// Logs sends an application's output on this node, in batches.
func (a *Agent) Logs(ctx context.Context, request *pb.LogRequest, send func([]*pb.LogChunk) error) error {
	return a.readLogs(ctx, request, func(batch *pb.LogChunks) error { return send(batch.GetChunks()) })
}

func (a *Agent) readLogs(ctx context.Context, request *pb.LogRequest, send func(*pb.LogChunks) error) error {
	r := &logReader{
		agent: a, request: request, send: send, news: mailbox.New[[]*containerLog](), waiting: map[*containerLog]bool{},
		dirs: logDirs{}, unread: map[*containerLog]*progress{}, unconfirmed: map[*containerLog]progress{}, tailed: map[*containerLog]bool{},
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

func (r *logReader) subscribe() error {
	a, id := r.agent, r.request.GetApplication()
	a.mu.Lock()
	defer a.mu.Unlock()
	if app := a.applications[id]; app == nil && a.ended.has(id) || app != nil && app.handedIn {
		return status.Errorf(codes.NotFound, "the logs of %s have been handed in to the managers", id)
	}
	app := a.application(id)
	r.app, app.readers[r] = app, true
	if r.paces() && app.pacer == nil {
		a.setPacer(app, r, false)
	}
	for _, log := range app.logs {
		r.notice(log)
		if r.request.GetTailLines() > 0 {
			r.tailed[log] = true
		}
	}
	if !r.request.GetFollow() || app.complete {
		r.news.Close(errAllRead)
	}
	return nil
}

func (r *logReader) unsubscribe() {
	r.dirs.close()
	r.agent.mu.Lock()
	defer r.agent.mu.Unlock()
	delete(r.app.readers, r)
	r.agent.dropPacer(r)
	r.agent.dropIfEmpty(r.app)
	r.agent.announce()
}

// read sends what one log has gained.
func (r *logReader) read(log *containerLog) error {
	r.agent.mu.Lock()
	delete(r.waiting, log)
	at, ended := r.unread[log], log.ended // before reading, so that the files are then whole
	r.agent.mu.Unlock()
	before := *at
	for stream := range streams {
		if wants(r.request, stream) {
			if err := r.readStream(log, stream, &at.offsets[stream], ended); err != nil {
				return err
			}
		}
	}
	delete(r.tailed, log)
	r.agent.mu.Lock()
	defer r.agent.mu.Unlock()
	if at.whole = ended; ended {
		delete(r.unread, log)
	}
	r.sent(log, before, *at)
	return nil
}

// endRound sends the rest of what has been read, and tells a reader that confirms how far that is.
func (r *logReader) endRound() error {
	r.agent.mu.Lock()
	batch, endedNs := &pb.LogChunks{Receipt: r.nextReceipt()}, r.app.endedNs
	for log := range r.waiting {
		if log.ended {
			endedNs = min(endedNs, log.endedNs-1)
		}
	}
	r.agent.mu.Unlock()
	if r.request.GetReceipts() && endedNs > r.endedNs {
		batch.EndedNs, r.endedNs = endedNs, endedNs
	}
	return r.flush(batch)
}

// readStream stops at the end that it first finds, so that one container that never pauses doesn't starve the rest.
func (r *logReader) readStream(log *containerLog, stream int, offset *int64, ended bool) error {
	name := output.Name(log.Container, stream)
	dir, err := r.dirs.open(log.disk, r.app.id)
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
		chunk := r.agent.logChunk(log, stream)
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
		r.agent.log.Warn("can't read a container's output", zap.String("container", log.Container), zap.Error(err))
		lostEnd, lostTo = ended || !r.request.GetFollow(), max(lostTo, end, *offset+1)
	}
	if lostEnd {
		chunk := r.agent.logChunk(log, stream)
		chunk.Offset, chunk.End = lostTo, true
		return r.add(chunk)
	}
	return nil
}

func (a *Agent) logChunk(log *containerLog, stream int) *pb.LogChunk {
	return &pb.LogChunk{Container: log.Container, Label: log.Label, Master: log.Master, Node: a.endpoint.GetNode(), Stream: streams[stream]}
}

// logDirs are the log folders that one reader has opened.
type logDirs map[keeper.Place]*os.Root

func (d logDirs) open(disk, application string) (*os.Root, error) {
	place := logPlace(disk, application)
	if d[place] == nil {
		dir, err := os.OpenRoot(place.String())
		if err != nil {
			return nil, err
		}
		d[place] = dir
	}
	return d[place], nil
}

func (d logDirs) close() {
	for _, dir := range d {
		_ = dir.Close()
	}
}

func (r *logReader) add(chunk *pb.LogChunk) error {
	r.batch = append(r.batch, chunk)
	if r.size += len(chunk.GetData()) + chunkFraming; r.size < r.limit {
		return nil
	}
	return r.flush(new(pb.LogChunks))
}

func (r *logReader) flush(batch *pb.LogChunks) error {
	batch.Chunks, r.batch, r.size = r.batch, nil, 0
	if len(batch.GetChunks()) == 0 && batch.GetReceipt() == 0 && batch.GetEndedNs() == 0 {
		return nil
	}
	return r.send(batch)
}
