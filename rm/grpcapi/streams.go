package grpcapi

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/leader"
)

const (
	// Each stream gets a pulse a second. Beyond 1,000 streams they share 1,000 a second, down to one each in 5 s.
	shortestPulse, longestPulse = time.Second, 5 * time.Second
	pulseSpacing                = time.Millisecond

	// After a failover agents come back this far apart on average, and allow for a manager that is far slower than that.
	returnSpacing, slowestReturn = 300 * time.Microsecond, 10 * time.Millisecond

	// Streams are told of a successor this far apart on average, since each then costs it a handshake. None is told in
	// the first quarter of that time, which may be a failover's, and none in its first second, which may be its last.
	standbySpacing, leastStandbyAge = 2 * time.Millisecond, time.Second
)

// streams are the open ones of agents and app masters.
type streams struct {
	heartbeat time.Duration
	standbys  *standbys
	// count includes those that stand by, so it is right from the start of a term.
	count atomic.Int64

	mu sync.Mutex
	// wakers has, for each, what makes it send a message now.
	wakers map[*func()]struct{}
	// successor is the address of the manager that would lead next, if there is one, and has been since successorSince.
	successor      string
	successorSince time.Time
}

func (s *streams) add(wake func()) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakers[&wake] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.wakers, &wake)
	}
}

// followDirectory wakes every stream when the keys or the managers change, since its next message will carry that.
func (s *streams) followDirectory(ctx context.Context, m *api.Manager) {
	for edition := ""; ; {
		directory := m.Store.Directory()
		s.setSuccessor(directory.Successor(m.Self))
		if directory.Keys != nil && m.Issuer.Edition().Serial != edition {
			edition = m.Issuer.Edition().Serial
			s.mu.Lock()
			for wake := range s.wakers {
				(*wake)()
			}
			s.mu.Unlock()
		}
		select {
		case <-directory.Replaced:
		case <-ctx.Done():
			return
		}
	}
}

func (s *streams) setSuccessor(manager *pb.Manager) {
	address := manager.GetAddress()
	if manager.GetFormat() < version.Format {
		address = "" // It lets no stream stand by.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if address != s.successor {
		s.successor, s.successorSince = address, time.Now()
	}
}

// pulse returns the next for a stream whose place among those that take turns to come back is from 0 to 1.
func (s *streams) pulse(opened time.Time, place float64) *pb.Pulse {
	s.mu.Lock()
	successor, age := s.successor, min(time.Since(opened), time.Since(s.successorSince))
	s.mu.Unlock()
	all := func(each time.Duration) time.Duration { return time.Duration(s.count.Load()) * each }
	if age < max(leastStandbyAge, time.Duration((0.25+place)*float64(all(standbySpacing)))) {
		successor = ""
	}
	return &pb.Pulse{
		Successor:     successor,
		NextMs:        min(max(shortestPulse, all(pulseSpacing)), longestPulse).Milliseconds(),
		BacklogMs:     all(slowestReturn).Milliseconds(),
		ReturnAfterMs: int64(place * float64(min(all(returnSpacing), s.heartbeat).Milliseconds())),
	}
}

// serve counts a stream, and hands it on with its first message.
func serve[In, Out any](open *streams, stream grpc.BidiStreamingServer[In, Out], standsBy bool, handle func(grpc.BidiStreamingServer[In, Out], *In) error) (err error) {
	open.count.Add(1)
	defer open.count.Add(-1)
	var first *In
	if standsBy {
		first, err = awaitOpening(open.standbys, stream)
	} else {
		first, err = stream.Recv()
	}
	if err != nil {
		return err
	}
	return handle(stream, first)
}

// receive passes on each message of a stream, and then its end.
func receive[T any](next func() (T, error), handle func(T), end func()) {
	defer end()
	for message, err := next(); err == nil; message, err = next() {
		handle(message)
	}
}

// forward sends what take makes of the outbox, with pulses, by which the peer tells a quiet leader from one that is gone.
func forward[T any](
	ctx context.Context, open *streams, outbox *leader.Outbox[T], pulsed func(*pb.Pulse) *T,
	take func(context.Context) (*T, error), send func(*T) error,
) error {
	defer open.add(func() { outbox.Put(new(T)) })()
	opened, place, backlog := time.Now(), rand.Float64(), backlog{account: budget.Of(ctx)}
	defer backlog.end()
	var beat func(part float64)
	beat = func(part float64) {
		pulse := open.pulse(opened, place)
		time.AfterFunc(time.Duration(part*float64(pulse.NextMs))*time.Millisecond, func() {
			if ctx.Err() == nil {
				beat(1)
			}
		})
		backlog.review(outbox.Backlog())
		outbox.Put(pulsed(pulse))
	}
	beat(1 - place) // Streams that opened together don't beat together.
	for {
		message, err := take(ctx)
		if err == nil {
			err = send(message)
		}
		if err != nil {
			return err
		}
	}
}
