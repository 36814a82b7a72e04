package rm

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	maxPage = 1000
	// A listing looks at this many things in one turn on the loop, so that it never stalls scheduling.
	listStride = 250
)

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
	limit, matches := min(int(cmp.Or(max(request.Limit, 0), maxPage)), maxPage), applicationFilter(request)
	list := new(pb.ApplicationList)
	for more := true; more && list.Next == ""; {
		// The loop may run this after ctx has ended, when list is no longer used.
		more, err = query(ctx, s.m, func(l *leader) (more bool, _ error) {
			work := 0
			l.byAge.Descend(&application{number: after}, func(a *application) bool {
				if a.number != after && matches(a.record.Application) {
					if len(list.Applications) == limit {
						list.Next = list.Applications[limit-1].Id
						return false
					}
					list.Applications, work = append(list.Applications, l.listed(user, a)), work+8
				}
				after, work = a.number, work+1
				more = work >= 8*listStride
				return !more
			})
			return more, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

func applicationFilter(request *pb.ListApplications) func(*pb.Application) bool {
	queue, search := scheduler.CleanPath(request.Queue), strings.ToLower(request.Search)
	anyOf := func(wanted []string, have ...string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(have, func(text string) bool {
			return slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, text) })
		})
	}
	return func(a *pb.Application) bool {
		return (len(request.States) == 0 || slices.Contains(request.States, a.State)) &&
			(request.User == "" || request.User == a.User) &&
			(queue == "" || queue == scheduler.Root || strings.HasPrefix(a.Queue+".", queue+".")) &&
			anyOf(request.Types, a.Type) && anyOf(request.Tags, a.Tags...) &&
			(search == "" || strings.Contains(a.Id, search) || strings.Contains(strings.ToLower(a.Name), search))
	}
}

// listed shows everyone who uses the cluster and how much, but what a job says of itself only to those who may manage it.
func (l *leader) listed(user *pb.User, a *application) *pb.Application {
	view := l.summary(a)
	if !l.mayManage(user, a) {
		view.Diagnostics, view.Progress, view.TrackingUrl, view.MasterHost, view.MasterPort = "", nil, "", "", 0
	}
	return view
}
