package nodeagent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"syscall"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/version"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/logs"
	pb "github.com/bobbin/bobbin/proto"
)

// greet squares the agent's picture with the keeper's, whichever of them is new.
func (a *Agent) greet(client *keeper.Client, hello *keeper.Hello) {
	known := map[string]bool{}
	a.mu.Lock()
	a.keeper.use(client)
	a.disks.watched = nil
	for _, k := range hello.Containers {
		known[k.ID] = true
		a.adopt(k)
	}
	for id, c := range a.containers {
		if c.phase == launched {
			a.resend(c, known[id])
		}
	}
	a.mu.Unlock()
	for _, k := range hello.Containers {
		if k.Exit != nil {
			a.exited(k.Exit)
		} else {
			a.printed(k.ID)
		}
	}
	a.update(func() {
		h := a.health
		h.keeper, h.isolation, h.oldKeeper = "", hello.Isolation, hello.Format < version.Format
	})
}

func (a *Agent) missKeeper(err error) {
	a.update(func() { a.health.keeper = "can't " + err.Error() })
}

// adopt takes up a container that an earlier agent started. It needs a.mu.
func (a *Agent) adopt(k keeper.Known) {
	if a.keeper.isJob(k.ID) || a.spent.has(k.ID) || a.exits[k.ID] != nil {
		return
	}
	c := a.containers[k.ID]
	if c == nil {
		var n note
		grant := new(pb.Grant)
		id, err := ids.ParseContainer(k.ID)
		if errors.Join(err, json.Unmarshal(k.Note, &n), proto.Unmarshal(n.Grant, grant)) != nil {
			a.keeper.send(keeper.Request{Stop: &keeper.Stop{ID: k.ID}}) // an earlier agent's own job
			return
		}
		c = a.add(id, grant)
		c.note, c.phase, c.app.hasFiles, c.app.user = n, launched, true, grant.GetUser()
		a.launcher.adopt(c)
	}
	a.limitTime(c, k.Ran)
}

// resend repeats the orders that a broken connection may have dropped. It needs a.mu.
func (a *Agent) resend(c *container, known bool) {
	if !known && c.launch == nil {
		a.finish(c, a.describe(c, &keeper.Exit{Cause: keeper.Lost, Message: "its keeper has no record of it"}))
		return
	}
	if !known {
		a.keeper.send(keeper.Request{Launch: c.launch})
	}
	if c.stop != nil {
		a.keeper.send(keeper.Request{Stop: c.stop})
	}
	c.app.logs.Launched(c.forLogs())
}

func (a *Agent) hear(event keeper.Event) {
	switch {
	case event.Exit != nil:
		a.exited(event.Exit)
		return
	case event.Output != "":
		a.printed(event.Output)
		return
	case event.Survey != nil:
		a.space.review(event.Survey)
		return
	case event.Reply != nil:
		a.keeper.answer(event.Reply)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if c := a.containers[event.Started]; c != nil {
		c.launch = nil
		a.limitTime(c, 0)
		c.app.doubted = time.Time{}
	}
}

func (a *Agent) printed(id string) {
	a.mu.Lock()
	c := a.containers[id]
	a.mu.Unlock()
	if c != nil {
		c.app.logs.Printed(id)
	}
}

func (a *Agent) exited(from *keeper.Exit) {
	a.mu.Lock()
	c := a.containers[from.ID]
	a.keeper.endJob(from)
	if c == nil && a.exits[from.ID] == nil {
		a.keeper.send(keeper.Request{Forget: from.ID})
	}
	a.mu.Unlock()
	if c == nil {
		return
	}
	if from.Cause == keeper.BadLaunch || from.Cause == keeper.NodeFault {
		go a.notLaunched(c, from)
		return
	}
	exit := a.describe(c, from)
	if from.Printed {
		c.app.logs.Exited(c.id(), from.LostTo)
		if exit.OwnFault() {
			exit.StderrTail = logs.StderrTail(logs.Place(c.Disk, c.app.id), c.id())
		}
	}
	if exit.GetCause() == pb.Exit_CAUSE_OVER_MEMORY {
		a.log.Warn("container failed", zap.String("container", c.id()), zap.String("why", exit.GetMessage()))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.blameDisks(c, exit)
	a.finish(c, exit)
}

// describe puts an exit in the cluster's terms.
func (a *Agent) describe(c *container, from *keeper.Exit) *pb.Exit {
	exit := &pb.Exit{
		Code: int32(from.Code), Signal: int32(from.Signal), Message: from.Message, PeakMemoryBytes: from.PeakBytes, RanMs: from.Ran.Milliseconds(),
	}
	node := a.endpoint.GetNode()
	switch from.Cause {
	case keeper.Exited:
		if from.Code != 0 && from.Message == "" {
			exit.Message = fmt.Sprintf("exited with status %d", from.Code)
		}
	case keeper.Stopped:
		exit.Cause, exit.Message = pb.Exit_Cause(from.Stop.Status), from.Stop.Message
		if exit.Succeeded() { // it beat the SIGKILL of Agent.fail
			exit.Code = 128 + int32(syscall.SIGKILL)
		}
	case keeper.OverMemory:
		limit := conf.Size(c.grant.GetResources().GetMemoryMib()) * conf.MiB
		exit.Cause = pb.Exit_CAUSE_OVER_MEMORY
		exit.Message = fmt.Sprintf("killed for using too much memory: its peak was %v and its limit is %v; raise %s",
			conf.Size(from.PeakBytes), limit, cmp.Or(c.MemorySetting, "the memory that it asks for"))
		if from.NodeOutOfMemory {
			exit.Message = fmt.Sprintf("killed because %s ran out of memory: its peak was only %v of its %v; lower agent.memory there, or stop what else runs",
				node, conf.Size(from.PeakBytes), limit)
		}
	case keeper.OverProcesses:
		exit.Message = fmt.Sprintf("exited with status %d after reaching its limit of %d processes and threads (containers.maxProcesses on %s)",
			from.Code, a.cfg.Containers.MaxProcesses, node)
	case keeper.BadLaunch:
		exit.Cause, exit.Message = pb.Exit_CAUSE_LAUNCH_FAILED, fmt.Sprintf("could not start on %s: %s", node, from.Message)
	case keeper.NodeFault:
		exit.Cause, exit.Message = pb.Exit_CAUSE_NODE_FAULT, fmt.Sprintf("could not start, for a fault of %s: %s", node, from.Message)
	default:
		exit.Cause, exit.Message = pb.Exit_CAUSE_LOST, fmt.Sprintf("lost on %s: %s", node, from.Message)
	}
	return exit
}
