package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	masterAsk = 0

	// How long an app master has to register: in a container, whose files may be large; on the submitter's machine;
	// and there again after its stream broke. A new leader allows the second, as the driver may be slow to notice
	// that the old one has gone silent.
	masterTimeout    = 10 * time.Minute
	submitterTimeout = time.Minute
	reconnectTimeout = 5 * time.Second
	// An app master that takes longer than this to register is said to be waited for.
	slowStart = 30 * time.Second
)

// Attempt names one of an application's app masters.
type Attempt struct {
	Application string
	Number      int32
}

// AttemptOf returns the one that a token is for.
func AttemptOf(id *pb.Identity) Attempt { return Attempt{id.Application, id.Attempt} }

// find returns the application, if this is its current attempt.
func (id Attempt) find(c *Cluster) (*application, error) {
	switch a := c.applications.get(id.Application); {
	case a == nil:
		return nil, status.Errorf(codes.FailedPrecondition, "the cluster doesn't remember %s", id.Application)
	case a.over():
		return nil, a.overError()
	case a.ending:
		return nil, status.Errorf(codes.Unavailable, "%s is ending", a.id)
	case !a.isCurrent(id.Number):
		return nil, id.overError()
	default:
		return a, nil
	}
}

func (id Attempt) overError() error {
	return status.Errorf(codes.FailedPrecondition, "attempt %d of %s is over, and another takes its place", id.Number, id.Application)
}

// attempt is the state of an application's current app master.
type attempt struct {
	// session is nil while it isn't registered, and then deadline ends the attempt.
	session    *Session
	deadline   alarm
	lastStream streamNumber
	// exits have yet to be acknowledged by the app master.
	exits        map[string]pendingExit
	lastSequence int64
	// children are the applications that it has submitted.
	children []*application
}

type pendingExit struct {
	exit *pb.Exit
	// reporter is the node that keeps the exit until then, if one does.
	reporter *node
}

// currentAttempt is nil between attempts.
func (a *application) currentAttempt() *pb.Attempt {
	if attempts := a.record.Attempts; len(attempts) > 0 && attempts[len(attempts)-1].Exit == nil && !a.over() {
		return attempts[len(attempts)-1]
	}
	return nil
}

func (a *application) isCurrent(attempt int32) bool { return !a.ending && a.mayGoOn(attempt) }

// mayGoOn also holds while an end is being stored, since the next leader may know nothing of that.
func (a *application) mayGoOn(attempt int32) bool {
	return !a.sessionStopped() && attempt > 0 && a.currentAttempt().GetNumber() == attempt
}

// keeps reports whether the containers that an attempt was granted, its app master's aside, are still the application's.
func (a *application) keeps(attempt int32) bool {
	return a.mayGoOn(attempt) || a.submission.GetKeepContainers() && !a.sessionStopped() && attempt <= a.record.Application.Attempt
}

// wasMaster may miss an attempt that is no longer remembered.
func (a *application) wasMaster(container string) bool {
	return slices.ContainsFunc(a.record.Attempts, func(attempt *pb.Attempt) bool { return attempt.Container == container })
}

// wanted reports whether an app master, this one or the next, is to hear of the container.
func (c *container) wanted() bool {
	a := c.application
	return !a.ending && (a.mayGoOn(c.attempt()) || !c.master && a.keeps(c.attempt()))
}

func (a *application) identity() *pb.Identity { return AttemptIdentity(a.record.Application) }

// AttemptIdentity is what the token of an application's latest attempt says.
func AttemptIdentity(a *pb.Application) *pb.Identity {
	return &pb.Identity{Kind: pb.Identity_KIND_ATTEMPT, User: a.User, Application: a.Id, Attempt: a.Attempt}
}

func masterAskOf(submission *pb.Submission) scheduler.Ask {
	return scheduler.Ask{
		Shape: resource.FromProto(submission.MasterResources), Count: 1, Master: true,
		Labels: submission.MasterLabels, TaskLabels: submission.ExpectedAsk.GetLabels(),
	}
}

func (a *application) askForMaster() {
	if err := a.cluster.scheduler.SetAsk(a.scheduled, masterAsk, masterAskOf(a.submission)); err != nil {
		a.refuseAsk(masterAsk, err)
	}
}

func (a *application) refuseAsk(ask int64, why error) {
	if ask == masterAsk {
		a.end(pb.Application_FAILED, "its driver can never start: "+why.Error())
	} else {
		a.sendRefusal(ask, why)
	}
}

func (a *application) sendRefusal(ask int64, why error) {
	a.refused = why
	events := a.events()
	events.Refusals = append(events.Refusals, &pb.Refusal{Ask: ask, Reason: why.Error()})
}

// nextAttempt numbers an attempt that is about to get its app master.
func (a *application) nextAttempt() *pb.Attempt {
	summary := a.record.Application
	summary.Attempt++
	next := &pb.Attempt{Number: summary.Attempt, StartedMs: a.cluster.wall.UnixMilli()}
	a.record.Attempts = append(a.record.Attempts[max(0, len(a.record.Attempts)-keptAttempts+1):], next)
	a.lastSequence, a.refused = 0, nil
	return next
}

// launchMaster stores where a new attempt runs before starting it, so that no later leader starts a second.
func (a *application) launchMaster(booked *scheduler.Container) {
	started, summary := a.nextAttempt(), a.record.Application
	c := a.newContainer(booked)
	started.Container, started.Node, started.Unregistered, c.unsent = c.id(), c.node.name, true, true
	summary.StartedMs = cmp.Or(summary.StartedMs, started.StartedMs)
	a.expectMaster(masterTimeout)
	a.changed()
	a.store(func() {
		switch {
		case !c.tracked():
		case !a.isCurrent(c.attempt()):
			c.exited(&pb.Exit{Container: c.id(), Cause: pb.Exit_CAUSE_APPLICATION_ENDED}, nil)
		default:
			orders := c.node.orders()
			orders.Launches = append(orders.Launches, &pb.MasterLaunch{
				Grant: c.grant(), Spec: a.submission.Master,
				Credentials: &pb.AttemptCredentials{Application: a.id, Attempt: c.attempt(), HadoopCredentials: a.submission.Secrets.GetHadoopCredentials()},
			})
			c.unsent = false
			c.sendKill()
		}
	})
}

// expectMaster ends the attempt unless its app master registers in time.
func (a *application) expectMaster(timeout time.Duration) {
	a.cluster.setAlarm(&a.deadline, timeout, func() {
		if a.clientMode() {
			a.end(pb.Application_FAILED, fmt.Sprintf("its driver, on the machine that submitted it, has died or been cut off for %v", timeout))
			return
		}
		exit := &pb.Exit{Code: 1, Message: fmt.Sprintf("was not in touch with the cluster for %v", timeout)}
		if a.currentAttempt().Unregistered {
			exit.Message = fmt.Sprintf("never registered with the cluster, in %v", timeout)
		}
		if a.submission.AtMostOnce {
			exit.Cause = pb.Exit_CAUSE_LOST // It may be running still.
		}
		a.endAttempt(exit)
	})
}

// waitForMaster says so if the app master is slow to register.
func (a *application) waitForMaster() string {
	if current := a.currentAttempt(); current.GetUnregistered() && a.cluster.since(current.StartedMs) > slowStart {
		return fmt.Sprintf("waiting for its app master to register: it was placed on %s over %v ago, and has %v in all",
			current.Node, conf.Duration(slowStart), conf.Duration(masterTimeout))
	}
	return ""
}

// endAttempt follows the end of an app master that didn't finish its application: with another attempt, or with failure.
func (a *application) endAttempt(exit *pb.Exit) {
	c, current := a.cluster, a.currentAttempt()
	exit = asStopped(current, exit)
	why := masterFailure(current, exit)
	if a.refused != nil && byYARN(a.submission) && exit.OwnFault() { // Its own last lines are of its shutting down.
		why += "\nan ask of its was refused: " + a.refused.Error()
	} else if hint := a.submission.Master.GetFailureHint(); hint != "" && exit.OwnFault() {
		why += "\n" + hint
	}
	current.Exit, current.EndedMs = withoutStderr(exit), c.wall.UnixMilli()
	if failed(current) {
		a.record.Failures++
	} else if a.submission.AtMostOnce && !exit.NeverStarted {
		a.end(pb.Application_FAILED, why+"\nit was submitted to run at most once, so it is not run again; some or all of its work may be done")
		return
	}
	if a.failuresLeft() <= 0 {
		a.end(pb.Application_FAILED, why)
		return
	} else if a.lostTooOften() {
		a.end(pb.Application_FAILED, fmt.Sprintf("%s\nits app master has been lost or stopped %d times in a day", why, maxLossesPerDay))
		return
	}

	a.closeAttempt()
	for _, held := range a.containers.all {
		if !held.wanted() {
			held.kill = nil // This order cuts short the grace of an earlier one.
			held.stop(pb.Exit_CAUSE_APPLICATION_ENDED, "its app master is gone")
		}
	}
	c.scheduler.ClearAsks(a.scheduled)
	var avoided []string
	if exit.Cause == pb.Exit_CAUSE_NODE_FAULT && len(c.nodes.byName) > 1 {
		avoided = []string{current.Node}
	}
	c.scheduler.Avoid(a.scheduled, avoided)
	a.record.Application.Diagnostics, a.progress = abridge.Text(why, maxDiagnostics), nil
	a.setState(pb.Application_PENDING)
	a.store(nil)
	a.askForMaster()
}

func masterFailure(attempt *pb.Attempt, exit *pb.Exit) string {
	how := exit.Summary()
	if exit.Succeeded() {
		how = "exited with status 0 but reported no result; is it a bobbin job, and did it return rather than call os.Exit?"
	}
	text := fmt.Sprintf("the driver (attempt %d, on %s, exit status %d): %s", attempt.Number, attempt.Node, exit.Status(), how)
	if tail := strings.TrimSpace(string(exit.StderrTail)); tail != "" {
		text += "\n" + tail
	}
	return text
}

// closeAttempt lets go of all that was kept for the app master.
func (a *application) closeAttempt() {
	c, ended := a.cluster, Attempt{a.id, a.record.Application.Attempt}
	if a.session != nil && a.over() {
		a.session.close(a.overError())
	} else if a.session != nil {
		a.session.close(ended.overError())
	}
	if !a.keeps(ended.Number) {
		for _, id := range slices.Sorted(maps.Keys(a.exits)) {
			a.acknowledge(id)
		}
		a.exits = nil
	}
	for _, child := range a.children {
		child.endWithParent()
	}
	c.alarms.stop(&a.deadline)
	a.session, a.children = nil, nil
	c.out.EndedAttempts = append(c.out.EndedAttempts, ended)
}

// deliver takes an exit to whoever it concerns: the attempt that it ends, its app master, or nobody.
// reporter is the node that reported it, or nil if this leader concluded it.
func (a *application) deliver(attempt int32, exit *pb.Exit, reporter *node) {
	a.noteOutput(reporter, exit)
	switch {
	case a.ending:
		a.afterEnd(func() { reporter.acknowledge(exit.Container) })
	case !a.mayGoOn(attempt) && (!a.keeps(attempt) || a.wasMaster(exit.Container)):
		reporter.acknowledge(exit.Container)
	case exit.Container == a.currentAttempt().GetContainer():
		a.endAttempt(exit)
		a.cluster.write(func() { reporter.acknowledge(exit.Container) })
	default:
		if a.exits == nil {
			a.exits = map[string]pendingExit{}
		}
		a.exits[exit.Container] = pendingExit{exit, reporter}
		events := a.events()
		events.Exits = append(events.Exits, exit)
	}
}

func (a *application) acknowledge(container string) {
	a.exits[container].reporter.acknowledge(container)
	delete(a.exits, container)
}

// events returns what the app master is sent next. One that isn't registered misses nothing: it catches up when it does.
func (a *application) events() *pb.MasterEvents {
	if a.session == nil {
		return new(pb.MasterEvents)
	}
	return a.session.message(&a.cluster.sends)
}
