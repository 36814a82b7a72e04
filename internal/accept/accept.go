// Package accept runs the accept loop of a server that speaks its own protocol over TCP.
package accept

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/conf"
)

// Serve calls handle for each connection, in a goroutine of its own, and closes the connection afterwards.
// Connections are charged to ctx's budget, or else to one with room for limit of them; handle should Claim budget.Of its
// context once it knows the user. When ctx ends, Serve closes the listener and all connections, and returns nil once
// the handlers have.
func Serve(ctx context.Context, listener net.Listener, limit int, handle func(context.Context, net.Conn)) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	handlers.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	pool := budget.PoolOf(ctx)
	if pool == nil {
		pool = budget.New("the server at "+listener.Addr().String(), conf.Size(limit)*budget.Connection, "", zap.NewNop())
	}
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			handlers.Go(func() {
				account := pool.OpenFor(conn)
				defer account.Close()
				defer context.AfterFunc(ctx, account.Close)()
				if account.Take(budget.Connection) == nil {
					handle(budget.With(ctx, account), conn)
				}
			})
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // Such as too many open files, which passes.
			time.Sleep(50 * time.Millisecond)
		}
	}
}
