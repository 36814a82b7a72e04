package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
	"github.com/bobbin/bobbin/rm/internal/redact"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	maxDiagnostics = 8 << 10
	// An ended application's record names up to this many of its nodes.
	maxRecordedNodes = 2000
)

// application is one that the cluster remembers. It is live, then ending while its end is being stored, and then over.
type application struct {
	cluster *Cluster
	id      string
	number  ids.Application
	// Once it is over, record.Application never changes.
	record *pb.ApplicationRecord
	// submission is replaced and never changed. It is nil once the application is over, as are the next three.
	submission *pb.Submission
	checkpoint []byte
	scheduled  *scheduler.App
	progress   *pb.Progress
	admitted   bool
	ending     bool
	stale      bool
	// whenStored are called when the submission, or the end, has been stored or refused.
	whenStored []func(error)

	// containers can outlive it. pages has the same ones, and no page is empty.
	containers containerList
	pages      map[pageKey]*page
	// notices has those that its containers have been given.
	notices map[*container]*notice
	meter   usageMeter
	// lastResources is lastShape as a message.
	lastShape     resource.Amount
	lastResources *pb.Resources
	// storeUsage is set while the record has usage that etcd lacks.
	storeUsage alarm
	// nodes are those where it has had a container, in the order that it came to them.
	nodes []*node
	// ended are the latest containers to end.
	ended []*pb.Container
	// refused is why the last of this attempt's asks to be refused was.
	refused error
	relay   relay
	attempt
}

func (a *application) over() bool { return a.record.Application.State.Ended() }

// live reports whether no end has been decided.
func (a *application) live() bool { return !a.ending && !a.over() }

func (a *application) clientMode() bool { return a.record.Application.ClientMode }

// changed follows whatever its watchers would see, but for the number of its containers.
func (a *application) changed() {
	c := a.cluster
	c.applications.views.touch(a)
	if last := len(c.out.Changed) - 1; last < 0 || c.out.Changed[last] != a.id {
		c.out.Changed = append(c.out.Changed, a.id)
	}
}

// store writes its record, and then calls stored, unless that is nil. It is not for one that is ending.
func (a *application) store(stored func()) { a.cluster.write(stored, records.PutApplication(a.record)) }

// activate hands a stored application to the scheduler.
func (a *application) activate() {
	c, summary := a.cluster, a.record.Application
	a.pages, a.containers.side, a.admitted = map[pageKey]*page{}, ofApplication, summary.StartedMs != 0
	a.scheduled, _ = c.scheduler.AddApp(scheduler.AppSpec{ // It never fails for a recovered one.
		ID: a.id, User: summary.User, Groups: a.record.Groups, Queue: summary.Queue, Priority: summary.Priority,
		TimeLimit: milliseconds(a.submission.TimeLimitMs), Expected: expectedAsk(a.submission), YARN: byYARN(a.submission),
		Recovered: true, Running: a.admitted, Started: c.elapsed(summary.StartedMs),
	})
	a.scheduled.Owner = a
	a.watchDriver()
	a.announceTokens(false)
	switch current := a.currentAttempt(); {
	case current == nil:
		a.askForMaster()
	case a.sessionStopped():
		a.expectDriver()
	case a.clientMode():
		a.expectMaster(submitterTimeout)
	default:
		a.expectMaster(masterTimeout)
		id, _ := ids.ParseContainer(current.Container) // A leader made it.
		a.claim(id, []byte(current.Node))
	}
	a.joinParent()
}

func (a *application) admit() {
	a.admitted = true
	a.runIfReady()
}

// runIfReady makes it RUNNING once it is admitted and its app master is at work.
func (a *application) runIfReady() {
	summary := a.record.Application
	if a.ending || a.session == nil || !a.admitted || summary.State == pb.Application_RUNNING {
		return
	}
	summary.StartedMs = cmp.Or(summary.StartedMs, a.cluster.wall.UnixMilli())
	a.setState(pb.Application_RUNNING)
	a.store(nil)
}

func (a *application) setState(state pb.Application_State) {
	states := &a.cluster.applications.states
	states[a.record.Application.State]--
	states[state]++
	a.record.Application.State = state
	a.changed()
}

// end stores the final state, and only then makes that known. The first end stands.
func (a *application) end(state pb.Application_State, diagnostics string) {
	if !a.live() {
		return
	}
	c := a.cluster
	a.ending = true
	c.alarms.stop(&a.deadline)
	c.scheduler.RemoveApp(a.scheduled)
	c.applications.views.touch(a)

	final := proto.CloneOf(a.record)
	summary := final.Application
	summary.State, summary.Diagnostics = state, abridge.Text(diagnostics, maxDiagnostics)
	summary.FinishedMs = max(c.wall.UnixMilli(), summary.SubmittedMs, summary.StartedMs)
	a.meter.charge(summary, c.now)
	final.Conf, final.Ended, final.Nodes = redact.Conf(a.submission.Conf), a.ended, namesOf(a.nodes[:min(len(a.nodes), maxRecordedNodes)])
	c.write(func() { a.announceEnd(final) }, append(records.EndApplication(final), a.endedTokens()...)...)
}

func (a *application) announceEnd(final *pb.ApplicationRecord) {
	a.setState(final.Application.State)
	a.chargeUser(-1)
	a.announceTokens(true)
	a.record, a.submission, a.checkpoint, a.scheduled, a.progress = final, nil, nil, nil, nil
	a.closeAttempt()
	for _, n := range a.nodes {
		delete(n.applications, a)
		n.sendEnded(a.id)
		n.reviewDrain()
	}
	a.nodes, a.ended = nil, nil
	a.dropContainersIfDone()
	a.stored(nil)
	a.cluster.keepEnded(a)
}

// dropContainersIfDone frees what stays as large as it ever was, for the weeks that the application is kept.
func (a *application) dropContainersIfDone() {
	if a.over() && len(a.containers.all) == 0 {
		a.containers.all, a.pages, a.notices = nil, nil, nil
		a.changed()
	}
}

func (a *application) stored(err error) {
	waiting := a.whenStored
	a.whenStored = nil
	for _, tell := range waiting {
		tell(err)
	}
}

// afterEnd calls done once an end is stored.
func (a *application) afterEnd(done func()) {
	if a.over() {
		done()
	} else {
		a.whenStored = append(a.whenStored, func(error) { done() })
	}
}

// overError tells an app master or an operator why an application is no longer live.
func (a *application) overError() error {
	summary := a.record.Application
	text := fmt.Sprintf("%s has ended as %v", a.id, summary.State)
	if summary.Diagnostics != "" {
		text += ": " + summary.Diagnostics
	}
	return status.Error(codes.FailedPrecondition, text)
}

// noteEnded adds c to the latest containers to end. Failures stay longest, being what people look for.
func (a *application) noteEnded(c *pb.Container) {
	const limit = 24
	a.record.Memory = withPeak(a.record.Memory, c)
	if len(a.ended) == limit {
		harmless := slices.IndexFunc(a.ended, func(c *pb.Container) bool { return !c.Exit.OwnFault() })
		if harmless < 0 && !c.Exit.OwnFault() {
			return
		}
		a.ended = slices.Delete(a.ended, max(harmless, 0), max(harmless, 0)+1)
	}
	a.ended = append(a.ended, c)
}

// noteLateEnded is noteEnded for a container that outlived its application.
func (a *application) noteLateEnded(c *pb.Container) {
	a.ended = slices.Clone(a.record.Ended) // Views share the record's.
	a.noteEnded(c)
	a.record.Ended, a.ended = a.ended, nil
}

// joinParent ties an application that a driver has submitted to that driver's attempt.
func (a *application) joinParent() {
	if id := a.submission.Parent; id == "" {
		return
	} else if parent := a.cluster.applications.get(id); parent != nil && parent.currentAttempt() != nil {
		parent.children = append(parent.children, a)
	} else {
		a.endWithParent()
	}
}

func (a *application) endWithParent() {
	a.end(pb.Application_KILLED, "the driver of "+a.submission.GetParent()+", which started it, has ended")
}
