package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/dag"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
)

var errClosed = errors.New("the application has ended")

// maxUntaken is how many bytes of a streamed job's results may wait before it runs no further ahead than its slots.
const maxUntaken = 32 << 20

// job is guarded by the Driver's lock.
type job struct {
	task.Job
	id       dag.JobID
	results  []*result // by position; nil until the task succeeds, and again once taken
	taken    int
	untaken  int64
	arriving int64 // bytes that are reported, and that the scheduler has yet to accept or refuse
	ended    *dag.JobEnded
	wake     chan struct{}
}

func (j *job) signal() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// Run implements task.Runner.
func (d *Driver) Run(ctx context.Context, spec task.Job) error {
	if spec.Stage.Partitions > 0 {
		return fmt.Errorf("stage %q is a map stage, which has no results", spec.Stage.Name)
	}
	if slices.ContainsFunc(spec.Tasks, func(index int) bool { return index < 0 || index >= spec.Stage.Tasks }) {
		return fmt.Errorf("a task is asked for that stage %q doesn't have", spec.Stage.Name)
	}
	_, err := d.run(ctx, spec)
	return err
}

// RunMap implements task.Runner.
func (d *Driver) RunMap(ctx context.Context, name string, stage *task.Stage) (task.Sizes, error) {
	if stage.Partitions == 0 {
		return task.Sizes{}, fmt.Errorf("stage %q is not a map stage", stage.Name)
	}
	return d.run(ctx, task.Job{Name: name, Stage: stage})
}

func (d *Driver) run(ctx context.Context, spec task.Job) (_ task.Sizes, err error) {
	if err := errors.Join(spec.Stage.Check(), context.Cause(ctx)); err != nil {
		return task.Sizes{}, err
	}
	j := &job{Job: spec, wake: make(chan struct{}, 1)}
	if !d.do(func() { d.submit(j) }) {
		return task.Sizes{}, errClosed
	}
	// Deferred, since Each may panic.
	defer func() { d.abandon(j, err) }()
	for {
		select {
		case <-j.wake:
		case <-ctx.Done():
			return task.Sizes{}, context.Cause(ctx)
		}
		d.mu.Lock()
		ended := j.ended
		d.mu.Unlock()
		if ended != nil {
			d.tell(ended.Stragglers)
			if ended.Failure != "" {
				return task.Sizes{}, errors.New(ended.Failure)
			}
		}
		if err := d.deliver(ctx, j); err != nil {
			return task.Sizes{}, err
		}
		if ended != nil {
			return ended.Sizes, nil
		}
	}
}

func (d *Driver) submit(j *job) {
	j.id = d.nextJob
	d.nextJob++
	d.jobs[j.id] = j
	switch {
	case j.Each == nil:
	case j.Tasks != nil:
		j.results = make([]*result, len(j.Tasks))
	default:
		j.results = make([]*result, j.Stage.Tasks)
	}
	d.log.add(d.now, &pb.Event{What: &pb.Event_JobStart{JobStart: &pb.JobStart{Job: int32(j.id), Name: shorten(j.Name)}}})
	d.scheduler.Submit(j.id, j.Stage, j.Tasks, j.Streamed)
}

// accept keeps a successful attempt's result until the job's caller takes it.
func (d *Driver) accept(j *job, position int, r *result) {
	j.untaken += r.bytes - j.results[position].size()
	j.results[position].discard()
	j.results[position] = r
	if j.Streamed && position == j.taken {
		j.signal()
	}
}

// throttle is called with every event that may change what a streamed job has waiting.
func (d *Driver) throttle(j *job) {
	limit := len(j.results)
	if j.untaken+j.arriving > maxUntaken {
		limit = j.taken + d.scheduler.Executors()*d.config.Settings.Slots()
	}
	d.scheduler.Throttle(j.id, max(limit, j.taken+1))
}

// deliver passes on the results that are next in order.
func (d *Driver) deliver(ctx context.Context, j *job) error {
	for {
		d.mu.Lock()
		position, r := j.taken, (*result)(nil)
		if position < len(j.results) && j.results[position] != nil {
			r, j.results[position] = j.results[position], nil
			j.taken++
			j.untaken -= r.bytes
		}
		running := j.ended == nil
		d.mu.Unlock()
		if r == nil {
			return nil
		}
		if running && r.bytes > 0 {
			d.do(func() { d.throttle(j) })
		}
		if j.Tasks != nil {
			position = j.Tasks[position]
		}
		if err := r.take(ctx, func(chunk []byte) error { return j.Each(position, chunk) }); err != nil {
			return err
		}
	}
}

func (d *Driver) abandon(j *job, cause error) {
	d.mu.Lock()
	running := j.ended == nil
	d.mu.Unlock()
	if running {
		d.do(func() { d.scheduler.Cancel(j.id, fmt.Sprintf("cancelled by its caller: %v", cause)) })
		d.tell(nil)
	}
	for _, r := range j.results[j.taken:] {
		r.discard()
	}
}

func (d *Driver) jobEnded(e dag.JobEnded) {
	j := d.jobs[e.Job]
	delete(d.jobs, e.Job)
	j.ended = &e
	j.signal()
	end := &pb.JobEnd{Job: int32(e.Job), Failure: shorten(e.Failure)}
	for _, g := range e.Stragglers {
		end.Stragglers = append(end.Stragglers, &pb.Straggler{
			Kind: pb.Straggler_Kind(g.Kind), Stage: g.Stage, Task: int32(g.Task), Node: g.Node, Message: shorten(g.String()),
		})
	}
	d.log.add(d.now, &pb.Event{What: &pb.Event_JobEnd{JobEnd: end}})
}

// Release implements task.Runner.
func (d *Driver) Release(stage *task.Stage) { d.do(func() { d.scheduler.Release(stage) }) }

// NewDataset implements task.Runner.
func (d *Driver) NewDataset(name string) (dataset task.Dataset) {
	d.do(func() {
		d.nextData++
		dataset = d.nextData
		d.log.add(d.now, &pb.Event{What: &pb.Event_Dataset{Dataset: &pb.DatasetNamed{Dataset: int32(dataset), Name: shorten(name)}}})
	})
	return dataset
}

// Uncache implements task.Runner.
func (d *Driver) Uncache(dataset task.Dataset) { d.do(func() { d.scheduler.Uncache(dataset) }) }

func (d *Driver) dropDataset(dataset task.Dataset) {
	for id, r := range d.executors {
		if r.hello != nil {
			orders := d.ordersFor(id)
			orders.Uncache = append(orders.Uncache, int32(dataset))
		}
	}
}

// PermitCommit implements task.Runner.
func (d *Driver) PermitCommit(ctx context.Context) error { return d.config.Cluster.Permit(ctx) }

// Parallelism implements task.Runner. Executors that are on their way count, so a plan doesn't depend on a race.
func (d *Driver) Parallelism() int {
	values := d.config.Settings
	if n, set := settings.DefaultParallelism.Lookup(values); set {
		return n
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return max(max(d.scheduler.Executors(), values.Allocation().Initial)*settings.ExecutorCores.Get(values), 2)
}

// Settings implements task.Runner.
func (d *Driver) Settings() settings.Values { return d.config.Settings }

// RecordPlan implements task.Runner.
func (d *Driver) RecordPlan(plan task.Plan) {
	d.log.add(d.elapsed(), &pb.Event{What: &pb.Event_Plan{Plan: &pb.QueryPlan{
		Job: shorten(plan.Job), Initial: shorten(plan.Initial), Final: shorten(plan.Final),
	}}})
}
