package yarnapi

import (
	"fmt"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/must"
)

func containerID(n int) string { return fmt.Sprintf("container_e01_1700000000000_0001_01_%06d", n) }

func lease(n int, node string) *pb.Lease {
	return &pb.Lease{Grant: &pb.Grant{Container: containerID(n), Ask: 1}, Endpoint: &pb.Endpoint{Node: node, AgentAddress: node + ":7441"}}
}

func asking(count int32) (*askTable, *allocation) {
	table := newAskTable("")
	must.Get(table.apply([]*yarn.Ask{row(anywhere, count)}, nil))
	return &table, new(newAllocation(1, nil))
}

func TestGrantsOnTheirWayCountAgainstARepeatedTotal(t *testing.T) {
	table, next := asking(3)
	next.add(&pb.MasterEvents{Leases: []*pb.Lease{lease(2, "a"), lease(3, "a")}}, table)
	total := func() int64 { return must.Get(table.apply([]*yarn.Ask{row(anywhere, 3)}, nil))[0].Change }
	if got := total(); got != 1 {
		t.Errorf("with two grants unseen, the core is asked for %d", got)
	}
	must.Get(next.take(table))
	if got := total(); got != 3 {
		t.Errorf("once they are seen, the core is asked for %d", got)
	}
}

func TestEachGrantAndEachNodesTokenIsSentOnce(t *testing.T) {
	table, next := asking(9)
	earlier := lease(2, "a")
	earlier.Earlier = true
	for _, step := range []struct {
		leases          []*pb.Lease
		granted, tokens int
	}{
		{[]*pb.Lease{lease(2, "a"), lease(3, "a")}, 2, 1}, {nil, 0, 0}, {[]*pb.Lease{earlier, lease(4, "a"), lease(5, "b")}, 2, 1},
	} {
		next.add(&pb.MasterEvents{Leases: step.leases}, table)
		if answer := must.Get(next.take(table)); len(answer.Granted) != step.granted || len(answer.NodeTokens) != step.tokens {
			t.Errorf("for %v: got %v", step.leases, answer)
		}
	}
}

func TestAVictimIsNamedUntilItEndsOrIsSpared(t *testing.T) {
	table, next := asking(0)
	for i, step := range []struct {
		events  *pb.MasterEvents
		victims int
	}{
		{&pb.MasterEvents{Warnings: []*pb.Warning{{Container: containerID(2)}, {Container: containerID(3)}}}, 2},
		{&pb.MasterEvents{}, 2},
		{&pb.MasterEvents{Warnings: []*pb.Warning{{Container: containerID(2), Withdrawn: true}}}, 1},
		{&pb.MasterEvents{Exits: []*pb.Exit{{Container: containerID(3)}}}, 0},
	} {
		next.add(step.events, table)
		if got := must.Get(next.take(table)).GetPreemption().GetContract().GetVictims(); len(got) != step.victims {
			t.Errorf("step %d: got %v", i, got)
		}
	}
}

func TestARefusalLosesNoGrant(t *testing.T) {
	table, next := asking(2)
	next.add(&pb.MasterEvents{Leases: []*pb.Lease{lease(2, "a")}, Refusals: []*pb.Refusal{{Ask: 1, Reason: "too large"}}}, table)
	if _, err := next.take(table); fmt.Sprint(err) != "too large" || table.unmet() {
		t.Errorf("got %v; the ask is unmet: %t", err, table.unmet())
	}
	if answer := must.Get(next.take(table)); len(answer.Granted) != 1 || yarnwire.ContainerText(answer.Granted[0].Id) != containerID(2) {
		t.Errorf("the next answer is %v", answer)
	}
}
