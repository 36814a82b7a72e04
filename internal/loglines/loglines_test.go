package loglines

import (
	"cmp"
	"errors"
	"strings"
	"syscall"
	"testing"

	pb "github.com/bobbin/bobbin/proto"
)

func out(container, text string) *pb.LogChunk {
	return &pb.LogChunk{Container: container, Stream: pb.Stream_STREAM_STDOUT, Data: []byte(text)}
}

func TestLinesAreNeverMixed(t *testing.T) {
	last, warning := out("a", "end"), out("a", "oops\n")
	last.End, warning.Stream = true, pb.Stream_STREAM_STDERR
	for want, chunks := range map[string][]*pb.LogChunk{
		"two\none\n":         {out("a", "o"), out("b", "tw"), out("b", "o\n"), out("a", "ne\n")},
		"one\nno end":        {out("a", "one\nno "), out("a", "end")},
		"end\nnext\n":        {last, out("b", "next\n")},
		"one\noops\nthree\n": {out("a", "one\n"), warning, out("a", "three\n")},
	} {
		var both strings.Builder
		p := New(&both, &both, nil)
		if err := cmp.Or(p.Add(&pb.LogChunks{Chunks: chunks}), p.Close()); err != nil || both.String() != want {
			t.Errorf("got %q, want %q: %v", both.String(), want, err)
		}
	}
}

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestAFailedWriteIsReportedThoughTheOtherStreamWorks(t *testing.T) {
	var stderr strings.Builder
	var notices []string
	p := New(brokenPipe{}, &stderr, func(notice string) { notices = append(notices, notice) })
	warning := &pb.LogChunk{Stream: pb.Stream_STREAM_STDERR, Data: []byte("oops\n")}
	err := p.Add(&pb.LogChunks{Chunks: []*pb.LogChunk{out("a", "one\n"), warning}, Notices: []string{"gap"}})
	if !errors.Is(err, syscall.EPIPE) || stderr.String() != "oops\n" || len(notices) != 1 {
		t.Errorf("got %v, %q and the notices %q", err, stderr.String(), notices)
	}
}
