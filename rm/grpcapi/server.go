// Package grpcapi is the rm's front door for bobbin's own clients, agents and app masters. It carries calls and streams
// to package api, and holds no policy.
package grpcapi

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
)

// An app master registers with a new leader in one message, which names each of up to a million containers.
const maxRequest = 128 << 20

// Config is what the server needs beside the manager.
type Config struct {
	TLS *tls.Config
	// NodeTimeout is rm.nodeTimeout.
	NodeTimeout time.Duration
	// TrustedPages says that browsers trust the pages' certificate.
	TrustedPages bool
}

// Serve serves until ctx is done, and then ends every call.
func Serve(ctx context.Context, m *api.Manager, listener net.Listener, config Config) error {
	server := rpc.NewServer(config.TLS, m.Callers.Verify, rpc.Metered(m.Streams, rpc.ServerCredentials(config.TLS)), grpc.MaxRecvMsgSize(maxRequest),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := admit(ctx, m); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := admit(stream.Context(), m); err != nil {
				return err
			}
			return handle(server, stream)
		}))
	open := &streams{
		heartbeat: cluster.HeartbeatInterval(config.NodeTimeout), wakers: map[*func()]struct{}{},
		standbys: &standbys{role: m.Role, waiting: map[grpc.ServerStream]struct{}{}},
	}
	go open.followDirectory(ctx, m)
	go open.standbys.callOver(ctx)

	pb.RegisterApplicationsServer(server, applications{Applications: api.Applications{Manager: m}, Service: m.Logs, Callers: m.Callers})
	pb.RegisterMastersServer(server, masters{Masters: api.Masters{Manager: m}, Service: m.Logs, streams: open})
	pb.RegisterNodesServer(server, nodes{nodes: api.Nodes{Manager: m}, streams: open})
	pb.RegisterAdminServer(server, admin{Admin: api.Admin{Manager: m}, Nodes: api.Nodes{Manager: m}, Users: m.Users})
	pb.RegisterBlobsServer(server, files{Files: api.Files{Manager: m}, Service: m.Logs})
	pb.RegisterQueuesServer(server, queues{Queues: api.Queues{Manager: m}})
	pb.RegisterMonitoringServer(server, monitoring{Applications: api.Applications{Manager: m}, Users: m.Users, trusted: config.TrustedPages})
	pb.RegisterPeersServer(server, peers{blobs.PeerService{Store: m.Blobs}, m.Logs})
	context.AfterFunc(ctx, server.Stop)
	return server.Serve(listener)
}

var logCalls = []string{pb.Blobs_CopyLogs_FullMethodName, pb.Blobs_PlaceLogs_FullMethodName, pb.Blobs_PutLogs_FullMethodName}

// admit lets a call go on if this manager leads, or soon does. A standby serves only its fellows, those who have a ticket, and nodes' logs.
// It also holds the streams that wait for it to lead.
func admit(ctx context.Context, m *api.Manager) error {
	method, _ := grpc.Method(ctx)
	switch id, _ := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT, pb.Identity_KIND_MANAGER, pb.Identity_KIND_BLOB); {
	case id.GetKind() == pb.Identity_KIND_MANAGER || id.GetKind() == pb.Identity_KIND_BLOB:
		return nil
	case slices.Contains(logCalls, method):
		return nil
	case id.GetSerial() != "" && id.Serial != m.Store.Cluster():
		// Another cluster with the same keys would tell an app master that its application is gone. It must look further instead.
		return status.Errorf(codes.Unavailable, "this manager is in the cluster %s, and the application in %s", m.Store.Cluster(), id.Serial)
	case standsBy(method):
		return nil
	default:
		return m.Role.Await(ctx)
	}
}
