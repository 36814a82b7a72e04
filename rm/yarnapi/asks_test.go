package yarnapi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/must"
)

func row(place string, count int32) *yarn.Ask {
	return &yarn.Ask{Priority: &yarn.Priority{Value: 1}, Place: place, Count: count, Resource: &yarn.Resource{MemoryMib: 1024, Cores: 1}}
}

func TestRowsForHostsRacksAndAnywhereAreOneAsk(t *testing.T) {
	table, hosts := newAskTable("gpu"), map[string][]string{"10.0.0.1": {"a", "b"}}
	for _, step := range []struct {
		rows []*yarn.Ask
		want string
	}{
		{[]*yarn.Ask{row("10.0.0.1", 2), row("/rack1", 2), row(anywhere, 3)}, "true 3 [a b] [rack1]"},
		{[]*yarn.Ask{row("10.0.0.1", 0)}, "false 0 [] [rack1]"},
		{[]*yarn.Ask{row("/rack1", 0), row("unknown", 1), row(anywhere, 1)}, "true 1 [] []"},
	} {
		asks := must.Get(table.apply(step.rows, hosts))
		if len(asks) != 1 || asks[0].Id != 1 || asks[0].Priority != -1 || asks[0].Labels["partition"] != "gpu" {
			t.Fatalf("got %v", asks)
		}
		if got := fmt.Sprint(asks[0].Absolute, asks[0].Change, asks[0].PreferredNodes, asks[0].PreferredRacks); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
}

func TestEachPrioritySizeAndRequestIsItsOwnAsk(t *testing.T) {
	later, larger, named := row(anywhere, 1), row(anywhere, 1), row(anywhere, 1)
	later.Priority.Value, larger.Resource.MemoryMib, named.RequestId, named.Label = 2, 2048, new(int64(7)), new("zone=a")
	table := newAskTable("")
	asks := must.Get(table.apply([]*yarn.Ask{row(anywhere, 1), later, larger, named}, nil))
	if len(asks) != 4 || asks[1].Priority >= asks[0].Priority || asks[0].Labels != nil || asks[3].Labels["zone"] != "a" {
		t.Errorf("got %v", asks)
	}
}

func TestAsksThatCannotBeKeptAreRefused(t *testing.T) {
	strict := row("host", 1)
	strict.RelaxLocality = new(false)
	for want, rows := range map[string][]*yarn.Ask{"only preferences": {strict}, "kinds of ask": slices.Repeat([]*yarn.Ask{row("host", 1)}, maxRows+1)} {
		table := newAskTable("")
		if _, err := table.apply(rows, nil); !strings.Contains(fmt.Sprint(err), want) || ipc.AsError(err).Class != ipc.InvalidResource {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnEmptyLabelOverridesTheApplications(t *testing.T) {
	table, plain := newAskTable("gpu"), row(anywhere, 1)
	plain.Label = new("")
	if got := fmt.Sprint(must.Get(table.apply([]*yarn.Ask{plain}, nil))[0].Labels); got != "map[partition:]" {
		t.Errorf("got %s", got)
	}
}

func TestAnAskStandsIfItsGrantWasUsedForAnotherSize(t *testing.T) {
	sized := func(mib int64, count int32) *yarn.Ask {
		ask := row(anywhere, count)
		ask.Resource.MemoryMib = mib
		return ask
	}
	for usedFor, want := range map[int64]string{1408: "1:0 ", 1536: "2:0 1:1 "} {
		table := newAskTable("")
		must.Get(table.apply([]*yarn.Ask{sized(1408, 1), sized(1536, 1)}, nil))
		table.byID[0].wanted, table.byID[0].unseen = 0, 1
		table.told(table.byID[0])
		got := ""
		for _, ask := range must.Get(table.apply([]*yarn.Ask{sized(usedFor, 0)}, nil)) {
			got += fmt.Sprintf("%d:%d ", ask.Id, ask.Change)
		}
		if got != want {
			t.Errorf("used for %d MiB: got %q, want %q", usedFor, got, want)
		}
	}
}
