package cluster

import (
	"cmp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

const (
	// One user's live applications may take this part of etcd's quota, up to maxUserBytes. The leader has them in memory too.
	liveShare    = 8
	maxUserBytes = 128 * conf.MiB
)

// userLoad is one user's live applications, and their submissions and checkpoints.
type userLoad struct {
	applications int
	bytes        conf.Size
}

// chargeUser adds the application to its user's load, or with a sign of -1 takes it away.
func (a *application) chargeUser(sign int) {
	loads, user := a.cluster.applications.loads, a.record.Application.User
	load := cmp.Or(loads[user], new(userLoad))
	load.applications += sign
	load.bytes += conf.Size(sign * (proto.Size(a.submission) + len(a.checkpoint)))
	if loads[user] = load; load.applications == 0 {
		delete(loads, user)
	}
}

func (c *Cluster) checkLoad(user string, submission *pb.Submission) error {
	if load := c.applications.loads[user]; load != nil && load.applications >= c.config.MaxUserApplications {
		return status.Errorf(codes.ResourceExhausted,
			"%s has %d applications waiting or running, the most that rm.maxUserApplications allows; wait for some to end", user, load.applications)
	}
	return c.checkRecordRoom(user, proto.Size(submission))
}

// checkRecordRoom refuses to store more for a user whose live applications have their part of etcd.
func (c *Cluster) checkRecordRoom(user string, more int) error {
	load, limit := c.applications.loads[user], min(maxUserBytes, conf.Size(c.facts.Quota/liveShare))
	if load == nil || more <= 0 || load.bytes+conf.Size(more+2*records.Overhead*load.applications) <= limit {
		return nil
	}
	c.blame(user, "has as much in etcd as one user may, so their submissions and checkpoints are refused")
	return status.Errorf(codes.ResourceExhausted,
		"the settings, environments and checkpoints of %s's waiting and running applications are at the limit of %v; wait for some to end", user, limit)
}
