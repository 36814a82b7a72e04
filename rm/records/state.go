package records

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

// Entry is a stored record. Its key lacks the store's prefix.
type Entry struct {
	Key   string
	Value []byte
	// Lease is that of a record that lasts only while a manager runs, or 0.
	Lease int64
}

// Decode undoes Encode.
func (e Entry) Decode(record proto.Message) error {
	if err := proto.Unmarshal(e.Value, record); err != nil {
		return fmt.Errorf("the record %s in etcd is damaged: %w", e.Key, err)
	}
	return nil
}

// SplitKey cuts after the last slash.
func SplitKey(key string) (prefix, name string) {
	slash := strings.LastIndexByte(key, '/') + 1
	return key[:slash], key[slash:]
}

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
	// EndedTokens are as for PutEndedTokens, by application.
	EndedTokens map[string][]byte
}

// DecodeState reads the state among entries.
func DecodeState(entries []Entry) (*State, error) {
	state := &State{
		Submissions: map[string]*pb.Submission{}, Checkpoints: map[string][]byte{}, Revocations: map[string]int64{}, EndedTokens: map[string][]byte{},
	}
	for _, entry := range entries {
		var err error
		switch prefix, name := SplitKey(entry.Key); {
		case entry.Key == queuesKey:
			state.Queues = entry.Value
		case prefix == ApplicationPrefix:
			record := new(pb.ApplicationRecord)
			state.Applications, err = append(state.Applications, record), entry.Decode(record)
		case prefix == SubmissionPrefix:
			state.Submissions[name] = new(pb.Submission)
			err = entry.Decode(state.Submissions[name])
		case prefix == checkpointPrefix:
			state.Checkpoints[name] = entry.Value
		case prefix == endedTokensPrefix:
			state.EndedTokens[name] = entry.Value
		case prefix == revocationPrefix:
			state.Revocations[name], err = strconv.ParseInt(string(entry.Value), 10, 64)
		case prefix == usagePrefix:
			record := new(pb.Usage)
			state.Usage, err = append(state.Usage, record), entry.Decode(record)
		case prefix == nodePrefix:
			record := new(pb.NodeRecord)
			state.Nodes, err = append(state.Nodes, record), entry.Decode(record)
		}
		if err != nil {
			return nil, err
		}
	}
	return state, nil
}

// Owners returns the user of every application.
func (s *State) Owners() map[string]string {
	owners := map[string]string{}
	for _, record := range s.Applications {
		owners[record.Application.GetId()] = record.Application.GetUser()
	}
	return owners
}

// References returns the ids of all applications, and the submissions of the live ones.
func (s *State) References() (map[string]bool, map[string]*pb.Submission) {
	known := map[string]bool{}
	for _, record := range s.Applications {
		known[record.Application.GetId()] = true
	}
	return known, s.Submissions
}
