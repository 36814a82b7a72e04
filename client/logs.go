package client

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
)

// NewLinesOnly is the TailLines with which a request that follows leaves out all that was written before the call.
const NewLinesOnly = -1

const (
	// overlapLines are read again and passed over, so that new lines are not missed while a stream is being opened.
	overlapLines = 1000
	// Beyond this many, gaps are only counted.
	mostNamedGaps = 10
	// A relay that the cluster has no room for tries again after this long.
	refusalPause = 2 * time.Second
)

// Logs calls each with an application's output, in order within each stream of each container, and with every byte
// once even through a failover. A batch's notices say what is missing, such as output that a log cap dropped.
// If anything is or may be, Logs delivers the rest and then returns an error with the code DataLoss.
func (c *Client) Logs(ctx context.Context, request *pb.LogRequest, each func(*pb.LogChunks) error) error {
	read := newLogReading(request)
	if request.TailLines == NewLinesOnly {
		read.request.TailLines, read.request.Follow = 1, false
		if err := read.from(ctx, c, func(*pb.LogChunks) error { return nil }); err != nil {
			return err
		}
		before := read.offsets
		read = newLogReading(request)
		read.request.TailLines, read.before = overlapLines, before
	}
	if err := read.from(ctx, c, each); err != nil {
		return err
	}
	return read.loss()
}

// Relay is Logs for an application's submitter, who should set Submission.Relay. It follows the application to its end,
// and containers wait for it rather than drop what each has not had. It outlasts any outage until ended is closed.
// The end of what a lost container printed may be missing without an error, since its work is done again.
func (c *Client) Relay(ctx context.Context, id string, mastersOnly bool, ended <-chan struct{}, each func(*pb.LogChunks) error) error {
	read := newLogReading(&pb.LogRequest{Application: id, MastersOnly: mastersOnly, Follow: true, Pace: true, Confirms: true})
	for told := false; ; {
		over := false
		select {
		case <-ended:
			over = true
		default:
		}
		switch err := read.from(ctx, c, each); {
		case err == nil:
			return read.loss()
		case status.Code(err) == codes.ResourceExhausted:
			if !told {
				c.Outage(err)
			}
			if told = true; !pause.For(ctx, refusalPause) {
				return err
			}
		case status.Code(err) != codes.Unavailable || over:
			return err
		}
	}
}

type logKey struct {
	container string
	stream    pb.Stream
}

// logReading is one request's progress, through any number of streams.
type logReading struct {
	request *pb.LogRequest
	// offsets says how far each stream has been read, and before where it ended when only new lines were asked for.
	offsets, before map[logKey]int64
	// ended has each node's latest LogChunks.EndedNs.
	ended map[string]int64
	// fromStart says that a stream's first chunk should start at 0.
	fromStart bool

	gaps       int
	lostBytes  int64
	unreadable bool
}

func newLogReading(request *pb.LogRequest) *logReading {
	return &logReading{request: proto.CloneOf(request), offsets: map[logKey]int64{}, ended: map[string]int64{}, fromStart: request.TailLines == 0}
}

func (r *logReading) from(ctx context.Context, c *Client, each func(*pb.LogChunks) error) error {
	var service pb.ApplicationsClient
	return follow(ctx, c.leader, func(conn *grpc.ClientConn) (grpc.ServerStreamingClient[pb.LogChunks], error) {
		service = pb.NewApplicationsClient(conn)
		return service.Logs(ctx, r.request)
	}, func(batch *pb.LogChunks) error {
		r.request = r.request.Resumed()
		r.check(batch)
		if err := each(batch); err != nil || batch.Receipt == 0 {
			return err
		}
		// The node asks again if this is lost.
		_, _ = service.ConfirmLogs(ctx, &pb.LogReceipt{Application: r.request.Application, Node: batch.Node, Number: batch.Receipt})
		return nil
	})
}

// check cuts from a batch what has been read before, and adds notices of what is missing.
func (r *logReading) check(batch *pb.LogChunks) {
	r.unreadable = r.unreadable || len(batch.Notices) > 0
	r.ended[batch.Node] = max(r.ended[batch.Node], batch.EndedNs)
	for _, gap := range batch.Gaps {
		if gap.EndedNs > max(1, r.ended[gap.Node]) {
			r.unreadable, batch.Notices = true, append(batch.Notices, gap.Notice)
		} else {
			batch.Notices = append(batch.Notices, gap.Notice+"; all that finished there has arrived")
		}
	}
	for _, chunk := range batch.Chunks {
		lost := r.advance(chunk)
		if lost == 0 {
			continue
		}
		if r.gaps, r.lostBytes = r.gaps+1, r.lostBytes+lost; r.gaps <= mostNamedGaps {
			stream := map[pb.Stream]string{pb.Stream_STREAM_STDOUT: "stdout", pb.Stream_STREAM_STDERR: "stderr"}[chunk.Stream]
			batch.Notices = append(batch.Notices, fmt.Sprintf("%v of the %s of %s on %s (%s) are missing, from byte %d",
				conf.Size(lost), stream, chunk.Label, chunk.Node, chunk.Container, chunk.Offset-lost))
		}
	}
}

// advance cuts from chunk what has been read before, and returns the size of the gap before it.
func (r *logReading) advance(chunk *pb.LogChunk) (lost int64) {
	key := logKey{chunk.Container, chunk.Stream}
	next, begun := r.offsets[key]
	if !begun && !r.fromStart {
		next = max(chunk.Offset, r.before[key])
	}
	r.offsets[key] = max(next, chunk.Offset+int64(len(chunk.Data)))
	if chunk.Offset < next {
		repeated := min(next-chunk.Offset, int64(len(chunk.Data)))
		chunk.Data, chunk.Offset = chunk.Data[repeated:], next
	}
	return chunk.Offset - next
}

func (r *logReading) loss() error {
	switch {
	case r.gaps > 0:
		return plain(status.Errorf(codes.DataLoss, "at least %v of output are missing. A node keeps only the newest "+
			"(agent.containers.logCap and applicationLogCap), a full or bad disk loses some, and managers trim the logs of a user "+
			"who is over their share; write large results to files", conf.Size(r.lostBytes)))
	case r.unreadable:
		return plain(status.Error(codes.DataLoss, "some of the output may be missing"))
	}
	return nil
}
