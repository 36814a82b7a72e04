// Package store is all that the rm keeps in etcd.
//
// Every manager opens a Store, establishes that it holds the right cluster, follows its Directory and campaigns.
// The winner gets a Term, through which it loads and writes the records; each write is conditional on still leading.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/rm/records"
)

const (
	// A request sent to an etcd leader that has died is never answered, so each try gets little time.
	firstTryTimeout = 400 * time.Millisecond
	lastTryTimeout  = 6400 * time.Millisecond
	retryPause      = 25 * time.Millisecond
	// A record can be a megabyte, and gRPC carries no answer over 2 GiB.
	pageSize = 1000
)

// Member says who opens the store.
type Member struct {
	Name string
	// Dir holds the embedded member's data.
	Dir string
	// CA is the cluster's, in PEM.
	CA string
	// CAFile and KeyPairFile secure the embedded members' talk. etcd reads KeyPairFile at each handshake.
	CAFile, KeyPairFile string

	FirstStart FirstStart
	// Cluster is the id of the cluster that the manager was in when it last ran, if it knows.
	Cluster string
	// Instance tells this manager from a copy of it.
	Instance string
}

// Store is one manager's connection to etcd.
type Store struct {
	config   Config
	member   Member
	log      *zap.Logger
	client   *clientv3.Client
	embedded *embedded // nil with an external etcd

	space space

	cluster     atomic.Pointer[string]
	established chan struct{}
	gaps        []gap // set before established is closed

	mu        sync.Mutex
	directory *Directory
	// deadLease is that of the last leader that was found dead.
	deadLease clientv3.LeaseID
}

// Open starts the embedded member or connects to the external etcd. It doesn't wait for a majority.
// Call CheckData first.
func Open(ctx context.Context, config Config, member Member, log *zap.Logger) (*Store, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	s := &Store{config: config, member: member, log: log, directory: emptyDirectory(), established: make(chan struct{})}
	s.cluster.Store(&member.Cluster)
	var err error
	if len(config.Endpoints) > 0 {
		s.client, err = connect(config)
	} else if s.embedded, err = startEmbedded(ctx, config, member, log); err == nil {
		s.client = s.embedded.client
	}
	if err != nil {
		return nil, fmt.Errorf("open etcd: %w", err)
	}
	return s, nil
}

func connect(config Config) (*clientv3.Client, error) {
	settings := clientv3.Config{
		Endpoints: config.Endpoints, Username: config.Username, Password: config.Password,
		DialTimeout: 10 * time.Second, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
		Logger: zap.NewNop(),
	}
	if config.CA != "" || config.Cert != "" {
		var err error
		settings.TLS, err = transport.TLSInfo{TrustedCAFile: config.CA, CertFile: config.Cert, KeyFile: config.Key}.ClientConfig()
		if err != nil {
			return nil, err
		}
	}
	return clientv3.New(settings)
}

// Close stops the embedded member.
func (s *Store) Close() {
	_ = s.client.Close()
	if s.embedded != nil {
		s.embedded.stop()
	}
}

// Embedded reports whether etcd runs inside the managers.
func (s *Store) Embedded() bool { return s.embedded != nil }

func (s *Store) path(key string) string { return s.config.Prefix + key }

// persist tries request until it succeeds or ctx is done. The request must be safe to repeat.
func (s *Store) persist(ctx context.Context, what string, request func(context.Context) error) error {
	warnAt := time.Now().Add(5 * time.Second)
	for timeout := firstTryTimeout; ; {
		try, cancel := context.WithTimeout(ctx, timeout)
		err := request(try)
		slow := try.Err() != nil
		cancel()
		if err == nil {
			return nil
		}
		// With no etcd leader the time-out says nothing of how long the request takes.
		if slow && (s.embedded == nil || s.embedded.hasLeader()) {
			timeout = min(2*timeout, lastTryTimeout)
		}
		if time.Now().After(warnAt) && ctx.Err() == nil {
			s.log.Warn("etcd keeps failing; still trying to "+what, zap.Error(err))
			warnAt = time.Now().Add(time.Minute)
		}
		if !pause.For(ctx, retryPause) {
			return fmt.Errorf("%s: %w", what, context.Cause(ctx))
		}
	}
}

// list reads all that is under prefix as of one revision, a page at a time, however long that takes.
func (s *Store) list(ctx context.Context, prefix string, options ...clientv3.OpOption) (entries []records.Entry, revision int64, err error) {
	from, end, limit := s.path(prefix), clientv3.GetPrefixRangeEnd(s.path(prefix)), int64(pageSize)
	for more := true; more && err == nil; {
		err = s.persist(ctx, "read "+s.path(prefix), func(ctx context.Context) error {
			page, err := s.client.Get(ctx, from, append(options, clientv3.WithRange(end), clientv3.WithLimit(limit), clientv3.WithRev(revision))...)
			if errors.Is(err, rpctypes.ErrCompacted) || errors.Is(err, rpctypes.ErrFutureRev) {
				entries, revision, from = nil, 0, s.path(prefix)
				return err
			} else if err != nil {
				limit = max(limit/2, 1) // The page may have been too large to come in time.
				return err
			}
			if revision == 0 {
				revision = page.Header.Revision
			}
			for _, kv := range page.Kvs {
				entries = append(entries, records.Entry{Key: strings.TrimPrefix(string(kv.Key), s.config.Prefix), Value: kv.Value, Lease: kv.Lease})
				from = string(kv.Key) + "\x00"
			}
			more, limit = page.More, min(2*limit, pageSize)
			return nil
		})
	}
	return entries, revision, err
}

// get returns one key, or nil.
func (s *Store) get(ctx context.Context, key string) (found *mvccpb.KeyValue, err error) {
	err = s.persist(ctx, "read "+s.path(key), func(ctx context.Context) error {
		answer, err := s.client.Get(ctx, s.path(key))
		if err == nil && len(answer.Kvs) > 0 {
			found = answer.Kvs[0]
		}
		return err
	})
	return found, err
}
