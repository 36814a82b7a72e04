package store

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

const (
	metaKey = "meta"
	// The cluster's id has a key of its own, since a leader of format 1 rewrites Meta without the fields that it doesn't know.
	clusterKey = "cluster"
	// Rewritten by every transaction of a leader, so that a retry can tell whether the first try got through.
	sequenceKey = "sequence"

	// A snapshot has the managers' records under this, since they are not restored.
	savedPrefix = "saved/"

	// Every manager follows the directory.
	directoryPrefix = "directory/"
	keysKey         = directoryPrefix + "keys"
	userPrefix      = directoryPrefix + "users/"
	managerPrefix   = directoryPrefix + "managers/"
	alivePrefix     = directoryPrefix + "alive/"
	leaderKey       = directoryPrefix + "leader"
)

// PutUser stores a user.
func PutUser(record *pb.UserRecord) records.Change {
	return records.Put(userPrefix+record.User.Name, record)
}

// DeleteUser revokes a user.
func DeleteUser(name string) records.Change { return records.Remove(userPrefix + name) }

// PutKeys stores the root keys.
func PutKeys(keys []*pb.Key) records.Change { return records.Put(keysKey, &pb.KeysRecord{Keys: keys}) }

// DeleteManager takes a manager out of the directory.
func DeleteManager(name string) records.Change { return records.Remove(managerPrefix + name) }

// Load reads the state.
func (s *Store) Load(ctx context.Context) (*records.State, error) {
	entries, _, err := s.list(ctx, records.StatePrefix)
	if err != nil {
		return nil, err
	}
	return records.DecodeState(entries)
}

// References returns the ids of all stored applications, and the submissions of the live ones: what blobs are kept for.
func (s *Store) References(ctx context.Context) (map[string]bool, map[string]*pb.Submission, error) {
	if err := s.awaitEstablished(ctx); err != nil {
		return nil, nil, err
	}
	submissions, _, err := s.list(ctx, records.SubmissionPrefix)
	if err != nil {
		return nil, nil, err
	}
	applications, _, err := s.list(ctx, records.ApplicationPrefix, clientv3.WithKeysOnly())
	if err != nil {
		return nil, nil, err
	}
	// What is not listed gets deleted, so an etcd that has been emptied must not pass for one with no applications.
	if _, _, err := s.verify(ctx); err != nil {
		return nil, nil, err
	}
	known := make(map[string]bool, len(applications))
	for _, entry := range applications {
		_, id := records.SplitKey(entry.Key)
		known[id] = true
	}
	state, err := records.DecodeState(submissions)
	if err != nil {
		return nil, nil, err
	}
	return known, state.Submissions, nil
}
