package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/rm/records"
)

// Owners returns the users of those of the applications that are stored, and perhaps of others.
func (s *Store) Owners(ctx context.Context, applications []string) (map[string]string, error) {
	const worthListing = 100
	var entries []records.Entry
	var err error
	if len(applications) >= worthListing {
		entries, _, err = s.list(ctx, records.ApplicationPrefix)
		applications = nil
	}
	for i := 0; err == nil && i < len(applications); i++ {
		var found *mvccpb.KeyValue
		if found, err = s.get(ctx, records.ApplicationPrefix+applications[i]); found != nil {
			entries = append(entries, records.Entry{Key: records.ApplicationPrefix + applications[i], Value: found.Value})
		}
	}
	if err != nil {
		return nil, err
	}
	state, err := records.DecodeState(entries)
	if err != nil {
		return nil, err
	}
	return state.Owners(), nil
}

// ReadStopped reads the state from the database of a member that isn't running, and writes nothing.
// It may lack the last changes, which only the log has.
func ReadStopped(config Config, dir string) (*records.State, error) {
	db, err := bbolt.Open(datadir.ToBackendFileName(dir), 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()
	latest := map[string]records.Entry{}
	err = db.View(func(tx *bbolt.Tx) error {
		revisions := tx.Bucket(schema.Key.Name())
		if revisions == nil {
			return errors.New("the database has no keys")
		}
		return revisions.ForEach(func(revision, value []byte) error {
			var kv mvccpb.KeyValue
			err := proto.Unmarshal(value, &kv)
			if key := strings.TrimPrefix(string(kv.Key), config.Prefix); mvcc.IsTombstone(revision) {
				delete(latest, key)
			} else {
				latest[key] = records.Entry{Key: key, Value: kv.Value}
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return records.DecodeState(slices.Collect(maps.Values(latest)))
}
