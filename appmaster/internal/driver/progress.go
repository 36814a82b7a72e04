package driver

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/internal/dag"
	"github.com/bobbin/bobbin/appmaster/settings"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// progressInterval is also how long a job must last to show any progress at all.
	progressInterval = 300 * time.Millisecond
	maxBars          = 20
	maxNotes         = 50
)

type progress struct {
	due     chan struct{}
	notices []string        // guarded by the Driver's lock
	said    map[string]bool // likewise

	// showing orders writes to the console, which may block, and so happen outside the Driver's lock.
	showing sync.Mutex
}

func (p *progress) changed() {
	select {
	case p.due <- struct{}{}:
	default:
	}
}

func (d *Driver) notify(text string) {
	d.progress.notices = append(d.progress.notices, text)
	d.log.add(d.now, &pb.Event{What: &pb.Event_Notice{Notice: shorten(text)}})
}

func (d *Driver) notifyOnce(text string) {
	if !d.progress.said[text] {
		d.progress.said[text] = true
		d.notify(text)
	}
}

// publish tells the user and the cluster how things stand, a moment after they change.
func (d *Driver) publish() {
	store := make(chan struct{}, 1)
	defer close(store)
	// Apart, so that progress goes on while the rm fails over.
	d.workers.Go(func() {
		for range store {
			d.log.store(d.closing)
		}
	})
	var reported *pb.Progress
	for {
		select {
		case <-d.progress.due:
		case <-d.closing.Done():
			return
		}
		select {
		case <-time.After(progressInterval):
		case <-d.closing.Done():
			return
		}
		if now := d.show(); !proto.Equal(now, reported) {
			reported = now
			d.config.Cluster.Report(now)
		}
		select {
		case store <- struct{}{}:
		default:
		}
	}
}

func (d *Driver) show() *pb.Progress {
	d.progress.showing.Lock()
	defer d.progress.showing.Unlock()
	d.mu.Lock()
	now := d.describe()
	d.logRunning()
	shown := now
	for _, j := range d.jobs {
		// The caller of a streamed job may be printing its rows.
		if j.Streamed || !settings.ShowConsoleProgress.Get(d.config.Settings) {
			shown = nil
		}
	}
	d.mu.Unlock()
	d.sayNotices()
	d.config.Console.ShowProgress(shown)
	return now
}

// tell is called as a job ends, before its caller can print anything over the progress.
func (d *Driver) tell(stragglers []dag.Straggler) {
	d.progress.showing.Lock()
	defer d.progress.showing.Unlock()
	d.config.Console.ShowProgress(nil)
	d.sayNotices()
	for _, g := range stragglers {
		d.config.Console.Notef("%v", g)
	}
}

func (d *Driver) sayNotices() {
	d.mu.Lock()
	notices := d.progress.notices
	d.progress.notices = nil
	d.mu.Unlock()
	for _, text := range notices {
		d.config.Console.Notef("%s", text)
	}
}

func (d *Driver) describe() *pb.Progress {
	now := new(pb.Progress)
	var done, total int
	for _, p := range d.scheduler.Progress() {
		done, total = done+p.Done, total+p.Tasks
		if len(now.Bars) < maxBars {
			now.Bars = append(now.Bars, &pb.Progress_Bar{
				Label: fmt.Sprintf("stage %d (%.60s)", p.Stage, shorten(p.Name)),
				Total: int64(p.Tasks), Done: int64(p.Done), Running: int64(p.Running), Failed: d.stages[p.Stage].totals.Failed,
			})
		}
	}
	now.Fraction = float32(done) / float32(max(total, 1))
	idle := d.scheduler.Idle()
	for _, kept := range idle[:min(len(idle), maxNotes)] {
		now.Notes = append(now.Notes, fmt.Sprintf("executor %d on %s is idle, and kept because %s", kept.Executor, kept.Node, kept.Reason))
	}
	if len(idle) > maxNotes {
		now.Notes = append(now.Notes, fmt.Sprintf("%d more executors are idle", len(idle)-maxNotes))
	}
	return now
}

func (d *Driver) logRunning() {
	var fresh []*attempt
	for _, st := range d.stages {
		for _, a := range st.attempts {
			if !a.logged {
				a.logged = true
				fresh = append(fresh, a)
			}
		}
	}
	slices.SortFunc(fresh, func(a, b *attempt) int { return int(a.ID - b.ID) })
	for _, a := range fresh {
		d.log.addDetail(d.elapsed(), &pb.Event{What: &pb.Event_TaskRunning{TaskRunning: a.describe()}})
	}
}
