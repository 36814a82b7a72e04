package blocks

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
)

// Source is a server of map output.
type Source struct {
	// Address is its host:port.
	Address string
	// ServerName, if set, is the name its certificate must have, in place of the one in ClientConfig.TLS.
	ServerName string
	// Token is this application's token for it.
	Token string
	// Local means that its files are in ClientConfig.Local, and are read from there.
	Local bool
}

// ClientConfig configures a Client. Only TLS is required.
type ClientConfig struct {
	TLS *tls.Config
	// Local is the application's store on this node.
	Local *Store
	// MaxInFlight is about how many bytes one Fetch reads ahead: spark.reducer.maxSizeInFlight. 0 means 48 MiB.
	MaxInFlight int
	// RetryFor is how long a source that refuses, drops or is slow to take connections is tried again, as when it restarts:
	// spark.shuffle.io.maxRetries times spark.shuffle.io.retryWait. 0 means no second try.
	RetryFor time.Duration
	// Timeout is how long one request may take: spark.network.timeout. 0 means 2 minutes.
	Timeout time.Duration
}

// Client fetches, copies and removes map output over pooled connections. It is safe for concurrent use.
type Client struct {
	config ClientConfig

	mu     sync.Mutex
	idle   map[endpoint][]*clientConn
	closed bool
}

const (
	maxIdlePerSource = 8
	dialTimeout      = 10 * time.Second
)

type endpoint struct{ address, serverName string }

type clientConn struct {
	*tls.Conn
	raw net.Conn
}

// bufferedConn lets TLS, which asks for a record at a time, take several in one system call.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// NewClient returns a client. It connects when it has to.
func NewClient(config ClientConfig) *Client {
	config.MaxInFlight = cmp.Or(config.MaxInFlight, 48<<20)
	config.Timeout = cmp.Or(config.Timeout, 2*time.Minute)
	return &Client{config: config, idle: map[endpoint][]*clientConn{}}
}

// Close closes the pooled connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conns := range c.idle {
		for _, conn := range conns {
			_ = conn.raw.Close()
		}
	}
	clear(c.idle)
	c.closed = true
}

// Remove deletes the shuffles' files at source.
func (c *Client) Remove(ctx context.Context, source *Source, shuffles ...Shuffle) error {
	if source.Local {
		return c.config.Local.Remove(shuffles...)
	}
	for some := range slices.Chunk(shuffles, maxRequestOutputs) {
		var args []uint32
		for _, s := range some {
			args = append(args, s.AppAttempt, s.ID)
		}
		if _, _, err := c.call(ctx, source, encodeRequest(opRemove, source.Token, args), nil); err != nil {
			return fmt.Errorf("remove shuffle files at %s: %w", source.Address, err)
		}
	}
	return nil
}

// call sends a request until it is answered or has failed for RetryFor.
func (c *Client) call(ctx context.Context, source *Source, request, window []byte) (data, done []byte, err error) {
	to := endpoint{source.Address, source.ServerName}
	var firstFailure time.Time
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		data, done, err = c.callOnce(ctx, to, request, window)
		if err == nil || isFinal(err) {
			return data, done, err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if time.Since(firstFailure) >= c.config.RetryFor {
			return nil, nil, err
		}
		if !pause.For(ctx, wait) {
			return nil, nil, ctx.Err()
		}
	}
}

// isFinal is false for a dial that timed out, as one does when a busy server's queue of connections is full.
func isFinal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failed, ok := errors.AsType[*net.OpError](err)
	return refused || untrusted || ok && failed.Timeout() && failed.Op != "dial"
}

func (c *Client) callOnce(ctx context.Context, to endpoint, request, window []byte) (data, done []byte, err error) {
	// The server may have closed a pooled connection, which says nothing about the server.
	for conn := c.takeIdle(to); conn != nil; conn = c.takeIdle(to) {
		if data, done, err = c.exchange(ctx, to, conn, request, window); err == nil || isFinal(err) || ctx.Err() != nil {
			return data, done, err
		}
	}
	raw, err := (&net.Dialer{Timeout: min(dialTimeout, c.config.Timeout)}).DialContext(ctx, "tcp", to.address)
	if err != nil {
		return nil, nil, err
	}
	config := c.config.TLS.Clone()
	host, _, _ := net.SplitHostPort(to.address) // The dial has checked it.
	config.ServerName = cmp.Or(to.serverName, config.ServerName, host)
	conn := &clientConn{tls.Client(bufferedConn{raw, bufio.NewReaderSize(raw, 64<<10)}, config), raw}
	return c.exchange(ctx, to, conn, request, window)
}

// exchange takes over conn: it pools it or closes it.
func (c *Client) exchange(ctx context.Context, to endpoint, conn *clientConn, request, window []byte) (data, done []byte, err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.raw.Close() })
	_ = conn.SetDeadline(time.Now().Add(c.config.Timeout)) // It fails only on a closed connection, as the write then does.
	if _, err = conn.Write(request); err == nil {
		data, done, err = readReply(conn, window)
	}
	if !stop() || err != nil || !c.putIdle(to, conn) {
		_ = conn.raw.Close()
	}
	return data, done, err
}

func (c *Client) takeIdle(to endpoint) *clientConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	conns := c.idle[to]
	if len(conns) == 0 {
		delete(c.idle, to)
		return nil
	}
	c.idle[to] = conns[:len(conns)-1]
	return conns[len(conns)-1]
}

func (c *Client) putIdle(to endpoint, conn *clientConn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle[to]) >= maxIdlePerSource {
		return false
	}
	c.idle[to] = append(c.idle[to], conn)
	return true
}
