//go:build linux

package manager

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/must"
)

// core is a leader's core with no stream or etcd around it.
type core struct {
	*cluster.Cluster
	now      time.Time
	facts    cluster.Facts
	sessions []*cluster.Session
}

// step stores at once whatever is written.
func (c *core) step(events ...cluster.Event) *cluster.Effects {
	for {
		c.now = c.now.Add(time.Microsecond)
		effects := c.Step(c.now, c.facts, events...)
		events = nil
		for _, write := range effects.Writes {
			if write.ID != 0 {
				events = append(events, cluster.Stored{ID: write.ID})
			}
		}
		if len(events) == 0 && effects.Wake > 0 {
			return effects
		}
	}
}

func (c *core) ask(session *cluster.Session, count int64) *cluster.Effects {
	return c.step(&cluster.Update{Session: session, Update: &pb.MasterUpdate{Asks: []*pb.Ask{{Id: 1, Change: count, Resources: &pb.Resources{Cores: 1, MemoryMib: 4096}}}}})
}

func newCore(b *testing.B, nodes int) *core {
	c := &core{now: time.Now(), facts: cluster.Facts{Users: map[string]*pb.UserRecord{}, Quota: 1 << 31}}
	config := cluster.Config{Epoch: 1, ClusterMs: c.now.UnixMilli(), NodeTimeout: time.Minute, KeepFor: time.Hour, MaxUserApplications: nodes}
	c.Cluster = must.Get(cluster.New(config, new(records.State), c.now, c.facts))
	for n := range nodes {
		name, link := fmt.Sprint("node-", n), new(cluster.Link)
		link.Owner = link
		c.step(&cluster.Attach{Node: &pb.Identity{Node: name, IssuedMs: 1}, Link: link, Report: &pb.NodeReport{
			Hello: &pb.Hello{Protocol: pb.Protocol, Endpoint: &pb.Endpoint{Node: name}}, Status: &pb.NodeStatus{Capacity: &pb.Resources{Cores: 16, MemoryMib: 16 * 4096}},
		}})
	}
	for n := range nodes / 10 {
		user, session := &pb.User{Name: fmt.Sprint("user", n%100)}, new(cluster.Session)
		c.facts.Users[user.Name], c.sessions = &pb.UserRecord{User: user}, append(c.sessions, session)
		submit := &cluster.Submit{Submitter: user, Owner: user, Submission: new(pb.Submission)}
		c.step(submit)
		must.Succeed(b, submit.Err)
		c.step(must.Get(cluster.NewRegister(cluster.AttemptOf(submit.Result), session, &pb.Register{Protocol: pb.Protocol})))
		c.ask(session, 100)
	}
	status := new(cluster.GetStatus)
	if c.step(status); status.Result.Containers != int64(10*nodes) {
		b.Fatalf("%d containers run on %d nodes", status.Result.Containers, nodes)
	}
	return c
}

func BenchmarkCore(b *testing.B) {
	const containers, eventsEach, inFlight = 200_000, 3, 1000
	type running struct {
		session *cluster.Session
		link    *cluster.Link
		id      string
	}
	for _, nodes := range []int{1000, 100_000} {
		c, random := newCore(b, nodes), rand.New(rand.NewPCG(1, 2))
		var slots [inFlight]running
		took := figure.Median(3, func() {
			for i := range containers {
				slot := &slots[i%inFlight]
				if slot.session != nil {
					c.step(cluster.Report{Link: slot.link, Report: &pb.NodeReport{Exits: []*pb.ContainerExit{{Exit: &pb.Exit{Container: slot.id}}}}})
					c.step(&cluster.Update{Session: slot.session, Update: &pb.MasterUpdate{Acknowledge: []string{slot.id}}})
				}
				slot.session = c.sessions[random.IntN(len(c.sessions))]
				order := c.ask(slot.session, 1).Orders[0]
				slot.link, slot.id = order.To.Owner.(*cluster.Link), order.Message.Grants[0].Container
			}
		})
		figure.Row{
			Feature: "An event in the core alone", Via: figure.InProcess, Size: humanize.Comma(int64(nodes)) + " nodes", Bobbin: figure.Time(took / containers / eventsEach),
		}.Report()
	}
}
