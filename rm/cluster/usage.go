package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// MonthLayout is how usage names a month.
const MonthLayout = "2006-01"

// ledger is what applications have used, by month, user and queue. Its entries are replaced and never changed.
type ledger struct{ *btree.BTreeG[*pb.Usage] }

func newLedger(entries ...*pb.Usage) ledger {
	l := ledger{newTree(func(a, b *pb.Usage) bool {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.User, b.User), cmp.Compare(a.Queue, b.Queue)) < 0
	})}
	for _, entry := range entries {
		l.Set(entry)
	}
	return l
}

// add takes more over, and makes it the new sum.
func (l ledger) add(more *pb.Usage) {
	if was, found := l.Set(more); found {
		more.Applications += was.Applications
		more.CoreHours += was.CoreHours
		more.MemoryGibHours += was.MemoryGibHours
	}
}

// charge shares what an ended application used among the months of its life, by their part in it, and returns their sums.
func (l ledger) charge(a *pb.Application) (sums []*pb.Usage) {
	life, applications := max(a.FinishedMs-a.SubmittedMs, 1), int32(1)
	for from, end := a.SubmittedMs, a.SubmittedMs+life; from < end; applications = 0 {
		at := time.UnixMilli(from).UTC()
		to := min(end, time.Date(at.Year(), at.Month()+1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
		part := float64(to-from) / float64(life) / time.Hour.Seconds()
		sum := &pb.Usage{
			Month: at.Format(MonthLayout), User: a.User, Queue: a.Queue,
			Applications: applications, CoreHours: part * a.CoreSeconds, MemoryGibHours: part * a.MemoryMibSeconds / 1024,
		}
		l.add(sum)
		sums, from = append(sums, sum), to
	}
	return sums
}

func (l ledger) report(request *pb.UsageRequest) *pb.UsageReport {
	sums := newLedger()
	for entry := range l.Scan {
		if entry.Month < request.From || entry.Month > cmp.Or(request.To, entry.Month) {
			continue
		}
		part := proto.CloneOf(entry)
		switch part.Month = ""; request.By {
		case "user":
			part.Queue = ""
		case "queue":
			part.User = ""
		}
		sums.add(part)
	}
	report := &pb.UsageReport{Usage: sums.Items()}
	slices.SortStableFunc(report.Usage, func(a, b *pb.Usage) int { return cmp.Compare(b.CoreHours, a.CoreHours) })
	return report
}

// Usage sums what all applications have used, the live ones as if they ended now.
func (l Listing) Usage(request *pb.UsageRequest) *pb.UsageReport {
	all := ledger{l.forgotten.Copy()}
	for view := range l.Applications.Scan {
		a := view.Application
		if !a.State.Ended() {
			a = proto.CloneOf(a)
			a.FinishedMs = l.wall.UnixMilli()
			view.meter.charge(a, l.now)
		}
		all.charge(a)
	}
	return all.report(request)
}

// usageMeter sums an application's booked containers, so that what they have used is known without a look at each.
type usageMeter struct {
	containers       int32
	cores, memoryMiB float64
	// These are what they would have used between the start of the term and their grants.
	coresBefore, memoryBefore float64
}

// count adds a container, or with a sign of -1 takes it away.
func (m *usageMeter) count(c *scheduler.Container, sign int32) {
	if m.containers += sign; m.containers == 0 {
		*m = usageMeter{} // Rounding may have left something.
		return
	}
	shape, since := c.Shape(), c.Started().Seconds()
	cores, memory := float64(int64(sign)*shape.Cores), float64(int64(sign)*shape.MemoryMiB)
	m.cores, m.memoryMiB, m.coresBefore, m.memoryBefore = m.cores+cores, m.memoryMiB+memory, m.coresBefore+cores*since, m.memoryBefore+memory*since
}

// charge adds what the containers have used by now to an application's totals.
func (m usageMeter) charge(summary *pb.Application, now time.Duration) {
	summary.CoreSeconds += max(0, m.cores*now.Seconds()-m.coresBefore)
	summary.MemoryMibSeconds += max(0, m.memoryMiB*now.Seconds()-m.memoryBefore)
}

// chargeEnded has what a container used outlive this leader, soon. No node reports one that has ended to the next.
func (a *application) chargeEnded(c *scheduler.Container) {
	var alone usageMeter
	alone.count(c, 1)
	alone.charge(a.record.Application, a.cluster.now)
	if a.storeUsage.order == 0 {
		a.cluster.setAlarm(&a.storeUsage, a.cluster.config.NodeTimeout, func() {
			if a.live() {
				a.store(nil)
			}
		})
	}
}

// withPeak returns uses with an ended container counted in. Views share them, so they are replaced and not changed.
func withPeak(uses []*pb.MemoryUse, c *pb.Container) []*pb.MemoryUse {
	const mostLimits = 16
	limit, peak := c.Resources.GetMemoryMib(), c.Exit.GetPeakMemoryBytes()
	i, found := slices.BinarySearchFunc(uses, limit, func(use *pb.MemoryUse, limit int64) int { return cmp.Compare(use.LimitMib, limit) })
	if peak <= 0 || !found && len(uses) == mostLimits {
		return uses
	}
	if uses = slices.Clone(uses); !found {
		uses = slices.Insert(uses, i, new(pb.MemoryUse))
	}
	was := uses[i]
	uses[i] = &pb.MemoryUse{
		LimitMib: limit, Containers: was.Containers + 1, MeanPeakBytes: was.MeanPeakBytes + (float64(peak)-was.MeanPeakBytes)/float64(was.Containers+1),
		HighestPeakBytes: was.HighestPeakBytes, Highest: was.Highest, HighestLabel: was.HighestLabel,
	}
	if peak > was.HighestPeakBytes {
		uses[i].HighestPeakBytes, uses[i].Highest, uses[i].HighestLabel = peak, c.Id, c.Exit.Label
	}
	return uses
}
