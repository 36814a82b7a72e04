package api

import (
	"context"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/store"
)

// Link is an agent's time in touch with one leader.
type Link struct {
	// Outbox has what Take has yet to return, without credentials.
	Outbox *leader.Outbox[pb.NodeOrders]

	manager *Manager
	loop    *leader.Loop
	core    cluster.Link
	node    string
	// edition and issued are those of the node's credentials.
	edition string
	issued  time.Time
	// told is the directory whose managers the node has been sent.
	told *store.Directory
}

// Attach opens a link for the calling node, in place of any earlier one. The caller must Close it.
func (s Nodes) Attach(ctx context.Context, first *pb.NodeReport) (*Link, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return nil, err
	}
	link := &Link{manager: s.Manager, node: id.Node, edition: id.Serial, issued: time.UnixMilli(id.IssuedMs)}
	if link.loop, err = s.Role.Leading(); err != nil {
		return nil, err
	}
	link.Outbox = leader.OpenOutbox(link.loop, &link.core.Stream)
	// Once it is open it must be closed, so the answer is awaited even if the agent leaves.
	if _, err := leader.Ask(context.WithoutCancel(ctx), link.loop, &cluster.Attach{Node: id, Link: &link.core, Report: first}); err != nil {
		link.Outbox.Close(err)
		return nil, err
	}
	return link, nil
}

// Report passes on what the agent says.
func (l *Link) Report(report *pb.NodeReport) {
	l.loop.PostFromStream(cluster.Report{Link: &l.core, Report: report})
}

// Close follows the last Report.
func (l *Link) Close() {
	l.loop.PostFromStream(cluster.Detach{Link: &l.core})
	l.Outbox.Close(status.Error(codes.Unavailable, "the agent's stream has ended"))
}

// Take waits for orders, which start with Welcome. It adds new credentials if the node's are out of date.
// One goroutine may call it at a time.
func (l *Link) Take(ctx context.Context) (*pb.NodeOrders, error) {
	orders, err := l.Outbox.Take(ctx)
	if err != nil {
		return nil, err
	}
	issuer := l.manager.Issuer
	for _, launch := range orders.Launches {
		id := cluster.AttemptIdentity(&pb.Application{Id: launch.Credentials.Application, Attempt: launch.Credentials.Attempt, User: launch.Grant.User})
		tokens := launch.Credentials.HadoopCredentials
		// An agent that attaches again without the container has lost it, and the application gets another.
		if launch.Credentials, err = issuer.AttemptCredentials(id); err != nil {
			return nil, status.Errorf(codes.Unavailable, "make an app master's credentials: %v", err)
		}
		launch.Credentials.HadoopCredentials = tokens
		if launch.Spec.GetYarn() != nil {
			id.Kind = pb.Identity_KIND_REPORT
			launch.Credentials.ReportToken = issuer.Token(id)
		}
	}
	if edition := issuer.Edition().Serial; edition != l.edition || time.Since(l.issued) > identity.RenewAfter {
		l.edition, l.issued = edition, time.Now()
		if orders.Credentials, err = issuer.NodeCredentials(l.node); err != nil {
			l.manager.Log.Error("a node's credentials couldn't be renewed", zap.String("node", l.node), zap.Error(err))
		}
	}
	if directory := l.manager.Store.Directory(); directory != l.told {
		l.told = directory
		for _, m := range directory.Managers {
			orders.Managers = append(orders.Managers, &pb.Manager{
				Address: m.Address, WebAddress: m.WebAddress, ProxyAddress: m.ProxyAddress, Principal: m.Principal,
			})
		}
	}
	return orders, nil
}
