package native

import (
	"context"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/bobbin/bobbin/appmaster/internal/connect"
	"github.com/bobbin/bobbin/appmaster/internal/connect/handover"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/proto/spark"
)

// newServer returns a gRPC server for Spark Connect, and the function that stops it and all that it has started.
func (a *Application) newServer(config connect.Config, options ...grpc.ServerOption) (_ *grpc.Server, stop func()) {
	// Newer clients ping during a long query, and would be cut off for it.
	pings := grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true})
	server := grpc.NewServer(slices.Concat(connect.ServerOptions(), options, []grpc.ServerOption{pings})...)
	var service interface {
		spark.SparkConnectServiceServer
		Close()
	}
	if settings.Engine.Get(a.attempt.Settings) == settings.AutoEngine {
		service = handover.NewServer(a.queries, config, a.handoverConfig())
	} else {
		service = connect.NewServer(a.queries, config)
	}
	spark.RegisterSparkConnectServiceServer(server, service)
	return server, func() {
		server.Stop()
		service.Close()
	}
}

// serve runs a server until ctx ends.
func serve(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}
