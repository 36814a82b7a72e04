package rm

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc/connectivity"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/portshare"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/yarnapi"
)

// sharePort serves YARN's protocols on the manager's own port, and returns the listener that is left for gRPC.
// bobbin's clients are the ones that ask for the managers' name.
func (m *manager) sharePort(ctx context.Context, listener net.Listener) (net.Listener, door) {
	const own, hadoop, web = 0, 1, 2
	ports := portshare.Split(ctx, listener, 3, func(opening portshare.Opening) int {
		switch {
		case !opening.TLS:
			return hadoop
		case opening.ServerName == auth.ManagerServer:
			return own
		default:
			return web
		}
	})
	return ports[own], func(ctx context.Context) error {
		core := yarnCore{applicationService{m: m}, &staging{manager: m}}
		return yarnapi.Serve(budget.WithPool(ctx, m.streamBudget), core, ports[hadoop], ports[web], m.serverTLS())
	}
}

// yarnCore is the manager as yarnapi needs it.
type yarnCore struct {
	applicationService
	*staging
}

func (c yarnCore) AwaitLeader(ctx context.Context) {
	for waiting := true; waiting; {
		waiting = !c.leaderIsUp() && pause.For(ctx, 20*time.Millisecond)
	}
}

func (c yarnCore) leaderIsUp() bool {
	if _, err := c.m.leading(); err == nil {
		return true
	}
	leader := c.m.store.Directory().Leader
	if leader == nil || leader.Address == c.m.self.Address {
		return false
	}
	connection, err := c.m.peer(leader.Address)
	return err == nil && connection.GetState() == connectivity.Ready
}

func (c yarnCore) User(ctx context.Context) (string, error) {
	user, err := c.m.user(ctx)
	return user.GetName(), err
}

func (c yarnCore) Reserve(ctx context.Context) (string, *pb.Resources, error) {
	if _, err := c.m.user(ctx); err != nil {
		return "", nil, err
	}
	type reservation struct {
		id      string
		largest *pb.Resources
	}
	r, err := query(ctx, c.m, func(l *leader) (reservation, error) {
		_, largest := l.roster()
		return reservation{l.reserveID().String(), largest}, nil
	})
	return r.id, r.largest, err
}

func (c yarnCore) Report(ctx context.Context, id string) (*pb.Application, string, error) {
	type report struct {
		view  *pb.Application
		token string
	}
	r, err := managing(ctx, c.m, id, func(l *leader, user *pb.User, a *application, answer func(report, error)) {
		r := report{view: l.summary(a)}
		r.view.Waiting = l.why(a)
		if r.view.ClientMode && r.view.State == pb.Application_PENDING && user.Name == a.record.Submitter {
			r.token = l.directory.Keys.Sign(a.attemptIdentity()).String()
		}
		answer(r, nil)
	})
	return r.view, r.token, err
}

func (c yarnCore) Status(ctx context.Context) (*pb.ClusterStatus, error) {
	return adminService{m: c.m}.Status(ctx, nil)
}

func (c yarnCore) Nodes(ctx context.Context) (nodes []*pb.Node, err error) {
	err = adminService{m: c.m}.listNodes(ctx, func(list *pb.NodeList) error {
		nodes = append(nodes, list.Nodes...)
		return nil
	})
	return nodes, err
}

func (c yarnCore) Queues(ctx context.Context) (*pb.QueueList, error) {
	return (&queueService{m: c.m}).List(ctx, nil)
}

func (c yarnCore) Files(ctx context.Context, id string) ([]*pb.LocalResource, error) {
	master, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT)
	if err != nil {
		return inspect(ctx, c.m, id, func(_ *leader, a *application) []*pb.LocalResource { return a.submission.GetFiles() })
	}
	return query(ctx, c.m, func(l *leader) ([]*pb.LocalResource, error) {
		a, err := l.attemptOf(master)
		if err != nil {
			return nil, err
		}
		return a.submission.Files, nil
	})
}

func (c yarnCore) OpenMaster(ctx context.Context, register *pb.Register) (yarnapi.Session, *mailbox.Box[pb.MasterEvents], error) {
	session, err := c.m.openMaster(ctx, register)
	if err != nil {
		return nil, nil, err
	}
	return session, session.Events, nil
}

func (c yarnCore) Roster(ctx context.Context, withHosts bool) (int32, map[string][]string, error) {
	master, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT)
	if err != nil {
		return 0, nil, err
	}
	hosts := map[string][]string{}
	count, err := query(ctx, c.m, func(l *leader) (int32, error) {
		if _, err := l.attemptOf(master); err != nil {
			return 0, err
		}
		if withHosts {
			for name, n := range l.nodes {
				host, _, _ := net.SplitHostPort(n.record.Endpoint.GetAgentAddress())
				if hosts[host] = append(hosts[host], name); host != name {
					hosts[name] = append(hosts[name], name)
				}
			}
		}
		count, _ := l.roster()
		return count, nil
	})
	return count, hosts, err
}

func (c yarnCore) Finish(ctx context.Context, request *pb.FinishAttempt) error {
	master, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT)
	if err == nil && request.State == pb.Application_SUCCEEDED {
		stopped, err := await(ctx, c.m, func(l *leader, answer func(bool, error)) {
			if l.stopSession(master) {
				l.write(func() { answer(true, nil) })
			} else {
				answer(false, nil)
			}
		})
		if stopped || err != nil {
			return err
		}
	}
	_, err = masterService{m: c.m}.Finish(ctx, request)
	return err
}
