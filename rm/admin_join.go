package rm

import (
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

func (s adminService) CreateJoinToken(ctx context.Context, request *pb.JoinTokenRequest) (*pb.JoinToken, error) {
	user, err := s.m.administrator(ctx)
	if err != nil {
		return nil, err
	}
	if request.LifetimeMs < 0 || request.LifetimeMs > auth.CertificateLifetime.Milliseconds() {
		return nil, invalidf("a join token may last up to a year")
	}
	directory := s.m.store.Directory()
	id := &pb.Identity{
		Kind: pb.Identity_KIND_JOIN, Manager: request.Manager, User: user.Name, Serial: directory.Users[user.Name].GetSerial(),
		ExpiresMs: time.Now().Add(cmp.Or(milliseconds(request.LifetimeMs), day)).UnixMilli(),
	}
	s.m.audit(user, "create join token", zap.Bool("manager", id.Manager), zap.Time("expires", time.UnixMilli(id.ExpiresMs)))
	return &pb.JoinToken{Text: s.m.authority.Invite(directory.Addresses(), directory.Keys.Sign(id)).String(), ExpiresMs: id.ExpiresMs}, nil
}

func (s adminService) Join(ctx context.Context, request *pb.JoinRequest) (*pb.Joined, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_JOIN)
	if err != nil {
		return nil, err
	}
	directory := s.m.store.Directory()
	// Revoking an administrator is how their join tokens are withdrawn.
	inviter := directory.Users[id.User]
	if inviter == nil || inviter.Serial != id.Serial || !inviter.User.Admin {
		return nil, status.Errorf(codes.Unauthenticated, "%s, who made the join token, is no longer an administrator", id.User)
	}
	if err := ids.CheckMachine(request.Name); err != nil {
		return nil, invalid(err)
	}
	var joined *pb.Joined
	if request.Manager {
		joined, err = s.joinManager(ctx, id, request)
	} else {
		joined, err = s.joinWorker(ctx, directory, request.Name)
	}
	if err == nil {
		s.m.audit(inviter.User, "join", zap.String("name", request.Name), zap.Bool("manager", request.Manager))
	}
	return joined, err
}

func (s adminService) joinWorker(ctx context.Context, directory *store.Directory, name string) (*pb.Joined, error) {
	// A pool's token must not let one machine become another, and read what runs there.
	taken, err := query(ctx, s.m, func(l *leader) (bool, error) { return l.nodes[name] != nil && !l.nodes[name].lost(), nil })
	if err != nil {
		return nil, err
	}
	if taken {
		return nil, status.Errorf(codes.FailedPrecondition, "the cluster has a working node named %s; choose another name, or first `bobbin admin node remove %[1]s`", name)
	}
	credentials, err := s.m.authority.NodeCredentials(name, directory.Keys, directory.Addresses())
	return &pb.Joined{Credentials: credentials}, err
}

func (s adminService) joinManager(ctx context.Context, id *pb.Identity, request *pb.JoinRequest) (*pb.Joined, error) {
	if !id.Manager {
		return nil, status.Error(codes.PermissionDenied, "this token adds only workers; make one with `bobbin admin join-token --manager`")
	}
	if _, _, err := net.SplitHostPort(request.PeerAddress); err != nil {
		return nil, invalidf("the manager's peer address: %v", err)
	}
	etcd, err := s.m.store.AddMember(ctx, request.Name, request.PeerAddress)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &pb.Joined{Authority: s.m.authority.Secrets, Peers: etcd.Peers, Endpoints: etcd.Endpoints}, nil
}

func (s adminService) RemoveManager(ctx context.Context, request *pb.Manager) (*pb.Empty, error) {
	return &pb.Empty{}, s.m.changeDirectory(ctx, func(by *pb.User, directory *store.Directory) ([]store.Change, error) {
		i := slices.IndexFunc(directory.Managers, func(manager *pb.Manager) bool { return manager.Name == request.Name })
		if i < 0 && !slices.Contains(s.m.store.Unstarted(), request.Name) {
			return nil, status.Errorf(codes.NotFound, "there is no manager %.200q; `bobbin admin status` shows them", request.Name)
		}
		if i >= 0 && directory.Managers[i].Alive {
			return nil, status.Errorf(codes.FailedPrecondition, "manager %s is running; stop it first", request.Name)
		}
		if err := s.m.store.RemoveMember(ctx, request.Name); err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "take %s out of etcd: %v", request.Name, err)
		}
		s.m.audit(by, "remove manager", zap.String("name", request.Name))
		return []store.Change{store.DeleteManager(request.Name)}, nil
	})
}
