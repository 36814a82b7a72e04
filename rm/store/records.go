package store

import (
	"context"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

const (
	metaKey = "meta"
	// The cluster's id has a key of its own, since a leader of format 1 rewrites Meta without the fields that it doesn't know.
	clusterKey = "cluster"
	// Rewritten by every transaction of a leader, so that a retry can tell whether the first try got through.
	sequenceKey = "sequence"

	// A snapshot has the managers' records under this, since they are not restored.
	savedPrefix = "saved/"

	// Only the leader reads the state.
	statePrefix       = "state/"
	queuesKey         = statePrefix + "queues"
	applicationPrefix = statePrefix + "applications/"
	submissionPrefix  = statePrefix + "submissions/"
	checkpointPrefix  = statePrefix + "checkpoints/"
	nodePrefix        = statePrefix + "nodes/"

	// Every manager follows the directory.
	directoryPrefix = "directory/"
	keysKey         = directoryPrefix + "keys"
	userPrefix      = directoryPrefix + "users/"
	managerPrefix   = directoryPrefix + "managers/"
	alivePrefix     = directoryPrefix + "alive/"
	leaderKey       = directoryPrefix + "leader"
)

// Change puts or deletes one record. The record is encoded when the Change is made.
type Change struct {
	key    string
	value  []byte
	delete bool
}

func put(key string, record proto.Message) Change { return Change{key: key, value: encode(record)} }

func remove(key string) Change { return Change{key: key, delete: true} }

// PutApplication stores what changes in an application's life.
func PutApplication(record *pb.ApplicationRecord) Change {
	return put(applicationPrefix+record.Application.Id, record)
}

// PutSubmission stores what is needed to run an application. It is written once, being larger than the record.
func PutSubmission(id string, submission *pb.Submission) Change {
	return put(submissionPrefix+id, submission)
}

// PutCheckpoint stores what an app master leaves for the next attempt.
func PutCheckpoint(id string, data []byte) Change {
	return Change{key: checkpointPrefix + id, value: data}
}

// EndApplication stores the final record and deletes what only a live application needs, its secrets among that.
func EndApplication(record *pb.ApplicationRecord) []Change {
	id := record.Application.Id
	return []Change{PutApplication(record), remove(submissionPrefix + id), remove(checkpointPrefix + id)}
}

// DeleteApplication forgets an application that has ended.
func DeleteApplication(id string) Change { return remove(applicationPrefix + id) }

// PutNode stores a node's place in the roster.
func PutNode(record *pb.NodeRecord) Change { return put(nodePrefix+record.Endpoint.Node, record) }

// DeleteNode takes a node off the roster.
func DeleteNode(name string) Change { return remove(nodePrefix + name) }

// PutQueues stores the scheduler's configuration, in JSON.
func PutQueues(config []byte) Change { return Change{key: queuesKey, value: config} }

// PutUser stores a user.
func PutUser(record *pb.UserRecord) Change { return put(userPrefix+record.User.Name, record) }

// DeleteUser revokes a user.
func DeleteUser(name string) Change { return remove(userPrefix + name) }

// PutKeys stores the root keys.
func PutKeys(keys []*pb.Key) Change { return put(keysKey, &pb.KeysRecord{Keys: keys}) }

// DeleteManager takes a manager out of the directory.
func DeleteManager(name string) Change { return remove(managerPrefix + name) }

// State is what a new leader starts from.
type State struct {
	// Queues is nil until an operator has changed them.
	Queues       []byte
	Applications []*pb.ApplicationRecord
	// Submissions and Checkpoints are those of the live applications, by id.
	Submissions map[string]*pb.Submission
	Checkpoints map[string][]byte
	Nodes       []*pb.NodeRecord
	Usage       []*pb.Usage
	// Revocations are those that a leader has yet to carry out, by user.
	Revocations map[string]int64
}

// Load reads the state.
func (s *Store) Load(ctx context.Context) (*State, error) {
	entries, _, err := s.list(ctx, statePrefix)
	if err != nil {
		return nil, err
	}
	return DecodeState(entries)
}

// DecodeState reads the state among entries.
func DecodeState(entries []Entry) (*State, error) {
	state := &State{Submissions: map[string]*pb.Submission{}, Checkpoints: map[string][]byte{}, Revocations: map[string]int64{}}
	for _, entry := range entries {
		var err error
		switch prefix, name := splitKey(entry.Key); {
		case entry.Key == queuesKey:
			state.Queues = entry.Value
		case prefix == applicationPrefix:
			record := new(pb.ApplicationRecord)
			state.Applications, err = append(state.Applications, record), entry.decode(record)
		case prefix == submissionPrefix:
			state.Submissions[name] = new(pb.Submission)
			err = entry.decode(state.Submissions[name])
		case prefix == checkpointPrefix:
			state.Checkpoints[name] = entry.Value
		case prefix == revocationPrefix:
			state.Revocations[name], err = strconv.ParseInt(string(entry.Value), 10, 64)
		case prefix == usagePrefix:
			record := new(pb.Usage)
			state.Usage, err = append(state.Usage, record), entry.decode(record)
		case prefix == nodePrefix:
			record := new(pb.NodeRecord)
			state.Nodes, err = append(state.Nodes, record), entry.decode(record)
		}
		if err != nil {
			return nil, err
		}
	}
	return state, nil
}

// References returns the ids of all stored applications, and the submissions of the live ones: what blobs are kept for.
func (s *Store) References(ctx context.Context) (map[string]bool, map[string]*pb.Submission, error) {
	if err := s.awaitEstablished(ctx); err != nil {
		return nil, nil, err
	}
	submissions, _, err := s.list(ctx, submissionPrefix)
	if err != nil {
		return nil, nil, err
	}
	applications, _, err := s.list(ctx, applicationPrefix, clientv3.WithKeysOnly())
	if err != nil {
		return nil, nil, err
	}
	// What is not listed gets deleted, so an etcd that has been emptied must not pass for one with no applications.
	if _, _, err := s.verify(ctx); err != nil {
		return nil, nil, err
	}
	known := make(map[string]bool, len(applications))
	for _, entry := range applications {
		_, id := splitKey(entry.Key)
		known[id] = true
	}
	state, err := DecodeState(submissions)
	if err != nil {
		return nil, nil, err
	}
	return known, state.Submissions, nil
}

func splitKey(key string) (prefix, name string) {
	slash := strings.LastIndexByte(key, '/') + 1
	return key[:slash], key[slash:]
}
