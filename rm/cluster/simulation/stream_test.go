package simulation

import (
	"time"

	"github.com/bobbin/bobbin/rm/cluster"
)

// stream is a connection between a peer and one leader. Each way keeps its order, and each end learns of a break in its own time.
type stream[T any] struct {
	*leader
	// upAt and downAt are when the last message each way arrives.
	upAt, downAt time.Duration
	broken       bool
	// receive and ended are the peer's, and left is what the leader is told in the end.
	receive func(*T)
	ended   func(error)
	left    cluster.Event
	// opening is set until the leader has answered the first message, and then early follow that.
	opening bool
	early   []cluster.Event
}

// open sends the first message. core is the stream that request names.
func open[T, R any](l *leader, core *cluster.Stream[T], request cluster.Request[R], left cluster.Event, receive func(*T), ended func(error)) *stream[T] {
	s := &stream[T]{leader: l, receive: receive, ended: ended, left: left, opening: true}
	core.Owner, l.peers = s, append(l.peers, s)
	request.Outcome().Caller = func() {
		s.opening = false
		for _, event := range s.early {
			l.post(event)
		}
		if err := request.Outcome().Err; err != nil {
			s.deliver(cluster.Delivery[T]{Closed: err})
		}
	}
	s.inTurn(&s.upAt, func() { l.post(request) })
	return s
}

func (s *stream[T]) inTurn(last *time.Duration, arrive func()) {
	*last = max(*last, s.now+s.latency())
	s.after(*last-s.now, arrive)
}

// send loses what is on its way when the stream breaks, or some of the last of that.
func (s *stream[T]) send(event cluster.Event) {
	if s.fault(60) {
		s.note("a stream breaks")
		s.snap()
	}
	if !s.broken {
		s.toLeader(event)
	}
}

func (s *stream[T]) toLeader(event cluster.Event) {
	s.inTurn(&s.upAt, func() {
		if s.opening {
			s.early = append(s.early, event)
		} else {
			s.post(event)
		}
	})
}

func (s *stream[T]) deliver(d cluster.Delivery[T]) {
	if s.fault(60) {
		s.snap()
	}
	if s.broken {
		return
	}
	s.inTurn(&s.downAt, func() {
		if d.Message != nil && s.receive != nil {
			s.receive(d.Message)
		}
		if d.Closed != nil {
			s.hangUp(d.Closed)
		}
	})
}

// snap breaks it. What has been sent so far may still arrive.
func (s *stream[T]) snap() {
	if !s.broken {
		s.broken = true
		s.toLeader(s.left)
		if s.oneIn(2) {
			s.downAt = 0
		}
		s.inTurn(&s.downAt, func() { s.hangUp(errUnavailable) })
	}
}

// hangUp is the peer's end, after which it gets nothing.
func (s *stream[T]) hangUp(why error) {
	if ended := s.ended; ended != nil {
		s.receive, s.ended = nil, nil
		s.snap()
		ended(why)
	}
}
