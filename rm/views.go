package rm

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
)

const maxShownContainers = 1000

// summary returns the application as users see it. It shares nothing that the loop will change.
func (l *leader) summary(a *application) *pb.Application {
	view := proto.CloneOf(a.record.Application)
	view.Containers, view.Progress = int32(len(a.containers)), a.progress
	if a.scheduled != nil && !a.ending {
		view.Used = l.scheduler.AppUsage(a.scheduled).Used.Proto()
	}
	return view
}

func (l *leader) why(a *application) string {
	if a.scheduled == nil || a.ending {
		return ""
	}
	return l.scheduler.Why(a.scheduled)
}

// details leaves it to the caller to hide the settings' secrets, which is too slow for the loop.
func (l *leader) details(a *application) *pb.ApplicationDetails {
	details := &pb.ApplicationDetails{Conf: a.record.Conf, Ended: a.record.Ended, Memory: a.record.Memory, Running: l.containerViews(a.containers)}
	if !a.over() {
		details.Conf, details.Ended = a.submission.Conf, slices.Clone(a.ended)
	}
	for _, attempt := range a.record.Attempts {
		details.Attempts = append(details.Attempts, proto.CloneOf(attempt))
	}
	return details
}

func (l *leader) containerViews(containers map[string]*container) []*pb.Container {
	var views []*pb.Container
	for _, c := range containers {
		if views = append(views, c.view(l)); len(views) == maxShownContainers {
			break
		}
	}
	slices.SortFunc(views, func(a, b *pb.Container) int { return cmp.Compare(a.Id, b.Id) })
	return views
}

func (c *container) view(l *leader) *pb.Container {
	return &pb.Container{
		Id: c.id, Node: c.node.name, Resources: c.booked.Shape().Proto(), GrantedMs: l.began.Add(c.since).UnixMilli(),
		DiskBytes: c.node.status.GetDiskBytes()[c.id],
	}
}

// roster returns how many nodes are not lost, and the most of each resource that one has.
// Every app master is told, so the answer is kept until a node changes.
func (l *leader) roster() (int32, *pb.Resources) {
	if l.largestNode == nil {
		l.liveNodes, l.largestNode = 0, &pb.Resources{Named: map[string]int64{}}
		for _, n := range l.nodes {
			if n.removed() {
				continue
			}
			if !n.lost() {
				l.liveNodes++
			}
			largest, capacity := l.largestNode, resource.FromProto(n.record.Capacity)
			largest.Cores, largest.MemoryMib = max(largest.Cores, capacity.Cores), max(largest.MemoryMib, capacity.MemoryMiB)
			for name, count := range capacity.Named {
				largest.Named[name] = max(largest.Named[name], count)
			}
		}
	}
	return l.liveNodes, l.largestNode
}

// slowReport is an application's word that a node ran its tasks slowly.
type slowReport struct {
	application, message string
	at                   time.Time
}

func (n *node) reportSlow(report slowReport) {
	const kept = 5
	n.slow = slices.DeleteFunc(n.slow, func(r slowReport) bool { return r.application == report.application })
	n.slow = append(n.slow[max(0, len(n.slow)-kept+1):], report)
}

func (l *leader) nodeView(n *node) *pb.Node {
	view := &pb.Node{
		Name: n.name, State: n.state(), Containers: int32(len(n.containers)),
		Capacity: n.record.Capacity, Used: l.scheduler.NodeUsage(n.scheduled).Used.Proto(),
		Labels: n.labels(), Exclusive: n.record.Exclusive, Endpoint: n.record.Endpoint,
		Reason: n.scheduled.Spec().Unschedulable, Warnings: slices.Clone(n.status.GetWarnings()),
		Enforcement: n.status.GetEnforcement(), Version: n.version,
	}
	switch view.State {
	case pb.Node_DRAINING:
		view.Reason = "waiting for " + n.drainWaitsFor()
	case pb.Node_DRAINED:
		view.Reason = n.status.GetLeaving()
	case pb.Node_LOST:
		view.Reason = "silent since before " + time.UnixMilli(n.record.LostMs).UTC().Format(time.RFC3339)
	case pb.Node_UNHEALTHY:
		view.Reason = n.status.Unhealthy
	case pb.Node_RUNNING:
	}
	if n.draining {
		view.DrainDeadlineMs = cmp.Or(n.record.DrainDeadlineMs, l.began.Add(n.until).UnixMilli())
	}
	for _, report := range n.slow {
		if time.Since(report.at) < day {
			view.Warnings = append(view.Warnings, "slow for "+report.application+": "+report.message)
		}
	}
	return view
}
