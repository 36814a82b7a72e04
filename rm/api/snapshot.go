package api

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/internal/abridge"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/snapshotfile"
)

type writerFunc func([]byte) error

func (write writerFunc) Write(data []byte) (int, error) { return len(data), write(data) }

// Snapshot sends an administrator all that a restore needs.
func (s Admin) Snapshot(ctx context.Context, send func(*pb.SnapshotChunk) error) error {
	user, err := s.Callers.Administrator(ctx)
	if err != nil {
		return err
	}
	s.Callers.Audit(user.Name, "save snapshot")
	chunks := bufio.NewWriterSize(writerFunc(func(data []byte) error { return send(&pb.SnapshotChunk{Data: data}) }), 256<<10)
	compressed := gzip.NewWriter(chunks)
	archive := tar.NewWriter(compressed)
	notify := func(notice string) error { return send(&pb.SnapshotChunk{Notice: notice}) }
	if err := s.writeSnapshot(ctx, archive, notify); err != nil {
		return err
	}
	return errors.Join(archive.Close(), compressed.Close(), chunks.Flush())
}

func (s Admin) writeSnapshot(ctx context.Context, archive *tar.Writer, notify func(string) error) error {
	stored, err := s.Store.Export(ctx)
	if err != nil {
		return err
	}
	state, err := records.DecodeState(stored)
	if err != nil {
		return err
	}
	secrets, err := proto.Marshal(s.Issuer.Authority.Secrets)
	if err != nil {
		return err
	}
	entries := []records.Entry{
		{Key: snapshotfile.FormatEntry, Value: []byte(snapshotfile.Format)}, {Key: snapshotfile.AuthorityEntry, Value: secrets},
	}
	for _, record := range stored {
		entries = append(entries, records.Entry{Key: snapshotfile.RecordEntries + record.Key, Value: record.Value})
	}
	for _, entry := range entries {
		if err := addEntry(archive, entry.Key, int64(len(entry.Value)), strings.NewReader(string(entry.Value))); err != nil {
			return err
		}
	}
	for name := range blobs.InUse(state.Submissions) {
		err := s.addBlob(ctx, archive, name)
		if errors.Is(err, fs.ErrNotExist) {
			err = notify(lackingBlob(name, state.Submissions))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Admin) addBlob(ctx context.Context, archive *tar.Writer, name blobs.Name) error {
	file, err := s.Blobs.ReadChecked(ctx, name)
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

// lackingBlob is the notice for a file that a snapshot goes without.
func lackingBlob(name blobs.Name, submissions map[string]*pb.Submission) string {
	var needing []string
	for id, submission := range submissions {
		if slices.Contains(blobs.OfSubmission(submission), name) {
			needing = append(needing, id)
		}
	}
	return fmt.Sprintf("the snapshot lacks %s, of which no manager that is up has a sound copy; until its user uploads it again, no new node can run %s",
		name, strings.Join(abridge.Lines(needing, "more"), ", "))
}
