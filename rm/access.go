package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
)

// checkSignature leaves it to the leader to refuse a token, since a standby's keys may be out of date.
func (m *manager) checkSignature(text string) (*pb.Identity, error) {
	keys := m.store.Directory().Keys
	if keys == nil {
		return nil, m.notLeader()
	}
	id, err := keys.Verify(text)
	if err != nil {
		_, standby := m.leading()
		return nil, cmp.Or(standby, err)
	}
	return id, nil
}

// user returns the user who makes the call, as they are on record now.
func (m *manager) user(ctx context.Context) (*pb.User, error) {
	id, err := userOrParent(ctx)
	if err != nil {
		return nil, err
	}
	if id.Attempt != 0 { // A session for one application's UI names it too, but no attempt.
		return m.ownerOf(ctx, id)
	}
	record := m.store.Directory().Users[id.User]
	if record == nil || record.Serial != id.Serial {
		return nil, status.Errorf(codes.Unauthenticated, "the token of user %s has been revoked; ask an administrator for a new profile", id.User)
	}
	if user := record.User; len(id.From) > 0 {
		if err := m.useHadoopToken(id); err != nil {
			return nil, err
		}
		return &pb.User{Name: user.Name, Groups: user.Groups, ProxyFor: user.ProxyFor, Narrow: true}, nil
	}
	return record.User, nil
}

// administrator is user, for calls that only the cluster's administrators may make.
func (m *manager) administrator(ctx context.Context) (*pb.User, error) {
	user, err := m.user(ctx)
	if err == nil && !user.Admin {
		return nil, status.Errorf(codes.PermissionDenied, "only an administrator may do that, and %s is not one", user.Name)
	}
	return user, err
}

// actingFor returns the caller and whom the call is made for: the caller again, unless a service account names another.
func (m *manager) actingFor(ctx context.Context, name string) (caller, owner *pb.User, err error) {
	if caller, err = m.user(ctx); err != nil || name == "" || name == caller.Name {
		return caller, caller, err
	}
	if err := ids.CheckUser(name); err != nil {
		return nil, nil, invalid(err)
	}
	owner = &pb.User{Name: name}
	if record := m.store.Directory().Users[name]; record != nil {
		owner = record.User
	}
	if !slices.Contains(caller.ProxyFor, name) && (owner.Admin || !slices.Contains(caller.ProxyFor, "*")) {
		return nil, nil, status.Errorf(codes.PermissionDenied, "%s may not submit for %s; an administrator can allow that with `bobbin admin user`", caller.Name, name)
	}
	return caller, owner, nil
}

// mayManage reports whether user may see an application's settings and logs, and kill it.
func (l *leader) mayManage(user *pb.User, a *application) bool {
	summary := a.record.Application
	return user.Admin || user.Name == summary.User || user.Name == a.record.Submitter ||
		!user.Narrow && l.scheduler.MayAdminister(user.Name, user.Groups, summary.Queue)
}

// applicationFor returns an application that user may manage.
func (l *leader) applicationFor(user *pb.User, id string) (*application, error) {
	if _, err := ids.ParseApplication(id); err != nil {
		return nil, invalid(err)
	}
	a := l.applications[id]
	if a == nil {
		return nil, status.Errorf(codes.NotFound, "there is no application %s; `bobbin app list` shows those that the cluster remembers", id)
	}
	switch summary := a.record.Application; {
	case l.mayManage(user, a):
		return a, nil
	case user.Narrow:
		return nil, status.Errorf(codes.PermissionDenied, "%s belongs to %s, and Hadoop's clients reach only their user's applications; administrators use `bobbin app`", id, summary.User)
	default:
		return nil, status.Errorf(codes.PermissionDenied, "%s belongs to %s; only they and the administrators of queue %s may do that", id, summary.User, summary.Queue)
	}
}

// audit records that user changed something for the whole cluster, or for another user.
func (m *manager) audit(user *pb.User, action string, fields ...zap.Field) {
	m.log.Named("audit").Info(action, append(fields, zap.String("by", user.Name))...)
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.InvalidArgument, err.Error())
}

func invalidf(format string, args ...any) error { return invalid(fmt.Errorf(format, args...)) }

var errNoProtocol = invalid(errors.New("the stream must open with a protocol version"))
