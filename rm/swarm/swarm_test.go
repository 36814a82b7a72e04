package swarm

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/test/must"
)

// spread has nodes fetch a file, and returns how many copies the managers began and how long it all took.
func spread(t *testing.T, nodes int, send func(from, to Peer) (time.Duration, Outcome)) (copies int, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		var (
			tracker      Tracker
			all          sync.WaitGroup
			fromManagers atomic.Int64
		)
		began := time.Now()
		for n := range nodes {
			all.Go(func() {
				me := Peer{Node: fmt.Sprint(n)}
				for outcome := Failed; outcome == Failed; {
					turn := must.Get(tracker.Await(t.Context(), "file", me))
					if turn.Source == (Peer{}) {
						fromManagers.Add(1)
					}
					var length time.Duration
					length, outcome = send(turn.Source, me)
					time.Sleep(length)
					turn.End(outcome)
				}
			})
			synctest.Wait()
		}
		all.Wait()
		copies, took = int(fromManagers.Load()), time.Since(began)
		time.Sleep(2 * idleTimeout)
		tracker.mu.Lock()
		defer tracker.mu.Unlock()
		if len(tracker.files) > 0 {
			t.Error("an idle file is remembered")
		}
	})
	return copies, took
}

func TestHoldersTripleEachRound(t *testing.T) {
	if copies, took := spread(t, 162, func(_, _ Peer) (time.Duration, Outcome) { return time.Second, Fetched }); copies != 2 || took != 5*time.Second {
		t.Errorf("the managers sent %d copies, and it took %v", copies, took)
	}
}

func TestNodesThatFailToServeAreDropped(t *testing.T) {
	copies, took := spread(t, 32, func(from, _ Peer) (time.Duration, Outcome) {
		if from.Node == "0" || from.Node == "1" {
			return time.Second, Failed
		}
		return time.Second, Fetched
	})
	if copies != 4 || took > 7*time.Second {
		t.Errorf("the managers sent %d copies, and it took %v", copies, took)
	}
}

func TestSlowNodesHoldUpNoOthers(t *testing.T) {
	var last atomic.Int64
	spread(t, 32, func(_, to Peer) (time.Duration, Outcome) {
		if to.Node == "0" || to.Node == "1" {
			last.Store(-time.Now().Unix())
			return time.Hour, Fetched
		}
		if to.Node == "31" {
			last.Add(time.Now().Unix())
		}
		return time.Second, Fetched
	})
	if waited := time.Duration(last.Load()) * time.Second; waited > stallTimeout+5*time.Second {
		t.Errorf("the last began after %v", waited)
	}
}
