package nodeagent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/packed"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/internal/version"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	pb "github.com/bobbin/bobbin/proto"
)

func (a *Agent) stayAttached() {
	for told := ""; ; {
		err := rpc.Converse(a.life, a.managers, a.conversation())
		if a.life.Err() != nil {
			return
		}
		switch code := status.Code(err); {
		case a.credentials.Current().GetNode() != a.endpoint.GetNode():
			a.log.Error("the credentials have become another node's; put them back, or restart the agent if the machine has joined anew", zap.String("file", a.cfg.Credentials))
		case code == codes.PermissionDenied:
			a.log.Error("the cluster refuses this node, so its containers are stopped", zap.Error(err))
			a.killAll(pb.Exit_CAUSE_LOST, "its node was removed")
		case code != codes.AlreadyExists:
			a.log.Warn("not attached to a manager; containers carry on", zap.Error(err))
		case err.Error() != told:
			told, a.identity.copy = err.Error(), true
			a.storeIdentity()
			a.log.Error("this agent is a copy of another, and does nothing", zap.Error(err))
		}
		if !pause.For(a.life, time.Second) {
			return
		}
	}
}

func (a *Agent) conversation() rpc.Conversation[pb.NodeReport, pb.NodeOrders] {
	// welcomed is nil once the stream has had its welcome.
	var welcomed func(*pb.Welcome)
	return rpc.Conversation[pb.NodeReport, pb.NodeOrders]{
		Method: pb.Nodes_Attach_FullMethodName, StandbyMethod: pb.Nodes_Reattach_FullMethodName,
		Timeout: 30 * time.Second, End: a.closeReports,
		Begin: func(ctx context.Context, manager string) *mailbox.Box[pb.NodeReport] {
			reports := a.openReports()
			welcomed = func(welcome *pb.Welcome) {
				a.log.Info("attached", zap.String("manager", manager), zap.Int64("epoch", welcome.GetEpoch()))
				a.standbys.SetLeader(manager)
				go beat(ctx, reports, time.Duration(welcome.GetHeartbeatMs())*time.Millisecond)
			}
			return reports
		},
		Pack: func(first *pb.NodeReport) { packed.PackGrants(first.Hello) },
		Receive: func(orders *pb.NodeOrders) error {
			if welcomed != nil {
				if err := a.welcome(orders.GetWelcome()); err != nil {
					return err
				}
				welcomed(orders.GetWelcome())
				welcomed = nil
			}
			a.renew(orders.GetCredentials())
			if told := orders.GetManagers(); len(told) > 0 {
				a.toldManagers.Store(&told)
			}
			a.obey(orders)
			return nil
		},
	}
}

func beat(ctx context.Context, reports *mailbox.Box[pb.NodeReport], every time.Duration) {
	for ticks := time.Tick(max(every, 10*time.Millisecond)); ; {
		select {
		case <-ticks:
			reports.Put(func(*pb.NodeReport) {})
		case <-ctx.Done():
			return
		}
	}
}

// openReports returns a box that holds the first report.
func (a *Agent) openReports() *mailbox.Box[pb.NodeReport] {
	owned := ownsAddress(a.host)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastStream++
	hello := &pb.Hello{Protocol: pb.Protocol, Format: version.Format, Version: version.Version, Endpoint: a.endpoint, Epoch: a.epoch, Stream: a.lastStream}
	hello.Cluster, hello.Instance, hello.Copy, hello.OwnsAddress = a.identity.cluster, a.identity.instance, a.identity.copy, owned
	for _, c := range a.containers {
		hello.Grants = append(hello.Grants, c.grant)
	}
	for id, app := range a.applications {
		if app.hasFiles {
			hello.Applications = append(hello.Applications, id)
		}
	}
	a.health.reported = a.status()
	reports := mailbox.New[pb.NodeReport]()
	reports.Put(func(report *pb.NodeReport) {
		report.Hello, report.Status, report.Exits = hello, a.health.reported, slices.Collect(maps.Values(a.exits))
	})
	// A copy never counts as attached, or it would send its logs over the original's.
	if !a.identity.copy {
		a.reports = reports
	}
	return reports
}

func (a *Agent) closeReports() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reports = nil
}

// reportExit needs a.mu.
func (a *Agent) reportExit(exit *pb.ContainerExit) {
	a.exits[exit.GetExit().GetContainer()] = exit
	if a.reports == nil {
		return
	}
	a.reports.Put(func(report *pb.NodeReport) {
		if report.Hello == nil {
			report.Exits = append(report.Exits, &pb.ContainerExit{Exit: exit.GetExit()})
			return
		}
		// The hello is still to go, and must not list the grant as well.
		report.Hello.Grants = slices.DeleteFunc(report.Hello.Grants, func(g *pb.Grant) bool { return g == exit.GetGrant() })
		report.Exits = append(report.Exits, exit)
	})
}

func (a *Agent) welcome(welcome *pb.Welcome) error {
	if welcome == nil {
		return errors.New("the manager sent no welcome")
	}
	// A leader of the first release checks neither of these.
	if a.identity.copy {
		return errors.New("this agent is a copy of another; make it a node of its own with `bobbin join --anew --name NAME TOKEN`")
	}
	followed, cluster := a.identity.cluster, auth.ClusterID(welcome.GetCluster(), a.credentials.Current().GetCluster().GetCa())
	if followed != "" && followed != cluster {
		return status.Errorf(codes.Unavailable, "this manager leads the cluster %s, and the node belongs to %s", cluster, followed)
	}
	a.mu.Lock()
	known := a.epoch
	a.epoch = max(known, welcome.GetEpoch())
	a.mu.Unlock()
	if welcome.GetEpoch() < known {
		return status.Errorf(codes.Unavailable, "this manager leads in epoch %d, and the node has seen epoch %d", welcome.GetEpoch(), known)
	}
	if a.identity.cluster = cluster; welcome.GetEpoch() > known || followed == "" {
		a.storeIdentity()
	}
	return nil
}

func (a *Agent) renew(credentials *pb.NodeCredentials) {
	if credentials == nil {
		return
	}
	if err := auth.Save(a.cfg.Credentials, credentials); err != nil {
		a.log.Error("can't store the node's renewed credentials", zap.Error(err))
	}
	a.managers.SetAddresses(credentials.GetCluster().GetManagers())
}

// knownManagers has those that the leader has named. One of the last release names none.
func (a *Agent) knownManagers() (managers []*pb.Manager) {
	if told := a.toldManagers.Load(); told != nil {
		return *told
	}
	for _, address := range a.credentials.Current().GetCluster().GetManagers() {
		managers = append(managers, &pb.Manager{Address: address, ProxyAddress: address})
	}
	return managers
}

func (a *Agent) obey(orders *pb.NodeOrders) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, grant := range orders.GetGrants() {
		a.hold(grant)
	}
	for _, launch := range orders.GetLaunches() {
		if c := a.hold(launch.GetGrant()); c != nil {
			a.start(c, launch.GetSpec(), launch.GetCredentials())
		}
	}
	for _, kill := range orders.GetKills() {
		if c := a.containers[kill.GetContainer()]; c != nil {
			a.kill(c, kill.GetCause(), kill.GetMessage())
		}
	}
	for _, notice := range orders.GetNotices() {
		if c := a.containers[notice.GetContainer()]; c != nil {
			a.giveNotice(c, notice.GetCause(), notice.GetMessage(), time.Duration(notice.GetDueInMs())*time.Millisecond)
		}
	}
	for _, id := range orders.GetAcknowledge() {
		if a.exits[id] != nil {
			delete(a.exits, id)
			a.keeper.send(keeper.Request{Forget: id})
		}
	}
	a.takeReceipts(orders.GetReceipts())
	for _, id := range orders.GetEnded() {
		a.endApplication(id)
	}
	a.announce()
}
