package rpc

import (
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

type nodeStream = grpc.BidiStreamingServer[pb.NodeReport, pb.NodeOrders]

type fakeNodes struct {
	pb.UnimplementedNodesServer
	attach, reattach func(nodeStream) error
}

func (f fakeNodes) Attach(stream nodeStream) error   { return f.attach(stream) }
func (f fakeNodes) Reattach(stream nodeStream) error { return f.reattach(stream) }

// welcomeAs says in the welcome how the agent came.
func welcomeAs(how string) func(nodeStream) error {
	return func(stream nodeStream) error {
		first, err := stream.Recv()
		if err != nil {
			return err
		}
		return stream.Send(&pb.NodeOrders{Welcome: &pb.Welcome{Cluster: how + first.Hello.Version}})
	}
}

func TestAnAgentMovesToTheSuccessor(t *testing.T) {
	for name, test := range map[string]struct {
		hangsUp  bool
		reattach func(nodeStream) error
		want     string
	}{
		"when the leader hangs up": {true, welcomeAs("reattached"), "reattached, packed"},
		"when it says that it leads": {false, func(stream nodeStream) error {
			return errors.Join(stream.SendHeader(nil), welcomeAs("reattached")(stream))
		}, "reattached, packed"},
		"by a new stream, if the waiting one is refused": {true, func(stream nodeStream) error {
			_, _ = stream.Recv()
			return status.Error(codes.Unimplemented, "an earlier release")
		}, "attached"},
	} {
		t.Run(name, func(t *testing.T) {
			authority, standing := must.Get(auth.NewAuthority("ada")), make(chan struct{})
			start := func(nodes fakeNodes) string {
				return serveWith(t, authority, func(server *grpc.Server) { pb.RegisterNodesServer(server, nodes) })
			}
			successor := start(fakeNodes{attach: welcomeAs("attached"), reattach: func(stream nodeStream) error {
				close(standing)
				return test.reattach(stream)
			}})
			leader := start(fakeNodes{attach: func(stream nodeStream) error {
				_ = stream.Send(&pb.NodeOrders{Pulse: &pb.Pulse{NextMs: time.Hour.Milliseconds(), Successor: successor}})
				if <-standing; !test.hangsUp {
					<-stream.Context().Done()
				}
				return status.Error(codes.Unavailable, "no longer leading")
			}})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := Converse(ctx, connect(t, authority, leader, successor), Conversation[pb.NodeReport, pb.NodeOrders]{
				Method: pb.Nodes_Attach_FullMethodName, StandbyMethod: pb.Nodes_Reattach_FullMethodName, Timeout: Forever,
				Begin: func(context.Context, string) *mailbox.Box[pb.NodeReport] {
					reports := mailbox.New[pb.NodeReport]()
					reports.Put(func(first *pb.NodeReport) { first.Hello = new(pb.Hello) })
					return reports
				},
				Pack: func(first *pb.NodeReport) { first.Hello.Version = ", packed" },
				Receive: func(orders *pb.NodeOrders) error {
					if orders.Welcome != nil {
						return errors.New(orders.Welcome.Cluster)
					}
					return nil
				},
			})
			if err.Error() != test.want {
				t.Errorf("got %q; want %q", err, test.want)
			}
		})
	}
}
