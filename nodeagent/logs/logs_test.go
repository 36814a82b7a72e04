package logs

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/output"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

const testCap = 64 << 20

// node stands in for an agent and its keeper, with one application.
type node struct {
	*Application
	t       *testing.T
	disk    string
	writers map[string]*output.Writer
	// paces has the last pace of each container's stdout.
	paces sync.Map
}

func newNode(t *testing.T, applicationCap int64) *node {
	n := &node{t: t, disk: t.TempDir(), writers: map[string]*output.Writer{}}
	must.Do(os.MkdirAll(Place(n.disk, "app").String(), 0o700))
	n.restart(applicationCap)
	return n
}

func (n *node) restart(applicationCap int64) {
	n.Application = New(Config{Node: "node-1", ContainerCap: testCap, ApplicationCap: applicationCap, Log: zap.NewNop(), Pace: func(pace keeper.Pace) {
		if pace.Stream == output.Stdout {
			n.paces.Store(pace.ID, pace.Offset)
		}
	}}).Application("app")
	n.Load(n.disk)
}

func (n *node) print(c Container, text string) {
	if c.Disk = n.disk; n.writers[c.ID] == nil {
		n.Launched(c)
		n.writers[c.ID] = &output.Writer{
			OpenDir: func() (*os.Root, error) { return os.OpenRoot(Place(n.disk, "app").String()) },
			Name:    output.Name(c.ID, output.Stdout), Cap: testCap, Owner: -1,
		}
		n.t.Cleanup(func() { _ = n.writers[c.ID].Close() })
	}
	must.Get(n.writers[c.ID].Write([]byte(text)))
	n.Printed(c.ID)
}

func (n *node) run(c Container, text string) {
	n.print(c, text)
	n.Exited(c.ID, [output.Streams]int64{})
	n.Ended(c.ID)
}

// want compares each chunk that a reader gets, as container@offset:text.
func (n *node) want(request *pb.LogRequest, want ...string) {
	n.t.Helper()
	var got []string
	must.Do(n.Read(n.t.Context(), request, func(batch *pb.LogChunks) error {
		for _, chunk := range batch.GetChunks() {
			got = append(got, fmt.Sprintf("%s@%d:%s", chunk.GetContainer(), chunk.GetOffset(), chunk.GetData()))
		}
		return nil
	}))
	if !slices.Equal(got, want) {
		n.t.Errorf("got %q; want %q", got, want)
	}
}

func TestTheCapDropsTheOldestOutputButNotTheAppMasters(t *testing.T) {
	n := newNode(t, 8)
	n.run(Container{ID: "master", Master: true}, "driver")
	for _, id := range []string{"a", "b", "c"} {
		n.run(Container{ID: id}, strings.Repeat(id, 4))
	}
	n.want(&pb.LogRequest{}, "master@0:driver", "a@4:", "b@0:bbbb", "c@0:cccc")
}

func TestANewAgentKnowsLabelsAndLosses(t *testing.T) {
	n := newNode(t, testCap)
	n.run(Container{ID: "whole", Label: "task 0"}, "all")
	n.print(Container{ID: "cut", Label: "task 1"}, "start")
	n.Exited("cut", [output.Streams]int64{output.Stdout: 9})
	n.restart(testCap)
	n.want(&pb.LogRequest{Label: "task 1"}, "cut@0:start", "cut@9:")
	n.Drop(n.disk, 0)
	n.want(&pb.LogRequest{Label: "task 0"}, "whole@3:")
}

func TestOutputIsKeptAndLaunchesWaitUntilTheSubmitterConfirms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 4)
		n.run(Container{ID: "a", Paced: true}, "aaaa")
		n.run(Container{ID: "b", Paced: true}, "bbbb")
		n.print(Container{ID: "c", Paced: true}, "cc")
		room, receipts := make(chan error, 1), make(chan uint64, 10)
		go func() { room <- n.AwaitRoom(t.Context()) }()
		go func() {
			must.Do(n.Read(context.Background(), &pb.LogRequest{Follow: true, Pace: true, Receipts: true}, func(batch *pb.LogChunks) error {
				receipts <- batch.GetReceipt()
				return nil
			}))
		}()
		defer n.Close()
		synctest.Wait()
		n.want(&pb.LogRequest{Container: "a"}, "a@0:aaaa")
		if pace, _ := n.paces.Load("c"); len(room) > 0 || pace != int64(0) {
			t.Fatalf("before the receipt, %d launches went ahead and the pace is %v", len(room), pace)
		}
		n.Confirm(<-receipts)
		must.Do(<-room)
		synctest.Wait()
		n.want(&pb.LogRequest{Container: "a"}, "a@4:")
		if pace, _ := n.paces.Load("c"); pace != int64(2) {
			t.Errorf("after the receipt, the pace is %v", pace)
		}
	})
}

func TestALateReaderIsSentToTheManagers(t *testing.T) {
	n := newNode(t, testCap)
	n.run(Container{ID: "a"}, "all")
	n.Close()
	n.want(&pb.LogRequest{Follow: true}, "a@0:all")
	n.Retire()
	if err := n.Read(t.Context(), &pb.LogRequest{}, nil); status.Code(err) != codes.NotFound {
		t.Errorf("got %v", err)
	}
}
