package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/packed"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// agent is a node's.
type agent struct {
	*world
	name  string
	cores int64
	// epoch is the highest that it has seen.
	epoch int64

	link     *stream[pb.NodeOrders]
	core     *cluster.Link
	welcomed bool
	// reachableAt is when it can next connect.
	reachableAt time.Duration

	held map[string]*container
	// exits are yet to be acknowledged.
	exits        map[string]*pb.Exit
	applications map[string]bool

	// grantedAt is when each container was granted, and lostAt when the node last rebooted, or a leader gave it up.
	grantedAt map[string]time.Duration
	lostAt    time.Duration
}

type container struct {
	grant   *pb.Grant
	started bool
	// master is the process of an app master's.
	master *master
}

func newAgent(w *world, name string, cores int64) *agent {
	return &agent{
		world: w, name: name, cores: cores, held: map[string]*container{}, exits: map[string]*pb.Exit{}, applications: map[string]bool{},
		grantedAt: map[string]time.Duration{},
	}
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func applicationOf(container string) string {
	return must.Get(ids.ParseContainer(container)).Application.String()
}

func (a *agent) connect() {
	if a.leader == nil || a.now < a.reachableAt {
		a.after(a.upTo(time.Second), a.connect)
		return
	}
	a.streams++
	report := &pb.NodeReport{
		Hello: &pb.Hello{
			Protocol: pb.Protocol, Format: version.Format, Epoch: a.epoch, Stream: a.streams, Endpoint: &pb.Endpoint{Node: a.name}, Applications: sortedKeys(a.applications),
		},
		Status: &pb.NodeStatus{Capacity: &pb.Resources{Cores: a.cores, MemoryMib: 1024 * a.cores}},
	}
	for _, id := range sortedKeys(a.held) {
		report.Hello.Grants = append(report.Hello.Grants, a.held[id].grant)
	}
	if a.oneIn(2) {
		packed.PackGrants(report.Hello)
	}
	for _, id := range sortedKeys(a.exits) {
		report.Exits = append(report.Exits, &pb.ContainerExit{Exit: a.exits[id]})
	}
	a.core, a.welcomed = new(cluster.Link), false
	attach := &cluster.Attach{Node: &pb.Identity{Node: a.name, IssuedMs: 1}, Link: a.core, Report: report}
	a.link = open(a.leader, &a.core.Stream, attach, cluster.Detach{Link: a.core}, a.obey, func(error) {
		a.link = nil
		a.after(a.upTo(time.Second), a.connect)
	})
}

func (a *agent) report(report *pb.NodeReport) {
	if a.link != nil {
		a.link.send(cluster.Report{Link: a.core, Report: report})
	}
}

func (a *agent) beat(link *stream[pb.NodeOrders], interval time.Duration) {
	a.after(interval, func() {
		if a.link == link {
			a.report(new(pb.NodeReport))
			a.beat(link, interval)
		}
	})
}

func (a *agent) obey(orders *pb.NodeOrders) {
	if welcome := orders.Welcome; welcome != nil {
		require(welcome.Epoch >= a.epoch, "%s is welcomed by epoch %d after %d", a.name, welcome.Epoch, a.epoch)
		a.epoch, a.welcomed = welcome.Epoch, true
		a.beat(a.link, time.Duration(welcome.HeartbeatMs)*time.Millisecond)
	}
	for _, grant := range orders.Grants {
		c := a.hold(grant)
		a.after(time.Minute, func() {
			if !c.started {
				a.end(&pb.Exit{Container: grant.Container, Cause: pb.Exit_CAUSE_EXPIRED})
			}
		})
	}
	for _, launch := range orders.Launches {
		c := a.hold(launch.Grant)
		c.started, c.master = true, a.startMaster(cluster.Attempt{Application: launch.Credentials.Application, Number: launch.Credentials.Attempt},
			func(code int32) { a.end(&pb.Exit{Container: launch.Grant.Container, Code: code}) })
	}
	for _, kill := range orders.Kills {
		if c := a.held[kill.Container]; c != nil && !c.grant.Master && kill.Message == "its app master is gone" {
			require(!a.keepsContainers(applicationOf(kill.Container)), "%s is killed with its app master", kill.Container)
		}
		a.kill(kill.Container, kill.Cause)
	}
	for _, notice := range orders.Notices {
		if c := a.held[notice.Container]; c != nil && c.master != nil { // An executor is left to its driver.
			a.after(a.upTo(time.Duration(1+notice.DueInMs)*time.Millisecond), func() { a.kill(notice.Container, notice.Cause) })
		}
	}
	for _, id := range orders.Acknowledge {
		delete(a.exits, id)
	}
	for _, application := range orders.Ended {
		for _, id := range sortedKeys(a.held) {
			if applicationOf(id) == application {
				a.kill(id, pb.Exit_CAUSE_APPLICATION_ENDED)
			}
		}
		delete(a.applications, application)
	}
}

func (a *agent) hold(grant *pb.Grant) *container {
	require(!a.started[grant.Container], "%s is granted twice", grant.Container)
	c, used := &container{grant: grant}, int64(0)
	a.started[grant.Container], a.held[grant.Container], a.applications[applicationOf(grant.Container)] = true, c, true
	for _, other := range a.held {
		used += other.grant.Resources.Cores
	}
	require(used <= a.cores, "%s is overbooked: %d cores of %d, with %s", a.name, used, a.cores, grant.Container)
	a.grantedAt[grant.Container] = time.UnixMilli(grant.GrantedMs).Sub(origin)
	a.note("grant", a.name, grant.Container)
	return c
}

// start is an app master's call. It reports whether the node holds the grant.
func (a *agent) start(id string) bool {
	c := a.held[id]
	if c != nil && !c.started {
		c.started = true
		a.after(a.upTo(12*time.Second), func() { a.end(&pb.Exit{Container: id, Code: int32(a.random.IntN(3))}) })
	}
	return c != nil
}

func (a *agent) kill(id string, cause pb.Exit_Cause) {
	a.after(a.latency(), func() { a.end(&pb.Exit{Container: id, Cause: cause}) })
}

func (a *agent) end(exit *pb.Exit) {
	if c := a.held[exit.Container]; c != nil {
		a.note(exit.Cause.String(), exit.Container)
		delete(a.held, exit.Container)
		c.master.stop()
		a.exits[exit.Container], a.realExits[exit.Container] = exit, exit
		a.report(&pb.NodeReport{Exits: []*pb.ContainerExit{{Exit: exit}}})
	}
}

// mayHaveLost reports whether a leader could be right to give up a container: its grant never came, or the node has since
// rebooted or timed out.
func (a *agent) mayHaveLost(id string) bool {
	at, came := a.grantedAt[id]
	return !came || at <= a.lostAt
}

// reboot loses all that it runs and remembers, but for the epoch and the files.
func (a *agent) reboot() {
	a.note("reboot", a.name)
	for _, id := range sortedKeys(a.held) {
		a.held[id].master.stop()
	}
	a.lostAt = a.now
	clear(a.held)
	clear(a.exits)
	a.cutOff(a.upTo(nodeTimeout))
}

// cutOff keeps it from the managers, and its containers run on.
func (a *agent) cutOff(length time.Duration) {
	if a.reachableAt = a.now + length; a.link != nil {
		a.link.hangUp(errUnavailable)
	}
}

func (a *agent) drain() {
	by := cluster.NodeChange{By: user}
	timeoutMs := 1 + a.random.Int64N(5000)
	call(a.world, func() *cluster.DrainNode {
		return &cluster.DrainNode{NodeChange: by, Request: &pb.Drain{Node: a.name, TimeoutMs: timeoutMs}}
	}, func(*pb.Node, error) {
		// By then every repeat of that call has arrived.
		a.after(8*time.Second, func() {
			call(a.world, func() *cluster.ResumeNode {
				return &cluster.ResumeNode{NodeChange: by, Request: &pb.NodeRef{Node: a.name}}
			}, func(*pb.Node, error) {})
		})
	})
}
