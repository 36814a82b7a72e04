package driver_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig runs stages whose fragments name closures, which executors in this process can share.
type rig struct {
	*driver.Local
	t     *testing.T
	funcs sync.Map
	next  atomic.Int32
}

func newRig(t *testing.T, pairs ...string) *rig {
	t.Helper()
	values := settings.Values{"spark.executor.cores": "2"}
	for pair := range slices.Chunk(pairs, 2) {
		values[pair[0]] = pair[1]
	}
	r := &rig{t: t}
	var err error
	r.Local, err = driver.InProcess(func(fragment []byte) (task.Prepared, error) {
		f, _ := r.funcs.Load(string(fragment))
		return f.(task.Func), nil
	}, values)
	r.check(err)
	t.Cleanup(func() { r.check(r.Close()) })
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) stage(tasks, partitions int, f task.Func, parents ...*task.Stage) *task.Stage {
	name := fmt.Sprint("f", r.next.Add(1))
	r.funcs.Store(name, f)
	stage := &task.Stage{Name: name, Fragment: []byte(name), Tasks: tasks, Partitions: partitions}
	for _, parent := range parents {
		stage.Inputs = append(stage.Inputs, task.Input{Stage: parent})
	}
	return stage
}

func (r *rig) collect(stage *task.Stage, tasks ...int) (chunks []string, err error) {
	err = r.Run(r.t.Context(), task.Job{Stage: stage, Tasks: tasks, Each: func(_ int, chunk []byte) error {
		chunks = append(chunks, string(chunk))
		return nil
	}})
	return chunks, err
}

func (r *rig) want(stage *task.Stage, want string, tasks ...int) {
	r.t.Helper()
	chunks, err := r.collect(stage, tasks...)
	r.check(err)
	if got := strings.Join(chunks, " "); got != want {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

func (r *rig) wantFailure(stage *task.Stage, parts ...string) {
	r.t.Helper()
	chunks, err := r.collect(stage)
	if err == nil || chunks != nil {
		r.t.Fatalf("got %d chunks and the error %v", len(chunks), err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			r.t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until", what)
		}
	}
}

func emitIndex(_ context.Context, env *task.Env) error {
	return env.Emit([]byte(strconv.Itoa(env.Index)))
}

// letters has map task m write "m" and a letter to each of three partitions.
func letters(runs *atomic.Int32) task.Func {
	return func(_ context.Context, env *task.Env) error {
		runs.Add(1)
		for _, p := range []int{2, 0, 1} {
			if err := env.Write(p, 1, fmt.Appendf(nil, "%d%c", env.Index, 'a'+p)); err != nil {
				return err
			}
		}
		return nil
	}
}

func concatenate(ctx context.Context, env *task.Env) error {
	var all []byte
	if err := env.Read(ctx, 0, func(_ int, frame []byte) error { all = append(all, frame...); return nil }); err != nil {
		return err
	}
	return env.Emit(all)
}

func TestShuffleIsReadInOrderAndReused(t *testing.T) {
	r := newRig(t)
	var runs atomic.Int32
	maps := r.stage(3, 3, letters(&runs))
	sizes, err := r.RunMap(t.Context(), "map", maps)
	r.check(err)
	if !slices.Equal(sizes.Rows, []int64{3, 3, 3}) || sizes.Partitions[1] < 6 || slices.Contains(sizes.ByMap(2), 0) {
		t.Errorf("sizes: %v, %v, %v", sizes.Rows, sizes.Partitions, sizes.ByMap(2))
	}
	reduce := r.stage(3, 0, concatenate, maps)
	r.want(reduce, "0a1a2a 0b1b2b 0c1c2c")
	r.want(reduce, "0c1c2c 0a1a2a", 2, 0)

	adapted := r.stage(3, 0, concatenate, maps)
	adapted.Inputs[0].Ranges = []task.Range{{From: 0, To: 2}, {From: 2, To: 3, FromMap: 1, ToMap: 3}, {}}
	r.want(adapted, "0a0b1a1b2a2b 1c2c ")
	if runs.Load() != 3 {
		t.Errorf("%d map tasks ran, want 3", runs.Load())
	}

	r.Release(maps)
	r.want(reduce, "0b1b2b", 1)
	if runs.Load() != 6 {
		t.Errorf("%d map tasks ran, want 6 after the release", runs.Load())
	}
}

func TestStagesOfNoTasks(t *testing.T) {
	r := newRig(t)
	r.want(r.stage(0, 0, emitIndex), "")
	r.want(r.stage(2, 0, concatenate, r.stage(0, 2, emitIndex)), " ")
}

func TestMalformedJobsAreRefused(t *testing.T) {
	r := newRig(t)
	r.wantFailure(r.stage(3, 0, concatenate, r.stage(1, 2, emitIndex)), "input 0")
	r.wantFailure(r.stage(task.MaxTasks+1, 0, emitIndex), "the limit is")
	if _, err := r.collect(r.stage(2, 0, emitIndex), 2); err == nil {
		t.Error("a task that the stage lacks was run")
	}
}

func TestThreeTasksRunAtOnceInFourSlots(t *testing.T) {
	r := newRig(t)
	var all sync.WaitGroup
	all.Add(3)
	r.want(r.stage(3, 0, func(ctx context.Context, env *task.Env) error {
		all.Done()
		all.Wait()
		return emitIndex(ctx, env)
	}), "0 1 2")
}

func explode(env *task.Env) { _ = []int{}[env.Index] }

func TestFailures(t *testing.T) {
	r := newRig(t, "spark.executor.instances", "1")
	r.want(r.stage(3, 0, func(ctx context.Context, env *task.Env) error {
		if err := emitIndex(ctx, env); err != nil || env.Attempt == 3 {
			return err
		}
		return errors.New("not yet")
	}), "0 1 2")
	r.wantFailure(r.stage(1, 0, func(_ context.Context, env *task.Env) error { explode(env); return nil }),
		"Task 0 in stage 1.0 failed 4 times", "Lost task 0.3", "panic: runtime error: index out of range", "driver_test.explode (", "driver_test.go:")
	r.wantFailure(r.stage(1, 0, func(context.Context, *task.Env) error { runtime.Goexit(); return nil }), "Goexit")

	var runs atomic.Int32
	_, err := r.collect(r.stage(1, 0, func(context.Context, *task.Env) error {
		runs.Add(1)
		return task.Fatal(errors.New("line 3: \xff is no number"))
	}))
	if err == nil || err.Error() != "line 3: \uFFFD is no number" || runs.Load() != 1 {
		t.Errorf("after %d runs: %v", runs.Load(), err)
	}
}

func TestCancellingStopsTasks(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	var running atomic.Int32
	err := r.Run(ctx, task.Job{Stage: r.stage(100, 0, func(ctx context.Context, _ *task.Env) error {
		defer running.Add(-1)
		if running.Add(1) == 4 {
			cancel()
		}
		<-ctx.Done()
		return nil
	})})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	eventually(t, "the tasks stop", func() bool { return running.Load() == 0 })
	r.want(r.stage(2, 0, emitIndex), "0 1")
}

func emitMiB(n int) task.Func {
	return func(_ context.Context, env *task.Env) (err error) {
		chunk := bytes.Repeat([]byte{byte(env.Index)}, 1<<20)
		for i := 0; i < n && err == nil; i++ {
			err = env.Emit(chunk)
		}
		return err
	}
}

func TestResultsPastTheLimitFailOnlyTheirJob(t *testing.T) {
	r := newRig(t, "spark.driver.maxResultSize", "2m")
	r.wantFailure(r.stage(3, 0, emitMiB(1)), "of 3 tasks (3 MiB) is bigger than spark.driver.maxResultSize (2 MiB)")
	r.wantFailure(r.stage(1, 0, emitMiB(1000)), "of 1 tasks (3 MiB) is bigger")
	if chunks, err := r.collect(r.stage(2, 0, emitMiB(1))); err != nil || len(chunks) != 2 {
		t.Errorf("a result of just the limit: %d chunks, %v", len(chunks), err)
	}
}

func TestASlowReaderHoldsBackAStreamedJob(t *testing.T) {
	r := newRig(t, "spark.driver.maxResultSize", "1m")
	const tasks = 100
	var started atomic.Int32
	taken := 0
	r.check(r.Run(t.Context(), task.Job{Streamed: true, Stage: r.stage(tasks, 0, func(ctx context.Context, env *task.Env) error {
		started.Add(1)
		return emitMiB(1)(ctx, env)
	}), Each: func(index int, chunk []byte) error {
		if taken == 0 {
			eventually(t, "results pile up", func() bool { return started.Load() > 32 })
			r.want(r.stage(400, 0, func(context.Context, *task.Env) error { return nil }), "")
		}
		if ahead := int(started.Load()) - taken; index != taken || chunk[0] != byte(index) || ahead > 45 {
			return fmt.Errorf("chunk %d is of task %d, and %d tasks are ahead", taken, index, ahead)
		}
		taken++
		return nil
	}}))
	if taken != tasks {
		t.Errorf("took %d chunks", taken)
	}
}

func TestResultsBeyondMemoryComeBackFromDisk(t *testing.T) {
	r := newRig(t)
	chunks := 0
	r.check(r.Run(t.Context(), task.Job{Stage: r.stage(3, 0, emitMiB(30)), Each: func(index int, chunk []byte) error {
		if chunks++; index != (chunks-1)/30 || bytes.Count(chunk, []byte{byte(index)}) != 1<<20 {
			return fmt.Errorf("chunk %d is wrong", chunks)
		}
		return nil
	}}))
	if chunks != 90 {
		t.Errorf("took %d chunks", chunks)
	}
}

func TestOneAttemptCommits(t *testing.T) {
	r := newRig(t, "spark.speculation", "true", "spark.speculation.interval", "5ms", "spark.speculation.minTaskRuntime", "5ms")
	copyPermitted, originalAnswered := make(chan struct{}), make(chan error, 1)
	r.want(r.stage(4, 0, func(ctx context.Context, env *task.Env) error {
		if env.Index == 0 && env.Attempt == 0 {
			<-copyPermitted
			err := env.PermitCommit(ctx)
			originalAnswered <- err
			return errors.Join(err, env.Emit([]byte("original")))
		}
		if err := env.PermitCommit(ctx); err != nil {
			return err
		}
		if env.Index == 0 {
			close(copyPermitted)
			if <-originalAnswered == nil {
				return task.Fatal(errors.New("both attempts may commit"))
			}
		}
		return emitIndex(ctx, env)
	}), "0 1 2 3")
}

func TestScratchIsRemoved(t *testing.T) {
	r := newRig(t)
	dirs, err := r.collect(r.stage(1, 0, func(_ context.Context, env *task.Env) error {
		dir, err := env.Scratch()
		return errors.Join(err, os.WriteFile(dir+"/spill", nil, 0o600), env.Emit([]byte(dir)))
	}))
	r.check(err)
	if _, err := os.Stat(dirs[0]); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the task's folder is still there: %v", err)
	}
}
