package sparkdriver

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/spark/sparklog"
	pb "github.com/bobbin/bobbin/proto"
)

// leader keeps one history, as the managers do.
type leader struct {
	pb.ApplicationsClient
	mu      sync.Mutex
	history []byte
	sealed  bool
}

func (l *leader) PutHistory(_ context.Context, upload *pb.HistoryUpload, _ ...grpc.CallOption) (*pb.HistorySize, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if upload.Offset <= int64(len(l.history)) {
		l.history, l.sealed = append(l.history[:upload.Offset], upload.Data...), upload.Last
	}
	return &pb.HistorySize{Size: int64(len(l.history))}, nil
}

// change loses the history, and reports whether there was one.
func (l *leader) change() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	had := len(l.history) > 0
	l.history = nil
	return had
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("it never happened that " + what)
		}
	}
}

func TestANewLeaderGetsTheWholeLog(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sample, err := os.ReadFile("../sparklog/testdata/spark-4.1.jsonl")
	check(err)
	var want bytes.Buffer
	check(sparklog.Convert(&want, bytes.NewReader(sample)))

	dir, cluster := t.TempDir(), new(leader)
	finish, path := SendEvents(dir, cluster), filepath.Join(dir, "application_1_0001")
	check(os.WriteFile(filepath.Join(dir, "local-1"), []byte("of no use"), 0o600))
	file, err := os.Create(path + inProgress)
	check(err)
	defer file.Close()
	// The blank lines are enough to have the file's start freed, and the cut is in the middle of a line.
	_, err = file.Write(append(bytes.Repeat([]byte("\n"), 2*eventsChunk), sample[:len(sample)/2]...))
	check(err)
	eventually(t, "the first half is sent", cluster.change)
	_, err = file.Write(sample[len(sample)/2:])
	check(err)
	check(os.Rename(file.Name(), path))
	check(finish())
	if _, err := os.Stat(dir); !bytes.Equal(cluster.history, want.Bytes()) || !cluster.sealed || err == nil {
		t.Errorf("the leader has %d bytes of %d; sealed: %t; the folder is left: %t", len(cluster.history), want.Len(), cluster.sealed, err == nil)
	}
}
