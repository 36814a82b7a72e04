package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	maxUsersAtOnce = 100
	maxUserLists   = 256
)

// Users changes the directory.
type Users struct {
	*Callers
	issuer *Issuer
	// changing is held for a whole change, so that each is seen by the next.
	changing sync.Mutex
}

// NewUsers returns the one that a manager should have.
func NewUsers(callers *Callers, issuer *Issuer) *Users {
	return &Users{Callers: callers, issuer: issuer}
}

// Plan makes a change to the directory, for the user by.
type Plan func(by *pb.User, directory *store.Directory) ([]records.Change, error)

// ChangeDirectory stores what plan makes of the directory, for an administrator. It goes on if the caller leaves.
func (u *Users) ChangeDirectory(ctx context.Context, plan Plan) error {
	return u.change(ctx, u.Administrator, plan)
}

func (u *Users) change(ctx context.Context, caller func(context.Context) (*pb.User, error), plan Plan) error {
	u.changing.Lock()
	defer u.changing.Unlock()
	l, err := u.role.Leading()
	if err != nil {
		return err
	}
	by, err := caller(ctx)
	if err != nil {
		return err
	}
	changes, err := plan(by, u.store.Directory())
	if err != nil {
		return err
	}
	return u.storeAndRefresh(l, changes...)
}

func (u *Users) storeAndRefresh(l *leader.Loop, changes ...records.Change) error {
	err := l.Try(changes...)
	if err == nil {
		err = u.store.Refresh(l.Term.Context())
	}
	if l.Term.Context().Err() != nil {
		return leader.ErrStepDown
	}
	return err
}

func checkUser(user *pb.User) error {
	if len(user.Groups) > maxUserLists || len(user.ProxyFor) > maxUserLists {
		return invalid.Errorf("a user may have %d groups, and submit for as many users", maxUserLists)
	}
	problems := ids.CheckUser(user.Name)
	for _, name := range slices.Concat(user.Groups, slices.DeleteFunc(slices.Clone(user.ProxyFor), func(name string) bool { return name == "*" })) {
		problems = errors.Join(problems, ids.CheckUser(name))
	}
	return invalid.Err(problems)
}

func checkAdministered(users map[string]*pb.UserRecord) error {
	for _, record := range users {
		if record.User.Admin {
			return nil
		}
	}
	return status.Error(codes.FailedPrecondition, "that would leave the cluster with no administrator; add another first")
}

// PutUsers adds or changes users, and returns a token for each.
func (u *Users) PutUsers(ctx context.Context, request *pb.UserList) (*pb.UserTokens, error) {
	if len(request.Users) > maxUsersAtOnce {
		return nil, invalid.Errorf("%d users at once; the limit is %d", len(request.Users), maxUsersAtOnce)
	}
	answer := &pb.UserTokens{Tokens: map[string]string{}}
	err := u.ChangeDirectory(ctx, func(by *pb.User, directory *store.Directory) (changes []records.Change, _ error) {
		answer.Cluster = u.issuer.Cluster()
		users := maps.Clone(directory.Users)
		for _, user := range request.Users {
			if err := checkUser(user); err != nil {
				return nil, err
			}
			id := &pb.Identity{Kind: pb.Identity_KIND_USER, User: user.Name, Serial: rand.Text()}
			before := users[user.Name]
			if user.CreatedMs = time.Now().UnixMilli(); before != nil {
				id.Serial, user.CreatedMs = before.Serial, before.User.CreatedMs
			}
			answer.Tokens[user.Name] = directory.Keys.Sign(id).String()
			record := &pb.UserRecord{User: user, Serial: id.Serial, OldestKey: id.Key}
			if before != nil {
				record.OldestKey, record.SignedOut = before.OldestKey, before.SignedOut
			}
			users[user.Name], changes = record, append(changes, store.PutUser(record))
		}
		if err := checkAdministered(users); err != nil {
			return nil, err
		}
		u.Audit(by.Name, "put users", zap.Any("users", request.Users))
		return changes, nil
	})
	return answer, err
}

// ListUsers is for administrators.
func (u *Users) ListUsers(ctx context.Context, _ *pb.Empty) (*pb.UserList, error) {
	if _, err := u.Administrator(ctx); err != nil {
		return nil, err
	}
	users, list := u.store.Directory().Users, new(pb.UserList)
	for _, name := range slices.Sorted(maps.Keys(users)) {
		list.Users = append(list.Users, users[name].User)
	}
	return list, nil
}

// RevokeUser removes a user and, unless told to keep them, ends their applications.
func (u *Users) RevokeUser(ctx context.Context, user *pb.User) (*pb.Empty, error) {
	l, err := u.role.Leading()
	if err != nil {
		return nil, err
	}
	err = u.ChangeDirectory(ctx, func(by *pb.User, directory *store.Directory) ([]records.Change, error) {
		if directory.Users[user.Name] == nil {
			return nil, status.Errorf(codes.NotFound, "there is no user %.80q; `bobbin admin user list` shows them", user.Name)
		}
		users := maps.Clone(directory.Users)
		delete(users, user.Name)
		if err := checkAdministered(users); err != nil {
			return nil, err
		}
		u.Audit(by.Name, "revoke user", zap.String("user", user.Name), zap.Bool("keepApplications", user.KeepApplications))
		if user.KeepApplications {
			return []records.Change{store.DeleteUser(user.Name)}, nil
		}
		return []records.Change{store.DeleteUser(user.Name), records.PutRevocation(user.Name, l.Term.Meta.ClusterMs)}, nil
	})
	if err != nil || user.KeepApplications {
		return &pb.Empty{}, err
	}
	return leader.Do(ctx, l, &cluster.Revoked{User: user.Name})
}
