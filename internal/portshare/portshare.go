// Package portshare serves several protocols on one TCP port, told apart by what the client sends first.
//
// It only peeks, so each server gets the plain *net.TCPConn, which gRPC's timeouts and sendfile need.
package portshare

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	openingTimeout = 30 * time.Second
	tlsHandshake   = 0x16
	tlsHeaderSize  = 5
	maxOpening     = 4 << 10
)

// Opening is how a connection began.
type Opening struct {
	TLS bool
	// First is the first five bytes.
	First string
	// ServerName and Protocols are those that a TLS client asked for.
	ServerName string
	Protocols  []string
}

// Split returns n listeners, and gives each connection to the one that choose names.
// The port is closed when ctx ends or listener is closed.
func Split(ctx context.Context, listener net.Listener, n int, choose func(Opening) int) []net.Listener {
	branches, listeners := make([]*branch, n), make([]net.Listener, n)
	for i := range branches {
		branches[i] = &branch{Listener: listener, conns: make(chan net.Conn), closed: make(chan struct{})}
		listeners[i] = branches[i]
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			switch {
			case err == nil:
				go route(ctx, conn.(*net.TCPConn), branches, choose)
			case errors.Is(err, net.ErrClosed):
				return
			default: // Such as too many open files, which passes.
				time.Sleep(50 * time.Millisecond)
			}
		}
	}()
	return listeners
}

func route(ctx context.Context, conn *net.TCPConn, branches []*branch, choose func(Opening) int) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if opening, err := readOpening(ctx, conn); err == nil {
		b := branches[choose(opening)]
		select {
		case b.conns <- conn:
			return
		case <-b.closed:
		case <-ctx.Done():
		}
	}
	_ = conn.Close()
}

func readOpening(ctx context.Context, conn *net.TCPConn) (opening Opening, err error) {
	if err := conn.SetReadDeadline(time.Now().Add(openingTimeout)); err != nil {
		return opening, err
	}
	first, err := peek(conn, tlsHeaderSize)
	if opening.First = string(first); err == nil && first[0] == tlsHandshake {
		opening.TLS = true
		first, err = peek(conn, min(tlsHeaderSize+int(first[3])<<8+int(first[4]), maxOpening))
		// The handshake is abandoned as soon as the client's hello has been parsed.
		_ = tls.Server(replay{conn, bytes.NewReader(first)}, &tls.Config{
			MinVersion: tls.VersionTLS12,
			GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				opening.ServerName, opening.Protocols = hello.ServerName, hello.SupportedProtos
				return nil, io.EOF
			},
		}).HandshakeContext(context.WithoutCancel(ctx))
	}
	return opening, errors.Join(err, conn.SetReadDeadline(time.Time{}))
}

func peek(conn *net.TCPConn, size int) ([]byte, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	data, n := make([]byte, size), 0
	err = raw.Read(func(fd uintptr) bool {
		var err error
		n, _, err = unix.Recvfrom(int(fd), data, unix.MSG_PEEK)
		return n == size || n == 0 || err != nil && !errors.Is(err, unix.EAGAIN)
	})
	if err == nil && n != size {
		err = io.ErrUnexpectedEOF
	}
	return data, err
}

// replay reads what was peeked, and sends nothing.
type replay struct {
	net.Conn
	peeked *bytes.Reader
}

func (r replay) Read(p []byte) (int, error) { return r.peeked.Read(p) }
func (replay) Write(p []byte) (int, error)  { return len(p), nil }

type branch struct {
	net.Listener
	conns  chan net.Conn
	once   sync.Once
	closed chan struct{}
}

func (b *branch) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

func (b *branch) Close() error {
	b.once.Do(func() { close(b.closed) })
	return nil
}
