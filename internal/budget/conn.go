package budget

import (
	"context"
	"net"
	"net/http"
	"sync"

	"google.golang.org/grpc/status"
)

// OpenFor is Open for a connection that is closed in the ordinary way.
func (p *Pool) OpenFor(conn net.Conn) *Account {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return p.Open(host, func() { _ = conn.Close() })
}

// Meter charges an HTTP server's connections, requests and unsent answers to the pool. Call it once the Handler is set.
func (p *Pool) Meter(server *http.Server) {
	var accounts sync.Map
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		account := p.OpenFor(conn)
		if accounts.Store(conn, account); account.Take(Connection) != nil {
			account.Close()
		}
		return With(ctx, account)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateClosed:
			account, _ := accounts.LoadAndDelete(conn)
			account.(*Account).Close()
		case http.StateHijacked:
			account, _ := accounts.LoadAndDelete(conn)
			account.(*Account).Give(Connection) // Its request goes on, and is still charged.
		}
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		account := Of(r.Context())
		if err := account.Take(Call); err != nil {
			http.Error(w, status.Convert(err).Message(), http.StatusTooManyRequests)
			return
		}
		defer account.Give(Call)
		next.ServeHTTP(meteredAnswer{w, account}, r)
	})
}

type meteredAnswer struct {
	http.ResponseWriter
	account *Account
}

func (w meteredAnswer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w meteredAnswer) Write(data []byte) (int, error) {
	if len(data) > Small {
		held := 2 * int64(len(data)) // And what it was made from.
		if err := w.account.Take(held); err != nil {
			panic(http.ErrAbortHandler) // Any other end would pass for a whole answer.
		}
		defer w.account.Give(held)
	}
	return w.ResponseWriter.Write(data)
}
