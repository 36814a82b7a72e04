package rm

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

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
