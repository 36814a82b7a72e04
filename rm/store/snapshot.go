package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	pb "github.com/bobbin/bobbin/proto"
)

// Leaders may have come and gone since a snapshot was saved, and agents follow no epoch below the highest they have seen.
const epochsSkippedByRestore = 10_000

// Export returns the records as of one moment, but for those that describe the running managers.
func (s *Store) Export(ctx context.Context) ([]Entry, error) {
	entries, _, err := s.list(ctx, "")
	return slices.DeleteFunc(entries, func(entry Entry) bool {
		prefix, _ := splitKey(entry.Key)
		return entry.lease != 0 || entry.Key == sequenceKey || prefix == managerPrefix
	}), err
}

// Import stores what Export returned, in an etcd that holds no cluster.
func (s *Store) Import(ctx context.Context, entries []Entry) error {
	i := slices.IndexFunc(entries, func(entry Entry) bool { return entry.Key == metaKey })
	if i < 0 {
		return errors.New("the snapshot has no format version")
	}
	meta := new(pb.Meta)
	if err := entries[i].decode(meta); err != nil {
		return err
	}
	if err := s.checkMeta(meta); err != nil {
		return err
	}
	present, err := s.readMeta(ctx)
	if err != nil {
		return err
	}
	if present.Format != 0 {
		return fmt.Errorf("etcd already holds a cluster under %s; restore into an empty one", s.config.Prefix)
	}
	meta.Epoch += epochsSkippedByRestore

	// Meta goes last, so a restore that was cut short can be run again.
	var batch []clientv3.Op
	bytes := 0
	flush := func() error {
		_, err := s.client.Txn(ctx).Then(batch...).Commit()
		batch, bytes = nil, 0
		return err
	}
	for _, entry := range slices.Concat(entries[:i], entries[i+1:], []Entry{{Key: metaKey, Value: encode(meta)}}) {
		if len(batch) == maxOperations || bytes+len(entry.Value) > maxBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		batch, bytes = append(batch, s.operation(Change{key: entry.Key, value: entry.Value})), bytes+len(entry.Key)+len(entry.Value)
	}
	return flush()
}
