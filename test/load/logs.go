//go:build linux

package load

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// What the managers allow in a cluster of 1,000 nodes or more.
const copiesASecond, copyBytes = 1000, 128 << 10

// CopyLogs returns what has the nodes send all the output that they may, for length.
// As agents do, each sends to one standby, or to the leader if it is alone.
func (c *Cluster) CopyLogs(length time.Duration) func() error {
	c.T.Helper()
	var takers []pb.BlobsClient
	status := c.Status()
	for _, manager := range status.Managers {
		if manager.Name != status.Leader || len(status.Managers) == 1 {
			connection, err := rpc.Dial(manager.Address, c.Trust.ClientTLS(auth.ManagerServer), nil)
			c.must(err)
			c.T.Cleanup(func() { _ = connection.Close() })
			takers = append(takers, pb.NewBlobsClient(connection))
		}
	}
	chunk := &pb.LogChunk{Container: "container"}
	for random := rand.New(rand.NewPCG(1, 1)); len(chunk.Data) < copyBytes; {
		chunk.Data = fmt.Appendf(chunk.Data, "INFO Executor: Finished task %d.0. %d bytes result sent to driver\n", random.IntN(5000), random.IntN(1<<20))
	}
	bundle, err := logbundle.Append(nil, chunk)
	c.must(err)
	var calls []func() error
	for n := range c.Size.Nodes {
		node, err := c.Admin.Admin.GetNode(c.ctx, &pb.NodeRef{Node: fmt.Sprint("node-", n)})
		if c.must(err); len(node.Running) == 0 {
			continue
		}
		container, err := ids.ParseContainer(node.Running[0].Id)
		c.must(err)
		request := &pb.LogCopies{Copies: []*pb.LogCopy{{Application: container.Application.String(), Bundle: bundle, Cap: 1 << 30}}}
		token := rpc.FixedToken(c.keys.Sign(&pb.Identity{Kind: pb.Identity_KIND_NODE, Node: node.Name, IssuedMs: time.Now().UnixMilli()}).String())
		taker := takers[n%len(takers)]
		calls = append(calls, func() error {
			_, err := taker.CopyLogs(c.ctx, request, grpc.PerRPCCredentials(token))
			return err
		})
	}
	return func() error {
		var group errgroup.Group
		sent := Offer(copiesASecond, length, func(n int, _ time.Time) { group.Go(calls[n%len(calls)]) })
		if err := group.Wait(); err != nil {
			return err
		}
		if stored, _ := filepath.Glob(filepath.Join(c.State, "rm-*", "blobs", "*", "applications", "*", "copied-*+growing")); len(stored) != min(sent, len(calls)) {
			return fmt.Errorf("%d nodes' copies are stored, after %d calls from %d", len(stored), sent, len(calls))
		}
		return nil
	}
}
