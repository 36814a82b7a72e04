package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	maxChunk = 512 << 20
	maxCause = 16 << 10
)

var (
	errDenied       = errors.New("another attempt of this task may commit")
	errResultTooBig = errors.New("the result is bigger than spark.driver.maxResultSize")
	errGoexit       = errors.New("the task called runtime.Goexit")
)

// attempt is one run of a task, and its task.IO.
type attempt struct {
	task.Env
	executor *executor
	order    *pb.TaskOrder
	stage    *stage
	inputs   []*mapOutputs
	report   *pb.TaskReport
	queuedAt time.Time
	ctx      context.Context // Emit and Write take none, and must stop when the task is killed.
	cancel   context.CancelFunc
	permits  chan bool

	output  *mapWriter
	filling []*blockWriter
	scratch string
}

func (e *executor) newAttempt(ctx context.Context, order *pb.TaskOrder, st *stage) *attempt {
	st.users.Add(1)
	a := &attempt{
		executor: e, order: order, stage: st, inputs: st.inputs, permits: make(chan bool, 1),
		report: &pb.TaskReport{Id: order.Id, Metrics: new(pb.TaskMetrics)},
	}
	a.ctx, a.cancel = context.WithCancel(ctx)
	a.Env = task.Env{
		IO: a, Stage: int(st.order.Stage), Index: int(order.Index), Attempt: int(order.Attempt), ID: order.Id, Payload: order.Payload,
		Application: e.application, Executor: strconv.Itoa(int(e.Start.Executor)), Node: e.Node, Settings: e.values,
	}
	return a
}

// run leaves the outcome in the report.
func (a *attempt) run() {
	began := time.Now()
	a.Memory = a.executor.pool.NewTask()
	err := errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = task.Panicked(value)
		}
		a.measure(time.Since(began))
		a.cleanUp()
		if err != nil {
			a.report.Outcome = a.outcomeOf(err)
			cause := err.Error()
			a.report.Cause = []byte(cause[:min(len(cause), maxCause)])
		}
	}()
	err = a.work()
}

func (a *attempt) work() error {
	if err := a.ctx.Err(); err != nil {
		return err
	}
	prepared, err := a.stage.prepare(a.executor.Program)
	if err == nil {
		err = prepared.Run(a.ctx, &a.Env)
	}
	if err == nil {
		// A task may stop quietly when it is killed, with part of its work undone.
		err = a.ctx.Err()
	}
	if err == nil && a.output != nil {
		err = a.output.commit(a.report)
	}
	return err
}

func (a *attempt) outcomeOf(err error) pb.TaskOutcome {
	if a.ctx.Err() != nil {
		return pb.TaskOutcome_TASK_KILLED
	}
	if failure, ok := errors.AsType[*fetchError](err); ok {
		a.report.Losses = failure.losses
		return pb.TaskOutcome_TASK_FETCH_FAILED
	}
	switch {
	case errors.Is(err, errDenied):
		return pb.TaskOutcome_TASK_DENIED
	case errors.Is(err, errResultTooBig):
		return pb.TaskOutcome_TASK_RESULT_TOO_BIG
	case a.executor.isDiskFault(err):
		return pb.TaskOutcome_TASK_DISK_FAILED
	case task.IsFatal(err):
		return pb.TaskOutcome_TASK_FATAL
	}
	return pb.TaskOutcome_TASK_FAILED
}

// isDiskFault is only for the node's own folders: a shared disk that is full is so from every node.
func (e *executor) isDiskFault(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	if !slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS}, errno) {
		return false
	}
	var path string
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		path = failure.Path
	} else if failure, ok := errors.AsType[*os.LinkError](err); ok {
		path = failure.New
	}
	within := func(dir string) bool { return strings.HasPrefix(path, filepath.Clean(dir)+"/") }
	return within(e.Scratch) || slices.ContainsFunc(e.LocalDirs, within)
}

func (a *attempt) measure(took time.Duration) {
	m, counted := a.report.Metrics, a.Metrics
	a.report.Notice = []byte(a.Notice)
	m.RunUs, m.PeakMemoryBytes = took.Microseconds(), a.Memory.Peak()
	m.InputBytes, m.InputRows = counted.InputBytes, counted.InputRows
	m.OutputBytes, m.OutputRows = counted.OutputBytes, counted.OutputRows
	m.SpillMemoryBytes, m.SpillDiskBytes = counted.SpillMemoryBytes, counted.SpillDiskBytes
}

func (a *attempt) cleanUp() {
	a.Memory.Close()
	if a.output != nil {
		a.output.Abort()
	}
	for _, w := range a.filling {
		w.discard()
	}
	if a.scratch != "" {
		_ = os.RemoveAll(a.scratch) // What is left goes with the container.
	}
}

func (a *attempt) Emit(chunk []byte) error {
	if len(chunk) > maxChunk {
		return task.Fatal(fmt.Errorf("one piece of the result is %d bytes, and the limit is %d; write such rows to files", len(chunk), maxChunk))
	}
	a.report.Metrics.ResultBytes += int64(len(chunk))
	if limit := a.stage.order.MaxResultBytes; limit > 0 && a.report.Metrics.ResultBytes > limit {
		return errResultTooBig
	}
	if err := a.executor.unsent.Acquire(a.ctx, weigh(chunk)); err != nil {
		return err
	}
	copied := &pb.ExecutorReports_Chunk{Task: a.ID, Data: bytes.Clone(chunk)}
	a.executor.reports.Put(func(r *pb.ExecutorReports) { r.Chunks = append(r.Chunks, copied) })
	return nil
}

func (a *attempt) PermitCommit(ctx context.Context) error {
	a.executor.reports.Put(func(r *pb.ExecutorReports) { r.Commits = append(r.Commits, a.ID) })
	select {
	case granted := <-a.permits:
		if !granted {
			return errDenied
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *attempt) Scratch() (_ string, err error) {
	if a.scratch == "" {
		a.scratch, err = os.MkdirTemp(a.executor.Scratch, "task-")
	}
	return a.scratch, err
}

func (a *attempt) Cache(block task.Block, disk bool) task.BlockWriter {
	w := a.executor.cache.fill(block, disk)
	a.filling = append(a.filling, w)
	return w
}

func (a *attempt) ReadCached(ctx context.Context, block task.Block, each func([]byte) error) (bool, error) {
	found, err := a.executor.cache.read(block, func(frame []byte, _ bool) error { return each(frame) })
	if found {
		return true, err
	}
	for _, remote := range a.order.Cached {
		if blockOf(remote.Block) == block {
			return a.executor.peers.readBlock(ctx, remote, func(frame *pb.CachedFrame) error { return each(frame.Data) })
		}
	}
	return false, nil
}
