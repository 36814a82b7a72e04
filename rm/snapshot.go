package rm

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/snapshotfile"
	"github.com/bobbin/bobbin/rm/store"
)

type writerFunc func([]byte) error

func (write writerFunc) Write(data []byte) (int, error) { return len(data), write(data) }

func (s adminService) SaveSnapshot(_ *pb.Empty, stream grpc.ServerStreamingServer[pb.SnapshotChunk]) error {
	user, err := s.m.administrator(stream.Context())
	if err != nil {
		return err
	}
	s.m.audit(user, "save snapshot")
	chunks := bufio.NewWriterSize(writerFunc(func(data []byte) error { return stream.Send(&pb.SnapshotChunk{Data: data}) }), 256<<10)
	compressed := gzip.NewWriter(chunks)
	archive := tar.NewWriter(compressed)
	notify := func(notice string) error { return stream.Send(&pb.SnapshotChunk{Notice: notice}) }
	if err := s.m.writeSnapshot(stream.Context(), archive, notify); err != nil {
		return err
	}
	return errors.Join(archive.Close(), compressed.Close(), chunks.Flush())
}

func (m *manager) writeSnapshot(ctx context.Context, archive *tar.Writer, notify func(string) error) error {
	records, err := m.store.Export(ctx)
	if err != nil {
		return err
	}
	state, err := store.DecodeState(records)
	if err != nil {
		return err
	}
	secrets, err := proto.Marshal(m.authority.Secrets)
	if err != nil {
		return err
	}
	entries := []store.Entry{
		{Key: snapshotfile.FormatEntry, Value: []byte(snapshotfile.Format)}, {Key: snapshotfile.AuthorityEntry, Value: secrets},
	}
	for _, record := range records {
		entries = append(entries, store.Entry{Key: snapshotfile.RecordEntries + record.Key, Value: record.Value})
	}
	for _, entry := range entries {
		if err := addEntry(archive, entry.Key, int64(len(entry.Value)), strings.NewReader(string(entry.Value))); err != nil {
			return err
		}
	}
	for name := range blobsInUse(state.Submissions) {
		err := m.addBlob(ctx, archive, name)
		if errors.Is(err, fs.ErrNotExist) {
			err = notify(lackingBlob(name, state.Submissions))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *manager) addBlob(ctx context.Context, archive *tar.Writer, name blobs.Name) error {
	file, err := m.blobs.ReadChecked(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return addEntry(archive, snapshotfile.BlobEntries+string(name), info.Size(), file)
}

func addEntry(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

// Restore makes a stopped manager, whose etcd is empty, the first of the cluster that a snapshot holds.
func Restore(ctx context.Context, config Config, snapshot io.Reader) (err error) {
	if _, err := os.Stat(config.etcdDir()); err == nil {
		return fmt.Errorf("%s already holds a cluster; stop the manager and move that folder aside first", config.Dir)
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(config.etcdDir()) // So that another try can be made.
		}
	}()
	archive, err := snapshotfile.Open(snapshot)
	if err != nil {
		return err
	}
	if err := restoreSecrets(config, archive.Authority); err != nil {
		return err
	}
	m, err := open(ctx, config, zap.NewNop())
	if err != nil {
		return err
	}
	defer m.close()
	records, err := m.restoreBlobs(archive.Reader)
	if err == nil {
		err = archive.Verify()
	}
	if err != nil {
		return fmt.Errorf("the snapshot is damaged or cut short: %w", err)
	}
	return m.store.Import(ctx, records)
}

func restoreSecrets(config Config, encoded []byte) error {
	secrets, present := new(pb.Authority), new(pb.Authority)
	if err := proto.Unmarshal(encoded, secrets); err != nil {
		return fmt.Errorf("the snapshot is damaged: %w", err)
	}
	switch err := auth.Load(config.AuthorityFile(), present); {
	case errors.Is(err, fs.ErrNotExist):
		if err := os.MkdirAll(config.Dir, 0o700); err != nil {
			return err
		}
		return auth.Save(config.AuthorityFile(), secrets)
	case err == nil && !proto.Equal(present, secrets):
		return fmt.Errorf("%s belongs to another cluster; move it away first", config.Dir)
	default:
		return err
	}
}

// restoreBlobs stores the rest of the snapshot's blobs, and returns its records.
func (m *manager) restoreBlobs(archive *tar.Reader) ([]store.Entry, error) {
	var records []store.Entry
	err := rpc.Each(archive.Next, func(header *tar.Header) error {
		if key, ok := strings.CutPrefix(header.Name, snapshotfile.RecordEntries); ok {
			value, err := io.ReadAll(io.LimitReader(archive, snapshotfile.MaxEntry))
			records = append(records, store.Entry{Key: key, Value: value})
			return err
		}
		name, err := blobs.ParseName(strings.TrimPrefix(header.Name, snapshotfile.BlobEntries))
		if err != nil {
			return err
		}
		return m.blobs.Write(name, func(file io.Writer) error {
			_, err := io.Copy(file, io.LimitReader(archive, int64(maxBlob)))
			return err
		})
	})
	return records, err
}
