package store

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// Directory is what every manager needs to know, leader or not. It never changes: a newer one replaces it.
type Directory struct {
	// Keys is nil until the directory has been read.
	Keys  *auth.Keyring
	Users map[string]*pb.UserRecord
	// Managers is in order of name.
	Managers []*pb.Manager
	// Leader is nil when there is none.
	Leader *pb.Manager
	// Replaced is closed when there is a newer Directory.
	Replaced chan struct{}

	leaderLease clientv3.LeaseID
	revision    int64
}

func emptyDirectory() *Directory {
	return &Directory{Users: map[string]*pb.UserRecord{}, Replaced: make(chan struct{})}
}

// Addresses returns the managers' addresses.
func (d *Directory) Addresses() []string {
	addresses := make([]string, len(d.Managers))
	for i, manager := range d.Managers {
		addresses[i] = manager.Address
	}
	return addresses
}

// Directory returns the latest that this manager has read.
func (s *Store) Directory() *Directory {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.directory
}

// Leader is the Directory's, unless that one is known to be dead.
func (s *Store) Leader() *pb.Manager {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.directory.leaderLease == s.deadLease {
		return nil
	}
	return s.directory.Leader
}

// Refresh makes Directory reflect every write that has been acknowledged.
func (s *Store) Refresh(ctx context.Context) error {
	before := s.Directory()
	entries, revision, err := s.list(ctx, directoryPrefix)
	if err != nil {
		return err
	}
	directory, err := decodeDirectory(entries)
	if err != nil {
		return err
	}
	if directory.Keys == nil {
		return s.errNoCluster()
	}
	directory.revision = revision
	s.mu.Lock()
	defer s.mu.Unlock()
	// Revisions go back when etcd is restored from a backup of its own.
	if revision > s.directory.revision || revision < before.revision && s.directory == before {
		close(s.directory.Replaced)
		s.directory = directory
	}
	return nil
}

func decodeDirectory(entries []records.Entry) (*Directory, error) {
	d, alive := emptyDirectory(), map[string]bool{}
	for _, entry := range entries {
		var err error
		switch prefix, name := records.SplitKey(entry.Key); {
		case entry.Key == keysKey:
			record := new(pb.KeysRecord)
			err = entry.Decode(record)
			d.Keys = auth.NewKeyring(record.Keys...)
		case entry.Key == leaderKey:
			d.Leader, d.leaderLease = new(pb.Manager), clientv3.LeaseID(entry.Lease)
			err = entry.Decode(d.Leader)
		case prefix == userPrefix:
			d.Users[name] = new(pb.UserRecord)
			err = entry.Decode(d.Users[name])
		case prefix == managerPrefix:
			manager := new(pb.Manager)
			d.Managers, err = append(d.Managers, manager), entry.Decode(manager)
		case prefix == alivePrefix:
			alive[name] = true
		}
		if err != nil {
			return nil, err
		}
	}
	for _, manager := range d.Managers {
		manager.Alive = alive[manager.Name]
	}
	return d, nil
}

// Run keeps the Directory current and looks after etcd, until ctx is done or the embedded member stops.
func (s *Store) Run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if s.embedded != nil {
		upkept := make(chan struct{})
		defer func() { fail(nil); <-upkept }()
		go func() { fail(s.upkeep(ctx)); close(upkept) }()
		go func() { fail(s.watchForRestore(ctx)) }()
	} else {
		go func() { fail(s.upkeep(ctx)) }() // It isn't waited for, since no context ends etcd's dialling.
	}
	if err := s.awaitEstablished(ctx); err != nil {
		return err
	}
	// Whatever ends a watch, a change or a compaction or a lost etcd leader, the cure is to list again.
	for {
		if err := s.Refresh(ctx); err != nil {
			return err
		}
		directory := s.Directory()
		watching, stop := context.WithCancel(clientv3.WithRequireLeader(ctx))
		select {
		case answer := <-s.client.Watch(watching, s.path(directoryPrefix), clientv3.WithPrefix(), clientv3.WithRev(directory.revision+1)):
			if len(answer.Events) == 0 {
				pause.For(ctx, retryPause)
			}
		case <-directory.Replaced: // After a restore, the watch would wait for a revision that is far off.
		}
		stop()
	}
}
