package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/pause"
)

// encryptionKeyAge bounds a client's use. It never renews its key for data nodes, which by default lasts ten hours.
const encryptionKeyAge = time.Hour

var errTurnedDown = errors.New("the name node turned the connection down; if it needs Kerberos, run kinit, and submit with its site files in HADOOP_CONF_DIR")

// nameNodes reaches whichever name node is active, and waits while none is. The client alone tries each once.
type nameNodes struct {
	options     hdfs.ClientOptions
	retries     retryPolicy
	login       *nameNodeLogin  // nil without Kerberos; fixed once there is a client
	mayFallBack bool            // to no login, if the name node has no Kerberos
	encrypts    bool            // with dfs.encrypt.data.transfer
	lifetime    context.Context // of its connections

	// refusal is why the last login failed, if trying again won't help. The client keeps only an error's text.
	refusal atomic.Pointer[error]

	mu     sync.Mutex
	client *hdfs.Client // nil until one has answered
	made   time.Time
}

// retryPolicy has pauses that double from first to longest.
type retryPolicy struct {
	times          int
	first, longest time.Duration
}

// retryPolicyOf has Hadoop's keys and defaults: about 2.5 minutes for a failover, and 10 seconds for a lone name node.
func retryPolicyOf(conf map[string]string, failover bool) (policy retryPolicy, err error) {
	number := func(key string, otherwise int) int {
		if conf[key] == "" {
			return otherwise
		}
		n, wrong := strconv.ParseUint(conf[key], 10, 31)
		if wrong != nil {
			err = fmt.Errorf("%s must be a whole number, not %q", key, conf[key])
		}
		return int(n)
	}
	millis := func(key string, otherwise int) time.Duration {
		return time.Duration(number(key, otherwise)) * time.Millisecond
	}
	if failover {
		const prefix = "dfs.client.failover."
		policy = retryPolicy{number(prefix+"max.attempts", 15), millis(prefix+"sleep.base.millis", 500), millis(prefix+"sleep.max.millis", 15000)}
	} else {
		interval := millis("ipc.client.connect.retry.interval", 1000)
		policy = retryPolicy{number("ipc.client.connect.max.retries", 10), interval, interval}
	}
	return policy, err
}

// call repeats a request until an active name node has answered it.
func (n *nameNodes) call(ctx context.Context, request func(*hdfs.Client) error) error {
	for retries, wait := 0, n.retries.first; ; retries, wait = retries+1, min(2*wait, n.retries.longest) {
		if err := ctx.Err(); err != nil {
			return err
		}
		client, err := n.connect()
		if err == nil {
			err = request(client)
		}
		// That is all that the client says when a name node turns its connection down.
		if err != nil && strings.HasSuffix(err.Error(), "unexpected sequence number") {
			return errTurnedDown
		} else if !isUnanswered(err) {
			return err
		}
		if refusal := n.refusal.Load(); refusal != nil {
			return *refusal
		}
		if retries == n.retries.times {
			//nolint:errorlint // An EOF must not pass for the end of a file.
			return fmt.Errorf("no active name node answered at %s in %d tries: %v", strings.Join(n.options.Addresses, ", "), retries+1, err)
		}
		pause.For(ctx, wait/2+rand.N(wait+1))
	}
}

func (n *nameNodes) connect() (_ *hdfs.Client, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.client != nil && n.encrypts && time.Since(n.made) > encryptionKeyAge {
		runtime.SetFinalizer(n.client, (*hdfs.Client).Close) // Open files still use it.
	} else if n.client != nil {
		return n.client, nil
	}
	n.made = time.Now()
	n.client, err = hdfs.NewClient(n.options)
	if refusal := n.refusal.Load(); err != nil && n.mayFallBack && refusal != nil && errors.Is(*refusal, ipc.ErrInsecure) {
		n.login, n.options.DataTransferProtection = nil, ""
		n.refusal.Store(nil)
		n.client, err = hdfs.NewClient(n.options)
	}
	return n.client, err
}

func (n *nameNodes) dial(_ context.Context, network, address string) (net.Conn, error) {
	conn, err := hdfsDialer.DialContext(n.lifetime, network, address)
	if err != nil || n.login == nil {
		return conn, err
	}
	context.AfterFunc(n.lifetime, func() { _ = conn.Close() })
	opened, err := n.login.logIn(n.lifetime, conn, address)
	if err == nil {
		n.refusal.Store(nil)
		return opened, nil
	}
	if !isUnanswered(err) {
		n.refusal.Store(&err)
	}
	_ = conn.Close()
	return nil, err
}

const retriable ipc.Class = "org.apache.hadoop.ipc.RetriableException"

func isUnanswered(err error) bool {
	if err == nil {
		return false
	}
	if remote := hdfs.Error(nil); errors.As(err, &remote) {
		return ipc.Class(remote.Exception()) == retriable
	}
	if atLogin, ok := errors.AsType[*ipc.Error](err); ok {
		return atLogin.Class == retriable || atLogin.Class == ipc.Standby
	}
	// The client gives this error no type.
	if text := err.Error(); strings.Contains(text, "no available namenodes") {
		return !strings.Contains(text, "no such host")
	}
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (n *nameNodes) close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.client == nil {
		return nil
	}
	return n.client.Close()
}
