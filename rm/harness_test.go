package rm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
	"github.com/bobbin/bobbin/test/must"
)

// These tests run real managers on real etcd, over TLS, and play the agents and app masters themselves.

const testPatience = time.Minute

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(5*time.Millisecond + time.Since(began)/10) {
		if time.Since(began) > testPatience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func wantError(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v; want %v with %q", err, code, text)
	}
}

type testCluster struct {
	t         *testing.T
	ctx       context.Context
	authority *auth.Authority
	// network is the start of this cluster's own loopback addresses.
	network  string
	managers []*testManager
	*client.Client
}

type testManager struct {
	config Config
	stop   func()
}

// newCluster starts nothing yet.
func newCluster(t *testing.T) *testCluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*testPatience)
	t.Cleanup(cancel)
	c := &testCluster{t: t, ctx: ctx, authority: must.Get(auth.NewAuthority("ada")), network: fmt.Sprintf("127.%d.%d.", 1+rand.N(250), rand.N(250))}
	c.Client = c.connect(c.authority.FounderToken())
	return c
}

func startCluster(t *testing.T, change func(*Config)) *testCluster {
	c := newCluster(t)
	c.start(c.addManager(change))
	return c
}

func (c *testCluster) address(manager, port int) string {
	return fmt.Sprint(c.network, manager, ":", port)
}

func (c *testCluster) addresses() []string {
	return []string{c.address(1, 17440), c.address(2, 17440), c.address(3, 17440)}
}

func (c *testCluster) connect(token string) *client.Client {
	connected := must.Get(client.Connect(client.NewProfile(c.authority.Cluster(c.addresses()), "", token)))
	c.t.Cleanup(connected.Close)
	return connected
}

func (c *testCluster) addManager(change func(*Config)) *testManager {
	number := len(c.managers) + 1
	config := DefaultConfig()
	config.Name, config.Dir, config.Address = fmt.Sprint("rm-", number), c.t.TempDir(), c.address(number, 17440)
	if change != nil {
		change(&config)
	}
	if err := errors.Join(Permit(config, store.Found), auth.Save(config.AuthorityFile(), c.authority.Secrets)); err != nil {
		c.t.Fatal(err)
	}
	c.managers = append(c.managers, &testManager{config: config})
	return c.managers[number-1]
}

// start returns once the managers are ready.
func (c *testCluster) start(managers ...*testManager) {
	c.t.Helper()
	outcomes := make(chan error, 2*len(managers))
	for _, m := range managers {
		ctx, cancel := context.WithCancel(context.Background())
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			outcomes <- Run(ctx, m.config, zaptest.NewLogger(c.t, zaptest.Level(zap.InfoLevel)).Named(m.config.Name), func() { outcomes <- nil })
		}()
		m.stop = func() { cancel(); <-stopped }
		c.t.Cleanup(m.stop)
	}
	for range managers {
		if err := <-outcomes; err != nil {
			c.t.Fatal(err)
		}
	}
}

func (c *testCluster) restart() {
	c.managers[0].stop()
	c.start(c.managers[0])
}

func (c *testCluster) applications() pb.ApplicationsClient { return pb.NewApplicationsClient(c.Client) }
func (c *testCluster) admin() pb.AdminClient               { return pb.NewAdminClient(c.Client) }

func (c *testCluster) get(id string) *pb.Application {
	return must.Get(c.applications().Get(c.ctx, &pb.ApplicationRef{Application: id}))
}

func (c *testCluster) node(name string) *pb.Node {
	return must.Get(c.admin().GetNode(c.ctx, &pb.NodeRef{Node: name}))
}

func (c *testCluster) addUser(user *pb.User) *client.Client {
	return c.connect(must.Get(c.admin().PutUsers(c.ctx, &pb.UserList{Users: []*pb.User{user}})).Tokens[user.Name])
}

var small = &pb.Resources{Cores: 1, MemoryMib: 256}

func managed() *pb.Submission {
	return &pb.Submission{Name: "job", Master: &pb.LaunchSpec{Command: client.Bytes("job")}, MasterResources: small}
}

// stream is a test's end of Attach or Negotiate.
type stream[Out, In any] struct {
	t *testing.T
	grpc.BidiStreamingClient[Out, In]
	close func()
}

func openStream[Out, In any](c *testCluster, token string, first *Out, open func(context.Context, *grpc.ClientConn) (grpc.BidiStreamingClient[Out, In], error)) (stream[Out, In], *In, error) {
	managers := must.Get(rpc.NewManagers(c.addresses(), must.Get(auth.NewTrust(c.authority.Secrets.Ca.Chain)).ClientTLS(auth.ManagerServer), rpc.FixedToken(token)))
	s := stream[Out, In]{t: c.t, close: sync.OnceFunc(managers.Close)}
	c.t.Cleanup(s.close)
	answer, err := rpc.Call(c.ctx, managers, testPatience, func(connection *grpc.ClientConn) (_ *In, err error) {
		if s.BidiStreamingClient, err = open(c.ctx, connection); err != nil {
			return nil, err
		}
		_ = s.Send(first) // Recv has the reason.
		return s.Recv()
	})
	return s, answer, err
}

func (s stream[Out, In]) send(message *Out) {
	s.t.Helper()
	if err := s.Send(message); err != nil {
		s.t.Fatal(err)
	}
}

// testAgent gathers all the orders that it is sent.
type testAgent struct {
	stream[pb.NodeReport, pb.NodeOrders]
	orders *pb.NodeOrders
}

func (c *testCluster) nodeToken(name string) string {
	return must.Get(c.authority.NodeCredentials(name, c.authority.FirstKeys(), c.addresses())).Token
}

func (c *testCluster) tryAttach(token, name string, grants []*pb.Grant, exits ...*pb.Exit) (testAgent, error) {
	report := &pb.NodeReport{
		Hello:  &pb.Hello{Protocol: pb.Protocol, Format: version.Format, Endpoint: &pb.Endpoint{Node: name, AgentAddress: c.address(200, 1)}, Grants: grants},
		Status: &pb.NodeStatus{Capacity: &pb.Resources{Cores: 4, MemoryMib: 4096}},
	}
	for _, exit := range exits {
		report.Exits = append(report.Exits, &pb.ContainerExit{Exit: exit})
	}
	s, orders, err := openStream(c, token, report, func(ctx context.Context, connection *grpc.ClientConn) (grpc.BidiStreamingClient[pb.NodeReport, pb.NodeOrders], error) {
		return pb.NewNodesClient(connection).Attach(ctx)
	})
	return testAgent{s, orders}, err
}

func (c *testCluster) attach(name string, grants []*pb.Grant, exits ...*pb.Exit) testAgent {
	return must.Get(c.tryAttach(c.nodeToken(name), name, grants, exits...))
}

func (a testAgent) until(met func(*pb.NodeOrders) bool) *pb.NodeOrders {
	a.t.Helper()
	return gather(a.stream, a.orders, met)
}

func (a testAgent) launch(number int) *pb.MasterLaunch {
	a.t.Helper()
	return a.until(func(o *pb.NodeOrders) bool { return len(o.Launches) >= number }).Launches[number-1]
}

func (a testAgent) exit(exit *pb.Exit) {
	a.send(&pb.NodeReport{Exits: []*pb.ContainerExit{{Exit: exit}}})
}

// testMaster gathers all the events that it is sent.
type testMaster struct {
	stream[pb.MasterUpdate, pb.MasterEvents]
	events *pb.MasterEvents
}

func (c *testCluster) tryRegister(credentials *pb.AttemptCredentials, held ...*pb.Lease) (testMaster, error) {
	register := &pb.Register{Protocol: pb.Protocol, Held: map[string]string{}}
	for _, lease := range held {
		register.Held[lease.Grant.Container] = lease.Endpoint.Node
	}
	s, events, err := openStream(c, credentials.Token, &pb.MasterUpdate{Register: register},
		func(ctx context.Context, connection *grpc.ClientConn) (grpc.BidiStreamingClient[pb.MasterUpdate, pb.MasterEvents], error) {
			return pb.NewMastersClient(connection).Negotiate(ctx)
		})
	return testMaster{s, events}, err
}

// clientMode submits an application and registers as its app master.
func (c *testCluster) clientMode() (*pb.AttemptCredentials, testMaster) {
	credentials := must.Get(c.Submit(c.ctx, &pb.Submission{Name: "job"})).Credentials
	return credentials, must.Get(c.tryRegister(credentials))
}

func (m testMaster) until(met func(*pb.MasterEvents) bool) *pb.MasterEvents {
	m.t.Helper()
	return gather(m.stream, m.events, met)
}

// lease asks for more containers and waits for them.
func (m testMaster) lease(count int) []*pb.Lease {
	m.t.Helper()
	before := len(m.events.Leases)
	m.send(&pb.MasterUpdate{Asks: []*pb.Ask{{Id: 1, Change: int64(count), Resources: small}}})
	return m.until(func(e *pb.MasterEvents) bool { return len(e.Leases) == before+count }).Leases[before:]
}

func (m testMaster) exit(number int) *pb.Exit {
	m.t.Helper()
	return m.until(func(e *pb.MasterEvents) bool { return len(e.Exits) >= number }).Exits[number-1]
}

func gather[Out, In any](s stream[Out, In], all *In, met func(*In) bool) *In {
	s.t.Helper()
	for !met(all) {
		more, err := s.Recv()
		if err != nil {
			s.t.Fatalf("%v; got so far: %v", err, all)
		}
		proto.Merge(any(all).(proto.Message), any(more).(proto.Message))
	}
	return all
}
