package blobs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/internal/eventlog"
	"github.com/bobbin/bobbin/internal/logbundle"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// These are as the last release left them, or as a file system with no extended attributes has them.
func TestAFileWithNoChecksumIsHeldToItsFormat(t *testing.T) {
	bundle := string(must.Get(logbundle.Append(nil, &pb.LogChunk{Container: "c", Data: []byte("some text\n")})))
	events := string(must.Get(eventlog.Append(nil, &pb.Event{AtUs: 12345})))
	for _, c := range []struct {
		name    Name
		content string
		sound   bool
	}{
		{Logs("a", "n"), bundle + bundle, true},
		{Logs("a", "n"), "", false},
		{Logs("a", "n"), bundle + bundle[:len(bundle)-1], false},
		{Logs("a", "n"), bundle[:len(bundle)-1] + "?", false},
		{CopiedLogs("a", "n"), bundle + bundle[:len(bundle)-1], true},
		{History("a", 1), events + events, true},
		{History("a", 1), events + events[:2], false},
		{hashed("one"), "one", true},
		{hashed("one"), "two", false},
	} {
		s := alone(t)
		_ = os.MkdirAll(filepath.Dir(s.path(c.name)), 0o700)
		if err := os.WriteFile(s.path(c.name), []byte(c.content), 0o600); err != nil || s.Has(c.name) != c.sound {
			t.Errorf("%s with %q: want sound to be %v (%v)", c.name, c.content, c.sound, err)
		}
	}
}
