package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// ApplicationView is an application in a Listing.
type ApplicationView struct {
	*pb.Application
	Number    ids.Application
	submitter string
	meter     usageMeter
}

// Listing is every application that the cluster remembers, as of one moment. It is for one goroutine at a time.
type Listing struct {
	// Applications are in order of age.
	Applications *btree.BTreeG[ApplicationView]
	queues       scheduler.Config
	forgotten    ledger
	now          time.Duration
	wall         time.Time
}

// ListApplications asks for a Listing.
type ListApplications struct{ Call[Listing] }

func (e *ListApplications) apply(c *Cluster) error {
	c.applications.views.whenFresh(func(tree *btree.BTreeG[ApplicationView]) {
		e.finish(c, Listing{tree, c.scheduler.Config(), ledger{c.applications.forgotten.Copy()}, c.now, c.wall}, nil)
	})
	return nil
}

// ShownTo shows everyone who uses the cluster and how much, but what a job says of itself only to those who may manage it.
// The result must not be changed.
func (l Listing) ShownTo(user *pb.User, a ApplicationView) *pb.Application {
	view := a.Application
	if !view.State.Ended() {
		view = proto.CloneOf(view)
		a.meter.charge(view, l.now)
	}
	if mayManage(user, view, a.submitter, l.queues) {
		return view
	}
	view = proto.CloneOf(view)
	view.Diagnostics, view.Engine, view.Progress, view.TrackingUrl, view.MasterHost, view.MasterPort = "", "", nil, "", "", 0
	view.TokenWarning = ""
	return view
}

func (a *application) staleMark() *bool { return &a.stale }

func (a *application) view() (ApplicationView, bool) {
	view := ApplicationView{a.record.Application, a.number, a.record.Submitter, a.meter}
	if !a.over() || a.meter.containers > 0 {
		view.Application = a.summary()
	}
	return view, a.cluster.applications.byNumber[a.number] == a
}

// summary is the application as users see it.
func (a *application) summary() *pb.Application {
	view := proto.CloneOf(a.record.Application)
	view.Containers, view.Progress = a.meter.containers, a.progress
	if a.live() {
		view.Used = a.cluster.scheduler.AppUsage(a.scheduled).Used.Proto()
	}
	return view
}

// GetApplication asks for one application. With Why it has Waiting, and with Details those, whose Conf is yet to be redacted.
type GetApplication struct {
	Call[ApplicationReport]
	Target
	Why, Details bool
	// UpToNow counts the containers that still run in the seconds that it has used. Those then differ at every call.
	UpToNow bool
}

// ApplicationReport is the caller's own.
type ApplicationReport struct {
	*pb.Application
	Submitter string
	// Files are those of a live application's submission.
	Files []*pb.LocalResource
}

func (e *GetApplication) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	view := a.summary()
	if e.Why && a.live() {
		view.Waiting = cmp.Or(c.scheduler.Why(a.scheduled), a.waitForMaster())
	}
	if e.UpToNow && !a.over() {
		a.meter.charge(view, c.now)
	}
	if e.Details {
		view.Details = a.details()
	}
	return e.answer(c, ApplicationReport{view, a.record.Submitter, a.submission.GetFiles()})
}

func (a *application) details() *pb.ApplicationDetails {
	details := &pb.ApplicationDetails{Conf: a.record.Conf, Ended: a.record.Ended, Memory: a.record.Memory, Running: a.containers.views()}
	if !a.over() {
		details.Conf, details.Ended = a.submission.Conf, slices.Clone(a.ended)
	}
	for _, attempt := range a.record.Attempts {
		details.Attempts = append(details.Attempts, proto.CloneOf(attempt))
	}
	return details
}
