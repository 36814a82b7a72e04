package chaos_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
)

// BenchmarkFailover times from the leader's end, while it also leads etcd, until the command of a `bobbin run`
// that is typed at that moment starts. The leader stays down, and a container from before must live on.
func BenchmarkFailover(b *testing.B) {
	s := startSite(b, false, "30s")
	bystander := s.Detach("run", "--", "sleep", "3600")
	s.AwaitApp(bystander, "runs its task", func(a cluster.Application) bool { return a.Containers == 2 })
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		b.Run(signal.String(), func(b *testing.B) {
			var seconds []float64
			for b.Loop() {
				leader := s.leaderOfBoth()
				leader.down.Lock()
				began := time.Now()
				leader.signal(signal)
				if signal == syscall.SIGTERM {
					// Otherwise the leader might serve the command before it stops.
					cluster.Eventually(b, "the leader gives up its port", func() bool { return !s.listens(leader) })
				}
				started := s.Run("run", "--", "date", "+%s%N")
				leader.down.Unlock()
				nanoseconds := must(strconv.ParseInt(strings.TrimSpace(started.Expect(0).Stdout), 10, 64))
				seconds = append(seconds, time.Unix(0, nanoseconds).Sub(began).Seconds())
			}
			slices.Sort(seconds)
			b.ReportMetric(seconds[len(seconds)/2], "median-s")
			b.ReportMetric(seconds[len(seconds)-1], "worst-s")
		})
	}
	if a := s.App(bystander); a.Attempt != 1 || a.Containers != 2 || len(a.Ended) > 0 {
		b.Errorf("a container was lost: %+v", a)
	}
}

// leaderOfBoth restarts managers until one leads both the cluster and etcd.
func (s *site) leaderOfBoth() *daemon {
	for {
		s.awaitHealth()
		status := must(pb.NewAdminClient(s.Client()).Status(s.T.Context(), &pb.Empty{}))
		leader := s.managers[slices.IndexFunc(s.managers, func(m *machine) bool { return m.name == status.Leader })].daemons[0]
		if status.Leader == status.EtcdLeader {
			return leader
		}
		process := leader.process.Load()
		leader.signal(syscall.SIGTERM)
		cluster.Eventually(s.T, "the leader restarts", func() bool { return leader.process.Load() != process })
	}
}

func (s *site) listens(manager *daemon) bool {
	sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", manager.process.Load().Pid))
	return strings.Contains(string(sockets), fmt.Sprintf(":%04X 00000000:0000 0A", 7440))
}
