//go:build linux

package pages

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/load"
	"github.com/bobbin/bobbin/test/must"
)

// What the managers allow in a cluster of 1,000 nodes or more.
const copiesASecond, copyBytes = 1000, 128 << 10

// copyLogs returns what has the nodes send all the output that they may, for as long as asks are timed.
// As agents do, each sends to one standby, or to the leader if it is alone.
func copyLogs(b *testing.B, c *load.Cluster) func() error {
	b.Helper()
	var secrets pb.Authority
	must.Succeed(b, auth.Load(filepath.Join(c.State, "rm-1", "authority.json"), &secrets))
	var takers []pb.BlobsClient
	status := c.Status()
	for _, manager := range status.Managers {
		if manager.Name != status.Leader || len(status.Managers) == 1 {
			connection, err := rpc.Dial(manager.Address, c.Trust.ClientTLS(auth.ManagerServer), nil)
			must.Succeed(b, err)
			b.Cleanup(func() { _ = connection.Close() })
			takers = append(takers, pb.NewBlobsClient(connection))
		}
	}
	chunk := &pb.LogChunk{Container: "container"}
	for random := rand.New(rand.NewPCG(1, 1)); len(chunk.Data) < copyBytes; {
		chunk.Data = fmt.Appendf(chunk.Data, "INFO Executor: Finished task %d.0. %d bytes result sent to driver\n", random.IntN(5000), random.IntN(1<<20))
	}
	bundle, err := logbundle.Append(nil, chunk)
	must.Succeed(b, err)
	var calls []func() error
	for n, keys := 0, auth.NewKeyring(secrets.FirstKey); n < c.Size.Nodes; n++ {
		node, err := c.Admin.Admin.GetNode(b.Context(), &pb.NodeRef{Node: fmt.Sprint("node-", n)})
		if must.Succeed(b, err); len(node.Running) == 0 {
			continue
		}
		container, err := ids.ParseContainer(node.Running[0].Id)
		must.Succeed(b, err)
		request := &pb.LogCopies{Copies: []*pb.LogCopy{{Application: container.Application.String(), Bundle: bundle, Cap: 1 << 30}}}
		token := rpc.FixedToken(keys.Sign(&pb.Identity{Kind: pb.Identity_KIND_NODE, Node: node.Name, IssuedMs: time.Now().UnixMilli()}).String())
		taker := takers[n%len(takers)]
		calls = append(calls, func() error {
			_, err := taker.CopyLogs(b.Context(), request, grpc.PerRPCCredentials(token))
			return err
		})
	}
	return func() error {
		var group errgroup.Group
		sent := load.Offer(copiesASecond, asking, func(n int, _ time.Time) { group.Go(calls[n%len(calls)]) })
		if err := group.Wait(); err != nil {
			return err
		}
		if stored, _ := filepath.Glob(filepath.Join(c.State, "rm-*", "blobs", "*", "applications", "*", "copied-*+growing")); len(stored) != min(sent, len(calls)) {
			return fmt.Errorf("%d nodes' copies are stored, after %d calls from %d", len(stored), sent, len(calls))
		}
		return nil
	}
}
