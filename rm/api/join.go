package api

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
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
)

// CreateJoinToken makes one with which machines become workers, or managers.
func (s Admin) CreateJoinToken(ctx context.Context, request *pb.JoinTokenRequest) (*pb.JoinToken, error) {
	user, err := s.Callers.Administrator(ctx)
	if err != nil {
		return nil, err
	}
	if request.LifetimeMs < 0 || request.LifetimeMs > auth.CertificateLifetime.Milliseconds() {
		return nil, invalid.Errorf("a join token may last up to a year")
	}
	directory := s.Store.Directory()
	id := &pb.Identity{
		Kind: pb.Identity_KIND_JOIN, Manager: request.Manager, User: user.Name, Serial: directory.Users[user.Name].GetSerial(),
		ExpiresMs: time.Now().Add(cmp.Or(time.Duration(request.LifetimeMs)*time.Millisecond, 24*time.Hour)).UnixMilli(),
	}
	s.Callers.Audit(user.Name, "create join token", zap.Bool("manager", id.Manager), zap.Time("expires", time.UnixMilli(id.ExpiresMs)))
	return &pb.JoinToken{Text: s.Issuer.Authority.Invite(directory.Addresses(), directory.Keys.Sign(id)).String(), ExpiresMs: id.ExpiresMs}, nil
}

// Join gives a machine that has a join token its credentials.
func (s Admin) Join(ctx context.Context, request *pb.JoinRequest) (*pb.Joined, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_JOIN)
	if err != nil {
		return nil, err
	}
	directory := s.Store.Directory()
	// Revoking an administrator is how their join tokens are withdrawn.
	inviter := directory.Users[id.User]
	if inviter == nil || inviter.Serial != id.Serial || !inviter.User.Admin {
		return nil, status.Errorf(codes.Unauthenticated, "%s, who made the join token, is no longer an administrator", id.User)
	}
	if err := ids.CheckMachine(request.Name); err != nil {
		return nil, invalid.Err(err)
	}
	var joined *pb.Joined
	if request.Manager {
		joined, err = s.joinManager(ctx, id, request)
	} else {
		joined, err = s.joinWorker(ctx, request.Name)
	}
	if err == nil {
		s.Callers.Audit(inviter.User.Name, "join", zap.String("name", request.Name), zap.Bool("manager", request.Manager))
	}
	return joined, err
}

func (s Admin) joinWorker(ctx context.Context, name string) (*pb.Joined, error) {
	// A pool's token must not let one machine become another, and read what runs there.
	if n, err := leader.Ask(ctx, s.Role, &cluster.GetNode{Node: name}); err != nil && status.Code(err) != codes.NotFound {
		return nil, err
	} else if err == nil && n.State != pb.Node_LOST {
		return nil, status.Errorf(codes.FailedPrecondition, "the cluster has a working node named %s; choose another name, or first `bobbin admin node remove %[1]s`", name)
	}
	credentials, err := s.Issuer.NodeCredentials(name)
	return &pb.Joined{Credentials: credentials}, err
}

func (s Admin) joinManager(ctx context.Context, id *pb.Identity, request *pb.JoinRequest) (*pb.Joined, error) {
	if !id.Manager {
		return nil, status.Error(codes.PermissionDenied, "this token adds only workers; make one with `bobbin admin join-token --manager`")
	}
	if _, _, err := net.SplitHostPort(request.PeerAddress); err != nil {
		return nil, invalid.Errorf("the manager's peer address: %v", err)
	}
	etcd, err := s.Store.AddMember(ctx, request.Name, request.PeerAddress)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &pb.Joined{Authority: s.Issuer.Authority.Secrets, Peers: etcd.Peers, Endpoints: etcd.Endpoints}, nil
}

// RemoveManager takes one that is down out of the cluster.
func (s Admin) RemoveManager(ctx context.Context, request *pb.Manager) (*pb.Empty, error) {
	return &pb.Empty{}, s.Users.ChangeDirectory(ctx, func(by *pb.User, directory *store.Directory) ([]records.Change, error) {
		i := slices.IndexFunc(directory.Managers, func(manager *pb.Manager) bool { return manager.Name == request.Name })
		if i < 0 && !slices.Contains(s.Store.Unstarted(), request.Name) {
			return nil, status.Errorf(codes.NotFound, "there is no manager %.200q; `bobbin admin status` shows them", request.Name)
		}
		if i >= 0 && directory.Managers[i].Alive {
			return nil, status.Errorf(codes.FailedPrecondition, "manager %s is running; stop it first", request.Name)
		}
		if err := s.Store.RemoveMember(ctx, request.Name); err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "take %s out of etcd: %v", request.Name, err)
		}
		s.Callers.Audit(by.Name, "remove manager", zap.String("name", request.Name))
		return []records.Change{store.DeleteManager(request.Name)}, nil
	})
}

// CheckMember fails for a machine that has been removed.
func (s Admin) CheckMember(ctx context.Context, request *pb.JoinRequest) (*pb.Empty, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE, pb.Identity_KIND_JOIN)
	if err != nil {
		return nil, err
	}
	if id.Kind == pb.Identity_KIND_NODE {
		_, err = leader.Ask(ctx, s.Role, &cluster.CheckNode{Node: id})
	}
	if status.Code(err) == codes.PermissionDenied || id.Kind == pb.Identity_KIND_JOIN && !s.Store.HasMember(request.PeerAddress) {
		err = status.Error(codes.FailedPrecondition, "the machine has been removed from the cluster")
	}
	return &pb.Empty{}, err
}
