package rm

import (
	"context"
	"crypto/tls"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

// An app master registers with a new leader in one message, which names each of up to a million containers.
const maxRequest = 128 << 20

func (m *manager) serverTLS() *tls.Config { return auth.ServerTLS(m.certificate.Load) }

func (m *manager) newServer() *grpc.Server {
	server := rpc.NewServer(m.serverTLS(), m.checkSignature, rpc.Metered(m.streamBudget, rpc.ServerCredentials(m.serverTLS())),
		grpc.UnaryInterceptor(m.admitUnary), grpc.StreamInterceptor(m.admitStream), grpc.MaxRecvMsgSize(maxRequest))
	pb.RegisterApplicationsServer(server, applicationService{m: m})
	pb.RegisterMastersServer(server, masterService{m: m})
	pb.RegisterNodesServer(server, nodeService{m: m})
	pb.RegisterAdminServer(server, adminService{m: m})
	pb.RegisterBlobsServer(server, blobService{m: m})
	pb.RegisterQueuesServer(server, &queueService{m: m})
	pb.RegisterMonitoringServer(server, monitoringService{m: m})
	pb.RegisterPeersServer(server, blobs.PeerService{Store: m.blobs})
	return server
}

// door serves one of the manager's other ports until ctx is done.
type door func(ctx context.Context) error

// openDoors listens on the other ports, and puts their addresses in m.self.
func (m *manager) openDoors(ctx context.Context) ([]door, error) {
	var doors []door
	for _, open := range []func(context.Context) (door, error){m.openLogStorage, m.openWeb} {
		serve, err := open(ctx)
		if err != nil {
			return nil, err
		}
		doors = append(doors, serve)
	}
	return doors, nil
}
