package rpc

import (
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
)

func TestOnlyTheLeadersConnectionIsKept(t *testing.T) {
	authority, dead := must(auth.NewAuthority("ada")), listen(t)
	_ = dead.Close()
	leader := serve(t, authority, nil)
	addresses := []string{dead.Addr().String(), serve(t, authority, NotLeader(leader)), leader}
	config := must(auth.NewTrust(authority.Secrets.Ca.Chain)).ClientTLS(auth.ManagerServer)
	managers := must(NewManagers(addresses, config, FixedToken(authority.FounderToken())))
	defer managers.Close()
	var open []string
	err := managers.Do(t.Context(), Forever, func(connection *grpc.ClientConn) error {
		_, err := pb.NewAdminClient(connection).Status(t.Context(), &pb.Empty{})
		for began := time.Now(); err == nil && len(open) != 1 && time.Since(began) < time.Minute; time.Sleep(10 * time.Millisecond) {
			managers.mu.Lock()
			open = slices.Collect(maps.Keys(managers.connections))
			managers.mu.Unlock()
		}
		return err
	})
	if err != nil || !slices.Equal(open, []string{leader}) {
		t.Errorf("connections to %v are open: %v", open, err)
	}
}
