package batch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/client"
	pb "github.com/bobbin/bobbin/proto"
)

// publishPause is the least time between two checkpoints, and so between two writes to etcd.
const publishPause = 100 * time.Millisecond

// Run runs job as the attempt that credentials name, and reports its end to the cluster.
// Failed tasks are the application's outcome; an error means that no outcome was reported.
func Run(ctx context.Context, credentials *pb.AttemptCredentials, job Job) error {
	link, err := client.Register(ctx, credentials, nil)
	if err != nil {
		return err
	}
	defer link.Close()
	m := newMaster(link, job)
	if saved := link.Registered.Checkpoint; len(saved) > 0 {
		if err := m.taskTracker.restore(saved); err != nil {
			return link.Finish(ctx, err)
		}
	}
	publishing, stopPublishing := context.WithCancel(ctx)
	defer stopPublishing()
	changed := make(chan struct{}, 1)
	go m.publish(publishing, changed)
	// A client-mode application ends with its submitter, who handles signals.
	stopped := context.Background()
	if m.resumable {
		var release context.CancelFunc
		stopped, release = signal.NotifyContext(stopped, syscall.SIGTERM)
		defer release()
	}
	next, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer context.AfterFunc(stopped, func() { m.windDown(giveUp) })()

	for events := new(pb.MasterEvents); !m.handle(events); {
		select {
		case changed <- struct{}{}:
		default:
		}
		if events, err = link.Next(next); err != nil && stopped.Err() != nil {
			return errors.Join(errors.New("the app master was stopped by SIGTERM"), m.checkpoint(ctx))
		} else if err != nil {
			return err
		}
		if len(events.Refusals) > 0 {
			return link.Finish(ctx, fmt.Errorf("the tasks can never run: %s", events.Refusals[0].Reason))
		}
	}
	link.Report(m.progress())
	if stopped.Err() != nil {
		_ = m.checkpoint(ctx) // The cluster takes no result from an app master that it stops, but the next one reports this.
	}
	return link.Finish(ctx, m.taskTracker.outcome())
}

// placer puts the tracker's tasks in containers: one each, or a gang's worth.
type placer interface {
	wanted() int
	place(*pb.Lease)
	exited(*pb.Exit)
	// running is how many containers have been started and have not ended.
	running() int
}

type master struct {
	link *client.Master
	job  Job
	// width is how many of the job's tasks one of the tracker's stands for.
	width int
	// resumable is false in client mode, where an application ends with its only attempt.
	resumable bool
	// saving keeps checkpoints in order.
	saving sync.Mutex

	mu          sync.Mutex
	taskTracker *taskTracker
	placer      placer
	// unrecorded are the launches, by container, that wait for a checkpoint.
	unrecorded map[string]func()
	// whenIdle is set once no more tasks are to be started, and is called when none runs.
	whenIdle func()
}

func newMaster(link *client.Master, job Job) *master {
	job.Shape = proto.CloneOf(job.Shape)
	job.Shape.Id, job.Shape.Absolute = 1, true
	m := &master{link: link, job: job, width: 1, resumable: !link.Registered.Application.GetClientMode(), unrecorded: map[string]func(){}}
	m.placer = &singles{master: m, started: map[string]placement{}}
	if job.Shape.Gang {
		m.placer, m.width = &gang{master: m, members: map[string]*pb.Lease{}}, job.Tasks
	}
	m.taskTracker = newTaskTracker(job.Tasks/m.width, job.Retries)
	m.taskTracker.atMostOnce = job.AtMostOnce
	return m
}

// windDown lets the running tasks use the notice that they got along with the app master, which they can't outlive.
func (m *master) windDown(done func()) {
	time.AfterFunc(pb.LongestNotice, done)
	m.mu.Lock()
	m.whenIdle = done
	m.mu.Unlock()
	m.handle(new(pb.MasterEvents))
}

func (m *master) wanted() int {
	if m.whenIdle != nil {
		return 0
	}
	return m.placer.wanted()
}

// handle reports whether the job has finished.
func (m *master) handle(events *pb.MasterEvents) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	nodes := map[string]bool{}
	for _, lease := range events.Leases {
		if m.wanted() == 0 {
			m.link.Release(lease.Grant.Container)
		} else {
			m.placer.place(lease)
		}
		nodes[lease.Endpoint.Node] = true
	}
	for _, change := range events.Nodes {
		nodes[change.Node] = true
	}
	for node := range nodes {
		m.link.DoneWith(node) // Tasks leave no shuffle files for a drain to wait for.
	}
	for _, exit := range events.Exits {
		exit.NeverStarted = exit.NeverStarted || m.unrecorded[exit.Container] != nil
		delete(m.unrecorded, exit.Container)
		m.placer.exited(exit)
	}
	m.job.Shape.Change = int64(m.wanted())
	m.link.Ask(m.job.Shape)
	if m.whenIdle != nil && m.placer.running() == 0 {
		m.whenIdle()
	}
	return m.taskTracker.finished()
}

func label(task int) string { return "task " + strconv.Itoa(task) }

func (m *master) launch(lease *pb.Lease, task, attempt int, env ...string) {
	template := m.job.Launch
	env = append(env, "BOBBIN_TASK="+strconv.Itoa(task), "BOBBIN_TASKS="+strconv.Itoa(m.job.Tasks), "BOBBIN_ATTEMPT="+strconv.Itoa(attempt))
	spec := &pb.LaunchSpec{
		Command: template.Command, Env: slices.Concat(template.Env, client.Bytes(env...)),
		Files: template.Files, Directory: template.Directory, Storage: template.Storage,
		Label: label(task), MemorySetting: "--memory",
	}
	if m.job.AtMostOnce && m.resumable {
		m.unrecorded[lease.Grant.Container] = func() { m.link.Start(lease, spec) }
	} else {
		m.link.Start(lease, spec)
	}
}

func (m *master) progress() *pb.Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	bar := &pb.Progress_Bar{
		Label: "tasks", Total: int64(m.job.Tasks), Running: int64(m.placer.running()),
		Done: int64(m.width * m.taskTracker.Succeeded), Failed: int64(m.width * m.taskTracker.Failed),
	}
	return &pb.Progress{Fraction: float32(bar.Done+bar.Failed) / float32(bar.Total), Bars: []*pb.Progress_Bar{bar}}
}

// publish tells the cluster of changes, apart from the loop that starts tasks, so that a slow etcd can't hold that up.
func (m *master) publish(ctx context.Context, changed <-chan struct{}) {
	for unsaved := false; ; {
		if !unsaved {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
		// Progress follows the checkpoint, so it doesn't go back with a new attempt.
		progress := m.progress()
		unsaved = m.resumable && m.checkpoint(ctx) != nil
		m.link.Report(progress)
		select {
		case <-time.After(publishPause):
		case <-ctx.Done():
			return
		}
	}
}

// checkpoint saves the tracker, and then starts the launches that waited for that.
func (m *master) checkpoint(ctx context.Context) error {
	m.saving.Lock()
	defer m.saving.Unlock()
	m.mu.Lock()
	saved, err := m.taskTracker.save()
	recorded := slices.Collect(maps.Keys(m.unrecorded))
	m.mu.Unlock()
	if err == nil {
		err = m.link.SaveCheckpoint(ctx, saved)
	}
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, container := range recorded {
		if start := m.unrecorded[container]; start != nil {
			delete(m.unrecorded, container)
			start()
		}
	}
	return nil
}

// singles runs tasks that have nothing to do with each other.
type singles struct {
	*master
	started map[string]placement // By container.
}

type placement struct {
	task int
	node string
}

func (s *singles) wanted() int  { return s.taskTracker.wanted() }
func (s *singles) running() int { return len(s.started) }

func (s *singles) place(lease *pb.Lease) {
	task, attempt := s.taskTracker.start()
	s.started[lease.Grant.Container] = placement{task, lease.Endpoint.Node}
	s.launch(lease, task, attempt)
}

func (s *singles) exited(exit *pb.Exit) {
	if placed, ok := s.started[exit.Container]; ok {
		delete(s.started, exit.Container)
		exit.Label = label(placed.task)
		s.taskTracker.end(placed.task, placed.node, exit)
	}
}
