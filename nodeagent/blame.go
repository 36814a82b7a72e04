package nodeagent

import (
	"cmp"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	pb "github.com/bobbin/bobbin/proto"
)

// placement is when a container's launch began, and on which disks. It is zero for one that an earlier agent started.
type placement struct {
	began time.Time
	disks []string
}

// notLaunched ends a container that could not start, once a check of the node has shown whose fault that is.
// The failure itself proves nothing against the node, since a launch is whatever a user has made it.
func (a *Agent) notLaunched(c *container, from *keeper.Exit) {
	d := a.disks.at(c.Disk)
	if d != nil {
		a.disks.check(d, true)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.containers[c.id()] != c || a.life.Err() != nil {
		return
	}
	verdict, app := *from, c.app
	switch {
	case app.stopped != "":
		verdict.Cause, verdict.Message = keeper.BadLaunch, app.stopped
	case d != nil && d.fault != "":
		verdict.Cause, verdict.Message = keeper.NodeFault, d.problem()
	case from.Cause == keeper.BadLaunch, c.Disk == "":
	default:
		clear(app.prepared)
		if excuse := a.space.excuse(c); excuse != "" {
			verdict.Cause, verdict.Message = keeper.Lost, fmt.Sprintf("it could not start when %s: %s", excuse, from.Message)
		} else if app.doubted = cmp.Or(app.doubted, time.Now()); c.began.After(app.doubted) {
			// A passing fault would not have come again.
			verdict.Cause, verdict.Message = keeper.BadLaunch, from.Message+"; the node's own trial launch works"
		}
	}
	if verdict.Cause == keeper.NodeFault {
		a.log.Warn("container failed", zap.String("container", c.id()), zap.String("why", verdict.Message))
	}
	exit := a.describe(c, &verdict)
	exit.NeverStarted = true
	a.finish(c, exit)
}

// blameDisks corrects the exit of a container that failed by itself, if a full disk explains that. It needs a.mu.
func (a *Agent) blameDisks(c *container, exit *pb.Exit) {
	if exit.GetCause() != pb.Exit_CAUSE_EXITED || exit.GetCode() == 0 {
		return
	}
	if c.app.stopped != "" {
		exit.Message = c.app.stopped
	} else if c.stop != nil && c.stop.Status == int32(pb.Exit_CAUSE_EXITED) {
		exit.Message = c.stop.Message
	} else if excuse := a.space.excuse(c); excuse != "" {
		exit.Cause, exit.Message = pb.Exit_CAUSE_LOST, fmt.Sprintf("lost on %s: %s, when %s", a.endpoint.GetNode(), exit.Summary(), excuse)
	}
}
