package nodeagent_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func unbundle(bundle []byte, request *pb.LogRequest) (chunks []*pb.LogChunk) {
	var index logbundle.Index
	index.Add(bytes.NewReader(bundle))
	must.Do(index.Send(request, func(batch *pb.LogChunks) error { chunks = append(chunks, batch.GetChunks()...); return nil }))
	return chunks
}

func (m *manager) PutLogs(stream grpc.ClientStreamingServer[pb.LogUpload, pb.Empty]) error {
	var bundle []byte
	if err := rpc.Each(stream.Recv, func(upload *pb.LogUpload) error { bundle = append(bundle, upload.GetBundle()...); return nil }); err != nil {
		return err
	}
	m.locked(func() { m.handedIn = append(m.handedIn, unbundle(bundle, &pb.LogRequest{})...) })
	return stream.SendAndClose(&pb.Empty{})
}

const testAllowance = 128 << 10

func (m *manager) CopyLogs(_ context.Context, request *pb.LogCopies) (*pb.LogAllowance, error) {
	for _, c := range request.GetCopies() {
		m.locked(func() { m.logCopies = append(m.logCopies, c.GetBundle()) })
	}
	return &pb.LogAllowance{PauseMs: 5, Bytes: testAllowance}, nil
}

func TestABurstIsCopiedNewestFirstWithinTheAllowanceAndAgainAfterARestart(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	var want strings.Builder
	for line := range 200_000 {
		fmt.Fprintln(&want, line)
	}
	noisy, quiet := a.start(shell("seq 0 199999; %s", n.gate("go"))), a.start(shell("echo hush; %s", n.gate("go")))
	copies := func() (all [][]byte) {
		a.locked(func() { all = a.logCopies })
		return all
	}
	of := func(container string, bundles ...[]byte) string {
		return text(unbundle(slices.Concat(bundles...), &pb.LogRequest{Container: container}))
	}
	awaitWhole := func(since int) {
		eventually(t, "the copy is whole", func() bool {
			return of(noisy, copies()[since:]...) == want.String() && of(quiet, copies()[since:]...) == "hush\n"
		})
	}
	awaitWhole(0)
	before := len(copies())
	n.restartAgent(func() {})
	awaitWhole(before)
	expect(t, "the end comes first", strings.HasSuffix(of(noisy, copies()[before]), "\n199999\n"), true)
	for _, bundle := range copies() {
		expect(t, "a round keeps to its allowance", len(of("", bundle)) <= testAllowance, true)
	}
}
