package blocks

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/accept"
	"github.com/bobbin/bobbin/internal/budget"
)

const (
	maxConnections = 16 << 10
	// maxReplies is how many replies are written at once. Only they hold buffers and files. One whose client
	// doesn't read for stallAfter gives up its turn, and is charged to its user instead.
	maxReplies     = 64
	replyChunkSize = 128 << 10

	firstRequestTimeout = 30 * time.Second
	stallAfter          = 50 * time.Millisecond
	replyTimeout        = 30 * time.Second
	serverIdleTimeout   = 2 * time.Minute
)

// Authorizer returns the store that a token may read and remove from. Its error is shown to the caller.
type Authorizer func(token string) (*Store, error)

// Serve serves map output on a plain TCP listener until ctx ends, and closes the listener.
func Serve(ctx context.Context, listener net.Listener, config *tls.Config, authorize Authorizer) error {
	config = config.Clone()
	config.DynamicRecordSizingDisabled = true
	s := &server{config: config, authorize: authorize, replies: make(chan struct{}, maxReplies)}
	return accept.Serve(ctx, listener, maxConnections, s.serveConn)
}

type server struct {
	config    *tls.Config
	authorize Authorizer
	replies   chan struct{}
}

type replyBuffers struct {
	window windowWriter
	plain  [replyChunkSize + 64]byte
	sealed [replyChunkSize + 4<<10]byte
}

var replyPool = sync.Pool{New: func() any { return new(replyBuffers) }}

// corkedConn gathers TLS records, each of which would otherwise cost a system call.
type corkedConn struct {
	net.Conn
	gathered []byte
}

func (c *corkedConn) Write(p []byte) (int, error) {
	if c.gathered == nil {
		return c.Conn.Write(p)
	}
	c.gathered = append(c.gathered, p...)
	return len(p), nil
}

type serverConn struct {
	*tls.Conn
	raw     corkedConn
	account *budget.Account
	// stall runs while a part of a reply is being sent.
	stall *time.Timer
}

func (c *serverConn) send(plain, scratch []byte) error {
	c.raw.gathered = scratch[:0]
	_, err := c.Write(plain)
	sealed := c.raw.gathered
	c.raw.gathered = nil
	if err == nil {
		c.stall.Reset(stallAfter)
		_, err = c.raw.Write(sealed)
		c.stall.Stop()
	}
	return err
}

func (s *server) serveConn(ctx context.Context, raw net.Conn) {
	conn := &serverConn{raw: corkedConn{Conn: raw}, account: budget.Of(ctx)}
	conn.Conn = tls.Server(&conn.raw, s.config)
	var err error
	for timeout := firstRequestTimeout; err == nil; timeout = serverIdleTimeout {
		_ = conn.SetDeadline(time.Now().Add(timeout)) // It fails only on a closed connection, as the read then does.
		err = s.serveRequest(conn)
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		_, _ = conn.Write(appendFrame(nil, frameRefused, message(refused))) // The connection ends either way.
	}
}

func (s *server) serveRequest(conn *serverConn) error {
	r, err := readRequest(conn)
	if err != nil {
		return err
	}
	store, err := s.authorize(r.token)
	if err != nil {
		return refusal(err.Error())
	}
	conn.account.ChargeTo(store.User)
	defer s.takeTurn(conn)()
	_ = conn.SetDeadline(time.Now().Add(replyTimeout))
	switch r.op {
	case opFetch:
		return serveFetch(conn, store, r.args)
	case opRemove:
		shuffles, err := parsePairs(r.args, func(a, b uint32) Shuffle { return Shuffle{a, b} })
		if err == nil {
			err = store.Remove(shuffles...)
		}
		if err != nil {
			return refusal(err.Error())
		}
		_, err = conn.Write(appendFrame(nil, frameDone, nil))
		return err
	default:
		return refusal("this node does not know the shuffle operation; upgrade the node")
	}
}

// takeTurn waits until a reply may be written.
func (s *server) takeTurn(conn *serverConn) (done func()) {
	const held = 2 * replyChunkSize
	s.replies <- struct{}{}
	var turn sync.Once
	charged := false
	conn.stall = time.AfterFunc(replyTimeout, func() {
		turn.Do(func() {
			if charged = conn.account.TakeBulk(held) == nil; !charged {
				conn.account.Close()
			}
			<-s.replies
		})
	})
	return func() {
		conn.stall.Stop()
		if turn.Do(func() { <-s.replies }); charged {
			conn.account.Give(held)
		}
	}
}

func serveFetch(conn *serverConn, store *Store, args []byte) error {
	r, err := parseFetch(args)
	if err != nil {
		return refusal(err.Error())
	}
	b := replyPool.Get().(*replyBuffers)
	defer replyPool.Put(b)
	w := &b.window
	w.buffer = b.plain[frameHeaderSize:frameHeaderSize:replyChunkSize]
	dataFrame := func() []byte {
		size := len(w.buffer)
		w.buffer = w.buffer[:0]
		return appendUint32s(b.plain[:0], frameData, uint32(size))[:frameHeaderSize+size]
	}
	w.flush = func() error { return conn.send(dataFrame(), b.sealed[:]) }
	at, err := w.write(store, r)
	if err != nil {
		return err
	}
	return conn.send(appendFrame(dataFrame(), frameDone, at.encode()), b.sealed[:])
}
