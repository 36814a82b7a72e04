package chaos

import (
	"context"
	"flag"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/test/cluster"
)

var (
	seed   = flag.Uint64("seed", 1, "fixes the faults")
	faults = flag.Int("faults", 12, "how many faults on each kind of etcd")
	prompt = flag.Bool("prompt", false, "fail if a job is slow to start; this needs a quiet machine")
)

const (
	grace       = 2 * time.Second
	longestWait = grace + 5*time.Second
)

func TestMain(m *testing.M) { Main(m) }

func TestNothingIsLostUnderFaults(t *testing.T) {
	for i, etcd := range []string{"embedded", "external"} {
		t.Run(etcd, func(t *testing.T) {
			t.Parallel()
			s := Start(t, etcd == "external", "rm.nodeTimeout=5s")
			s.AddTenants("carl", "dora", "egon")
			s.Must("admin", "queue", "set", "default", "--preemption-grace", grace.String())
			kinds := s.JobKinds()
			ctx, calm := context.WithCancel(t.Context())
			defer calm()
			var background sync.WaitGroup
			background.Go(func() { s.WatchBookings(ctx, 200*time.Millisecond) })
			background.Go(func() { s.WatchWaits(ctx) })
			streams := make([][]Job, len(kinds))
			for k, kind := range kinds {
				background.Go(func() {
					for pause.For(ctx, 300*time.Millisecond) {
						streams[k] = append(streams[k], s.Submit(kind, len(streams[k])))
					}
				})
			}
			// With three machines broken, now and then etcd has no majority, or no node works.
			counts := s.Inflict(ctx, Plan{Seed: 2**seed + uint64(i), Faults: *faults, AtOnce: 3, Gap: 500 * time.Millisecond, Careless: true})
			calm()
			background.Wait()

			s.AwaitHealth()
			var listed []cluster.Application
			cluster.Eventually(t, "every application has ended", func() bool {
				s.JSON(&listed, "app", "list", "--user", "root")
				return !slices.ContainsFunc(listed, func(a cluster.Application) bool { return a.State == "PENDING" || a.State == "RUNNING" })
			})
			jobs, acknowledged := slices.Concat(streams...), 0
			for _, j := range jobs {
				if err := j.Check(listed); err != nil {
					t.Errorf("%v\n%v", err, s.Run("app", "logs", j.ID))
				}
				if j.ID != "" {
					acknowledged++
				}
			}
			if t.Logf("faults %v; %d submissions, %d acknowledged", counts, len(jobs), acknowledged); acknowledged < len(jobs)/2 {
				t.Error("too few were acknowledged")
			}
			checkWaits(t, &s.Waits, jobs)
			s.CheckNothingIsLeft()
		})
	}
}

func checkWaits(t *testing.T, waits *Waits, jobs []Job) {
	var longest time.Duration
	for _, j := range jobs {
		wait := waits.Of(j)
		if longest = max(longest, wait); wait > longestWait && *prompt {
			t.Errorf("%s (%s), submitted at %s, waited %v to start", j.Title, j.ID, j.lasted.from.Format(clock), wait)
		}
	}
	able := waits.AbleFor(longestWait)
	if t.Logf("the longest wait to start was %v; the cluster was able for %v in spans of over %v", longest, able, longestWait); able == 0 && *prompt {
		t.Error("no wait could have been too long")
	}
}
