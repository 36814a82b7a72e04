package api

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/queues"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// List returns a page of applications, newest first.
func (s Applications) List(ctx context.Context, request *pb.ListApplications) (*pb.ApplicationList, error) {
	user, err := s.Callers.User(ctx)
	if err != nil {
		return nil, err
	}
	after := ids.Application{Cluster: math.MaxInt64}
	if request.After != "" {
		if after, err = ids.ParseApplication(request.After); err != nil {
			return nil, invalid.Err(err)
		}
	}
	listing, err := leader.Ask(ctx, s.Role, new(cluster.ListApplications))
	if err != nil {
		return nil, err
	}
	inQueue, err := s.queueFilter(ctx, scheduler.CleanPath(request.Queue), listing)
	if err != nil {
		return nil, err
	}
	limit, matches := min(int(cmp.Or(max(request.Limit, 0), MaxPage)), MaxPage), applicationFilter(request)
	list := new(pb.ApplicationList)
	listing.Applications.Descend(cluster.ApplicationView{Number: after}, func(a cluster.ApplicationView) bool {
		if a.Number == after || !inQueue(a.Queue) || !matches(a.Application) {
			return true
		}
		if len(list.Applications) == limit {
			list.Next = list.Applications[limit-1].Id
			return false
		}
		list.Applications = append(list.Applications, listing.ShownTo(user, a))
		return true
	})
	return list, nil
}

// All returns every application, for any user, to be counted. None may be shown or changed.
func (s Applications) All(ctx context.Context) (iter.Seq[cluster.ApplicationView], error) {
	if _, err := s.Callers.User(ctx); err != nil {
		return nil, err
	}
	listing, err := leader.Ask(ctx, s.Role, new(cluster.ListApplications))
	if err != nil {
		return nil, err
	}
	return listing.Applications.Scan, nil
}

// queueFilter tells whether a path is in or below the queue that name stands for. Today's queues come first, as they do
// for a submission; then those that are gone but for their ended applications.
func (s Applications) queueFilter(ctx context.Context, name string, listing cluster.Listing) (func(path string) bool, error) {
	if name == "" || name == scheduler.Root {
		return func(string) bool { return true }, nil
	}
	current, err := leader.Ask(ctx, s.Role, &cluster.GetQueues{Paths: true})
	if err != nil {
		return nil, err
	}
	found, err := queues.Find(name, current.Paths)
	if err != nil {
		known := map[string]bool{}
		for _, path := range current.Paths {
			known[path] = true
		}
		for a := range listing.Applications.Scan {
			for path := a.Queue; !known[path]; path = scheduler.ParentPath(path) {
				known[path] = true
			}
		}
		if found, err = queues.Find(name, slices.Collect(maps.Keys(known))); err != nil {
			return nil, status.Error(codes.NotFound, err.Error())
		}
	}
	// What ran in a queue etl that is gone has no other name, even if etl is now short for prod.etl.
	return func(path string) bool {
		return strings.HasPrefix(path+".", found+".") || strings.HasPrefix(path+".", name+".")
	}, nil
}

func applicationFilter(request *pb.ListApplications) func(*pb.Application) bool {
	search := strings.ToLower(request.Search)
	anyOf := func(wanted []string, have ...string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(have, func(text string) bool {
			return slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, text) })
		})
	}
	return func(a *pb.Application) bool {
		return (len(request.States) == 0 || slices.Contains(request.States, a.State)) && (request.User == "" || request.User == a.User) &&
			anyOf(request.Types, a.Type) && anyOf(request.Tags, a.Tags...) &&
			(strings.Contains(a.Id, search) || strings.Contains(strings.ToLower(a.Name), search))
	}
}

// GetUsage sums what applications have used, for any user.
func (s Applications) GetUsage(ctx context.Context, request *pb.UsageRequest) (*pb.UsageReport, error) {
	if _, err := s.Callers.User(ctx); err != nil {
		return nil, err
	}
	for _, month := range []string{request.From, request.To} {
		if _, err := time.Parse(cluster.MonthLayout, month); err != nil && month != "" {
			return nil, invalid.Errorf("%.40q is not a month; write it as 2027-01", month)
		}
	}
	if request.To != "" && request.From > request.To {
		return nil, invalid.Errorf("the first month, %s, is after the last, %s", request.From, request.To)
	}
	if !slices.Contains([]string{"", "user", "queue"}, request.By) {
		return nil, invalid.Errorf("usage is summed by user or by queue, not by %.40q", request.By)
	}
	listing, err := leader.Ask(ctx, s.Role, new(cluster.ListApplications))
	if err != nil {
		return nil, err
	}
	return listing.Usage(request), nil
}
