package leader

import (
	"context"
	"sync/atomic"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/rm/cluster"
)

// Outbox holds what a loop has for one stream, until the stream's own goroutine takes it.
type Outbox[T any] struct {
	box  *mailbox.Box[[]*T]
	stop func() bool
	// behind counts the entries of the messages that wait behind the first.
	behind atomic.Int64
}

// OpenOutbox makes one the owner of a stream that the loop is yet to see. It is closed with the term, if not before.
func OpenOutbox[T any](l *Loop, stream *cluster.Stream[T]) *Outbox[T] {
	o := &Outbox[T]{box: mailbox.New[[]*T]()}
	stream.Owner, o.stop = o, context.AfterFunc(l.Term.Context(), func() { o.box.Close(ErrStepDown) })
	return o
}

func deliver[T any](deliveries []cluster.Delivery[T]) {
	for _, d := range deliveries {
		o := d.To.Owner.(*Outbox[T])
		if d.Message != nil {
			o.Put(d.Message)
		}
		if d.Closed != nil {
			o.Close(d.Closed)
		}
	}
}

// Put takes a message over, and never waits.
func (o *Outbox[T]) Put(message *T) {
	o.box.Put(func(queue *[]*T) {
		if *queue = append(*queue, message); len(*queue) == 1 {
			o.behind.Store(0)
			return
		}
		for field, value := range reflected(message).Range {
			if field.IsList() {
				o.behind.Add(int64(value.List().Len()))
			}
		}
	})
}

// Backlog is about how many leases, exits and other entries wait.
func (o *Outbox[T]) Backlog() int {
	if messages := o.box.Backlog(); messages > 0 {
		return messages + int(o.behind.Load())
	}
	return 0
}

func reflected(message any) protoreflect.Message { return message.(proto.Message).ProtoReflect() }

// Close makes Take return cause, once it has returned what waits. The first cause stands.
func (o *Outbox[T]) Close(cause error) {
	o.stop()
	o.box.Close(cause)
}

// Take waits for messages, and returns them as one. What waits already is returned even if ctx is done.
func (o *Outbox[T]) Take(ctx context.Context) (*T, error) {
	queue, err := o.box.Take(ctx)
	if err != nil {
		return nil, err
	}
	for _, later := range (*queue)[1:] {
		join(reflected((*queue)[0]), reflected(later))
	}
	return (*queue)[0], nil
}

// join is proto.Merge without its deep copies.
func join(first, later protoreflect.Message) {
	for field, value := range later.Range {
		if !field.IsList() || !first.Has(field) {
			first.Set(field, value)
			continue
		}
		all, more := first.Mutable(field).List(), value.List()
		for i := range more.Len() {
			all.Append(more.Get(i))
		}
	}
}
