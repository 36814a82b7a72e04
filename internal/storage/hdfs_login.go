package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
)

const (
	nameNodeProtocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	principalKey     = "dfs.namenode.kerberos.principal"
	fallbackKey      = "ipc.client.fallback-to-simple-auth-allowed"
)

// nameNodeLogin opens connections to a Kerberized HDFS for the client, which is told of no security. Its own login
// fails with a token, has no privacy with one, and takes whatever protection a server offers.
type nameNodeLogin struct {
	config Config
	name   string          // of the file system
	token  *yarnwire.Token // nil if the config has none for it
	least  sasl.Protection
}

// newNameNodeLogin returns nil for an HDFS without Kerberos.
func newNameNodeLogin(config Config, name string, token *yarnwire.Token) (*nameNodeLogin, error) {
	if token == nil && !site.Kerberos(config.Hadoop) {
		return nil, nil
	}
	least, err := sasl.Weakest(cmp.Or(config.Hadoop["hadoop.rpc.protection"], "authentication"))
	if err != nil {
		return nil, fmt.Errorf("hadoop.rpc.protection: %w", err)
	}
	return &nameNodeLogin{config, name, token, least}, nil
}

func (l *nameNodeLogin) logIn(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	if err := conn.SetDeadline(time.Now().Add(hdfsTimeout)); err != nil {
		return nil, err
	}
	login := ipc.Login{Method: "KERBEROS", Start: func(service, host string) (sasl.Mechanism, error) {
		return l.startKerberos(ctx, service, host, address, conn.RemoteAddr())
	}}
	if l.token != nil {
		login = ipc.TokenLogin(l.token.Token, l.least)
	}
	stream, err := ipc.LogIn(conn, nameNodeProtocol, login)
	if refusal, ok := errors.AsType[*ipc.Error](err); ok && refusal.Class == ipc.InvalidToken {
		return nil, fmt.Errorf("%w; run kinit and submit the job again (the name node says: %s)", ErrTokenInvalid, refusal.Message)
	} else if errors.Is(err, ipc.ErrInsecure) {
		return nil, fmt.Errorf("%w, though the settings ask for it; to use it all the same, set %s=true", err, fallbackKey)
	} else if err != nil {
		return nil, err
	}
	return &loggedIn{Conn: conn, stream: stream, unwanted: 2}, nil
}

func (l *nameNodeLogin) startKerberos(ctx context.Context, service, host, address string, peer net.Addr) (sasl.Mechanism, error) {
	if l.config.Kerberos == nil {
		return nil, fmt.Errorf("this job has no delegation token for hdfs://%s; run kinit, and submit it with --conf spark.kerberos.access.hadoopFileSystems=hdfs://%[1]s", l.name)
	}
	wanted, pattern := l.config.Hadoop[principalKey], l.config.Hadoop[principalKey+".pattern"]
	name, realm, _ := strings.Cut(wanted, "@")
	matches := name == service+"/"+host || name == service+"/_HOST" && isNameOf(ctx, host, address, peer)
	if !matches && pattern != "" {
		// The server doesn't tell its realm, and a pattern's * also matches the slash.
		pattern, _, _ = strings.Cut(strings.ReplaceAll(pattern, "/", " "), "@")
		matches, _ = doublestar.Match(pattern, service+" "+host)
		realm = ""
	}
	if !matches {
		return nil, fmt.Errorf("the name node at %s has the principal %s/%s, but %s is %q; correct that, or set %[4]s.pattern", address, service, host, principalKey, wanted)
	}
	session, err := l.config.Kerberos.Open(service, host, realm)
	if err != nil {
		return nil, loginError{err}
	}
	return sasl.GSSAPI(session, l.least)
}

// loginError hides that a KDC did not answer, which is not to be waited for as a name node is.
type loginError struct{ error }

// isNameOf reports whether host is a name of the machine that answered at address.
func isNameOf(ctx context.Context, host, address string, peer net.Addr) bool {
	if dialled, _, _ := net.SplitHostPort(address); strings.EqualFold(host, dialled) {
		return true
	}
	ip, _, _ := net.SplitHostPort(peer.String())
	ips, _ := net.DefaultResolver.LookupHost(ctx, host)
	return slices.Contains(ips, ip)
}

// loggedIn is a connection that has been opened already.
type loggedIn struct {
	net.Conn
	stream io.ReadWriter
	// unwanted counts down the writes with which the client opens a connection: a preamble, and its user's name.
	unwanted int
}

func (c *loggedIn) Read(data []byte) (int, error) { return c.stream.Read(data) }

func (c *loggedIn) Write(data []byte) (int, error) {
	if c.unwanted > 0 {
		c.unwanted--
		return len(data), nil
	}
	return c.stream.Write(data)
}
