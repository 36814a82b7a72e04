package rm

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/snapshotfile"
	"github.com/bobbin/bobbin/rm/store"
)

// Restore makes a stopped manager, whose etcd is empty, the first of the cluster that a snapshot holds.
// It returns the users that it brings back, in order of name.
func Restore(ctx context.Context, config Config, snapshot io.Reader) (users []*pb.User, err error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	if entries, _ := os.ReadDir(config.etcdDir()); len(entries) > 0 {
		return nil, fmt.Errorf("%s already holds a cluster; stop the manager and move that folder aside first", config.etcdDir())
	}
	archive, err := snapshotfile.Open(snapshot)
	if err != nil {
		return nil, err
	}
	credentials, err := restoreSecrets(config, archive.Authority)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(config.etcdDir()) // So that another try can be made.
		}
	}()
	m, err := open(ctx, config, credentials, zap.NewNop())
	if err != nil {
		return nil, err
	}
	defer m.close()
	entries, err := m.restoreBlobs(archive.Reader)
	if err == nil {
		err = archive.Verify()
	}
	saved, decodeErr := store.DecodeSaved(entries)
	if err := errors.Join(err, decodeErr); err != nil {
		return nil, fmt.Errorf("the snapshot is damaged or cut short: %w", err)
	}
	// Workers look only where the managers were, so a restore elsewhere is a harmless rehearsal.
	if addresses := saved.Addresses(); slices.Contains(addresses, m.self.Address) {
		if i := slices.IndexFunc(addresses, func(address string) bool { return m.managerAnswers(ctx, address) }); i >= 0 {
			return nil, fmt.Errorf("a manager of this cluster is running at %s, and the two would lead side by side; stop every manager first. "+
				"If the others still have a leader, nothing needs restoring: `bobbin join` them as a new manager", addresses[i])
		}
	}
	if err := m.store.Import(ctx, entries); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(saved.Users)) {
		users = append(users, saved.Users[name].User)
	}
	return users, m.establish(ctx)
}

// restoreSecrets leaves no permit on disk, so a restore that is cut short can't become a new cluster.
func restoreSecrets(config Config, encoded []byte) (credentials, error) {
	secrets, present := new(pb.Authority), new(pb.Authority)
	if err := proto.Unmarshal(encoded, secrets); err != nil {
		return credentials{}, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	err := auth.Load(config.AuthorityFile(), present)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.MkdirAll(config.Dir, 0o700), os.RemoveAll(config.MembershipFile()), auth.Save(config.AuthorityFile(), secrets))
	} else if err == nil && !proto.Equal(present, secrets) {
		err = fmt.Errorf("%s belongs to another cluster; move it away first", config.Dir)
	}
	if err != nil {
		return credentials{}, err
	}
	return newCredentials(secrets, membership{FirstStart: store.Join})
}

// restoreBlobs stores the rest of the snapshot's blobs, and returns its records.
func (m *manager) restoreBlobs(archive *tar.Reader) ([]records.Entry, error) {
	var entries []records.Entry
	err := rpc.Each(archive.Next, func(header *tar.Header) error {
		if key, ok := strings.CutPrefix(header.Name, snapshotfile.RecordEntries); ok {
			value, err := io.ReadAll(io.LimitReader(archive, snapshotfile.MaxEntry))
			entries = append(entries, records.Entry{Key: key, Value: value})
			return err
		}
		name, err := blobs.ParseName(strings.TrimPrefix(header.Name, snapshotfile.BlobEntries))
		if err != nil {
			return err
		}
		return m.blobs.Write(name, func(file io.Writer) error {
			_, err := io.Copy(file, io.LimitReader(archive, int64(blobs.MaxSize)))
			return err
		})
	})
	return entries, err
}
