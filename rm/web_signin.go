package rm

import (
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/web"
)

const (
	ticketLifetime = 5 * time.Minute
	maxUserTickets = 100
)

// monitoringService is the door for those who watch the cluster.
type monitoringService struct {
	pb.UnimplementedMonitoringServer
	m *manager
}

// tickets are those that have yet to sign a browser in. Being good only once, they can go in a URL.
type tickets struct {
	mu     sync.Mutex
	unused map[string]ticket
}

type ticket struct {
	user, serial string
	issued       time.Time
}

func (t ticket) expired() bool { return time.Since(t.issued) > ticketLifetime }

func (s monitoringService) CreateTicket(ctx context.Context, _ *pb.Empty) (*pb.Ticket, error) {
	if _, err := s.m.user(ctx); err != nil {
		return nil, err
	}
	id, _ := rpc.Caller(ctx, pb.Identity_KIND_USER)
	t := &s.m.tickets
	t.mu.Lock()
	defer t.mu.Unlock()
	own := 0
	maps.DeleteFunc(t.unused, func(_ string, other ticket) bool {
		if other.user == id.User {
			own++
		}
		return other.expired() || other.user == id.User && own >= maxUserTickets
	})
	if t.unused == nil {
		t.unused = map[string]ticket{}
	}
	text := rand.Text()
	t.unused[text] = ticket{id.User, id.Serial, time.Now()}
	return &pb.Ticket{Text: text, WebAddress: s.m.self.WebAddress, Trusted: s.m.config.Web.Certificate != ""}, nil
}

func (c *webCluster) Redeem(text string) (string, error) {
	t := &c.m.tickets
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.unused[text]
	if delete(t.unused, text); found.expired() {
		return "", status.Errorf(codes.Unauthenticated, "this link has been used, or is over %v minutes old", ticketLifetime.Minutes())
	}
	return c.signSession(&pb.Identity{
		Kind: pb.Identity_KIND_USER, User: found.user, Serial: found.serial, ExpiresMs: time.Now().Add(web.SessionLifetime).UnixMilli(),
	}), nil
}
