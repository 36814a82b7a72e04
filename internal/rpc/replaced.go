package rpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
)

// A call gets no pulses. So a manager that has been quiet for probeAfter is pinged, and gets probeTimeout to answer.
const probeAfter, probeTimeout = 2 * time.Second, time.Second

// watchForReplacement abandons c once it doesn't answer and another manager says that it leads. Silence alone won't do:
// on a slow link, a ping can wait long behind an upload.
func (m *Managers) watchForReplacement(ctx context.Context, c *connection) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(probeAfter, func() {
		for !m.leaveIfReplaced(ctx, c) && pause.For(ctx, probeAfter/2) {
			continue
		}
	})
	return func() { timer.Stop(); cancel() }
}

func (m *Managers) leaveIfReplaced(ctx context.Context, c *connection) bool {
	m.mu.Lock()
	others := slices.DeleteFunc(slices.Clone(m.addresses), func(address string) bool { return address == c.address })
	m.mu.Unlock()
	if len(others) == 0 || c.quietFor() < probeAfter || status.Code(Ping(ctx, c, probeTimeout)) != codes.DeadlineExceeded {
		return false
	}
	for _, address := range others {
		other, err := m.take(address)
		if err != nil {
			return false
		}
		err = Ping(ctx, other, probeTimeout)
		if m.release(other, false); err == nil {
			m.prefer(address)
			c.abandon()
			return true
		}
	}
	return false
}

// Ping succeeds only on a leader.
func Ping(ctx context.Context, manager grpc.ClientConnInterface, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := pb.NewAdminClient(manager).Ping(ctx, &pb.Empty{})
	return err
}
