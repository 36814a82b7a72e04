package driver

import (
	"context"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/eventlog"
)

// setWallClock returns what time.Now would have after the machine's clock was set: another wall time, with the same
// monotonic reading. Package time has no way to make one.
func setWallClock(now time.Time, by time.Duration) time.Time {
	type readings struct{ wall, monotonic int64 }
	moved := now.Add(by)
	(*readings)(unsafe.Pointer(&moved)).monotonic = (*readings)(unsafe.Pointer(&now)).monotonic
	return moved
}

// runWhileMoving runs a stage whose first task straggles while the clock is moved an hour each way, and the other
// executor idles. An hour is past the limits for both.
func runWhileMoving(t *testing.T, move func(time.Time, time.Duration) time.Time) *eventlog.History {
	t.Helper()
	var offset atomic.Int64
	var local *Local
	straggle := func(ctx context.Context, env *task.Env) error {
		if env.Index > 0 || env.Attempt > 0 {
			return nil
		}
		for idle := false; !idle && ctx.Err() == nil; time.Sleep(time.Millisecond) {
			local.do(func() { idle = len(local.scheduler.Idle()) == 1 && local.scheduler.Progress()[0].Done == 3 })
		}
		for _, by := range []time.Duration{time.Hour, -time.Hour, 0} {
			offset.Store(int64(by))
			local.do(func() {}) // The scheduler looks at the time with each event.
		}
		return nil
	}
	local, err := inProcess(func([]byte) (task.Prepared, error) { return task.Func(straggle), nil }, settings.Values{
		"spark.dynamicAllocation.enabled": "true", "spark.dynamicAllocation.maxExecutors": "2", "spark.dynamicAllocation.executorIdleTimeout": "30min",
		"spark.speculation": "true", "spark.speculation.minTaskRuntime": "30min",
	}, func() time.Time { return move(time.Now(), time.Duration(offset.Load())) })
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
	return history
}

func TestMovingTheWallClockMovesNoTimeout(t *testing.T) {
	now := time.Now()
	if moved := setWallClock(now, time.Hour); moved.Sub(now) != 0 || moved.Unix()-now.Unix() != 3600 {
		t.Fatalf("time.Time's layout has changed: %v became %v", now, moved)
	}
	history := runWhileMoving(t, setWallClock)
	stage := history.Stages[0]
	if took := history.Took(stage.Span); stage.Totals.Copies != 0 || took <= 0 || took > 30*time.Minute {
		t.Errorf("the stage took %v, with %v", took, stage.Totals)
	}
	for _, executor := range history.Executors {
		if executor.Removed != nil {
			t.Errorf("%v", executor.Removed)
		}
	}
}

// The control: the same job does notice an hour that really passes.
func TestAnHourThatPassesTimesOut(t *testing.T) {
	if history := runWhileMoving(t, time.Time.Add); history.Stages[0].Totals.Copies != 1 {
		t.Errorf("the straggler was not copied: %v", history.Stages[0].Totals)
	}
}
