package output_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/nodeagent/output"
)

// Whatever the writes, takeovers and failures, a reader gets the right bytes at the right offsets, and the newest.
func TestReadersSeeWhatWasWritten(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		path, _ := os.MkdirTemp(base, "")
		dir, err := os.OpenRoot(path)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = dir.Close() }()
		const name, largestWrite = "c.stdout", 30
		w := &output.Writer{OpenDir: func() (*os.Root, error) { return os.OpenRoot(path) }, Name: name, Cap: 100, Owner: -1}
		defer func() { _ = w.Close() }()
		var written []byte
		for _, data := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]byte("ab\n")), 1, largestWrite), 1, 20).Draw(t, "writes") {
			if rapid.Bool().Draw(t, "takeover") {
				_ = w.Close()
				w = &output.Writer{OpenDir: w.OpenDir, Name: name, Cap: w.Cap, Owner: -1, Offset: w.Offset}
			}
			if _, err := w.Write(data); err != nil {
				t.Fatal(err)
			}
			written = append(written, data...)
		}
		start, end, _ := output.Extent(dir, name)
		kept, _ := output.ReadRange(dir, name, 0, end)
		if end != int64(len(written)) || !bytes.Equal(kept, written[start:]) {
			t.Fatalf("wrote %q, and read %q from %d to %d", written, kept, start, end)
		}
		if len(kept) < min(len(written), 50) || len(kept) > 100+2*largestWrite {
			t.Fatalf("kept %d of %d bytes", len(kept), len(written))
		}
		n := rapid.IntRange(1, 5).Draw(t, "lines")
		from, _ := output.LastLines(dir, name, n)
		lines := strings.SplitAfter(string(kept[:len(kept)-1]), "\n")
		if want := strings.Join(lines[max(0, len(lines)-n):], "") + string(kept[len(kept)-1:]); string(written[max(from, start):]) != want {
			t.Fatalf("the last %d lines of %q start at %d", n, kept, from-start)
		}
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir, err := os.OpenRoot(t.TempDir())
	if err == nil {
		err = dir.WriteFile("c.stdout", []byte("bobbin-output 002 00000000000000000000\ntext"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = dir.Close() }()
	if _, _, err := output.Read(dir, "c.stdout", 0, 10); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
