package rpc

import (
	"context"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// stuckManager answers no ping, and calls only once it is released.
type stuckManager struct {
	pb.UnimplementedAdminServer
	released chan struct{}
}

func (stuckManager) Ping(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (s stuckManager) Status(ctx context.Context, _ *pb.Empty) (*pb.ClusterStatus, error) {
	select {
	case <-s.released:
	case <-ctx.Done():
	}
	return &pb.ClusterStatus{}, nil
}

// pingedManager runs pinged before it answers.
type pingedManager struct {
	fakeManager
	pinged func()
}

func (p pingedManager) Ping(context.Context, *pb.Empty) (*pb.Empty, error) {
	p.pinged()
	return &pb.Empty{}, p.answer
}

func TestACallLeavesASilentManagerOnlyForOneThatLeads(t *testing.T) {
	for name, leads := range map[string]bool{"replaced": true, "only slow": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			authority, stuck, pings := must.Get(auth.NewAuthority("ada")), stuckManager{released: make(chan struct{})}, 0
			want := []string{serveWith(t, authority, func(server *grpc.Server) { pb.RegisterAdminServer(server, stuck) })}
			next := pingedManager{pinged: func() {
				if pings++; pings == 2 && !leads {
					close(stuck.released)
				}
			}}
			if !leads {
				next.answer = NotLeader(want[0])
			}
			first, other := want[0], serveWith(t, authority, func(server *grpc.Server) { pb.RegisterAdminServer(server, next) })
			if leads {
				want = append(want, other)
			}
			if called, err := call(t, authority, time.Minute, first, other); err != nil || !slices.Equal(called, want) {
				t.Errorf("called %v, want %v: %v", called, want, err)
			}
		})
	}
}
