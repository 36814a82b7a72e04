package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
)

func (s *Store) members(ctx context.Context) ([]*etcdserverpb.Member, error) {
	list, err := s.client.MemberList(ctx)
	if err != nil {
		return nil, fmt.Errorf("list etcd's members: %w", err)
	}
	return list.Members, nil
}

func peerAddress(urls []string) string { return strings.TrimPrefix(urls[0], "https://") }

// whenHealthy repeats a change of membership that etcd refuses until its members have been connected for 5 s.
func whenHealthy(ctx context.Context, change func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	for {
		if err := change(); !errors.Is(err, rpctypes.ErrUnhealthy) || !pause.For(ctx, 200*time.Millisecond) {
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
		case member.Name == name || member.Name != "" && peerAddress(member.PeerURLs) == address:
			return Config{}, fmt.Errorf("the manager %s at %s is a member already; to replace it, remove it first", member.Name, peerAddress(member.PeerURLs))
		case peerAddress(member.PeerURLs) == address:
			added = true
		case member.Name != "":
			peers[member.Name] = peerAddress(member.PeerURLs)
		}
	}
	if !added {
		err = whenHealthy(ctx, func() error {
			// A new etcd may take seconds to decide its version, and until then a joiner finds it incompatible and exits.
			if s.embedded.etcd.Server.ClusterVersion() == nil {
				return rpctypes.ErrUnhealthy
			}
			_, err := s.client.MemberAddAsLearner(ctx, []string{"https://" + address})
			return err
		})
	}
	return Config{Peers: peers, Joining: true}, err
}

// currentPeers asks the known peers who the members are. etcd turns away a joiner whose list is out of date,
// as it is when another manager has joined since.
func currentPeers(known map[string]string, me string, security transport.TLSInfo) (map[string]string, error) {
	var urls []string
	for name, address := range known {
		if name != me {
			urls = append(urls, "https://"+address)
		}
	}
	cluster, err := askPeers(urls, security)
	if err != nil {
		return nil, fmt.Errorf("no manager answers at %s, and this one can't join without", strings.Join(urls, ", "))
	}
	peers := map[string]string{}
	for _, member := range cluster.Members() {
		// etcd matches members by address, and one that has yet to start has no name.
		name, address := member.ID.String(), peerAddress(member.PeerURLs)
		if address == known[me] {
			name = me
		}
		peers[name] = address
	}
	return peers, nil
}

// askPeers returns the cluster of the first that answers.
func askPeers(urls []string, security transport.TLSInfo) (*membership.RaftCluster, error) {
	roundTripper, err := transport.NewTransport(security, 2*time.Second)
	if err != nil {
		return nil, err
	}
	defer roundTripper.CloseIdleConnections()
	return etcdserver.GetClusterFromRemotePeers(zap.NewNop(), urls, roundTripper)
}

// watchForRestore returns once a fellow member is found in a new cluster that has no place for this one. Managers that
// a restore has left behind could otherwise be a majority, and lead beside it.
func (s *Store) watchForRestore(ctx context.Context) error {
	ours := s.embedded.etcd.Server.Cluster()
	isMe := func(member *membership.Member) bool {
		return peerAddress(member.PeerURLs) == s.config.Peers[s.member.Name]
	}
	for {
		for _, member := range ours.Members() {
			alive := slices.ContainsFunc(s.Directory().Managers, func(m *pb.Manager) bool { return m.Name == member.Name && m.Alive })
			if alive || member.IsLearner || member.ID == s.embedded.etcd.Server.MemberID() {
				continue
			}
			theirs, err := askPeers(member.PeerURLs, s.embedded.etcd.Config().PeerTLSInfo)
			if err == nil && theirs.ID() != ours.ID() && !slices.ContainsFunc(theirs.Members(), isMe) {
				return fmt.Errorf("the cluster has been restored at %s, without this manager. Move %s aside, and `bobbin join` with a --manager token",
					peerAddress(member.PeerURLs), filepath.Dir(s.member.Dir))
			}
		}
		if !pause.For(ctx, 10*time.Second) {
			return context.Cause(ctx)
		}
	}
}

// Unstarted returns the peer addresses of the managers that have joined and never started.
func (s *Store) Unstarted() (addresses []string) {
	if s.embedded == nil {
		return nil
	}
	for _, member := range s.embedded.etcd.Server.Cluster().Members() {
		if !member.IsStarted() {
			addresses = append(addresses, peerAddress(member.PeerURLs))
		}
	}
	return addresses
}

// HasMember reports whether a manager with this peer address can run. With an external etcd, any can.
func (s *Store) HasMember(address string) bool {
	return s.embedded == nil || slices.ContainsFunc(s.embedded.etcd.Server.Cluster().Members(), func(member *membership.Member) bool {
		return peerAddress(member.PeerURLs) == address
	})
}

// RemoveMember takes a manager, given by its name or its peer address, out of the embedded etcd, if it is in it.
func (s *Store) RemoveMember(ctx context.Context, name string) error {
	if s.embedded == nil {
		return nil
	}
	members, err := s.members(ctx)
	i := slices.IndexFunc(members, func(member *etcdserverpb.Member) bool {
		return member.Name == name || peerAddress(member.PeerURLs) == name
	})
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
