package driver_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
)

func TestTheEventLogTellsWhatRan(t *testing.T) {
	r := newRig(t, "spark.executor.instances", "1")
	maps := r.stage(3, 3, func(ctx context.Context, env *task.Env) error {
		if env.Index == 1 && env.Attempt == 0 {
			return errors.New("once")
		}
		env.Metrics.InputBytes, env.Metrics.SpillDiskBytes = 1000, 10
		return letters(new(atomic.Int32))(ctx, env)
	})
	r.RecordPlan(task.Plan{Job: "Show", Initial: "scan \xff"})
	r.want(r.stage(3, 0, concatenate, maps), "0a1a2a 0b1b2b 0c1c2c")

	h, err := r.History()
	r.check(err)
	if len(h.Stages) != 2 || len(h.Jobs) != 1 || !h.Jobs[0].Ended || len(h.Executors) != 1 || h.Start.Slots != 2 || h.Plans[0].Initial != "scan \uFFFD" {
		t.Fatalf("%+v", h)
	}
	first, second := h.Stages[0], h.Stages[1]
	wrote, read := first.Totals.Metrics, second.Totals.Metrics
	if wrote.InputBytes != 3000 || wrote.SpillDiskBytes != 30 || wrote.ShuffleWriteRows != 9 || read.ShuffleReadBytes != wrote.ShuffleWriteBytes || read.ResultBytes != 18 {
		t.Errorf("wrote %v, read %v", wrote, read)
	}
	if first.Totals.Failed != 1 || len(first.Attempts) != 4 || !slices.Equal(second.Parents, []int32{first.Stage}) || second.From < first.To {
		t.Errorf("%+v, then %+v", first, second)
	}
	for i, a := range first.Attempts {
		cause := first.Describe(first.Attempts, i, new(pb.TaskAttempt)).Cause
		if failed := a.Outcome == pb.TaskOutcome_TASK_FAILED; failed != (cause == "once") || a.From < first.From || a.To < a.From {
			t.Errorf("%+v", a)
		}
	}
}

func TestALongTaskShowsInTheLogWhileItRuns(t *testing.T) {
	r := newRig(t)
	r.want(r.stage(1, 0, func(context.Context, *task.Env) error {
		eventually(t, "the log has the task", func() bool {
			h, err := r.History()
			return err == nil && len(h.Stages[0].Running) == 1
		})
		return nil
	}), "")
}

func TestTasksNoticesAreNotRepeated(t *testing.T) {
	r := newRig(t)
	for _, text := range []string{"some rows were skipped", "some rows were skipped", "a file has totals"} {
		r.want(r.stage(5, 0, func(_ context.Context, env *task.Env) error { env.Notice = text; return nil }), "")
	}
	if h, err := r.History(); err != nil || len(h.Notices) != 2 {
		t.Errorf("%v, %v", h.Notices, err)
	}
}
