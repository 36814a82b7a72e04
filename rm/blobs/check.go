package blobs

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/bobbin/bobbin/internal/logbundle"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// An application's file has its CRC-32C in this extended attribute, where the file system has those.
	sumAttribute = "user.bobbin.crc32c"
	// A check is good for a second for each this many bytes, which bounds what checks cost a file that is read all the time.
	checkedPerSecond = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func stamp(file *os.File, sum []byte) { _ = unix.Fsetxattr(int(file.Fd()), sumAttribute, sum, 0) }

func digest(file *os.File, h hash.Hash) []byte {
	if _, err := io.Copy(h, file); err != nil {
		return nil
	}
	return h.Sum(nil)
}

// intact reads a whole file. One with no checksum can only be held to its format.
func intact(name Name, file *os.File) bool {
	if name.application() == "" {
		return hex.EncodeToString(digest(file, sha256.New())) == path.Base(string(name))
	}
	sum := make([]byte, crc32.Size)
	if _, err := unix.Fgetxattr(int(file.Fd()), sumAttribute, sum); err == nil {
		return bytes.Equal(digest(file, crc32.New(castagnoli)), sum)
	}
	switch {
	case name.is(logsStart) || name.is(savedStart):
		return logbundle.Check(file) == nil
	case name.is(copiedStart):
		err := logbundle.Check(file)
		return err == nil || errors.Is(err, io.ErrUnexpectedEOF)
	case name.is(historyStart):
		events, options := bufio.NewReader(file), protodelim.UnmarshalOptions{MaxSize: 16 << 20}
		for event := new(pb.Event); ; {
			if err := options.UnmarshalFrom(events, event); err != nil {
				return errors.Is(err, io.EOF)
			}
		}
	}
	return true
}

// Has reports whether this manager has the file undamaged, as far as it can tell cheaply, and marks it as just used.
func (s *Store) Has(name Name) bool { return s.sound(name, false) && s.Touch(name) }

// sound reads the file if it has not been checked since it last changed, or with scrub, if that was a while ago.
// A damaged upload is removed, so that the next one is asked for. Logs stay, since most of them may still be read.
func (s *Store) sound(name Name, scrub bool) bool {
	s.mu.Lock()
	e := s.look(name)
	trusted := e != nil && !e.checked.IsZero() && (!scrub || time.Since(e.checked).Seconds() < float64(e.size)/checkedPerSecond)
	s.mu.Unlock()
	if e == nil || trusted {
		return trusted
	}
	verdict, _, _ := s.checks.Do(string(name), func() (any, error) { return s.check(name), nil })
	return verdict.(bool)
}

func (s *Store) check(name Name) bool {
	file, err := os.Open(s.path(name))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	sound := intact(name, file)
	s.mu.Lock()
	defer s.mu.Unlock()
	read, _ := file.Stat()
	current, _ := os.Stat(s.path(name))
	switch e := s.look(name); {
	case e == nil:
		return false
	case !os.SameFile(read, current):
		return true // It has just been replaced.
	case sound:
		e.checked, e.damaged = time.Now(), false
	default:
		if e.checked, e.damaged = (time.Time{}), true; name.application() == "" {
			_ = s.remove(name) // If it stays, it is found damaged again.
		}
		if s.Damaged != nil {
			s.Damaged(name)
		}
	}
	return sound
}
