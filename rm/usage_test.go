package rm

import (
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

func TestWhatALiveApplicationHasUsedOutlivesTheLeader(t *testing.T) {
	c := startCluster(t, func(config *Config) { config.NodeTimeout = conf.Duration(2 * time.Second) })
	agent := c.attach("node-1", nil)
	credentials, master := c.clientMode()
	agent.exit(&pb.Exit{Container: master.lease(1)[0].Grant.Container, PeakMemoryBytes: 5})
	master.exit(1)
	used := c.get(credentials.Application).CoreSeconds
	// The usage is due to be stored before a node that attaches now is lost, and writes keep their order.
	c.attach("node-2", nil)
	eventually(t, "it is lost", func() bool { return c.node("node-2").State == pb.Node_LOST })
	c.clientMode()
	c.restart()
	if after := c.get(credentials.Application); used <= 0 || after.CoreSeconds != used || len(after.Details.Memory) != 1 {
		t.Errorf("it had used %v core-seconds, and is now %v", used, after)
	}
}
