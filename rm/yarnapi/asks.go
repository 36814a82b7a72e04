package yarnapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	anywhere = "*"
	// maxRows bounds the asks and preferred places that one app master can make the manager remember.
	maxRows = 200_000
)

// askTable folds YARN's rows, which give a count for each host, each rack and anywhere, into the core's asks.
type askTable struct {
	defaultLabel string
	byKind       map[askKind]*ask
	// drawn has the asks that were granted containers since their counts were last sent.
	drawn map[*ask]bool
	// byID has the ask with id n at n-1.
	byID []*ask
	rows int
}

type askKind struct {
	priority int32
	request  int64
	size     string
}

type ask struct {
	id      int64
	example *yarn.Ask
	label   *string
	places  map[string]bool
	// count is the last that the app master sent.
	count int64
	// wanted is how many the core has yet to grant, and unseen how many grants the app master has yet to be told of.
	wanted, unseen int64
}

func newAskTable(defaultLabel string) askTable {
	return askTable{defaultLabel: defaultLabel, byKind: map[askKind]*ask{}, drawn: map[*ask]bool{}}
}

func (t *askTable) unmet() bool {
	return slices.ContainsFunc(t.byID, func(a *ask) bool { return a.wanted > 0 })
}

func (t *askTable) find(row *yarn.Ask) *ask {
	size := yarnwire.Resources(row.Resource)
	kind := askKind{row.Priority.GetValue(), row.GetRequestId(), fmt.Sprint(size.Cores, size.MemoryMib, size.Named)}
	a := t.byKind[kind]
	if a == nil {
		a = &ask{id: int64(len(t.byID) + 1), example: row, places: map[string]bool{}}
		t.byKind[kind], t.byID = a, append(t.byID, a)
		t.rows++
	}
	return a
}

// apply returns the asks that rows change.
func (t *askTable) apply(rows []*yarn.Ask, hosts map[string][]string) ([]*pb.Ask, error) {
	if t.rows+len(rows) > maxRows {
		return nil, ipc.InvalidResource.Errorf("an app master may have %d kinds of ask and preferred places in all", maxRows)
	}
	changed, lowered := map[*ask]*pb.Ask{}, map[askKind]bool{}
	var asks []*pb.Ask
	change := func(a *ask) *pb.Ask {
		if changed[a] == nil {
			changed[a] = &pb.Ask{Id: a.id, Resources: yarnwire.Resources(a.example.Resource), Priority: -max(a.example.Priority.GetValue(), 0)}
			asks = append(asks, changed[a])
		}
		return changed[a]
	}
	setCount := func(a *ask, count int64) {
		a.count, a.wanted = count, max(count-a.unseen, 0)
		change(a).Absolute, change(a).Change = true, a.wanted
		delete(t.drawn, a)
	}
	for _, row := range rows {
		if row.RelaxLocality != nil && !*row.RelaxLocality {
			return nil, ipc.InvalidResource.Errorf("hosts and racks are only preferences in bobbin; use a node label to insist on nodes")
		}
		a := t.find(row)
		change(a)
		t.rows -= len(a.places)
		switch {
		case row.Place == anywhere:
			lowered[anySize(row)] = lowered[anySize(row)] || int64(row.Count) < a.count
			a.label = row.Label
			setCount(a, int64(row.Count))
		case row.Count > 0:
			a.places[row.Place] = true
		default:
			delete(a.places, row.Place)
		}
		t.rows += len(a.places)
	}
	// Hadoop's client gives a container to any request of its priority that it is large enough for, as it is for two
	// sizes that round to one, and sends only the count that it lowered. The ask that it was granted for then still stands.
	for _, a := range slices.SortedFunc(maps.Keys(t.drawn), func(a, b *ask) int { return cmp.Compare(a.id, b.id) }) {
		if lowered[anySize(a.example)] {
			setCount(a, a.count)
		}
	}
	for a, out := range changed {
		if out.Labels = labelsOf(t.defaultLabel); a.label != nil {
			out.Labels = scheduler.ParseLabel(strings.TrimSpace(*a.label))
		}
		for place := range a.places {
			if rack, ok := strings.CutPrefix(place, "/"); ok {
				out.PreferredRacks = append(out.PreferredRacks, rack)
			}
			out.PreferredNodes = append(out.PreferredNodes, hosts[place]...)
		}
		slices.Sort(out.PreferredRacks)
		slices.Sort(out.PreferredNodes)
	}
	return asks, nil
}

func anySize(row *yarn.Ask) askKind {
	return askKind{priority: row.Priority.GetValue(), request: row.GetRequestId()}
}

// told notes that the app master is being told of a grant.
func (t *askTable) told(a *ask) {
	a.unseen--
	t.drawn[a] = true
}
