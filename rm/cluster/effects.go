package cluster

import (
	"time"

	"go.uber.org/zap"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// Effects are what a step has decided.
type Effects struct {
	// Writes must reach etcd in order.
	Writes []Write
	// Orders go to agents, and Events to app masters. Each list is in the order to send.
	Orders []Delivery[pb.NodeOrders]
	Events []Delivery[pb.MasterEvents]
	// Answered has the Caller of each Request that now has its outcome.
	Answered []any
	// Changed has the ids of the applications whose watchers should look again. It may repeat one.
	Changed []string

	// EndedAttempts add no more to their event logs.
	EndedAttempts []Attempt
	SaveLogs      []SaveLogs
	Tokens        []TokenUse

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
