package rpc

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
)

// A leader whose pulse is this late has all but lost its lease. gRPC's own pings would take 15 s to tell.
const pulseGrace = 4 * time.Second

var bothWays = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

// Conversation is an agent's or an app master's side of its stream to the leader.
type Conversation[Out, In any] struct {
	// Method is the stream's full name, and StandbyMethod that of its twin for the leader's successor.
	Method, StandbyMethod string
	// Timeout is as for Managers.Do.
	Timeout time.Duration
	// Begin is called for each new stream, with a context that ends with it. It returns what to send, the opening first.
	Begin func(ctx context.Context, manager string) *mailbox.Box[Out]
	// Pack, unless nil, is given the opening of a StandbyMethod stream.
	Pack func(*Out)
	// Receive ends the stream by returning an error. UNAVAILABLE leads to another.
	Receive func(*In) error
	// End, unless nil, follows each Begin.
	End func()
}

type pulsed[In any] interface {
	*In
	GetPulse() *pb.Pulse
}

// conversation is a Conversation under way.
type conversation[Out, In any, P pulsed[In]] struct {
	Conversation[Out, In]
	managers  *Managers
	successor *successor
	// current is the connection of the stream that is open, or nil.
	current atomic.Pointer[connection]
}

// Converse keeps a stream open to whichever manager leads, and returns why it no longer can.
func Converse[Out, In any, P pulsed[In]](ctx context.Context, m *Managers, talk Conversation[Out, In]) error {
	v, pace := &conversation[Out, In, P]{Conversation: talk, managers: m}, daemonPace
	defer v.standByAt(ctx, "")
	return m.seek(ctx, talk.Timeout, &pace, func(c *connection) error {
		pulse, err := v.hold(ctx, c)
		if errors.Is(err, io.EOF) {
			err = status.Error(codes.Unavailable, "the manager closed the stream")
		}
		if pulse == nil {
			return err
		}
		if pace.backlog = time.Duration(pulse.BacklogMs) * time.Millisecond; v.successor.ready() {
			m.prefer(v.successor.connection.address)
		} else if status.Code(err) == codes.Unavailable && !c.silent.Load() { // Silence is noticed by one after another as it is.
			pause.For(ctx, time.Duration(pulse.ReturnAfterMs)*time.Millisecond)
		}
		return err
	})
}

// standByAt keeps a stream waiting at an address, or with none nowhere.
func (v *conversation[Out, In, P]) standByAt(ctx context.Context, address string) {
	if v.successor.good() && v.successor.connection.address == address {
		return
	}
	if v.successor != nil {
		v.successor.close()
	}
	if v.successor = nil; address == "" || v.StandbyMethod == "" {
		return
	}
	v.successor = v.managers.standBy(ctx, address, v.StandbyMethod, func() {
		v.managers.prefer(address)
		if c := v.current.Load(); c != nil && c.address != address {
			c.abandon()
		}
	})
}

// open returns the stream that stands by on c, if one does, and otherwise a new one.
func (v *conversation[Out, In, P]) open(ctx context.Context, c *connection) (stream grpc.ClientStream, stoodBy bool, err error) {
	if s := v.successor; s != nil && s.connection.address == c.address {
		if v.successor = nil; s.ready() && s.connection == c {
			context.AfterFunc(ctx, s.close)
			return s.stream, true, nil
		}
		s.close()
	}
	stream, err = c.NewStream(ctx, bothWays, v.Method)
	return stream, false, err
}

// hold keeps up one stream, and returns its last pulse.
func (v *conversation[Out, In, P]) hold(life context.Context, c *connection) (last *pb.Pulse, err error) {
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	v.current.Store(c)
	defer v.current.Store(nil)
	stream, stoodBy, err := v.open(ctx, c)
	if err != nil {
		return nil, err
	}
	outbox := v.Begin(ctx, c.address)
	if v.End != nil {
		defer v.End()
	}
	var sending sync.WaitGroup
	defer func() { cancel(); sending.Wait() }()
	sending.Go(func() {
		pack := stoodBy && v.Pack != nil
		_ = outbox.Forward(ctx, func(message *Out) error { // RecvMsg tells why it fails.
			if pack {
				v.Pack(message)
				pack = false
			}
			return stream.SendMsg(message)
		})
	})
	watch := silenceWatch{connection: c}
	defer watch.allow(0)
	for {
		message := new(In)
		if err := stream.RecvMsg(message); err != nil {
			if stoodBy && last == nil {
				// Only a new stream's refusal is final. This one may have failed on its own, or met an earlier release.
				refusal := status.Convert(err).Proto()
				refusal.Code = int32(codes.Unavailable)
				err = status.ErrorProto(refusal)
			}
			return last, err
		}
		pulse := P(message).GetPulse()
		if pulse != nil {
			last = pulse
			watch.allow(time.Duration(pulse.NextMs)*time.Millisecond + pulseGrace)
		}
		if err := v.Receive(message); err != nil {
			return last, err
		}
		if pulse != nil {
			v.standByAt(life, pulse.Successor)
		}
	}
}
