package connect

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/proto/spark"
)

// An operation waits while it has more than mostUnsent bytes of responses that no stream has taken. Of those that one has,
// it keeps mostUnreleased for a client that lost them on the way, which is more than a connection holds. It can't wait for
// releases, because a client stops sending them once any of its sessions has been stopped.
const (
	mostUnsent     = 16 << 20
	mostUnreleased = 48 << 20
)

// operation is one run of a plan. It outlives the streams that read it, so that a client which lost its connection
// goes on where it was, and never sends a write again.
type operation struct {
	tags    []string
	ctx     context.Context
	cancel  context.CancelCauseFunc
	abandon *time.Timer // runs while no stream reads
	timeout time.Duration

	mu      sync.Mutex
	changed sync.Cond
	// Responses are numbered from 1, and their ids are their numbers. kept has those after the first dropped.
	kept          []response
	dropped, sent int
	droppedBytes  int
	stream        int // counts them; only the latest reads
	ended         bool
	err           error
}

type response struct {
	*spark.ExecutePlanResponse
	end int // the bytes of all responses up to and with this one
}

func newOperation(tags []string, timeout time.Duration, abandoned func()) *operation {
	o := &operation{tags: tags, timeout: timeout, abandon: time.AfterFunc(timeout, abandoned)}
	o.ctx, o.cancel = context.WithCancelCause(context.Background())
	o.changed.L = &o.mu
	context.AfterFunc(o.ctx, o.wake)
	return o
}

func (o *operation) wake() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changed.Broadcast()
}

func (o *operation) count() int { return o.dropped + len(o.kept) }

// bytes is the size of the first n responses.
func (o *operation) bytes(n int) int {
	if n <= o.dropped {
		return o.droppedBytes
	}
	return o.kept[n-o.dropped-1].end
}

// add queues a response, once there is room. An operation that has been cancelled doesn't wait.
func (o *operation) add(m *spark.ExecutePlanResponse) {
	size := proto.Size(m)
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.bytes(o.count())-o.bytes(o.sent) > mostUnsent && o.ctx.Err() == nil {
		o.changed.Wait()
	}
	m.ResponseId = strconv.Itoa(o.count() + 1)
	o.kept = append(o.kept, response{m, o.bytes(o.count()) + size})
	o.changed.Broadcast()
}

// end has streams return err once they have sent all responses. Only the first call counts.
func (o *operation) end(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.ended {
		o.ended, o.err = true, err
	}
	o.cancel(nil)
	o.changed.Broadcast()
}

// interrupt reports whether the operation was running.
func (o *operation) interrupt(cause error) bool {
	running := o.ctx.Err() == nil
	o.cancel(cause)
	return running
}

// discard ends the operation for good.
func (o *operation) discard(cause error) {
	o.cancel(cause)
	o.end(cause)
	o.abandon.Stop()
}

// release forgets the responses up to the one with that id.
func (o *operation) release(id string) {
	n, _ := strconv.Atoi(id) // One that is no response's releases none.
	o.mu.Lock()
	defer o.mu.Unlock()
	o.drop(min(n, o.sent))
}

func (o *operation) drop(upTo int) {
	if n := upTo - o.dropped; n > 0 {
		o.droppedBytes = o.bytes(upTo)
		clear(o.kept[:n])
		o.kept, o.dropped = o.kept[n:], upTo
	}
}

var (
	errPosition = errors.New("the rows that were lost with the connection are no longer kept; run the query again (INVALID_CURSOR.POSITION_NOT_AVAILABLE)")
	errReplaced = errors.New("another stream reads the operation now (INVALID_CURSOR.DISCONNECTED)")
)

// read sends the responses after the one with that id, or all if it is empty, until the operation ends or another stream takes over.
func (o *operation) read(ctx context.Context, after string, send func(*spark.ExecutePlanResponse) error) error {
	defer context.AfterFunc(ctx, o.wake)()
	from, err := strconv.Atoi(cmp.Or(after, "0"))
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil || from < o.dropped || from > o.count() {
		return errPosition
	}
	o.abandon.Stop()
	o.stream, o.sent = o.stream+1, from
	o.changed.Broadcast()
	own := o.stream
	defer func() {
		if o.stream == own {
			o.abandon.Reset(o.timeout)
		}
	}()
	for {
		switch {
		case o.stream != own:
			return errReplaced
		case ctx.Err() != nil:
			return ctx.Err()
		case o.sent < o.count():
			for o.bytes(o.sent)-o.droppedBytes > mostUnreleased {
				o.drop(o.dropped + 1)
			}
			next := o.kept[o.sent-o.dropped]
			o.sent++
			o.changed.Broadcast()
			o.mu.Unlock()
			err := send(next.ExecutePlanResponse)
			if o.mu.Lock(); err != nil {
				return err
			}
		case o.ended:
			return o.err
		default:
			o.changed.Wait()
		}
	}
}
