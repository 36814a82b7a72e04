package rm

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
)

func TestLogsNameTheNodesThatHaveYetToReport(t *testing.T) {
	c := startCluster(t, nil)
	c.attach("node-1", nil)
	_, master := c.clientMode()
	master.lease(1)
	notices := func(id string) (all string) {
		err := c.Logs(c.ctx, &pb.LogRequest{Application: id, TailLines: 1}, func(batch *pb.LogChunks) error {
			all += strings.Join(batch.Notices, "\n")
			return nil
		})
		if lost := status.Code(err) == codes.DataLoss; lost != (all != "") || !lost && err != nil {
			t.Fatalf("got %q and %v", all, err)
		}
		return all
	}
	c.restart()
	if got := notices(master.events.Registered.Application.Id); !strings.Contains(got, "any logs on node-1 are left out") {
		t.Errorf("got %q", got)
	}
	_, later := c.clientMode()
	if got := notices(later.events.Registered.Application.Id); got != "" {
		t.Errorf("an application that began under this leader got %q", got)
	}
}
