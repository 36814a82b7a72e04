package cluster

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// registry is the applications that the cluster remembers, live or ended.
type registry struct {
	byNumber map[ids.Application]*application
	// states counts those of byNumber, by pb.Application_State.
	states [5]int32
	views  views[ApplicationView]

	// byKey also has the submissions that are on their way to etcd, whose ids are in storing.
	byKey        map[submissionKey]*application
	storing      map[ids.Application]bool
	lastSequence int32

	// loads has no entry for a user with no live application.
	loads map[string]*userLoad
	// drivers has the live application of each watched driver that has one.
	drivers map[driverKey]*application
	ended   endedApplications
	// forgotten is what was used by the applications that are no longer remembered.
	forgotten ledger
}

func newRegistry(forgotten []*pb.Usage) registry {
	return registry{
		byNumber: map[ids.Application]*application{}, byKey: map[submissionKey]*application{}, storing: map[ids.Application]bool{},
		loads: map[string]*userLoad{}, drivers: map[driverKey]*application{}, forgotten: newLedger(forgotten...),
		views: views[ApplicationView]{tree: newTree(func(a, b ApplicationView) bool { return a.Number.Compare(b.Number) < 0 })},
	}
}

// get returns nil for an id that is unknown or malformed.
func (r *registry) get(id string) *application {
	number, _ := ids.ParseApplication(id)
	return r.byNumber[number]
}

// container reads an id, and returns its container or nil. A malformed id is no application's.
func (r *registry) container(text string) (ids.Container, *container) {
	id, _ := ids.ParseContainer(text)
	return id, r.byNumber[id.Application].container(id)
}

func (r *registry) remember(a *application) {
	r.byNumber[a.number], r.byKey[a.submissionKey()] = a, a
	r.states[a.record.Application.State]++
	r.views.touch(a)
}

func (r *registry) forget(a *application) {
	delete(r.byNumber, a.number)
	delete(r.byKey, a.submissionKey())
	r.states[a.record.Application.State]--
	r.views.tree.Delete(ApplicationView{Number: a.number})
}

// live returns those that have not ended, oldest first.
func (r *registry) live() []*application {
	var live []*application
	for _, a := range r.byNumber {
		if !a.over() {
			live = append(live, a)
		}
	}
	slices.SortFunc(live, oldestFirst)
	return live
}

func oldestFirst(a, b *application) int { return a.number.Compare(b.number) }

func (c *Cluster) recoverApplications(stored *records.State) error {
	for _, record := range stored.Applications {
		id := record.Application.GetId()
		number, err := ids.ParseApplication(id)
		if err != nil {
			return fmt.Errorf("read a stored application: %w", err)
		}
		a := &application{cluster: c, id: id, number: number, record: record, submission: stored.Submissions[id], checkpoint: stored.Checkpoints[id]}
		if c.applications.remember(a); a.over() {
			c.applications.ended.add(a)
		} else if a.submission == nil {
			return fmt.Errorf("%s is stored without its submission", id)
		}
	}
	for _, a := range c.applications.live() { // In order, so that each queue keeps its own.
		a.chargeUser(1)
		a.activate()
		// It may have got further than its records say.
		if (a.submission.AtMostOnce || a.submission.TasksAtMostOnce) && a.number.Cluster < c.config.RestoredMs {
			a.end(pb.Application_FAILED, "the cluster was restored from a snapshot, and it runs at most once; some or all of its work may be done")
		}
	}
	return nil
}

// Target is an application, as named by a user. A Request that has one fails unless they may manage it.
type Target struct {
	User        *pb.User
	Application string
}

func (t Target) find(c *Cluster) (*application, error) {
	number, err := ids.ParseApplication(t.Application)
	if err != nil {
		return nil, invalid.Err(err)
	}
	a := c.applications.byNumber[number]
	if a == nil {
		return nil, status.Errorf(codes.NotFound, "there is no application %s; `bobbin app list` shows those that the cluster remembers", t.Application)
	}
	switch summary := a.record.Application; {
	case mayManage(t.User, summary, a.record.Submitter, c.scheduler.Config()):
		return a, nil
	case t.User.Narrow:
		return nil, status.Errorf(codes.PermissionDenied, "%s belongs to %s, and Hadoop's clients reach only their user's applications; administrators use `bobbin app`", a.id, summary.User)
	default:
		return nil, status.Errorf(codes.PermissionDenied, "%s belongs to %s; only they and the administrators of queue %s may do that", a.id, summary.User, summary.Queue)
	}
}

// mayManage reports whether user may see an application's settings and logs, and kill it.
func mayManage(user *pb.User, a *pb.Application, submitter string, queues scheduler.Config) bool {
	return user.Admin || user.Name == a.User || user.Name == submitter || !user.Narrow && queues.MayAdminister(user.Name, user.Groups, a.Queue)
}
