// Package mapreduceapi serves the map output of MapReduce and Tez, as YARN's mapreduce_shuffle and tez_shuffle do.
//
// A request is a GET for some partitions of several maps. It is signed with the job's key, and so is its answer.
// The key is a file in the application's folder, so a restart loses nothing.
package mapreduceapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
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
	conn    *net.TCPConn
	account *budget.Account
	// job is that of the last request, which proved its key.
	job *job
}

func (c *connection) serve() {
	in, port := bufio.NewReaderSize(c.conn, maxRequest), strconv.Itoa(c.conn.LocalAddr().(*net.TCPAddr).Port)
	c.allow(openingTimeout)
	var r request
	var err error
	for err == nil && !r.last {
		if r, err = readRequest(in); err == nil {
			err = c.authenticate(port, r)
		}
		if err == nil {
			err = c.answer(r)
		}
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		// The connection ends either way. Hadoop counts Retry-After in milliseconds.
		_, _ = fmt.Fprintf(c.conn, "HTTP/1.1 %d %s\r\n%sRetry-After: 1000\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", refused.status, refused.reason, versionHeaders)
	}
}

func (c *connection) allow(timeout time.Duration) {
	_ = c.conn.SetDeadline(time.Now().Add(timeout)) // It fails only on a closed connection, as the next read or write then does.
}
