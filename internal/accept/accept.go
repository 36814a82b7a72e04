// Package accept runs the accept loop of a server that speaks its own protocol over TCP.
package accept

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// Serve calls handle for each connection, in a goroutine of its own, and closes the connection afterwards.
// Connections beyond limit wait in the listener's backlog. When ctx ends, Serve closes the listener and all
// connections, and returns nil once the handlers have.
func Serve(ctx context.Context, listener net.Listener, limit int, handle func(context.Context, net.Conn)) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	handlers.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	slots := make(chan struct{}, limit)
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		conn, err := listener.Accept()
		switch {
		case err == nil:
			handlers.Go(func() {
				stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
				handle(ctx, conn)
				stop()
				_ = conn.Close()
				<-slots
			})
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // Such as too many open files, which passes.
			<-slots
			time.Sleep(50 * time.Millisecond)
		}
	}
}
