package rm

import (
	"context"
	"maps"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

func (s adminService) RevokeUser(ctx context.Context, user *pb.User) (*pb.Empty, error) {
	l, err := s.m.leading()
	if err != nil {
		return nil, err
	}
	err = s.m.changeDirectory(ctx, func(by *pb.User, directory *store.Directory) ([]store.Change, error) {
		if directory.Users[user.Name] == nil {
			return nil, status.Errorf(codes.NotFound, "there is no user %.80q; `bobbin admin user list` shows them", user.Name)
		}
		users := maps.Clone(directory.Users)
		delete(users, user.Name)
		if err := checkAdministered(users); err != nil {
			return nil, err
		}
		s.m.audit(by, "revoke user", zap.String("user", user.Name), zap.Bool("keepApplications", user.KeepApplications))
		if user.KeepApplications {
			return []store.Change{store.DeleteUser(user.Name)}, nil
		}
		return []store.Change{store.DeleteUser(user.Name), store.PutRevocation(user.Name, l.term.Meta.ClusterMs)}, nil
	})
	if err != nil || user.KeepApplications {
		return &pb.Empty{}, err
	}
	// The caller may leave. The empty write waits for submissions that were accepted before the revocation, and are being stored.
	return await(context.WithoutCancel(ctx), s.m, func(l *leader, answer func(*pb.Empty, error)) {
		l.write(func() { l.endApplicationsOf(user.Name, l.term.Meta.ClusterMs, func() { answer(&pb.Empty{}, nil) }) })
	})
}

// endApplicationsOf carries out a stored revocation. If the term ends first, the next leader does.
func (l *leader) endApplicationsOf(user string, clusterMs int64, done func()) {
	for _, a := range l.applications {
		if a.number.Cluster <= clusterMs && (a.record.Application.User == user || a.record.Submitter == user) {
			l.end(a, pb.Application_KILLED, "the user "+user+" was revoked")
		}
	}
	l.write(done, store.DeleteRevocation(user))
}

// checkNotRevoked catches a submitter who was revoked while their call was on its way to the loop.
func (l *leader) checkNotRevoked(caller *pb.User) error {
	if l.store.Directory().Users[caller.Name] == nil {
		return status.Errorf(codes.Unauthenticated, "the user %s has been revoked", caller.Name)
	}
	return nil
}
