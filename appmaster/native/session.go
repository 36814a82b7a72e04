package native

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/bobbin/bobbin/appmaster/internal/connect"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// secretHeader is sent by every client that finds it in its URL. Spark's own `token` would make a 3.5 client ask for TLS.
// Spark's pages hide any value that has the word "secret".
const secretHeader = "bobbin-secret"

// Session is a Spark Connect endpoint on this machine. Every account here can reach its port, so each call must carry
// the secret in its URL.
type Session struct {
	listener net.Listener
	secret   string
}

// NewSession starts to listen. The caller must call Close.
func NewSession(ctx context.Context) (*Session, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	return &Session{listener, rand.Text()}, err
}

// Close stops listening.
func (s *Session) Close() { _ = s.listener.Close() } // A server may have closed it.

// URL has an address and not "localhost", since another account could listen on the same port of ::1.
func (s *Session) URL() string {
	return fmt.Sprintf("sc://%s/;%s=%s", s.listener.Addr(), secretHeader, s.secret)
}

// Digest lets a driver check the secret without knowing it.
func (s *Session) Digest() string { return digest(s.secret) }

func digest(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// requireSecret refuses a call before any of its messages is read.
func requireSecret(wanted string) grpc.ServerOption {
	return grpc.InTapHandle(func(ctx context.Context, call *tap.Info) (context.Context, error) {
		if given := call.Header[secretHeader]; len(given) == 0 || digest(given[0]) != wanted {
			return ctx, status.Error(codes.Unauthenticated, "this session is another's, or its URL was cut short; use the whole URL that `bobbin session` printed")
		}
		return ctx, nil
	})
}

// Serve is the work of a client-mode driver. It calls ready once the URL works, and succeeds when stopped ends.
func (s *Session) Serve(stopped context.Context, ready func() error) Work {
	return func(ctx context.Context, a *Application) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(stopped, cancel)()
		server, stop := a.newServer(connect.Config{}, requireSecret(s.Digest()))
		defer stop()
		if err := ready(); err != nil {
			return err
		}
		return serve(ctx, server, s.listener)
	}
}

// Interactive returns the settings for an application that mostly waits for a person: it gives its executors back
// soon, and asks for them again at once. A number of executors is then the most that it has.
func Interactive(given settings.Values) settings.Values {
	values := settings.Values{settings.IdleTimeout.Name: "10s"}
	if _, set := settings.BacklogTimeout.Lookup(given); !set {
		values[settings.BacklogTimeout.Name], values[settings.SustainedBacklogTimeout.Name] = "1ms", "1s"
	}
	if _, chosen := settings.DynamicAllocation.Lookup(given); !chosen {
		if most, fixed := settings.ExecutorInstances.Lookup(given); fixed && most > 0 {
			values[settings.DynamicAllocation.Name], values[settings.MaxExecutors.Name] = "true", strconv.Itoa(most)
		}
	}
	maps.Copy(values, given)
	return values
}
