package health

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/bobbin/bobbin/internal/auth"
)

const (
	// HTTP is what an HTTP client offers in its TLS handshake, and bobbin's own clients don't.
	HTTP = "http/1.1"

	requestTimeout = 10 * time.Second
	idleTimeout    = 2 * time.Minute
)

// Port answers the HTTP clients that come to a worker's TLS port, which spares each daemon a second one.
type Port struct{ handler http.Handler }

// OnNode returns the endpoints of a worker's daemon. They admit the tokens that the rm's discovery hands out.
func OnNode(node *auth.NodeFile, checks map[string]func() bool, metrics func(*Samples)) Port {
	mux := http.NewServeMux()
	Daemon{
		Checks:  checks,
		Metrics: func(_ context.Context, s *Samples) error { metrics(s); return nil },
		Admit: func(ctx context.Context, token string) (context.Context, error) {
			_, err := node.Current().Keyring.ForMetrics().Verify(token)
			return ctx, err
		},
	}.Register(mux)
	return Port{mux}
}

// Serve answers on a connection whose handshake chose HTTP, until that is closed.
func (p Port) Serve(conn *tls.Conn) {
	closed := make(chan struct{})
	server := http.Server{
		Handler: p.handler, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 16 << 10,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(closed)
			}
		},
	}
	_ = server.Serve(&oneConnection{conn: conn, address: conn.LocalAddr()}) // It always ends with the listener's error.
	<-closed
}

type oneConnection struct {
	conn    net.Conn
	address net.Addr
}

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (l *oneConnection) Addr() net.Addr { return l.address }
func (l *oneConnection) Close() error   { return nil }

// BesideGRPC are the credentials with which a gRPC server leaves to p every client that doesn't insist on HTTP/2.
func (p Port) BesideGRPC(config *tls.Config) credentials.TransportCredentials {
	config = config.Clone()
	config.NextProtos = []string{HTTP, "h2"}
	return sharedPort{credentials.NewTLS(config), config, p}
}

type sharedPort struct {
	credentials.TransportCredentials
	config *tls.Config
	port   Port
}

func (s sharedPort) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn := tls.Server(raw, s.config)
	// gRPC has set a deadline.
	if err := conn.HandshakeContext(context.Background()); err != nil {
		return nil, nil, err
	}
	state := conn.ConnectionState()
	if state.NegotiatedProtocol != "h2" {
		go s.port.Serve(conn)
		return nil, nil, credentials.ErrConnDispatched
	}
	return conn, credentials.TLSInfo{State: state, CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}}, nil
}
