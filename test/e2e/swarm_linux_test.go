package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/bobbin/bobbin/client"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

var (
	swarmNodes = flag.Int("swarm-nodes", 8, "how many nodes fetch a large archive")
	swarmMiB   = flag.Int("swarm-mib", 8, "the size of that archive")
)

// written is how many bytes some daemons have written, to files and sockets.
func written(c *cluster.Cluster, daemons ...string) (sum int64) {
	for _, daemon := range daemons {
		_, wrote := transferred(c, daemon)
		sum += wrote
	}
	return sum
}

func TestNodesFetchALargeArchiveFromEachOther(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", fmt.Sprint(*swarmNodes), "--cores", "1")
	user, ctx := c.Client(), t.Context()
	for _, killServer := range []bool{false, true} {
		content := make([]byte, *swarmMiB<<20)
		must.Get(rand.Read(content))
		packed := must.Get(os.ReadFile(cluster.Zip(t, "data.zip", "entry", content)))
		archive := must.Get(user.Upload(ctx, "data.zip", bytes.NewReader(packed), nil))
		archive.Kind = pb.LocalResource_KIND_ARCHIVE
		master := must.Get(client.Register(ctx, must.Get(user.Submit(ctx, new(pb.Submission))).Credentials, nil))
		defer master.Close()

		before, agents := written(c, "rm-1"), map[string]int64{}
		for n := range *swarmNodes {
			agent := fmt.Sprint("agent-", n+1)
			agents[agent] = written(c, agent)
		}
		ran := make(chan error, 1)
		go func() {
			ran <- runOnEveryNode(ctx, master, &pb.LaunchSpec{Command: client.Bytes("test", "-s", "data.zip/entry"), Files: []*pb.LocalResource{archive}})
		}()
		if killServer {
			// An agent that has written more than its own copy has begun to serve.
			cluster.Eventually(t, "a node serves the archive", func() bool {
				for agent, was := range agents {
					if written(c, agent)-was > archive.Size+1<<20 {
						c.Crash(agent)
						return true
					}
				}
				return false
			})
		}
		must.Succeed(t, <-ran)
		must.Succeed(t, master.Finish(ctx, nil))
		copies := float64(written(c, "rm-1")-before) / float64(archive.Size)
		if t.Logf("the manager sent %.2f copies", copies); copies > 4.1 {
			t.Error("that is too many")
		}
	}
}

// runOnEveryNode needs nodes that each have room for one container.
func runOnEveryNode(ctx context.Context, master *client.Master, spec *pb.LaunchSpec) error {
	ask := &pb.Ask{Id: 1, Change: int64(*swarmNodes), Resources: &pb.Resources{Cores: 1, MemoryMib: 256}}
	master.Ask(ask)
	for left := *swarmNodes; left > 0; {
		events, err := master.Next(ctx)
		if err != nil {
			return err
		}
		for _, lease := range events.Leases {
			master.Start(lease, spec)
		}
		for _, exit := range events.Exits {
			if exit.OwnFault() {
				return errors.New(exit.Summary())
			} else if ask.Change = 1; exit.Succeeded() {
				left--
			} else {
				master.Ask(ask)
			}
		}
	}
	return nil
}
