// Package records is the form in which etcd holds a leader's state. It does no I/O.
package records

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

// Overhead is about what etcd spends on a record beside its value.
const Overhead = 256

// Only the leader reads the state.
const (
	StatePrefix       = "state/"
	ApplicationPrefix = StatePrefix + "applications/"
	SubmissionPrefix  = StatePrefix + "submissions/"
	checkpointPrefix  = StatePrefix + "checkpoints/"
	endedTokensPrefix = StatePrefix + "ended-tokens/"
	nodePrefix        = StatePrefix + "nodes/"
	revocationPrefix  = StatePrefix + "revocations/"
	usagePrefix       = StatePrefix + "usage/"
	queuesKey         = StatePrefix + "queues"
)

// Change puts or deletes one record. The record is encoded when the Change is made.
type Change struct {
	Key    string
	Value  []byte
	Delete bool
}

// Put is for a record of any kind.
func Put(key string, record proto.Message) Change { return Change{Key: key, Value: Encode(record)} }

// Remove undoes Put.
func Remove(key string) Change { return Change{Key: key, Delete: true} }

// PutApplication stores what changes in an application's life.
func PutApplication(record *pb.ApplicationRecord) Change {
	return Put(ApplicationPrefix+record.Application.Id, record)
}

// PutSubmission stores what is needed to run an application. It is seldom written again, being larger than the record.
func PutSubmission(id string, submission *pb.Submission) Change {
	if len(submission.SealedTokens) > 0 {
		submission, _ = SplitSecrets(submission)
	}
	return Put(SubmissionPrefix+id, submission)
}

// PutEndedTokens stores the sealed delegation tokens of an application that has ended, until they are cancelled.
func PutEndedTokens(id string, sealed []byte) Change {
	return Change{Key: endedTokensPrefix + id, Value: sealed}
}

// DeleteEndedTokens undoes PutEndedTokens.
func DeleteEndedTokens(id string) Change { return Remove(endedTokensPrefix + id) }

// PutCheckpoint stores what an app master leaves for the next attempt.
func PutCheckpoint(id string, data []byte) Change {
	return Change{Key: checkpointPrefix + id, Value: data}
}

// EndApplication stores the final record and deletes what only a live application needs, its secrets among that.
func EndApplication(record *pb.ApplicationRecord) []Change {
	id := record.Application.Id
	return []Change{PutApplication(record), Remove(SubmissionPrefix + id), Remove(checkpointPrefix + id)}
}

// DeleteApplication forgets an application that has ended.
func DeleteApplication(id string) Change { return Remove(ApplicationPrefix + id) }

// PutNode stores a node's place in the roster.
func PutNode(record *pb.NodeRecord) Change { return Put(nodePrefix+record.Endpoint.Node, record) }

// DeleteNode takes a node off the roster.
func DeleteNode(name string) Change { return Remove(nodePrefix + name) }

// PutQueues stores the scheduler's configuration, in JSON.
func PutQueues(config []byte) Change { return Change{Key: queuesKey, Value: config} }

// PutRevocation stores that a user's applications are to be ended: those with ids from the term of clusterMs, or earlier.
// They may be too many for the transaction that revokes the user.
func PutRevocation(user string, clusterMs int64) Change {
	return Change{Key: revocationPrefix + user, Value: strconv.AppendInt(nil, clusterMs, 10)}
}

// DeleteRevocation follows the ends of those applications.
func DeleteRevocation(user string) Change { return Remove(revocationPrefix + user) }

// PutUsage stores what one user's forgotten applications used of one queue in one month.
func PutUsage(usage *pb.Usage) Change {
	return Put(usagePrefix+strings.Join([]string{usage.Month, usage.User, usage.Queue}, " "), usage)
}

// Encode gives the same bytes for equal records.
func Encode(record proto.Message) []byte {
	value, err := proto.MarshalOptions{Deterministic: true}.Marshal(record)
	if err != nil {
		panic(err) // Only text that isn't UTF-8 does this, and records are made of decoded messages.
	}
	return value
}
