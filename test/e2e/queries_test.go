package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestQueriesOfARandomCheckpointAgreeAfterANodeIsLost(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "2")
	r := startJob(c, framesJob, "--num-executors 2", "checkpoint", "kept", "analyse", "analysed", "analyse")
	r.at("kept", 1)
	holder := holderOfLatest(c)
	r.open("kept")
	r.at("analysed", 1)
	strike(c, r, holder, 3)
	r.open("analysed")
	out := r.printed("[[9 9999 1] [<nil> 99990 10]]\n").Stdout
	if lines := strings.Split(out, "\n"); len(lines) != 5 || !slices.Equal(lines[:2], lines[2:4]) {
		t.Errorf("the answers differ:\n%s", out)
	}
	if !slices.ContainsFunc(r.stages(), func(row stageRow) bool { return row.Attempt > 0 }) {
		t.Errorf("no stage was run again: %+v", r.stages())
	}
}

func TestNestedColumnsCrossShufflesAndSpills(t *testing.T) {
	t.Parallel()
	r := startJob(cluster.Shared(t), framesJob, "--num-executors 2 shuffle.spill.numElementsForceSpillThreshold=5000", "nest")
	r.printed("100 [{{99 3} map[99999:[0]] 1999} {{98 2} map[99998:[0 1 2]] 2001}]\n")
	if stages := r.stages(); len(stages) < 3 {
		t.Errorf("too few stages for a shuffled join: %+v", stages)
	}
}
