//go:build linux

// Package load puts real managers, over gRPC and TLS, under simulated agents and app masters with connections of their own.
// It is open-loop: work is offered on a fixed schedule, and each delay counts from when the work was due.
//
//	c := load.Start(b, load.Size{Managers: 1, Nodes: 1000, Masters: 100, Containers: 100_000})
//	p99 := c.Asks(2000, 1, 5*time.Second).Delays.At(0.99)
//	c.Check()
//
// The caller's TestMain calls cluster.Main. A manager's limit on open files must be above the number of nodes and app masters.
package load

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
)

const (
	userCount = 100
	// While the cluster is set up, no more than this many connections or containers are outstanding.
	connecting, filling = 200, 20_000
	generatorMemory     = 4 << 30
	lookEvery           = 2 * time.Millisecond
)

// Size is how large a cluster to simulate. Its Containers run throughout, and a node has room for 128.
type Size struct{ Managers, Nodes, Masters, Containers int }

// Cluster is a `bobbin local` of managers only, and the nodes node-0, node-1 ... and app masters that are simulated.
// Its methods fail the test that started it, so only that test's goroutine may call them.
type Cluster struct {
	*cluster.Cluster
	Size  Size
	Admin *client.Client
	// Users are ordinary ones, with connections of their own.
	Users []*client.Client
	Trust auth.Trust

	ctx  context.Context
	fail context.CancelCauseFunc
	keys *auth.Keyring
	// addresses are the managers', in their order but from the first leader on, which spares the set-up redirections.
	addresses []string
	masters   []*master

	generators []*os.Process
	agents     *agentCounts

	// registered counts the app masters' streams that are open.
	registered atomic.Int64
	grants     Recorder
	// exits counts those that app masters got, and lost those among them that didn't end by themselves.
	exits, lost atomic.Int64
}

// presence says whether a simulated peer is counted among those that are connected.
type presence bool

func (p *presence) set(count *atomic.Int64, present presence) {
	if present && !*p {
		count.Add(1)
	} else if *p && !present {
		count.Add(-1)
	}
	*p = present
}

// Start returns a cluster whose nodes have joined and whose containers run. settings are KEY=VALUE, for the managers.
func Start(t testing.TB, size Size, settings ...string) *Cluster {
	t.Helper()
	t.Cleanup(holdOffCollector())

	flags := []string{"--nodes", "0", "--managers", strconv.Itoa(size.Managers)}
	for _, setting := range settings {
		flags = append(flags, "--set", setting)
	}
	c := &Cluster{Cluster: cluster.Start(t, flags...), Size: size, agents: new(agentCounts)}
	c.ctx, c.fail = context.WithCancelCause(t.Context())
	c.Admin = c.Client()
	var secrets pb.Authority
	c.must(auth.Load(filepath.Join(c.State, "rm-1", "authority.json"), &secrets))
	trust, err := auth.NewTrust(c.Admin.Profile.CA)
	c.must(err)
	c.Trust, c.keys = trust, auth.NewKeyring(secrets.FirstKey)
	leader, status := c.alignLeaders(), c.Status()
	at := slices.IndexFunc(status.Managers, func(m *pb.Manager) bool { return m.Name == leader })
	c.addresses = slices.Concat(status.Cluster.Managers[at:], status.Cluster.Managers[:at])
	c.addUsers()
	c.startGenerators()
	c.startMasters()
	c.fill()
	return c
}

// The generator shares its cores with the managers, so it spends memory to keep its own collector out of the figures.
func holdOffCollector() (undo func()) {
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(generatorMemory)
	return func() { debug.SetGCPercent(percent); debug.SetMemoryLimit(limit) }
}

func (c *Cluster) must(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

// await is cluster.Eventually for what is timed: it looks often, and ends with the first failure of a simulated peer.
func (c *Cluster) await(what string, condition func() bool) {
	c.T.Helper()
	for start := time.Now(); !condition(); time.Sleep(lookEvery) {
		c.must(context.Cause(c.ctx))
		if time.Since(start) > cluster.Patience {
			c.T.Fatalf("gave up waiting until %s, with %d nodes and %d app masters connected", what, c.agents.attached.Load(), c.registered.Load())
		}
	}
}

func (c *Cluster) addUsers() {
	var list pb.UserList
	for n := range userCount {
		list.Users = append(list.Users, &pb.User{Name: fmt.Sprint("user", n)})
	}
	added, err := c.Admin.Admin.PutUsers(c.ctx, &list)
	c.must(err)
	for _, token := range added.Tokens {
		profile := c.Admin.Profile
		profile.Token = token
		user, err := client.Connect(profile)
		c.must(err)
		c.T.Cleanup(user.Close)
		c.Users = append(c.Users, user)
	}
}

func (c *Cluster) startMasters() {
	for n := range c.Size.Masters {
		c.await("app masters connect", func() bool { return n-int(c.registered.Load()) < connecting })
		m := &master{cluster: c, held: map[string]string{}}
		c.masters = append(c.masters, m)
		go func() { c.fail(fmt.Errorf("app master %d: %w", n, m.run(c.Users[n%userCount]))) }()
	}
	c.await("every app master is connected", func() bool { return int(c.registered.Load()) == c.Size.Masters })
}

func (c *Cluster) fill() {
	total := c.Size.Containers
	for asked, n := 0, 0; asked < total; n++ {
		c.await("asks are granted", func() bool { return asked-c.grants.Count() < filling })
		count := min(total/c.Size.Masters+1, total-asked)
		c.masters[n].ask(longAsk, count, time.Now())
		asked += count
	}
	c.await("the cluster is filled", func() bool { return c.grants.Count() == total && int(c.agents.grants.Load()) == total })
	c.grants.Take()
}

// Status asks the leader how the cluster stands.
func (c *Cluster) Status() *pb.ClusterStatus {
	c.T.Helper()
	status, err := c.Admin.Admin.Status(c.ctx, &pb.Empty{})
	c.must(err)
	return status
}

// Check makes sure that the leader ends up counting exactly the containers that run throughout, and that none was lost.
func (c *Cluster) Check() {
	c.T.Helper()
	cluster.Eventually(c.T, "only the long containers are counted", func() bool { return c.Status().Containers == int64(c.Size.Containers) })
	if lost := c.lost.Load(); lost > 0 {
		c.T.Fatalf("%d containers were lost", lost)
	}
}
