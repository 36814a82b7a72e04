package rm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	maxDiagnostics  = 8 << 10
	maxRecordedConf = 32 << 10
	// An ended application's record names up to this many of its nodes.
	maxRecordedNodes = 2000
)

// application is one that the rm remembers, live or ended.
type application struct {
	id     string
	number ids.Application
	record *pb.ApplicationRecord
	// submission is nil once the application has ended.
	submission *pb.Submission
	checkpoint []byte

	// scheduled is nil before the submission is stored, and from the moment that the application starts to end.
	scheduled *scheduler.App
	admitted  bool
	ending    bool
	// whenStored are called when the submission, or the end, has been stored or refused.
	whenStored []func(error)

	containers map[string]*container
	meter      usageMeter
	// nodes are those where it has had a container, in the order that it came to them.
	nodes []*node
	// ended are the latest containers to end.
	ended    []*pb.Container
	progress *pb.Progress
	watchers map[chan struct{}]struct{}
	relay    relay

	attempt
}

func (a *application) over() bool { return a.record.Application.State.Ended() }

func (a *application) clientMode() bool { return a.record.Application.ClientMode }

// changed wakes those who watch the application.
func (a *application) changed() {
	for watcher := range a.watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

func (l *leader) remember(a *application) {
	l.applications[a.id] = a
	l.list(a)
	l.states[a.record.Application.State]++
	l.submissions[a.submissionKey()] = a
}

func (l *leader) forget(a *application) {
	delete(l.applications, a.id)
	l.byAge.Delete(listing{number: a.number})
	l.states[a.record.Application.State]--
	delete(l.submissions, a.submissionKey())
}

// activate hands a stored application to the scheduler.
func (l *leader) activate(a *application) {
	summary := a.record.Application
	a.containers = map[string]*container{}
	a.admitted = summary.StartedMs != 0
	a.scheduled, _ = l.scheduler.AddApp(scheduler.AppSpec{
		ID: a.id, User: summary.User, Groups: a.record.Groups, Queue: summary.Queue, Priority: summary.Priority,
		TimeLimit: milliseconds(a.submission.TimeLimitMs), Expected: expectedAsk(a.submission),
		Recovered: true, Running: a.admitted, Started: l.sinceBegan(summary.StartedMs),
	})
	a.scheduled.Owner = a
	switch current := a.currentAttempt(); {
	case current == nil:
		l.askForMaster(a)
	case a.clientMode():
		l.expectMaster(a, submitterPatience)
	default:
		l.expectMaster(a, masterPatience)
		l.claim(a, current.Container, current.Node)
	}
	l.watchDriver(a)
	l.noteChild(a)
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func (l *leader) admit(a *application) {
	a.admitted = true
	l.updateState(a)
}

// updateState keeps a live application RUNNING while its app master is at work, and PENDING otherwise.
func (l *leader) updateState(a *application) {
	summary := a.record.Application
	if a.ending || a.session == nil || !a.admitted || summary.State == pb.Application_RUNNING {
		return
	}
	if summary.StartedMs == 0 {
		summary.StartedMs = time.Now().UnixMilli()
	}
	l.setState(a, pb.Application_RUNNING)
	l.term.Write(nil, store.PutApplication(a.record))
}

func (l *leader) setState(a *application, state pb.Application_State) {
	l.states[a.record.Application.State]--
	l.states[state]++
	a.record.Application.State = state
	l.list(a)
	a.changed()
}

func (l *leader) expire(a *application) {
	if !a.ending {
		l.end(a, pb.Application_KILLED, fmt.Sprintf("it ran past its time limit of %v", a.scheduled.TimeLimit()))
	}
}

// end stores the application's final state, and only then makes that known. The first end stands.
func (l *leader) end(a *application, state pb.Application_State, diagnostics string) {
	if a.ending || a.over() {
		return
	}
	a.ending = true
	a.deadline.stop()
	l.scheduler.RemoveApp(a.scheduled)

	final := proto.CloneOf(a.record)
	summary := final.Application
	summary.State, summary.Diagnostics = state, shorten(diagnostics, maxDiagnostics)
	summary.FinishedMs = max(time.Now().UnixMilli(), summary.SubmittedMs, summary.StartedMs)
	for _, c := range a.containers {
		c.charge(summary, l.now())
	}
	final.Conf, final.Ended = shownConf(a.submission.Conf), a.ended
	final.Nodes = a.nodeNames(0)
	final.Nodes = final.Nodes[:min(len(final.Nodes), maxRecordedNodes)]
	l.write(func() { l.announceEnd(a, final) }, store.EndApplication(final)...)
}

func (l *leader) announceEnd(a *application, final *pb.ApplicationRecord) {
	summary := final.Application
	l.log.Debug("application ended", zap.String("id", a.id), zap.Stringer("state", summary.State))
	l.setState(a, summary.State)
	l.chargeUser(a, -1)
	a.record, a.submission, a.checkpoint, a.scheduled, a.progress = final, nil, nil, nil, nil
	l.closeAttempt(a)
	for _, n := range a.nodes {
		delete(n.applications, a)
		n.order(func(orders *pb.NodeOrders) { orders.Ended = append(orders.Ended, a.id) })
		l.reviewDrain(n)
	}
	a.nodes, a.ended = nil, nil
	a.dropContainersIfDone()
	a.stored(nil)
	l.endedUsage.charge(summary)
	l.rememberEnded(a)
}

// dropContainersIfDone frees the map, which stays as large as it ever was, for the weeks that the application is kept.
func (a *application) dropContainersIfDone() {
	if a.over() && len(a.containers) == 0 {
		a.containers = nil
		a.changed()
	}
}

func (a *application) stored(err error) {
	for _, tell := range a.whenStored {
		tell(err)
	}
	a.whenStored = nil
}

// afterEnd calls done once the end that has been asked for is stored.
func (a *application) afterEnd(done func()) {
	if a.over() {
		done()
	} else {
		a.whenStored = append(a.whenStored, func(error) { done() })
	}
}

// nodeNames returns the names of a live application's nodes, but for the first skip.
func (a *application) nodeNames(skip int) []string {
	var names []string
	for _, n := range a.nodes[min(skip, len(a.nodes)):] {
		names = append(names, n.name)
	}
	return names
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

// shorten keeps the start and the end of a long text, where the error and its cause usually are.
func shorten(text string, limit int) string {
	if len(text) > limit {
		text = fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:limit/2], len(text)-limit, text[len(text)-limit/2:])
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// keepEnded adds c to the latest containers to end. Failures stay longest, being what people look for.
func (a *application) keepEnded(c *pb.Container) {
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
