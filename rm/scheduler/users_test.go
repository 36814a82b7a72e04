package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/resource"
)

// Whatever one user has submitted, and whichever nodes are left, another's master and then its first container start
// within one grace, and no master is killed.
func TestANewcomerStartsBesideAnyFlood(t *testing.T) {
	driver, small := resource.Amount{Cores: 1, MemoryMiB: 1408}, resource.Amount{MemoryMiB: 128}
	worker := Ask{Shape: driver, Count: 1}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, func(w *world) Config {
			return Config{Queues: map[string]QueueConfig{DefaultQueue: {MaxRunningApps: oneOf(w, 0, 0, 3, 20)}}}
		})
		for i := range 3 {
			_, _ = w.s.SetNode(NodeSpec{Name: fmt.Sprint(i), Capacity: resource.Amount{Cores: 4, MemoryMiB: 8192}})
		}
		submit := func(user string, master resource.Amount) *App {
			w.created++
			a, _ := w.s.AddApp(AppSpec{ID: fmt.Sprint(w.created), User: user, Expected: &worker})
			_ = w.s.SetAsk(a, 0, Ask{Shape: master, Count: 1, Master: true})
			return a
		}
		var flood []*App
		master := oneOf(w, driver, small)
		for range oneOf(w, 5, 40, 100) {
			flood = append(flood, submit("hog", master))
		}
		w.settle()
		for _, a := range flood[:1+w.pick(2)] {
			_ = w.s.SetAsk(a, 1, Ask{Shape: driver, Count: 20})
		}
		w.settle()
		for range w.pick(3) {
			if n := w.node(); w.pick(2) == 0 {
				_, _ = w.s.SetNode(NodeSpec{Name: n.spec.Name, Capacity: n.spec.Capacity, Unschedulable: "draining"})
			} else {
				for _, c := range w.s.RemoveNode(n) {
					w.release(c)
				}
			}
		}
		w.runFor(time.Minute)

		newcomer := submit("bo", oneOf(w, driver, small))
		for began := w.now; newcomer.containers < 2; w.runFor(time.Second) {
			if w.now-began > DefaultGrace+5*time.Second {
				t.Fatalf("it holds %d containers, and is %s", newcomer.containers, w.s.Why(newcomer))
			}
			// Some tasks end at their notice, and others hold out.
			for _, c := range slices.Clone(w.containers) {
				if w.warned[c] && c.KillAt()-w.now < DefaultGrace/2 && c.seq%2 == 0 {
					w.release(c)
				}
			}
			if newcomer.containers == 1 {
				_ = w.s.SetAsk(newcomer, 1, worker)
			}
		}
		if slices.ContainsFunc(w.preempted, (*Container).Master) {
			t.Fatal("a master was killed")
		}
	})
}
