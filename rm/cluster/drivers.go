package cluster

import (
	"fmt"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

// A client-mode Spark driver tells YARN that it has succeeded whenever its session stops, even on its way out with an
// error. So bobbin's client watches the driver's process and reports on it, and an application whose submission names
// such a driver ends as that does. In between it is RUNNING, and holds no container. It does keep its place in its
// queue and its files on the nodes, so it waits only for rm.driverLinger.

type driverKey struct{ submitter, driver string }

func (a *application) sessionStopped() bool { return a.record.SessionStoppedMs != 0 }

func (a *application) watchDriver() {
	drivers, key := a.cluster.applications.drivers, driverKey{a.record.Submitter, a.submission.Driver}
	if key.driver == "" {
		return
	}
	// A program that goes on to another session has come through the one before.
	if earlier := drivers[key]; earlier != nil && earlier.sessionStopped() {
		earlier.end(pb.Application_SUCCEEDED, "its program went on to "+a.id)
	}
	drivers[key] = a
	a.afterEnd(func() {
		if drivers[key] == a {
			delete(drivers, key)
		}
	})
}

func (a *application) expectDriver() {
	a.cluster.setAlarm(&a.deadline, submitterTimeout, func() {
		a.end(pb.Application_FAILED, fmt.Sprintf("its session stopped, and then its driver was killed or cut off for %v, so its exit status is unknown", submitterTimeout))
	})
}

// stopSession takes the place of a watched driver's success. It reports false for any other caller.
func (a *application) stopSession(attempt int32) bool {
	if a.sessionStopped() {
		return true // It is a repeat of a call whose answer was lost.
	}
	if a.submission.GetDriver() == "" || !a.isCurrent(attempt) {
		return false
	}
	a.record.SessionStoppedMs = a.cluster.wall.UnixMilli()
	a.record.Application.Diagnostics = "its session has stopped, and it will end as its program does"
	a.closeAttempt()
	a.cluster.scheduler.ClearAsks(a.scheduled)
	for _, c := range a.containers.all {
		if !c.master {
			c.stop(pb.Exit_CAUSE_APPLICATION_ENDED, "its session has stopped")
		}
	}
	for _, n := range a.nodes {
		n.doneWith(a)
	}
	a.expectDriver()
	a.changed()
	a.store(nil)
	return true
}

// ReportDriver is what a user's client has seen of a watched driver. If that ends an application, it waits for that to be stored.
type ReportDriver struct {
	Call[Done]
	User   string
	Report *pb.DriverReport
}

func (e *ReportDriver) apply(c *Cluster) error {
	a := c.applications.drivers[driverKey{e.User, e.Report.Driver}]
	switch linger := c.config.DriverLinger; {
	case a == nil || a.ending:
	case e.Report.Failure != "":
		a.end(pb.Application_FAILED, e.Report.Failure)
	case e.Report.Exited:
		a.end(pb.Application_SUCCEEDED, "")
	case !a.sessionStopped():
	case c.since(a.record.SessionStoppedMs) > linger:
		a.end(pb.Application_SUCCEEDED, fmt.Sprintf("its program was still running %v after it stopped its session; what it does since is not recorded", conf.Duration(linger)))
	default:
		a.expectDriver()
	}
	if a == nil || !a.ending {
		return e.answer(c, Done{})
	}
	a.afterEnd(func() { e.finish(c, Done{}, nil) })
	return nil
}
