package logs

import (
	"crypto/rand"
	"testing"

	"github.com/bobbin/bobbin/internal/logbundle"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/test/must"
)

func TestCopyingLogsCostsTheManagersNoMoreWithMoreNodes(t *testing.T) {
	for _, nodes := range []int64{1, 10, 999, 1000, 10_000, 50_000} {
		allowed := logAllowance(nodes)
		if calls := nodes * 1000 / allowed.PauseMs; calls > copyCallsASecond || calls*allowed.Bytes > int64(copyBytesASecond) || allowed.Bytes < 128<<10 {
			t.Errorf("%d nodes are allowed %v", nodes, allowed)
		}
	}
}

func TestALogCopyKeepsToItsRoomAndSurvivesATornEnd(t *testing.T) {
	const room = 64 << 10
	store, name := must.Get(blobs.Open(t.TempDir(), nil)), blobs.CopiedLogs("a", "n")
	first := must.Get(logbundle.Append(nil, &pb.LogChunk{Container: "quiet", Data: []byte("hush\n")}))
	must.Get(store.Append(name, 0, append(first, first[:len(first)-2]...)))
	held := &heldCopy{application: "a", node: "n"}
	var line string
	for offset := 0; offset < room; offset += len(line) {
		line = rand.Text() + "\n"
		bundle := must.Get(logbundle.Append(nil, &pb.LogChunk{Container: "noisy", Offset: int64(offset), Data: []byte(line)}))
		if err := held.add(store, bundle, room); err != nil {
			t.Fatal(err)
		}
	}
	file := must.Get(store.ReadGrowing(t.Context(), name))
	defer file.Close()
	var index logbundle.Index
	var ends string
	index.Add(file)
	err := index.Send(&pb.LogRequest{TailLines: 1}, func(batch *pb.LogChunks) error {
		for _, chunk := range batch.Chunks {
			ends += string(chunk.Data)
		}
		return nil
	})
	if size := must.Get(file.Stat()).Size(); err != nil || size > room || ends != "hush\n"+line {
		t.Errorf("%d bytes end in %q: %v", size, ends, err)
	}
}
