package rpc

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
)

// successor is a conversation's stream to the leader's successor. With it a failover costs no handshake,
// and the peer hears of a new leader without waiting to miss the old.
type successor struct {
	managers   *Managers
	connection *connection
	token      string
	// stream is set once opened is.
	stream         grpc.ClientStream
	opened, failed atomic.Bool
	// close may be called again.
	close func()
}

// standBy opens one. Another goroutine calls leads if the manager there says that it does.
func (m *Managers) standBy(ctx context.Context, address, method string, leads func()) *successor {
	c, err := m.take(address)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	s := &successor{managers: m, connection: c, token: m.token(), close: sync.OnceFunc(func() { cancel(); m.release(c, false) })}
	go func() {
		var err error
		if s.stream, err = c.NewStream(ctx, bothWays, method); err == nil {
			s.opened.Store(true)
			if header, _ := s.stream.Header(); header != nil {
				leads()
				return
			}
		}
		s.failed.Store(true)
		s.close()
	}()
	return s
}

// good reports whether s, which may be nil, is or may become of use. A token is checked only as a stream opens,
// so one that has been replaced would be taken for the peer's own.
func (s *successor) good() bool { return s != nil && !s.failed.Load() && s.token == s.managers.token() }

func (s *successor) ready() bool { return s.good() && s.opened.Load() }
