package yarnapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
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
	label   string
	places  map[string]bool
	// wanted is how many the core has yet to grant, and unseen how many grants the app master has yet to be told of.
	wanted, unseen int64
}

func newAskTable(defaultLabel string) askTable {
	return askTable{defaultLabel: defaultLabel, byKind: map[askKind]*ask{}}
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
	changed := map[*ask]*pb.Ask{}
	var asks []*pb.Ask
	for _, row := range rows {
		if row.RelaxLocality != nil && !*row.RelaxLocality {
			return nil, ipc.InvalidResource.Errorf("hosts and racks are only preferences in bobbin; use a node label to insist on nodes")
		}
		a := t.find(row)
		if changed[a] == nil {
			changed[a] = &pb.Ask{Id: a.id, Resources: yarnwire.Resources(row.Resource), Priority: -max(row.Priority.GetValue(), 0)}
			asks = append(asks, changed[a])
		}
		t.rows -= len(a.places)
		switch {
		case row.Place == anywhere:
			a.label, a.wanted = row.GetLabel(), max(int64(row.Count)-a.unseen, 0)
			changed[a].Absolute, changed[a].Change = true, a.wanted
		case row.Count > 0:
			a.places[row.Place] = true
		default:
			delete(a.places, row.Place)
		}
		t.rows += len(a.places)
	}
	for a, out := range changed {
		out.Labels = labelsOf(cmp.Or(a.label, t.defaultLabel))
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
