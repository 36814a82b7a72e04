// Package mapreduceapi serves the map output of MapReduce and Tez, as YARN's mapreduce_shuffle and tez_shuffle do.
//
// A request is a GET for some partitions of several maps. It is signed with the job's key, and so is its answer.
// The key is a file in the application's folder, so a restart loses nothing.
package mapreduceapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/bobbin/bobbin/internal/accept"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/filecache"
)

// Opening is how a fetcher's connection starts.
const Opening = "GET "

const (
	maxConnections = 16 << 10
	openingTimeout = 30 * time.Second
	// stallTimeout is for the next request, and for each piece of an answer. It is a fetcher's own limit on silence.
	stallTimeout = 3 * time.Minute

	// Fetchers refuse an answer without these.
	versionHeaders = "name: mapreduce\r\nversion: 1.0.0\r\n"
)

// refusal is an answer other than 200. Its reason goes in the status line, the only part that a fetcher logs, so it
// never holds a client's text.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

// At errBusy, MapReduce's fetcher comes back in a second and blames nobody. At any other, it counts a failure for each map.
var errBusy = &refusal{http.StatusTooManyRequests, "the shuffle service is short of memory or file handles"}

type server struct {
	disks   []string
	outputs *filecache.Cache[outputKey, *mapOutput]
	log     *zap.Logger
}

// Serve serves the applications under the agent's work disks until ctx ends, and closes the listener, which must be for TCP.
func Serve(ctx context.Context, listener net.Listener, disks []string, log *zap.Logger) error {
	// Every reducer asks for a map that is lost.
	log = log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return zapcore.NewSamplerWithOptions(core, time.Minute, 10, 0) }))
	s := &server{disks, filecache.New[outputKey, *mapOutput](), log}
	defer s.outputs.Clear()
	return accept.Serve(ctx, listener, maxConnections, func(ctx context.Context, conn net.Conn) {
		(&connection{server: s, conn: conn.(*net.TCPConn), account: budget.Of(ctx)}).serve()
	})
}

type connection struct {
	*server
	conn *net.TCPConn
	// socket is that of conn, and port is part of what is signed.
	socket uintptr
	port   string
	// in has what has come of the next request.
	in      []byte
	account *budget.Account
	// job is that of the last request, which proved its key.
	job *job
}

func (c *connection) serve() {
	c.in, c.port = make([]byte, 0, maxRequest), strconv.Itoa(c.conn.LocalAddr().(*net.TCPAddr).Port)
	c.allow(openingTimeout)
	raw, err := c.conn.SyscallConn()
	if err == nil {
		// All is served within one Read, which then waits for more without first making a read that would find nothing.
		_ = raw.Read(func(socket uintptr) bool {
			c.socket = socket
			err = c.serveArrived()
			return err != nil
		})
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		// The connection ends either way. Hadoop counts Retry-After in milliseconds.
		_, _ = fmt.Fprintf(c.conn, "HTTP/1.1 %d %s\r\n%sRetry-After: 1000\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", refused.status, refused.reason, versionHeaders)
	}
}

// serveArrived returns nil once the socket is empty.
func (c *connection) serveArrived() error {
	for full := true; full; {
		n, err := readNow(c.socket, c.in[len(c.in):maxRequest])
		if errors.Is(err, syscall.EAGAIN) {
			return nil
		} else if n <= 0 {
			return io.EOF
		}
		rest := c.in[:len(c.in)+n]
		full = len(rest) == maxRequest
		for {
			head, after, found := bytes.Cut(rest, []byte(endOfHead))
			if !found {
				break
			}
			if err := c.serveRequest(string(head)); err != nil {
				return err
			}
			rest = after
		}
		if c.in = append(c.in[:0], rest...); len(c.in) == maxRequest {
			return errTooLong
		}
	}
	return nil
}

func (c *connection) serveRequest(head string) error {
	r, err := parseRequest(head)
	if err == nil {
		err = c.authenticate(c.port, r)
	}
	if err == nil {
		err = c.answer(r)
	}
	if err == nil && r.last {
		err = io.EOF
	}
	return err
}

func (c *connection) allow(timeout time.Duration) {
	_ = c.conn.SetDeadline(time.Now().Add(timeout)) // It fails only on a closed connection, as the next read or write then does.
}
