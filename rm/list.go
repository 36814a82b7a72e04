package rm

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/queueedit"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	maxPage = 1000
	// A listing looks at this many things or more in one turn on the loop.
	listStride         = 100
	longestListingTurn = 10 * time.Millisecond
)

// listing is what an application is found by. The loop keeps these in a tree that it can copy at no cost, and a search
// reads its own copy elsewhere.
type listing struct {
	number ids.Application
	// application is for the loop alone, but for its id.
	application       *application
	state             pb.Application_State
	user, queue, kind string
	tags              []string
	// searched is its id and its name, in lower case.
	searched string
}

func newListings() *btree.BTreeG[listing] {
	return btree.NewBTreeGOptions(func(a, b listing) bool { return a.number.Compare(b.number) < 0 }, btree.Options{NoLocks: true})
}

// list follows a change of state or queue.
func (l *leader) list(a *application) {
	s := a.record.Application
	l.byAge.Set(listing{a.number, a, s.State, s.User, s.Queue, s.Type, s.Tags, a.id + "\n" + strings.ToLower(s.Name)})
}

func (s applicationService) List(ctx context.Context, request *pb.ListApplications) (*pb.ApplicationList, error) {
	user, err := s.m.user(ctx)
	if err != nil {
		return nil, err
	}
	after := ids.Application{Cluster: math.MaxInt64}
	if request.After != "" {
		if after, err = ids.ParseApplication(request.After); err != nil {
			return nil, invalid(err)
		}
	}
	listings, err := query(ctx, s.m, func(l *leader) (*btree.BTreeG[listing], error) { return l.byAge.Copy(), nil })
	if err != nil {
		return nil, err
	}
	inQueue, err := s.m.queueFilter(ctx, scheduler.CleanPath(request.Queue), listings)
	if err != nil {
		return nil, err
	}
	limit, matches := min(int(cmp.Or(max(request.Limit, 0), maxPage)), maxPage), applicationFilter(request)
	list := new(pb.ApplicationList)
	var found []*application
	listings.Descend(listing{number: after}, func(a listing) bool {
		if a.number == after || !inQueue(a.queue) || !matches(a) {
			return true
		}
		if len(found) == limit {
			list.Next = found[limit-1].id
			return false
		}
		found = append(found, a.application)
		return true
	})
	list.Applications, err = inTurns(ctx, s.m, found, func(l *leader, a *application) *pb.Application { return l.listed(user, a) })
	return list, err
}

// inTurns has the loop look at each thing, a few in each turn so that it never stalls scheduling.
func inTurns[T, View any](ctx context.Context, m *manager, things []T, look func(*leader, T) View) ([]View, error) {
	views := make([]View, 0, len(things))
	for len(views) < len(things) {
		asked := time.Now()
		// The loop may run this after ctx has ended, when views is no longer used.
		_, err := query(ctx, m, func(l *leader) (struct{}, error) {
			// On a busy loop a turn is as long as the wait for it, or a hundred waits would add up to seconds.
			least, until := len(views)+listStride, time.Now().Add(min(time.Since(asked), longestListingTurn))
			for len(views) < len(things) && (len(views) < least || time.Now().Before(until)) {
				views = append(views, look(l, things[len(views)]))
			}
			return struct{}{}, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return views, nil
}

// queueFilter tells whether a path is in or below the queue that name stands for. Today's queues come first, as they do
// for a submission; then those that are gone but for their ended applications.
func (m *manager) queueFilter(ctx context.Context, name string, listings *btree.BTreeG[listing]) (func(path string) bool, error) {
	if name == "" || name == scheduler.Root {
		return func(string) bool { return true }, nil
	}
	paths, err := query(ctx, m, func(l *leader) ([]string, error) { return l.scheduler.Paths(), nil })
	if err != nil {
		return nil, err
	}
	found, err := queueedit.Find(name, paths)
	if err != nil {
		known := map[string]bool{}
		for _, path := range paths {
			known[path] = true
		}
		for a := range listings.Scan {
			for path := a.queue; !known[path]; path = scheduler.ParentPath(path) {
				known[path] = true
			}
		}
		if found, err = queueedit.Find(name, slices.Collect(maps.Keys(known))); err != nil {
			return nil, status.Error(codes.NotFound, err.Error())
		}
	}
	// What ran in a queue etl that is gone has no other name, even if etl is now short for prod.etl.
	return func(path string) bool {
		return strings.HasPrefix(path+".", found+".") || strings.HasPrefix(path+".", name+".")
	}, nil
}

func applicationFilter(request *pb.ListApplications) func(listing) bool {
	search := strings.ToLower(request.Search)
	anyOf := func(wanted []string, have ...string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(have, func(text string) bool {
			return slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, text) })
		})
	}
	return func(a listing) bool {
		return (len(request.States) == 0 || slices.Contains(request.States, a.state)) &&
			(request.User == "" || request.User == a.user) &&
			anyOf(request.Types, a.kind) && anyOf(request.Tags, a.tags...) && strings.Contains(a.searched, search)
	}
}

// listed shows everyone who uses the cluster and how much, but what a job says of itself only to those who may manage it.
func (l *leader) listed(user *pb.User, a *application) *pb.Application {
	view := l.summary(a)
	if !l.mayManage(user, a) {
		view.Diagnostics, view.Engine, view.Progress, view.TrackingUrl, view.MasterHost, view.MasterPort = "", "", nil, "", "", 0
	}
	return view
}
