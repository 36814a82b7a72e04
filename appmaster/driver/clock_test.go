package driver

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

func TestMovingTheWallClockMovesNoTimeout(t *testing.T) {
	var offset atomic.Int64
	// The first task outlasts a few of the scheduler's checks with the clock an hour ahead, and then an hour behind.
	move := func(_ context.Context, env *task.Env) error {
		for _, by := range []time.Duration{time.Hour, -time.Hour} {
			if env.Index == 0 {
				offset.Store(int64(by))
				time.Sleep(20 * time.Millisecond)
			}
		}
		return nil
	}
	local, err := inProcess(func([]byte) (task.Prepared, error) { return task.Func(move), nil }, settings.Values{
		"spark.dynamicAllocation.enabled": "true", "spark.dynamicAllocation.maxExecutors": "2", "spark.dynamicAllocation.executorIdleTimeout": "30min",
		"spark.speculation": "true", "spark.speculation.interval": "1ms", "spark.speculation.minTaskRuntime": "30min",
	}, func() time.Time { return time.Now().Round(0).Add(time.Duration(offset.Load())) })
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()
	if err := local.Run(t.Context(), task.Job{Stage: &task.Stage{Tasks: 4}}); err != nil {
		t.Fatal(err)
	}
	history, err := local.History()
	if err != nil {
		t.Fatal(err)
	}
	stage := history.Stages[0]
	if took := history.Took(stage.Span); stage.Totals.Copies != 0 || took < 40*time.Millisecond || took > 30*time.Minute {
		t.Errorf("the stage took %v, with %v", took, stage.Totals)
	}
	for _, executor := range history.Executors {
		if executor.Removed != nil {
			t.Errorf("%v", executor.Removed)
		}
	}
}
