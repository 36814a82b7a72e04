package rm

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// hello attaches as node-1, from a machine that the port stands for.
func (c *testCluster) hello(port int, hello *pb.Hello) (testAgent, error) {
	hello.Protocol, hello.Format, hello.Endpoint = pb.Protocol, version.Format, &pb.Endpoint{Node: "node-1", AgentAddress: c.address(200, port)}
	report := &pb.NodeReport{Hello: hello, Status: &pb.NodeStatus{Capacity: small}}
	s, orders, err := openStream(c, c.nodeToken("node-1"), report, func(ctx context.Context, connection *grpc.ClientConn) (grpc.BidiStreamingClient[pb.NodeReport, pb.NodeOrders], error) {
		return pb.NewNodesClient(connection).Attach(ctx)
	})
	return testAgent{s, orders}, err
}

func TestANewLeaderWaitsForTheOriginalAgent(t *testing.T) {
	c := startCluster(t, func(config *Config) { config.NodeTimeout = conf.Duration(time.Hour) })
	must.Get(c.hello(1, &pb.Hello{Instance: "original"}))
	eventually(t, "the node is stored", func() bool { return c.node("node-1").Reason != "joining" })
	c.restart()
	// The second has the original's address in its settings, and the third is of the first release.
	newcomers := func(code codes.Code, text string) {
		for _, newcomer := range []struct {
			port     int
			instance string
		}{{2, "copy"}, {1, "another"}, {3, ""}} {
			_, err := c.hello(newcomer.port, &pb.Hello{Instance: newcomer.instance})
			wantError(t, err, code, text)
		}
	}
	newcomers(codes.Aborted, "until just now")
	if warnings := fmt.Sprint(c.status().Warnings); strings.Contains(warnings, "copy") {
		t.Errorf("they may yet be reboots, but got %s", warnings)
	}
	must.Get(c.hello(1, &pb.Hello{Instance: "original"}))
	newcomers(codes.AlreadyExists, "is a copy")
	if warnings := fmt.Sprint(c.status().Warnings); strings.Count(warnings, "is a copy") != 3 {
		t.Errorf("got %s", warnings)
	}
}

func TestAnAgentRebootedAtAnotherAddressTakesOverAndACopyNever(t *testing.T) {
	c := startCluster(t, func(config *Config) { config.NodeTimeout = conf.Duration(1500 * time.Millisecond) })
	_, err := c.hello(3, &pb.Hello{Instance: "copy", Copy: true})
	wantError(t, err, codes.AlreadyExists, "is a copy")
	// A power cut leaves the stream open.
	must.Get(c.hello(1, &pb.Hello{Instance: "before"}))
	eventually(t, "the rebooted agent is let in", func() bool {
		if _, err = c.hello(2, &pb.Hello{Instance: "after"}); err != nil && status.Code(err) != codes.Aborted {
			t.Fatal(err)
		}
		return err == nil
	})
	eventually(t, "the node is lost", func() bool { return c.node("node-1").State == pb.Node_LOST })
	_, err = c.hello(3, &pb.Hello{Instance: "copy", Copy: true})
	wantError(t, err, codes.AlreadyExists, "is a copy")
}
