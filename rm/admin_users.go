package rm

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	maxUsersAtOnce = 100
	maxUserLists   = 256
)

type directoryPlan func(by *pb.User, directory *store.Directory) ([]store.Change, error)

// changeDirectory stores what plan makes of the directory, for an administrator. One change is made at a time,
// and each is seen by the next.
func (m *manager) changeDirectory(ctx context.Context, plan directoryPlan) error {
	return m.changeDirectoryAs(ctx, m.administrator, plan)
}

func (m *manager) changeDirectoryAs(ctx context.Context, caller func(context.Context) (*pb.User, error), plan directoryPlan) error {
	m.changingDirectory.Lock()
	defer m.changingDirectory.Unlock()
	by, err := caller(ctx)
	if err != nil {
		return err
	}
	changes, err := plan(by, m.store.Directory())
	if err != nil {
		return err
	}
	l, err := m.leading()
	if err != nil {
		return err
	}
	// The caller may leave, but the next change must still see this one.
	_, err = await(l.term.Context(), m, func(l *leader, answer func(struct{}, error)) {
		l.try(func(err error) { answer(struct{}{}, err) }, changes...)
	})
	if err == nil {
		err = m.store.Refresh(l.term.Context())
	}
	if l.term.Context().Err() != nil {
		return errStepDown
	}
	return err
}

func checkUser(user *pb.User) error {
	if len(user.Groups) > maxUserLists || len(user.ProxyFor) > maxUserLists {
		return invalidf("a user may have %d groups, and submit for as many users", maxUserLists)
	}
	problems := ids.CheckUser(user.Name)
	for _, name := range slices.Concat(user.Groups, slices.DeleteFunc(slices.Clone(user.ProxyFor), func(name string) bool { return name == "*" })) {
		problems = errors.Join(problems, ids.CheckUser(name))
	}
	return invalid(problems)
}

func checkAdministered(users map[string]*pb.UserRecord) error {
	for _, record := range users {
		if record.User.Admin {
			return nil
		}
	}
	return status.Error(codes.FailedPrecondition, "that would leave the cluster with no administrator; add another first")
}

func (s adminService) PutUsers(ctx context.Context, request *pb.UserList) (*pb.UserTokens, error) {
	if len(request.Users) > maxUsersAtOnce {
		return nil, invalidf("%d users at once; the limit is %d", len(request.Users), maxUsersAtOnce)
	}
	answer := &pb.UserTokens{Tokens: map[string]string{}}
	err := s.m.changeDirectory(ctx, func(by *pb.User, directory *store.Directory) (changes []store.Change, _ error) {
		answer.Cluster = s.m.authority.Cluster(directory.Addresses())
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
		s.m.audit(by, "put users", zap.Any("users", request.Users))
		return changes, nil
	})
	return answer, err
}

func (s adminService) ListUsers(ctx context.Context, _ *pb.Empty) (*pb.UserList, error) {
	if _, err := s.m.administrator(ctx); err != nil {
		return nil, err
	}
	users, list := s.m.store.Directory().Users, new(pb.UserList)
	for _, name := range slices.Sorted(maps.Keys(users)) {
		list.Users = append(list.Users, users[name].User)
	}
	return list, nil
}
