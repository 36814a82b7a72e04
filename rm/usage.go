package rm

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

const monthLayout = "2006-01"

type usageKey struct{ month, user, queue string }

type usageSum struct {
	applications              int32
	coreHours, memoryGiBHours float64
}

// usageLedger is what applications have used. The leader's has those that it has forgotten.
type usageLedger map[usageKey]usageSum

func loadUsage(records []*pb.Usage) usageLedger {
	ledger := usageLedger{}
	for _, r := range records {
		ledger[usageKey{r.Month, r.User, r.Queue}] = usageSum{r.Applications, r.CoreHours, r.MemoryGibHours}
	}
	return ledger
}

func (ledger usageLedger) add(key usageKey, more usageSum) {
	sum := ledger[key]
	ledger[key] = usageSum{sum.applications + more.applications, sum.coreHours + more.coreHours, sum.memoryGiBHours + more.memoryGiBHours}
}

func (ledger usageLedger) record(key usageKey) *pb.Usage {
	sum := ledger[key]
	return &pb.Usage{
		Month: key.month, User: key.user, Queue: key.queue,
		Applications: sum.applications, CoreHours: sum.coreHours, MemoryGibHours: sum.memoryGiBHours,
	}
}

// charge shares what an ended application used among the months of its life, by their part in it, and returns their keys.
func (ledger usageLedger) charge(a *pb.Application) (keys []usageKey) {
	life, applications := max(a.FinishedMs-a.SubmittedMs, 1), int32(1)
	for from, end := a.SubmittedMs, a.SubmittedMs+life; from < end; applications = 0 {
		at := time.UnixMilli(from).UTC()
		to := min(end, time.Date(at.Year(), at.Month()+1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
		key, part := usageKey{at.Format(monthLayout), a.User, a.Queue}, float64(to-from)/float64(life)/time.Hour.Seconds()
		ledger.add(key, usageSum{applications, part * a.CoreSeconds, part * a.MemoryMibSeconds / 1024})
		keys, from = append(keys, key), to
	}
	return keys
}

// retire returns the changes that forget an ended application, and in the same step keep what it used.
func (ledger usageLedger) retire(a *pb.Application) []store.Change {
	changes := []store.Change{store.DeleteApplication(a.Id)}
	for _, key := range ledger.charge(a) {
		changes = append(changes, store.PutUsage(ledger.record(key)))
	}
	return changes
}

func (s monitoringService) GetUsage(ctx context.Context, request *pb.UsageRequest) (*pb.UsageReport, error) {
	if _, err := s.m.user(ctx); err != nil {
		return nil, err
	}
	for _, month := range []string{request.From, request.To} {
		if _, err := time.Parse(monthLayout, month); err != nil && month != "" {
			return nil, invalidf("%.40q is not a month; write it as 2027-01", month)
		}
	}
	if request.To != "" && request.From > request.To {
		return nil, invalidf("the first month, %s, is after the last, %s", request.From, request.To)
	}
	if !slices.Contains([]string{"", "user", "queue"}, request.By) {
		return nil, invalidf("usage is summed by user or by queue, not by %.40q", request.By)
	}
	ledger, err := s.m.allUsage(ctx)
	if err != nil {
		return nil, err
	}
	return ledger.report(request), nil
}

func (ledger usageLedger) report(request *pb.UsageRequest) *pb.UsageReport {
	sums, report := usageLedger{}, new(pb.UsageReport)
	for key, sum := range ledger {
		if key.month < request.From || key.month > cmp.Or(request.To, key.month) {
			continue
		}
		switch key.month = ""; request.By {
		case "user":
			key.queue = ""
		case "queue":
			key.user = ""
		}
		sums.add(key, sum)
	}
	for key := range sums {
		report.Usage = append(report.Usage, sums.record(key))
	}
	slices.SortFunc(report.Usage, func(a, b *pb.Usage) int {
		return cmp.Or(cmp.Compare(b.CoreHours, a.CoreHours), cmp.Compare(a.User, b.User), cmp.Compare(a.Queue, b.Queue))
	})
	return report
}

// allUsage adds the remembered applications to the forgotten. Both are copied in one turn, so each counts once.
func (m *manager) allUsage(ctx context.Context) (usageLedger, error) {
	type snapshot struct {
		ledger     usageLedger
		remembered *btree.BTreeG[*application]
	}
	now, err := query(ctx, m, func(l *leader) (snapshot, error) { return snapshot{maps.Clone(l.usage), l.byAge.Copy()}, nil })
	if err != nil {
		return nil, err
	}
	for rest := now.remembered.Items(); len(rest) > 0; {
		used, err := query(ctx, m, func(l *leader) (used []*pb.Application, _ error) {
			for work := 0; len(used) < len(rest) && work < 16*listStride; {
				a := rest[len(used)]
				used, work = append(used, l.usedSoFar(a)), work+1+len(a.containers)
			}
			return used, nil
		})
		if err != nil {
			return nil, err
		}
		for _, a := range used {
			now.ledger.charge(a)
		}
		rest = rest[len(used):]
	}
	return now.ledger, nil
}

// usedSoFar returns the application as if it ended now. An ended one's record never changes, so it can be shared.
func (l *leader) usedSoFar(a *application) *pb.Application {
	summary := a.record.Application
	if a.over() {
		return summary
	}
	used := &pb.Application{
		User: summary.User, Queue: summary.Queue, SubmittedMs: summary.SubmittedMs, FinishedMs: time.Now().UnixMilli(),
		CoreSeconds: summary.CoreSeconds, MemoryMibSeconds: summary.MemoryMibSeconds,
	}
	now := l.now()
	for _, c := range a.containers {
		c.charge(used, now)
	}
	return used
}
