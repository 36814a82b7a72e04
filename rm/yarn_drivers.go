package rm

import (
	"context"
	"fmt"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

// A client-mode Spark driver tells YARN that it has succeeded whenever its session stops, even on its way out with an
// error. So bobbin's client watches the driver's process and reports on it, and an application whose submission names
// such a driver ends as that does. In between it is RUNNING, and holds no container. It does keep its place in its
// queue and its files on the nodes, so it waits only for rm.driverLinger.

type driverKey struct{ submitter, driver string }

// watchedDrivers has the live application of each driver that has one.
type watchedDrivers map[driverKey]*application

func (a *application) sessionStopped() bool { return a.record.SessionStoppedMs != 0 }

// watchDriver follows an application's activation.
func (l *leader) watchDriver(a *application) {
	key := driverKey{a.record.Submitter, a.submission.GetDriver()}
	if key.driver == "" {
		return
	}
	// A program that goes on to another session has come through the one before.
	if earlier := l.drivers[key]; earlier != nil && earlier.sessionStopped() {
		l.end(earlier, pb.Application_SUCCEEDED, "its program went on to "+a.id)
	}
	l.drivers[key] = a
	a.afterEnd(func() {
		if l.drivers[key] == a {
			delete(l.drivers, key)
		}
	})
	if a.sessionStopped() {
		l.expectDriver(a)
	}
}

func (l *leader) expectDriver(a *application) {
	a.deadline.set(l, submitterPatience, func() {
		l.end(a, pb.Application_FAILED, fmt.Sprintf("its session stopped, and then its driver was killed or cut off for %v, so its exit status is unknown", submitterPatience))
	})
}

// stopSession takes the place of a watched driver's success. It reports false for any other caller.
func (l *leader) stopSession(master *pb.Identity) bool {
	a := l.applications[master.Application]
	if a != nil && a.sessionStopped() {
		return true // A repeat of a call whose answer was lost.
	}
	if a == nil || a.submission.GetDriver() == "" || !a.isCurrent(master.Attempt) {
		return false
	}
	a.record.SessionStoppedMs = time.Now().UnixMilli()
	a.record.Application.Diagnostics = "its session has stopped, and it will end as its program does"
	l.closeAttempt(a)
	l.scheduler.ClearAsks(a.scheduled)
	for _, c := range a.containers {
		if !c.booked.Master() {
			c.stop(pb.Exit_CAUSE_APPLICATION_ENDED, "its session has stopped")
		}
	}
	for _, n := range a.nodes {
		n.applications[a] = false
		l.reviewDrain(n)
	}
	l.expectDriver(a)
	a.changed()
	l.term.Write(nil, store.PutApplication(a.record))
	return true
}

func (s applicationService) ReportDriver(ctx context.Context, report *pb.DriverReport) (*pb.Empty, error) {
	user, err := s.m.user(ctx)
	if err != nil {
		return nil, err
	}
	return await(ctx, s.m, func(l *leader, answer func(*pb.Empty, error)) {
		a := l.drivers[driverKey{user.Name, report.Driver}]
		if a != nil && !a.ending {
			l.hearDriver(a, report)
		}
		if a != nil && a.ending {
			a.afterEnd(func() { answer(&pb.Empty{}, nil) })
		} else {
			answer(&pb.Empty{}, nil)
		}
	})
}

func (l *leader) hearDriver(a *application, report *pb.DriverReport) {
	switch linger := l.config.DriverLinger; {
	case report.Failure != "":
		l.end(a, pb.Application_FAILED, report.Failure)
	case report.Exited:
		l.end(a, pb.Application_SUCCEEDED, "")
	case !a.sessionStopped():
	case time.Since(time.UnixMilli(a.record.SessionStoppedMs)) > linger.Std():
		l.end(a, pb.Application_SUCCEEDED, fmt.Sprintf("its program was still running %v after it stopped its session; what it does since is not recorded", linger))
	default:
		l.expectDriver(a)
	}
}
