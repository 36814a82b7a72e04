package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/budget"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// A message that waits to be sent is held itself, encoded, and behind the one before it.
	copiesOfAnswer = 4
	// A read this small is taken for a ping or the like, which no call would ever account for.
	leastBulkRead = 1 << 10
	// Requests are charged in steps, so that most cost no turn at the pool's lock.
	requestStep = 64 << 10
	// An upload that has run ahead of the disk waits this long for room.
	requestTimeout = 5 * time.Second
)

// gRPC's own pool has no size between 32 KiB and 1 MiB, so each message of logs would hold 1 MiB.
func init() {
	if pool, err := mem.NewBinaryTieredBufferPool(8, 12, 14, 15, 16, 17, 18, 19, 20); err == nil {
		experimental.SetDefaultBufferPool(pool)
	}
}

// ServerCredentials are those that NewServer uses.
func ServerCredentials(config *tls.Config) credentials.TransportCredentials {
	return takingTurns(credentials.NewTLS(config))
}

// Metered is the option with which NewServer charges users' connections, calls and messages to pool. Daemons' own calls
// are free, since the size of the cluster bounds them.
func Metered(pool *budget.Pool, security credentials.TransportCredentials) grpc.ServerOption {
	return grpc.Creds(metering{security, pool})
}

type metering struct {
	credentials.TransportCredentials
	pool *budget.Pool
}

func (m metering) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := m.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	c := &meteredConn{Conn: conn, account: m.pool.OpenFor(raw)}
	// Who it is shows at its first call. Until then it may be one of 10,000 agents behind one address.
	c.unnamed = time.AfterFunc(handshakeTimeout, func() {
		if c.charge() != nil {
			c.account.Close()
		}
	})
	return c, info, nil
}

type meteredConn struct {
	net.Conn
	account *budget.Account
	unnamed *time.Timer
	// broke says that the client ended the connection, and timedOut that TCP gave up on it.
	broke, timedOut, closed atomic.Bool

	mu      sync.Mutex
	charged bool
	// receiving counts the calls to which more may come. unread is about how much has come that none has used yet,
	// and reserved is what that is charged as.
	receiving        int
	unread, reserved int64
}

// connAddress is how a call finds its connection: gRPC passes on nothing else of it.
type connAddress struct {
	net.Addr
	conn *meteredConn
}

func (c *meteredConn) LocalAddr() net.Addr { return connAddress{c.Conn.LocalAddr(), c} }

func connOf(ctx context.Context) *meteredConn {
	if p, ok := peer.FromContext(ctx); ok {
		address, _ := p.LocalAddr.(connAddress)
		return address.conn
	}
	return nil
}

// WentSilent reports whether a call's connection was dropped because its client stopped answering, as one that is
// suspended or cut off does, or by this server. It is false for a client that hung up.
func WentSilent(ctx context.Context) bool {
	c := connOf(ctx)
	return c != nil && (c.timedOut.Load() || c.closed.Load() && !c.broke.Load())
}

func (c *meteredConn) note(err error) error {
	if errors.Is(err, syscall.ETIMEDOUT) {
		c.timedOut.Store(true)
	} else if err != nil && !errors.Is(err, net.ErrClosed) && !c.closed.Load() {
		c.broke.Store(true)
	}
	return err
}

func (c *meteredConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	return n, c.note(err)
}

func (c *meteredConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if c.note(err) != nil || n < leastBulkRead {
		return n, err
	}
	err = c.arrive(int64(n))
	for began := time.Now(); status.Code(err) == codes.ResourceExhausted && time.Since(began) < requestTimeout; err = c.arrive(0) {
		time.Sleep(requestTimeout / 100)
	}
	return n, err
}

func (c *meteredConn) Close() error {
	c.closed.Store(true)
	c.unnamed.Stop()
	defer c.account.Close()
	return c.Conn.Close()
}

// charge takes what the connection itself costs, once.
func (c *meteredConn) charge() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.charged {
		err = c.account.Take(budget.Connection)
		c.charged = err == nil
	}
	return err
}

// arrive counts bytes that have come, or with a negative number those that have been used.
func (c *meteredConn) arrive(bytes int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unread = max(0, c.unread+bytes); c.receiving == 0 {
		c.unread = 0
	}
	wanted := c.unread / requestStep * requestStep
	if wanted < c.reserved {
		c.account.Give(c.reserved - wanted)
	} else if wanted == c.reserved || bytes < 0 {
		return nil
	} else if err := c.account.Take(wanted - c.reserved); err != nil {
		return err
	}
	c.reserved = wanted
	return nil
}

func (c *meteredConn) expect(calls int) {
	c.mu.Lock()
	c.receiving += calls
	c.mu.Unlock()
	_ = c.arrive(-1) // Giving back can't fail.
}

// meteredCall is a call that a user pays for.
type meteredCall struct {
	conn *meteredConn
	// master says that it is an app master's, whose answers are bounded by what it holds.
	master bool
	// received is called once no more can come.
	received func()
}

type callKey struct{}

// meter begins the charges for a call, which end with its context.
func meter(ctx context.Context, id *pb.Identity) (context.Context, error) {
	c := connOf(ctx)
	if c == nil {
		return ctx, nil
	}
	if c.unnamed.Stop(); id.User == "" {
		return ctx, nil
	}
	call := &meteredCall{conn: c, master: id.Kind == pb.Identity_KIND_ATTEMPT || id.Kind == pb.Identity_KIND_APPLICATION}
	c.account.ChargeTo(id.User)
	err := c.charge()
	if err != nil {
		time.AfterFunc(pingTimeout, func() { // Time for the refusal to get there.
			if c.charge() != nil {
				c.account.Close()
			}
		})
	} else {
		err = c.account.Take(budget.Call)
	}
	if err != nil {
		return ctx, call.refusal(err)
	}
	c.expect(1)
	call.received = sync.OnceFunc(func() { c.expect(-1) })
	context.AfterFunc(ctx, func() {
		call.received()
		c.account.Give(budget.Call)
	})
	return context.WithValue(budget.With(ctx, c.account), callKey{}, call), nil
}

// refusal has an app master try again, since it takes any other answer as its end.
func (c *meteredCall) refusal(err error) error {
	if c.master {
		return status.Error(codes.Unavailable, status.Convert(err).Message())
	}
	return err
}

// used allows for the frames that a request came in.
func (c *meteredCall) used(request any) {
	size := int64(proto.Size(request.(proto.Message)))
	_ = c.conn.arrive(-size - size/256 - 64) // Giving back can't fail.
}

func meterUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if call, ok := ctx.Value(callKey{}).(*meteredCall); ok {
		defer call.used(request)
	}
	return handle(ctx, request)
}

func meterStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if call, ok := stream.Context().Value(callKey{}).(*meteredCall); ok {
		stream = meteredStream{stream, call, info}
	}
	return handle(server, stream)
}

type meteredStream struct {
	grpc.ServerStream
	call *meteredCall
	info *grpc.StreamServerInfo
}

func (s meteredStream) RecvMsg(message any) error {
	err := s.ServerStream.RecvMsg(message)
	if s.call.used(message); err != nil || !s.info.IsClientStream {
		s.call.received()
	}
	return err
}

func (s meteredStream) SendMsg(message any) error {
	if s.call.master && s.info.IsClientStream {
		return s.ServerStream.SendMsg(message)
	}
	if size := int64(proto.Size(message.(proto.Message))); size > budget.Small {
		if err := s.call.conn.account.TakeBulk(copiesOfAnswer * size); err != nil {
			return err
		}
		defer s.call.conn.account.Give(copiesOfAnswer * size)
	}
	return s.ServerStream.SendMsg(message)
}
