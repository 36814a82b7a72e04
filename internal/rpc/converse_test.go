package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// pulseOnce welcomes an agent, promises a pulse, and says no more. Its transport still answers gRPC's pings.
type pulseOnce struct {
	pb.UnimplementedNodesServer
	epoch int64
}

func (p pulseOnce) Attach(stream grpc.BidiStreamingServer[pb.NodeReport, pb.NodeOrders]) error {
	err := stream.Send(&pb.NodeOrders{Welcome: &pb.Welcome{Epoch: p.epoch}, Pulse: &pb.Pulse{NextMs: 1}})
	<-stream.Context().Done()
	return err
}

func TestALeaderWhosePulseStopsIsLeft(t *testing.T) {
	t.Parallel()
	authority := must.Get(auth.NewAuthority("ada"))
	start := func(epoch int64) string {
		return serveWith(t, authority, func(server *grpc.Server) { pb.RegisterNodesServer(server, pulseOnce{epoch: epoch}) })
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	moved := errors.New("reached the second")
	err := Converse(ctx, connect(t, authority, start(1), start(2)), Conversation[pb.NodeReport, pb.NodeOrders]{
		Method: pb.Nodes_Attach_FullMethodName, Timeout: Forever,
		Begin: func(context.Context, string) *mailbox.Box[pb.NodeReport] { return mailbox.New[pb.NodeReport]() },
		Receive: func(orders *pb.NodeOrders) error {
			if orders.Welcome.Epoch == 2 {
				return moved
			}
			return nil
		},
	})
	if !errors.Is(err, moved) {
		t.Error(err)
	}
}

// stalling is a handshake that its client never finishes.
type stalling struct {
	credentials.TransportCredentials
	begun *atomic.Int32
	until <-chan struct{}
}

func (s stalling) ServerHandshake(net.Conn) (net.Conn, credentials.AuthInfo, error) {
	s.begun.Add(1)
	<-s.until
	return nil, nil, nil
}

func TestHandshakesTakeTurnsAndAStalledOneLosesIts(t *testing.T) {
	const clients = 4
	ctx, cancel := context.WithCancel(t.Context())
	var begun atomic.Int32
	var shaking sync.WaitGroup
	gate, start := inTurn{stalling{begun: &begun, until: ctx.Done()}, make(chan struct{}, 1)}, time.Now()
	for range clients {
		shaking.Go(func() { _, _, _ = gate.ServerHandshake(nil) })
	}
	for begun.Load() < clients && time.Since(start) < time.Minute {
		time.Sleep(time.Millisecond)
	}
	if took := time.Since(start); begun.Load() < clients || took < (clients-1)*longestTurn {
		t.Errorf("%d handshakes began in %v", begun.Load(), took)
	}
	cancel()
	shaking.Wait()
}

func TestAStrangerIsRefusedBeforeItsRequestIsRead(t *testing.T) {
	authority := must.Get(auth.NewAuthority("ada"))
	conn := must.Get(Dial(serve(t, authority, nil), clientTLS(authority), FixedToken("none")))
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The request is never sent.
	stream := must.Get(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, pb.Admin_Status_FullMethodName))
	if err := stream.RecvMsg(new(pb.ClusterStatus)); Describe(err) != "the token is not valid here" {
		t.Error(err)
	}
}

func clientTLS(authority *auth.Authority) *tls.Config {
	return must.Get(auth.NewTrust(authority.Secrets.Ca.Chain)).ClientTLS(auth.ManagerServer)
}
