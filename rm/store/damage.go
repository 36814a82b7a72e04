package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/snap"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

// Left to itself, etcd makes a new cluster where it finds no log, and repairs, replaces or panics over other damage.
// So the embedded member's files are read here first, and nothing is written.

// ErrMissing is wrapped by CheckPresent's refusal.
var ErrMissing = errors.New("this manager's state is missing")

// WayBack tells an operator what to do about an embedded member whose data is lost.
func (m Member) WayBack() string {
	return fmt.Sprintf("If the other managers still have a leader: stop this one, run `bobbin admin manager remove %s`, move %s aside, "+
		"and `bobbin join` with a --manager token. If not: stop them all, move %s aside, and run `bobbin admin snapshot restore FILE`",
		m.Name, filepath.Dir(m.Dir), m.Dir)
}

// CheckPresent refuses an embedded member that has had data and now has none. The member may be running.
func CheckPresent(config Config, member Member) error {
	if len(config.Endpoints) > 0 || member.FirstStart != "" {
		return nil
	}
	info, err := os.Stat(datadir.ToBackendFileName(member.Dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || info.Size() == 0 || !wal.Exist(datadir.ToWALDir(member.Dir)) {
		return fmt.Errorf("%w from %s. %s", ErrMissing, member.Dir, member.WayBack())
	}
	return nil
}

// CheckData refuses an embedded member whose data is missing, damaged or another member's.
func CheckData(config Config, member Member) error {
	if err := CheckPresent(config, member); err != nil || len(config.Endpoints) > 0 || member.FirstStart != "" {
		return err
	}
	owner, members, err := readData(member.Dir)
	switch {
	case errors.Is(err, bbolterrors.ErrTimeout):
		return fmt.Errorf("%s is in use by another process; stop that, or set another rm.dir", member.Dir)
	case errors.Is(err, fs.ErrPermission):
		return err
	case err != nil:
		return fmt.Errorf("this manager's state in %s is damaged: %w. %s", member.Dir, err, member.WayBack())
	}
	// Two that vote as one member can elect two leaders.
	if was := members[owner]; len(members) > 1 && was.IsStarted() && (was.Name != member.Name || peerAddress(was.PeerURLs) != config.Peers[member.Name]) {
		return fmt.Errorf("%s belongs to the manager %s, whose address in etcd.peers is %s, and a manager can't be copied or moved. "+
			"To make this machine a manager, move %s aside, and `bobbin join` with a --manager token", member.Dir, was.Name, peerAddress(was.PeerURLs), filepath.Dir(member.Dir))
	}
	return nil
}

// readData returns the id of the member that wrote dir, and its cluster's members by id.
func readData(dir string) (owner string, members map[string]membership.Member, err error) {
	// Both readers panic over some damage, and the database is mapped into memory.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	applied, members, err := readDatabase(datadir.ToBackendFileName(dir))
	if err != nil {
		return "", nil, fmt.Errorf("its database: %w", err)
	}
	owner, first, last, err := readLog(datadir.ToWALDir(dir))
	if err != nil {
		return "", nil, fmt.Errorf("its log: %w", err)
	}
	// etcd logs an entry before it applies it.
	if applied > last {
		return "", nil, fmt.Errorf("its log ends at entry %d, and its database has entry %d", last, applied)
	}
	// The database may be behind the log only if the leader's copy is waiting to replace it.
	if _, err := snap.New(zap.NewNop(), datadir.ToSnapDir(dir)).DBFilePath(first); applied < first && err != nil {
		return "", nil, fmt.Errorf("its database ends at entry %d, and its log starts after entry %d", applied, first)
	}
	return owner, members, nil
}

func readDatabase(path string) (applied uint64, members map[string]membership.Member, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, nil, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: 10 * time.Second})
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = db.Close() }()
	members = map[string]membership.Member{}
	err = db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("it is cut short, at %d bytes of %d", info.Size(), tx.Size())
		}
		// Every bucket is walked, since bbolt checks a page when it comes to it.
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(key, value []byte) (err error) {
				switch {
				case string(name) == schema.Meta.String() && string(key) == string(schema.MetaConsistentIndexKeyName):
					applied = binary.BigEndian.Uint64(value)
				case string(name) == schema.Members.String():
					var member membership.Member
					err = json.Unmarshal(value, &member)
					members[string(key)] = member
				}
				return err
			})
		})
	})
	return applied, members, err
}

// readLog returns the id of its member, the index of its latest snapshot, and that of its last entry.
func readLog(dir string) (owner string, first, last uint64, err error) {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return "", 0, 0, err
	} else if len(snapshots) == 0 {
		return "", 0, 0, errors.New("it has no start")
	}
	latest := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(zap.NewNop(), dir, latest)
	if err != nil {
		return "", 0, 0, err
	}
	defer func() { _ = log.Close() }()
	encoded, _, entries, err := log.ReadAll()
	metadata := new(etcdserverpb.Metadata)
	if err == nil {
		err = proto.Unmarshal(encoded, metadata)
	}
	return types.ID(metadata.GetNodeID()).String(), latest.GetIndex(), latest.GetIndex() + uint64(len(entries)), err
}
