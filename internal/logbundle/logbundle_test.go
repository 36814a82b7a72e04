package logbundle

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	pb "github.com/bobbin/bobbin/proto"
)

func add(bundle []byte, container string, offset int, text string) []byte {
	bundle, err := Append(bundle, &pb.LogChunk{Container: container, Master: container == "driver", Offset: int64(offset), Data: []byte(text)})
	if err != nil {
		panic(err)
	}
	return bundle
}

func index(bundles ...[]byte) *Index {
	x := new(Index)
	for _, bundle := range bundles {
		x.Add(bytes.NewReader(bundle))
	}
	return x
}

func read(x *Index, request *pb.LogRequest) (text string, err error) {
	err = x.Send(request, func(batch *pb.LogChunks) error {
		for _, chunk := range batch.Chunks {
			text += string(chunk.Data)
		}
		return nil
	})
	return text, err
}

func TestALogReadsTheSameHoweverItWasCutShuffledAndRepeated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts, tail := rapid.SliceOf(rapid.StringMatching(`[ab\n]{0,5}`)).Draw(t, "parts"), rapid.IntRange(0, 9).Draw(t, "tail")
		whole, at := strings.Join(parts, ""), 0
		var pieces [][]byte
		for _, part := range parts {
			from := rapid.IntRange(max(0, at-4), at).Draw(t, "from")
			at += len(part)
			pieces = append(pieces, add(add(nil, "mine", from, whole[from:at]), "other", at, "x\n"))
		}
		pieces = rapid.Permutation(pieces).Draw(t, "order")
		x := index(slices.Concat(pieces[:len(pieces)/2]...), slices.Concat(pieces[len(pieces)/2:]...))
		lines := slices.Collect(strings.Lines(whole))
		if tail > 0 {
			lines = lines[max(0, len(lines)-tail):]
		}
		if got, err := read(x, &pb.LogRequest{Container: "mine", TailLines: int32(tail)}); err != nil || got != strings.Join(lines, "") {
			t.Fatalf("got %q, %v; want %q", got, err, lines)
		}
	})
}

func noise(size int) string {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	return string(text)
}

func TestAnUnfinishedPieceIsLeftOutAndDamageIsReported(t *testing.T) {
	first := add(nil, "a", 0, "first\n")
	both := add(slices.Clone(first), "a", 6, noise(5000))
	for size := len(first); size < len(both); size++ {
		if got, err := read(index(both[:size]), &pb.LogRequest{}); got != "first\n" || err != nil {
			t.Fatalf("cut at %d: got %.20q, %v", size, got, err)
		}
	}
	if got, err := read(index(append(first, 0, 0, 0)), &pb.LogRequest{}); got != "first\n" || !errors.Is(err, errDamaged) {
		t.Errorf("with zeros after it: got %q, %v", got, err)
	}
	both[len(both)-9]++
	if _, err := read(index(both), &pb.LogRequest{}); !errors.Is(err, errDamaged) {
		t.Errorf("with a changed byte: got %v", err)
	}
}

func TestTrimmingKeepsTheEndOfEveryLog(t *testing.T) {
	const limit = 32 << 10
	trimmed := func(bundle []byte) *Index {
		var out bytes.Buffer
		if err := Trim(&out, limit, bytes.NewReader(bundle)); err != nil || out.Len() > limit*11/10 || out.Len() < limit/2 {
			t.Fatalf("got %d bytes, %v", out.Len(), err)
		}
		return index(out.Bytes())
	}
	wantEnd := func(x *Index, container, end string) {
		t.Helper()
		if got, err := read(x, &pb.LogRequest{Container: container}); err != nil || !strings.HasSuffix(got, end) {
			t.Errorf("%s: got %d bytes, %v", container, len(got), err)
		}
	}
	bundle, flood := add(add(nil, "driver", 0, "begun\n"), "quiet", 0, "last words\n"), noise(4*MaxChunk)
	for at := 0; at < len(flood); at += MaxChunk {
		bundle = add(bundle, "noisy", at, flood[at:at+MaxChunk])
	}
	wantEnd(trimmed(bundle), "quiet", "last words\n")
	wantEnd(trimmed(bundle), "noisy", flood[len(flood)-limit/2:])
	for n := range 5000 {
		bundle = add(bundle, fmt.Sprint("task-", n), 0, "done\n")
	}
	wantEnd(trimmed(bundle), "driver", "begun\n")
	wantEnd(trimmed(bundle), "task-4999", "done\n")
}

func TestABundleOfLayout1Opens(t *testing.T) {
	sample, err := os.ReadFile("testdata/logs-v1")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := read(index(sample), &pb.LogRequest{Label: "driver", Stream: pb.Stream_STREAM_STDOUT}); got != "hello\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
