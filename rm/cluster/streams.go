package cluster

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	// After a lull, this much time's messages may leave at once.
	messageBurst = 20 * time.Millisecond
	// A long message takes a further turn for each this many grants, leases or exits.
	entriesPerTurn = 64
	// Messages that wait their turn leave this many at a step.
	messageBatch = 16
	// While the scheduler has more to grant at once, messages are this many times further apart, since a node will soon
	// have more. None waits longer than longestHold for that.
	spacingInBurst, longestHold = 10, time.Second
)

// Stream is the way to one agent or app master.
type Stream[T any] struct {
	// Owner is for the caller's own record.
	Owner any
	// next may be added to, and sealed goes before it. Each that is set has a turn in the send queue.
	next, sealed *T
	// follows says that next must not overtake any message that waits: an agent refuses a lease whose grant is late.
	follows bool
	// closed goes with the last message.
	closed error
}

// Delivery is a stream's next message, which may be nil. If Closed is set, the stream ends with it after that.
type Delivery[T any] struct {
	To      *Stream[T]
	Message *T
	Closed  error
}

// open has a new stream's first message leave in this step, as it answers a call.
func (s *Stream[T]) open(queue *sendQueue) {
	s.next, queue.opened = new(T), append(queue.opened, s)
}

// message returns the stream's next, to be added to.
func (s *Stream[T]) message(queue *sendQueue) *T {
	if s.next == nil {
		s.next = new(T)
		queue.add(s)
	}
	return s.next
}

func (s *Stream[T]) close(queue *sendQueue, why error) {
	if s.closed = why; s.next == nil && s.sealed == nil {
		queue.add(s)
	}
}

func (s *Stream[T]) giveWay() bool {
	if !s.follows || s.sealed != nil {
		return false
	}
	s.sealed, s.next, s.follows = s.next, nil, false
	return true
}

func (s *Stream[T]) send(out *Effects) (entries int) {
	d := Delivery[T]{To: s, Message: s.sealed}
	if s.sealed = nil; d.Message == nil {
		d.Message, s.next, s.follows = s.next, nil, false
	}
	if s.next == nil {
		d.Closed = s.closed
	}
	deliveries, toAgent := any(&out.Orders).(*[]Delivery[T])
	if !toAgent {
		deliveries = any(&out.Events).(*[]Delivery[T])
	}
	*deliveries = append(*deliveries, d)
	switch message := any(d.Message).(type) {
	case *pb.NodeOrders:
		entries = len(message.GetGrants())
	case *pb.MasterEvents:
		entries = len(message.GetLeases()) + len(message.GetExits())
	}
	return entries
}

type sender interface {
	// giveWay reports whether the stream has sealed its message, to be sent after all that wait now.
	giveWay() bool
	send(*Effects) (entries int)
}

type turn struct {
	sender
	since time.Duration
}

// sendQueue spaces the leader's messages. Even a short one costs as much processor time as ten grants.
// So under load each stream waits its turn, and its message grows meanwhile.
type sendQueue struct {
	spacing time.Duration
	opened  []sender
	waiting []turn
	// now is the step's time. nextTurn is up to messageBurst behind it.
	now, nextTurn time.Duration
}

func (q *sendQueue) add(stream sender) { q.waiting = append(q.waiting, turn{stream, q.now}) }

// release moves to out all whose turn has come, and returns when to call it again.
func (q *sendQueue) release(inBurst bool, out *Effects) time.Duration {
	for _, stream := range q.opened {
		stream.send(out)
	}
	q.opened, q.nextTurn = emptied(q.opened), max(q.nextTurn, q.now-messageBurst)
	for len(q.waiting) > 0 && q.nextTurn <= q.now {
		first := q.waiting[0]
		if q.waiting[0], q.waiting = (turn{}), q.waiting[1:]; len(q.waiting) > 0 && first.giveWay() {
			q.waiting = append(q.waiting, first)
			continue
		}
		turns := 1 + first.send(out)/entriesPerTurn
		if inBurst && q.now-first.since < longestHold {
			turns = max(turns, spacingInBurst)
		}
		q.nextTurn += time.Duration(turns) * q.spacing
	}
	if len(q.waiting) == 0 {
		return scheduler.Never
	}
	return q.nextTurn + time.Duration(min(len(q.waiting), messageBatch)-1)*q.spacing
}

// streamNumber is that of a peer's latest stream, or 0 if the peer doesn't number them.
type streamNumber uint64

// advance refuses a stream that its peer has since replaced. What that says of the peer's containers is out of date.
func (last *streamNumber) advance(number uint64) error {
	const sameProcess = 1 << 24
	if number != 0 && uint64(*last)-number-1 < sameProcess {
		return status.Error(codes.Unavailable, "a later stream has overtaken this one")
	}
	*last = streamNumber(number)
	return nil
}
