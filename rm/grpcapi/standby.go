package grpcapi

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/leader"
)

// Peers of a leader that has died come by themselves, and get this long to. Calling them would only add messages.
const afterDeath = 5 * time.Second

func standsBy(method string) bool {
	return method == pb.Nodes_Reattach_FullMethodName || method == pb.Masters_Renegotiate_FullMethodName
}

// standbys are the streams that were opened ahead of a failover, and whose peers have yet to speak.
type standbys struct {
	role *leader.Role

	// mu is held while headers are sent, since a stream must not be used once its handler has returned.
	mu      sync.Mutex
	waiting map[grpc.ServerStream]struct{}
}

// callOver sends each its headers whenever this manager begins to lead, until ctx is done.
func (s *standbys) callOver(ctx context.Context) {
	for elected := s.role.Elected(); ; {
		select {
		case <-elected:
		case <-ctx.Done():
			return
		}
		if elected = s.role.Elected(); s.role.LeaderJustDied() {
			pause.For(ctx, afterDeath)
		}
		s.mu.Lock()
		all := slices.Collect(maps.Keys(s.waiting))
		s.mu.Unlock()
		for _, stream := range all {
			s.call(stream)
		}
	}
}

// call does nothing unless this manager leads and the stream still waits.
func (s *standbys) call(stream grpc.ServerStream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, waits := s.waiting[stream]; waits {
		if _, err := s.role.Leading(); err == nil {
			_ = stream.SendHeader(nil) // The handler learns of a broken stream.
		}
	}
}

// awaitOpening returns a stream's first message once this manager leads.
func awaitOpening[In, Out any](s *standbys, stream grpc.BidiStreamingServer[In, Out]) (*In, error) {
	s.mu.Lock()
	s.waiting[stream] = struct{}{}
	s.mu.Unlock()
	s.call(stream)
	first, err := stream.Recv()
	s.mu.Lock()
	delete(s.waiting, stream)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return first, s.role.AwaitSuccession(stream.Context())
}
