package frame_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
	"github.com/bobbin/bobbin/appmaster/task"
)

// spy is a Runner that tells of the last map stage, and of those that are released.
type spy struct {
	task.Runner
	last     *task.Stage
	released chan *task.Stage
}

func (s *spy) RunMap(ctx context.Context, name string, stage *task.Stage) (task.Sizes, error) {
	s.last = stage
	return s.Runner.RunMap(ctx, name, stage)
}

func (s *spy) Release(stage *task.Stage) {
	s.Runner.Release(stage)
	s.released <- stage
}

func checkpoint(t *testing.T, column frame.Column) (*frame.DataFrame, *spy) {
	t.Helper()
	_, local := frametest.Start(t)
	runner := &spy{Runner: local, released: make(chan *task.Stage, 1)}
	kept, err := frame.NewSession(runner).Range(0, 1000, 3).Select(column).Checkpoint(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return kept, runner
}

func TestALostCheckpointIsTheSameOrAnError(t *testing.T) {
	kept, runner := checkpoint(t, frame.Rand())
	rows := frametest.Lines(t, kept)
	runner.Runner.Release(runner.last)
	frametest.WantInOrder(t, kept, rows...)

	kept, runner = checkpoint(t, toss("id"))
	frametest.WantInOrder(t, kept, frametest.Lines(t, kept)...)
	runner.Runner.Release(runner.last)
	frametest.WantFailure(t, kept, "came out otherwise")
}

func TestACheckpointIsFreedOnceNoFrameUsesIt(t *testing.T) {
	kept, runner := checkpoint(t, col("id"))
	last := kept.Filter(col("id").Eq(999))
	runtime.GC()
	if frametest.WantRows(t, last, "999"); len(runner.released) > 0 {
		t.Fatal("it was freed while in use")
	}
	runtime.KeepAlive(last)
	for deadline := time.Now().Add(time.Minute); len(runner.released) == 0; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("it was never freed")
		}
	}
}
