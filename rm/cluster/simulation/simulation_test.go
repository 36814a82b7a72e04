package simulation

import (
	"errors"
	"flag"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

var (
	seeds = flag.Uint64("seeds", 1000, "how many seeds to run")
	seed  = flag.Uint64("seed", 0, "the one seed to run, logging all that happens")
)

func TestSimulation(t *testing.T) {
	if *seed != 0 {
		w := newWorld(*seed)
		w.log = t.Logf
		must.Succeed(t, w.run())
		return
	}
	seen := coverage{}
	for seed := range *seeds {
		w := newWorld(1 + seed)
		if err := w.run(); err != nil {
			t.Fatalf("-seed %d: %v", 1+seed, err)
		}
		for what, count := range w.seen {
			seen[what] += count
		}
	}
	t.Log(seen)
	for _, what := range []string{
		"SUCCEEDED", "FAILED", "KILLED", "a node is lost", "a dead leader's write lands", "a leader never learns of its write", "a write is refused",
		"an exit is repeated", "an earlier lease is given back",
		"an app master hears of CAUSE_LOST", "an app master hears of CAUSE_PREEMPTED", "an app master hears of CAUSE_DRAINED",
	} {
		if seen[what] == 0 {
			t.Errorf("no run came across this: %s", what)
		}
	}
}

func TestASeedAlwaysRunsTheSameWay(t *testing.T) {
	for seed := range uint64(50) {
		first, second := newWorld(1+seed), newWorld(1+seed)
		must.Succeed(t, errors.Join(first.run(), second.run()))
		if first.trace != second.trace {
			t.Errorf("-seed %d ran in two ways", 1+seed)
		}
	}
}
