package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// FirstStart is what a manager that has never reached its cluster may do. Any other has "", and must find its state.
type FirstStart string

const (
	// Found lets it make the embedded member's data, and a new cluster if etcd holds none.
	Found FirstStart = "found"
	// Join lets it make the embedded member's data only.
	Join FirstStart = "join"
)

// Establish waits for etcd, and makes sure that it holds this manager's cluster; if the manager may, it founds that, with
// seed. It returns the cluster's id. Run follows the directory only after that.
func (s *Store) Establish(ctx context.Context, seed ...records.Change) (string, error) {
	if s.member.FirstStart == Found {
		if err := s.found(ctx, seed); err != nil {
			return "", err
		}
	}
	_, id, err := s.verify(ctx)
	if err == nil {
		s.gaps, err = s.readGaps(ctx)
	}
	if err == nil {
		s.cluster.Store(&id)
		close(s.established)
	}
	return id, err
}

func (s *Store) awaitEstablished(ctx context.Context) error {
	select {
	case <-s.established:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Store) found(ctx context.Context, seed []records.Change) error {
	if present, err := s.get(ctx, metaKey); err != nil || present != nil {
		return err
	}
	var operations []clientv3.Op
	for _, change := range append(seed, records.Put(metaKey, &pb.Meta{Format: version.Format, Ca: s.member.CA}), records.Change{Key: clusterKey, Value: []byte(rand.Text())}) {
		operations = append(operations, s.operation(change))
	}
	return s.persist(ctx, "found the cluster", func(ctx context.Context) error {
		_, err := s.client.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(s.path(metaKey)), "=", 0)).Then(operations...).Commit()
		return err
	})
}

// Cluster is the cluster's id, once Establish has returned. Until then it is the one that the manager remembers, if any.
func (s *Store) Cluster() string { return *s.cluster.Load() }

// verify refuses records that this manager must not act on, and the lack of any. It returns the Meta and the cluster's id.
func (s *Store) verify(ctx context.Context) (*pb.Meta, string, error) {
	stored, err := s.get(ctx, metaKey)
	if err != nil {
		return nil, "", err
	} else if stored == nil {
		return nil, "", s.errNoCluster()
	}
	meta, err := s.decodeMeta(stored.Value)
	if err != nil {
		return nil, "", err
	}
	if stored, err = s.get(ctx, clusterKey); err != nil {
		return nil, "", err
	}
	id := auth.ClusterID(string(stored.GetValue()), s.member.CA)
	if known := s.Cluster(); known != "" && known != id {
		return nil, "", s.errState("holds the cluster %s, and this manager belongs to %s", id, known)
	}
	return meta, id, nil
}

func (s *Store) decodeMeta(value []byte) (*pb.Meta, error) {
	meta := new(pb.Meta)
	switch err := (records.Entry{Key: metaKey, Value: value}).Decode(meta); {
	case err != nil:
		return nil, s.errState("can't be used: %v", err)
	case meta.Format > version.Format:
		return nil, fmt.Errorf("the cluster's state has format %d, and this bobbin reads up to format %d; upgrade this manager", meta.Format, version.Format)
	case meta.Ca != s.member.CA:
		return nil, s.errState("holds another cluster's state than authority.json belongs to")
	}
	return meta, nil
}

func (s *Store) errNoCluster() error { return s.errState("holds no cluster") }

// errState says what is wrong with etcd's contents, and the way back.
func (s *Store) errState(format string, args ...any) error {
	fault := fmt.Sprintf(format, args...)
	if len(s.config.Endpoints) == 0 {
		return fmt.Errorf("%s %s. %s", s.member.Dir, fault, s.member.WayBack())
	}
	return fmt.Errorf("etcd at %s, under %s, %s. Check etcd.endpoints and etcd.prefix. If the state is lost, stop every manager, "+
		"and on one run `bobbin admin snapshot restore FILE` with an empty prefix", strings.Join(s.config.Endpoints, ", "), s.config.Prefix, fault)
}
