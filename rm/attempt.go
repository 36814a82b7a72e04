package rm

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/internal/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	masterAsk = 0
	// How long an app master has to register: in a container, whose files may be large; on the submitter's machine;
	// and there again after its stream broke. A new leader allows the second, as the driver may be slow to notice
	// that the old one has gone silent.
	masterPatience    = 10 * time.Minute
	submitterPatience = time.Minute
	reconnectPatience = 5 * time.Second
	// Attempts that are lost or preempted are free, up to a point.
	maxAttempts = 50
)

// attempt is the state of an application's current app master.
type attempt struct {
	session *MasterSession
	// deadline ends the attempt while it has no session.
	deadline alarm
	// exits have yet to be acknowledged by the app master.
	exits        map[string]pendingExit
	lastSequence int64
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

func (a *application) isCurrent(attempt int32) bool {
	return !a.ending && !a.sessionStopped() && attempt > 0 && a.currentAttempt().GetNumber() == attempt
}

// attemptOf returns the application whose current attempt id names.
func (l *leader) attemptOf(id *pb.Identity) (*application, error) {
	switch a := l.applications[id.Application]; {
	case a == nil:
		return nil, status.Errorf(codes.FailedPrecondition, "the cluster doesn't remember %s", id.Application)
	case a.over():
		return nil, a.overError()
	case a.ending:
		return nil, status.Errorf(codes.Unavailable, "%s is ending", a.id)
	case !a.isCurrent(id.Attempt):
		return nil, attemptOver(a.id, id.Attempt)
	default:
		return a, nil
	}
}

func attemptOver(application string, attempt int32) error {
	return status.Errorf(codes.FailedPrecondition, "attempt %d of %s is over, and another takes its place", attempt, application)
}

func masterAskOf(submission *pb.Submission) scheduler.Ask {
	return scheduler.Ask{Shape: resource.FromProto(submission.MasterResources), Count: 1, Master: true}
}

func (l *leader) askForMaster(a *application) {
	if err := l.scheduler.SetAsk(a.scheduled, masterAsk, masterAskOf(a.submission)); err != nil {
		l.refuseAsk(a, masterAsk, err)
	}
}

// nextAttempt numbers an attempt that is about to get its app master's container.
func (a *application) nextAttempt() *pb.Attempt {
	summary := a.record.Application
	summary.Attempt++
	next := &pb.Attempt{Number: summary.Attempt, StartedMs: time.Now().UnixMilli()}
	a.record.Attempts, a.lastSequence = append(a.record.Attempts, next), 0
	return next
}

// launchMaster stores where the attempt runs before starting it, so that no later leader starts a second.
func (l *leader) launchMaster(a *application, c *container) {
	summary, cluster, keys, spec := a.record.Application, l.cluster(), l.directory.Keys, a.submission.Master
	if summary.StartedMs == 0 {
		summary.StartedMs = time.Now().UnixMilli()
	}
	id := a.attemptIdentity()
	l.expectMaster(a, masterPatience)
	a.changed()
	l.term.Write(func() {
		go func() {
			credentials, err := l.attemptCredentials(id, cluster, keys)
			l.do(func() {
				switch {
				case a.containers[c.id] != c:
				case a.ending:
					l.exited(c, &pb.Exit{Container: c.id, Cause: pb.Exit_CAUSE_APPLICATION_ENDED}, nil)
				case err != nil:
					l.exited(c, &pb.Exit{Container: c.id, Cause: pb.Exit_CAUSE_LAUNCH_FAILED, Message: err.Error()}, nil)
				default:
					launch := &pb.MasterLaunch{Grant: c.grant(), Spec: spec, Credentials: credentials}
					c.node.order(func(orders *pb.NodeOrders) { orders.Launches = append(orders.Launches, launch) })
					c.unsent = false
					if c.kill != nil {
						c.sendKill()
					}
				}
			})
		}()
	}, store.PutApplication(a.record))
}

func (l *leader) cluster() *pb.Cluster { return l.authority.Cluster(l.directory.Addresses()) }

func (a *application) attemptIdentity() *pb.Identity {
	summary := a.record.Application
	return &pb.Identity{Kind: pb.Identity_KIND_ATTEMPT, User: summary.User, Application: a.id, Attempt: summary.Attempt}
}

// attemptCredentials makes a key pair, which is too slow for the loop.
func (m *manager) attemptCredentials(id *pb.Identity, cluster *pb.Cluster, keys *auth.Keyring) (*pb.AttemptCredentials, error) {
	id.Serial = m.store.Cluster()
	certificate, err := m.authority.ApplicationCertificate(id.Application)
	return &pb.AttemptCredentials{
		Format: auth.Format, Cluster: cluster, Application: id.Application, Attempt: id.Attempt,
		Token: keys.Sign(id).String(), Certificate: certificate,
	}, err
}

// expectMaster ends the attempt unless its app master registers in time.
func (l *leader) expectMaster(a *application, patience time.Duration) {
	a.deadline.set(l, patience, func() {
		if a.clientMode() {
			l.end(a, pb.Application_FAILED, fmt.Sprintf("its driver, on the machine that submitted it, has died or been cut off for %v", patience))
			return
		}
		exit := &pb.Exit{Code: 1, Message: fmt.Sprintf("was not in touch with the cluster for %v", patience)}
		if a.submission.AtMostOnce {
			exit.Cause = pb.Exit_CAUSE_LOST // It may be running still.
		}
		l.endAttempt(a, exit)
	})
}

// endAttempt follows the end of an app master that didn't finish its application: with another attempt, or with failure.
func (l *leader) endAttempt(a *application, exit *pb.Exit) {
	current := a.currentAttempt()
	exit = asStopped(current, exit)
	why := masterFailure(current, exit)
	if a.submission.Master.GetYarn() != nil && exit.OwnFault() {
		why += "\n" + yarnwire.TracebackHint(a.id)
	}
	current.Exit = withoutStderr(exit)
	if exit.OwnFault() || exit.Succeeded() {
		a.record.Failures++
	} else if a.submission.AtMostOnce && !exit.NeverStarted {
		l.end(a, pb.Application_FAILED, why+"\nit was submitted to run at most once, so it is not run again; some or all of its work may be done")
		return
	}
	if a.record.Failures >= max(1, a.submission.MaxAttempts) || current.Number >= maxAttempts {
		l.end(a, pb.Application_FAILED, why)
		return
	}
	l.closeAttempt(a)
	for _, c := range a.containers {
		c.kill = nil // This order cuts short the grace of an earlier one.
		c.stop(pb.Exit_CAUSE_APPLICATION_ENDED, "its app master is gone")
	}
	l.scheduler.ClearAsks(a.scheduled)
	if exit.Cause == pb.Exit_CAUSE_NODE_FAULT && len(l.nodes) > 1 {
		l.scheduler.Avoid(a.scheduled, []string{current.Node})
	} else {
		l.scheduler.Avoid(a.scheduled, nil)
	}
	a.record.Application.Diagnostics, a.progress = shorten(why, maxDiagnostics), nil
	l.setState(a, pb.Application_PENDING)
	l.term.Write(nil, store.PutApplication(a.record))
	l.askForMaster(a)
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
func (l *leader) closeAttempt(a *application) {
	number := a.record.Application.Attempt
	if a.session != nil && a.over() {
		a.session.Events.Close(a.overError())
	} else if a.session != nil {
		a.session.Events.Close(attemptOver(a.id, number))
	}
	for id := range a.exits {
		a.acknowledge(id)
	}
	a.deadline.stop()
	a.session, a.exits = nil, nil
	l.endChildren(a)
	go func() {
		if err := l.blobs.Seal(context.Background(), blobs.History(a.id, number)); err != nil {
			l.log.Warn("an event log couldn't be copied to the other managers", zap.String("application", a.id), zap.Error(err))
		}
	}()
}

// report passes an exit on to the app master. The reporter keeps it until the app master has acknowledged it.
func (a *application) report(exit *pb.Exit, reporter *node) {
	if a.exits == nil {
		a.exits = map[string]pendingExit{}
	}
	a.exits[exit.Container] = pendingExit{exit, reporter}
	a.tell(func(events *pb.MasterEvents) { events.Exits = append(events.Exits, exit) })
}

func (a *application) acknowledge(container string) {
	a.exits[container].reporter.acknowledge(container)
	delete(a.exits, container)
}

// tell adds to what the app master is sent next, if it is connected.
func (a *application) tell(add func(*pb.MasterEvents)) {
	if a.session != nil {
		a.session.Events.Put(add)
	}
}
