package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.uber.org/zap"
)

func (s *Store) members(ctx context.Context) ([]*etcdserverpb.Member, error) {
	list, err := s.client.MemberList(ctx)
	if err != nil {
		return nil, fmt.Errorf("list etcd's members: %w", err)
	}
	return list.Members, nil
}

func peerAddress(member *etcdserverpb.Member) string {
	return strings.TrimPrefix(member.PeerURLs[0], "https://")
}

// whenHealthy repeats a change of membership that etcd refuses until its members have been connected for 5 s.
func whenHealthy(ctx context.Context, change func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	for {
		if err := change(); !errors.Is(err, rpctypes.ErrUnhealthy) || !pause(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

// AddMember makes room for a further manager and returns the configuration that it starts with. It is safe to repeat.
// The member joins as a learner, so one that never starts costs the cluster nothing.
func (s *Store) AddMember(ctx context.Context, name, address string) (Config, error) {
	if s.embedded == nil {
		return Config{Endpoints: s.config.Endpoints}, nil
	}
	if len(s.config.Peers) == 0 {
		return Config{}, errors.New("this cluster's etcd has no peer port; set etcd.peers before its first start to allow further managers")
	}
	members, err := s.members(ctx)
	if err != nil {
		return Config{}, err
	}
	peers, added := map[string]string{name: address}, false
	for _, member := range members {
		switch {
		case member.Name == name || member.Name != "" && peerAddress(member) == address:
			return Config{}, fmt.Errorf("the manager %s at %s is a member already; to replace it, remove it first", member.Name, peerAddress(member))
		case peerAddress(member) == address:
			added = true
		case member.Name == "":
			// It has yet to start and tell its name; etcd matches members by address.
			peers[fmt.Sprintf("joining-%x", member.ID)] = peerAddress(member)
		default:
			peers[member.Name] = peerAddress(member)
		}
	}
	if !added {
		err = whenHealthy(ctx, func() error {
			_, err := s.client.MemberAddAsLearner(ctx, []string{"https://" + address})
			return err
		})
	}
	return Config{Peers: peers, Joining: true}, err
}

// RemoveMember takes a manager out of the embedded etcd, if it is in it.
func (s *Store) RemoveMember(ctx context.Context, name string) error {
	if s.embedded == nil {
		return nil
	}
	members, err := s.members(ctx)
	i := slices.IndexFunc(members, func(member *etcdserverpb.Member) bool { return member.Name == name })
	if i < 0 {
		return err
	}
	return whenHealthy(ctx, func() error {
		_, err := s.client.MemberRemove(ctx, members[i].ID)
		return err
	})
}

// promoteLearners gives a vote to each member that has started and caught up.
func (e *embedded) promoteLearners(ctx context.Context) {
	server := e.etcd.Server
	if server.Leader() != server.MemberID() {
		return
	}
	for _, member := range server.Cluster().Members() {
		if member.IsLearner && member.IsStarted() {
			if _, err := server.PromoteMember(ctx, uint64(member.ID)); err == nil {
				e.log.Info("a manager has joined", zap.String("name", member.Name))
			}
		}
	}
}

// EtcdLeader returns the name of the member that leads the embedded etcd, if one does.
func (s *Store) EtcdLeader() string {
	if s.embedded == nil {
		return ""
	}
	server := s.embedded.etcd.Server
	if leader := server.Cluster().Member(server.Leader()); leader != nil {
		return leader.Name
	}
	return ""
}
