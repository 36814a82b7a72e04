package cluster

import (
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// Effects are what a step has decided.
type Effects struct {
	// Writes must reach etcd in order.
	Writes []Write
	// Orders go to agents, and Events to app masters. No stream has more than one.
	Orders []Delivery[pb.NodeOrders]
	Events []Delivery[pb.MasterEvents]
	// Answered has the Caller of each Request that now has its outcome.
	Answered []any
	// Changed has the ids of the applications whose watchers should look again. It may repeat one.
	Changed []string

	// EndedAttempts add no more to their event logs, and LostNodes have just been given up.
	EndedAttempts []Attempt
	LostNodes     []string
	SaveLogs      []SaveLogs

	Warnings, Audit []Note
	// HeavyUsers have had to pay for a shortage. Each Message follows the User's name.
	HeavyUsers []Note

	// Nodes is how many the roster has.
	Nodes int
	// Wake is how soon to step again, if nothing happens first.
	Wake time.Duration
}

// Note is a line for the manager's log.
type Note struct {
	User, Message string
	Fields        []zap.Field
}

func (c *Cluster) takeEffects() *Effects {
	for _, d := range c.out.Orders {
		d.To.delivery = 0
	}
	for _, d := range c.out.Events {
		d.To.delivery = 0
	}
	spare := c.last
	c.last, c.out = c.out, Effects{
		Writes: emptied(spare.Writes), Orders: emptied(spare.Orders), Events: emptied(spare.Events),
		Answered: emptied(spare.Answered), Changed: emptied(spare.Changed),
	}
	return &c.last
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

func (c *Cluster) warn(message string, fields ...zap.Field) {
	c.out.Warnings = append(c.out.Warnings, Note{Message: message, Fields: fields})
}

func (c *Cluster) audit(by *pb.User, action string, fields ...zap.Field) {
	c.out.Audit = append(c.out.Audit, Note{by.Name, action, fields})
}

func (c *Cluster) blame(user, what string) {
	c.out.HeavyUsers = append(c.out.HeavyUsers, Note{User: user, Message: what})
}

// Stream is the way to one agent or app master.
type Stream[T any] struct {
	// Owner is for the caller's own record.
	Owner any
	// delivery is its place in this step's effects, from 1, or 0 if it has none yet.
	delivery int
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

// Delivery is what one step has for a stream. Message may be nil. If Closed is set, the stream ends with it after that.
type Delivery[T any] struct {
	To      *Stream[T]
	Message *T
	Closed  error
}

func (s *Stream[T]) in(deliveries *[]Delivery[T]) *Delivery[T] {
	if s.delivery == 0 {
		*deliveries = append(*deliveries, Delivery[T]{To: s})
		s.delivery = len(*deliveries)
	}
	return &(*deliveries)[s.delivery-1]
}

// message returns the one that this step will send, to be added to.
func (s *Stream[T]) message(deliveries *[]Delivery[T]) *T {
	d := s.in(deliveries)
	if d.Message == nil {
		d.Message = new(T)
	}
	return d.Message
}

// Request is an event that is answered, in its own step or a later one, unless the term ends first.
type Request[T any] interface {
	Event
	Outcome() *Call[T]
}

// Call makes an event a Request. Its Result shares nothing that a later step changes, and its Err has a gRPC code.
type Call[T any] struct {
	// Caller is for the caller's own record.
	Caller any
	Result T
	Err    error
}

// Done is the result of a Request that has no other.
type Done struct{}

type failable interface{ fail(*Cluster, error) }

// Outcome implements Request.
func (call *Call[T]) Outcome() *Call[T] { return call }

// answer returns nil, for apply to return.
func (call *Call[T]) answer(c *Cluster, result T) error {
	call.finish(c, result, nil)
	return nil
}

func (call *Call[T]) fail(c *Cluster, err error) { call.finish(c, call.Result, err) }

func (call *Call[T]) finish(c *Cluster, result T, err error) {
	call.Result, call.Err = result, err
	c.out.Answered = append(c.out.Answered, call.Caller)
}

// answerOnceStored is answer, for when changes and all that came before them are stored.
func (call *Call[T]) answerOnceStored(c *Cluster, result T, changes ...records.Change) error {
	c.write(func() { call.finish(c, result, nil) }, changes...)
	return nil
}
