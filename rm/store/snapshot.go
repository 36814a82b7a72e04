package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bobbin/bobbin/rm/records"
)

// Leaders may have come and gone since a snapshot was saved, and agents follow no epoch below the highest they have seen.
// A restore skips this many, and one more for each minute since the saved term began, so as to pass an earlier restore too.
const epochsSkippedByRestore = 10_000

// Export returns the records as of one moment, but for those that last only while a manager runs.
func (s *Store) Export(ctx context.Context) ([]records.Entry, error) {
	entries, _, err := s.list(ctx, "")
	entries = slices.DeleteFunc(entries, func(entry records.Entry) bool {
		return entry.Lease != 0 || entry.Key == sequenceKey || strings.HasPrefix(entry.Key, savedPrefix)
	})
	for i, entry := range entries {
		if strings.HasPrefix(entry.Key, managerPrefix) {
			entries[i].Key = savedPrefix + entry.Key
		}
	}
	return entries, err
}

// DecodeSaved returns the users and the managers among what Export returned. The first release saved no managers.
func DecodeSaved(entries []records.Entry) (*Directory, error) {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Key = strings.TrimPrefix(entries[i].Key, savedPrefix)
	}
	return decodeDirectory(entries)
}

// Import stores what Export returned, in an etcd that holds no cluster.
func (s *Store) Import(ctx context.Context, entries []records.Entry) error {
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry records.Entry) bool { return strings.HasPrefix(entry.Key, savedPrefix) })
	i := slices.IndexFunc(entries, func(entry records.Entry) bool { return entry.Key == metaKey })
	if i < 0 {
		return errors.New("the snapshot has no format version")
	}
	meta, err := s.decodeMeta(entries[i].Value)
	if err != nil {
		return err
	}
	if present, err := s.get(ctx, metaKey); err != nil {
		return err
	} else if present != nil {
		return fmt.Errorf("etcd already holds a cluster under %s; restore into an empty one", s.config.Prefix)
	}
	meta.Epoch += epochsSkippedByRestore + int64(max(time.Since(time.UnixMilli(meta.ClusterMs)), 0)/time.Minute)
	lost := gap{meta.ClusterMs, time.Now().UnixMilli()}

	// Meta goes last, so a restore that was cut short can be run again.
	var batch []clientv3.Op
	bytes := 0
	flush := func() error {
		_, err := s.client.Txn(ctx).Then(batch...).Commit()
		batch, bytes = nil, 0
		return err
	}
	for _, entry := range slices.Concat(entries[:i], entries[i+1:], []records.Entry{lost.entry(), {Key: metaKey, Value: records.Encode(meta)}}) {
		if len(batch) == maxOperations || bytes+len(entry.Value) > maxBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		batch, bytes = append(batch, s.operation(records.Change{Key: entry.Key, Value: entry.Value})), bytes+len(entry.Key)+len(entry.Value)
	}
	return flush()
}
