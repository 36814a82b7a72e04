package blobs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/logbundle"
)

// logsEnd is how much is kept of one node's logs of an application whose user is over their quota.
const logsEnd = 256 << 10

// A loss is recorded as an empty file beside the one that suffered it.
type loss string

const (
	dropped loss = "dropped"
	trimmed loss = "trimmed"
)

// marker is named so that LoggedNodes, in every release, finds the right node in it or none.
func (n Name) marker(l loss) Name {
	folder, file := path.Split(strings.TrimSuffix(string(n), growingSuffix))
	if strings.HasPrefix(file, historyStart) {
		return Name(folder + file + "." + string(l))
	}
	return Name(folder + string(l) + "." + file)
}

// mark needs mu. Without a marker, a reader is still told that the logs may be no longer kept.
func (s *Store) mark(name Name, l loss) {
	_ = os.WriteFile(s.path(name.marker(l)), nil, 0o600)
	s.look(name.marker(l))
}

// Loss says what a file that has just been read, or not found, has lost to damage or for lack of room, if anything.
func (s *Store) Loss(name Name) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	user, here := s.owners[name.application()], s.ledger.files[name] != nil
	if user == "" {
		user = "the application's user"
	}
	switch {
	case here && s.ledger.files[name].damaged:
		return "damaged on the managers' disks, and there is no other copy"
	case here && s.ledger.files[name.marker(trimmed)] != nil:
		return fmt.Sprintf("trimmed to the last %v, compressed: %s was at their quota on the managers' disks", conf.Size(logsEnd), user)
	case !here && s.ledger.files[name.marker(dropped)] != nil:
		return fmt.Sprintf("dropped: the managers were short of room for logs, and %s was using most", user)
	}
	return ""
}

// WriteLogs is Write and Replicate for a bundle, which fill writes in whole pieces. If its owner runs over their quota,
// it keeps the end of each log.
func (s *Store) WriteLogs(ctx context.Context, name Name, fill func(io.Writer) error) error {
	in, err := s.receive(name, false)
	if err != nil {
		return err
	}
	defer in.close()
	logs := &logWriter{whole: in}
	if err := fill(logs); err != nil {
		return err
	}
	if err := s.markTrimmed(ctx, name, logs.whole == nil && logs.size > logsEnd); err != nil {
		return err
	}
	if logs.whole != nil {
		err = in.commit(name)
	} else {
		err = s.write(name, true, func(to io.Writer) error { return logbundle.Trim(to, logsEnd, bytes.NewReader(logs.end)) })
	}
	if err != nil {
		return err
	}
	return s.Replicate(ctx, name)
}

// markTrimmed comes before the logs, so that no reader takes the end for the whole.
func (s *Store) markTrimmed(ctx context.Context, name Name, is bool) error {
	marker := name.marker(trimmed)
	if !is {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.remove(marker) // An earlier try may have left it.
	}
	if err := s.write(marker, true, func(io.Writer) error { return nil }); err != nil {
		return err
	}
	return s.Replicate(ctx, marker)
}

// logWriter writes a bundle to whole until that is refused, and from then keeps only its end, in memory.
type logWriter struct {
	whole *incoming
	end   []byte
	size  int
}

func (w *logWriter) Write(pieces []byte) (int, error) {
	if w.size += len(pieces); w.whole != nil {
		n, err := w.whole.Write(pieces)
		if !overQuota(err) {
			return n, err
		}
		if err := w.keepEnd(w.whole.file); err != nil {
			return 0, err
		}
		w.whole.close()
		w.whole = nil
	}
	if w.end = append(w.end, pieces...); len(w.end) > 2*logsEnd {
		return len(pieces), w.keepEnd(bytes.NewReader(w.end))
	}
	return len(pieces), nil
}

func (w *logWriter) keepEnd(bundle io.ReaderAt) error {
	var end bytes.Buffer
	err := logbundle.Trim(&end, logsEnd, bundle)
	w.end = end.Bytes()
	return err
}
