package keeper

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/nodeagent/output"
)

// Most short tasks end sooner than this, and are spared the cost of being watched.
const watchAfter = 20 * time.Millisecond

// container is run by one goroutine, its owner, which others poke after changing the record.
type container struct {
	record
	keeper    *keeper
	group     isolate.Group
	pipes     [output.Streams]*pipe
	poked     chan struct{}
	overLimit atomic.Bool
	// cutOff marks the streams that a filter was still printing to when it was killed.
	cutOff [output.Streams]bool
	// The rest is guarded by keeper.mu; see Pace.
	readTo   [output.Streams]int64
	pacedBy  *link[Event, Request]
	draining bool
	// held counts the streams that wait for their reader.
	held      int
	printedAt [output.Streams]time.Time
}

var unpaced = [output.Streams]int64{-1, -1}

func (k *keeper) newContainer(r record) *container {
	return &container{record: r, keeper: k, group: k.spares.Group(k.home, r.ID, r.Limits), poked: make(chan struct{}, 1), readTo: unpaced}
}

// admit needs k.mu.
func (k *keeper) admit(launch *Launch) {
	if k.containers[launch.ID] != nil || k.closing {
		return
	}
	if !filepath.IsLocal(launch.ID) || filepath.Base(launch.ID) != launch.ID || launch.ID == "." {
		k.tell(Event{Exit: &Exit{ID: launch.ID, Cause: BadLaunch, Message: "its id can't name a file"}})
		return
	}
	c := k.newContainer(record{
		ID: launch.ID, Note: launch.Note, User: launch.User, Limits: launch.Limits,
		Scratch: launch.Scratch, LogFolder: launch.LogFolder, Output: launch.Output, OutputCap: launch.OutputCap,
	})
	// Go's runtime, unlike Java's, doesn't read its cgroup's memory limit. The rest is for what it doesn't count.
	launch.Env = withDefaults(launch.Env, fmt.Sprint("GOMEMLIMIT=", launch.Limits.MemoryBytes/10*9))
	k.containers[c.ID] = c
	err := k.append(entry{ID: c.ID, Record: &c.record})
	k.owners.Go(func() {
		if err == nil {
			err = c.launch(launch)
		}
		if err == nil {
			c.finish(c.supervise())
			return
		}
		failure := AsFailure(err)
		k.killGroups(c.ID)
		c.finish(&Exit{Cause: failure.Cause, Code: failure.Code, Message: failure.Message})
	})
}

// adopt takes over a container after an upgrade. It needs k.mu.
func (c *container) adopt() {
	if c.Status == nil {
		c.keeper.children.expect(c.PID, c.reaped)
	}
	for stream, state := range c.Pipes {
		c.pipes[stream] = c.capture(stream, state)
	}
	c.keeper.owners.Go(func() { c.finish(c.supervise()) })
}

// ran needs keeper.mu.
func (c *container) ran() time.Duration {
	if c.Began == 0 {
		return 0
	}
	return sinceBoot() - c.Began
}

// sinceBoot is a monotonic clock that, unlike package time's, carries across an upgrade.
func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

func (c *container) poke() {
	select {
	case c.poked <- struct{}{}:
	default:
	}
}

func (c *container) reaped(status syscall.WaitStatus) {
	c.keeper.mu.Lock()
	defer c.keeper.mu.Unlock()
	c.Status = new(uint32(status))
	c.poke()
}

// supervise returns once the first process has ended and all the others have gone.
func (c *container) supervise() *Exit {
	defer c.followLogFolder()()
	var deadline time.Time // when SIGKILL follows SIGTERM
	var kill <-chan time.Time
	watch := time.After(watchAfter)
	for {
		ended, stopping, grace := c.orders()
		switch {
		case ended:
			return c.exit(c.empty(deadline))
		case c.overLimit.Load():
			c.group.Signal(syscall.SIGKILL)
		case stopping && deadline.IsZero():
			c.group.Signal(syscall.SIGTERM)
			fallthrough
		case stopping && grace < time.Until(deadline):
			deadline, kill = time.Now().Add(grace), time.After(grace)
		}
		select {
		case <-c.poked:
		case <-kill:
			c.group.Signal(syscall.SIGKILL)
			kill = time.After(watchAfter)
		case <-watch:
			defer c.group.Watch(func() { c.overLimit.Store(true); c.poke() })()
		}
	}
}

func (c *container) orders() (ended, stopping bool, grace time.Duration) {
	k := c.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if c.Status != nil {
		return true, false, 0
	}
	if c.Stop != nil {
		grace = c.Stop.Grace
	}
	if k.closing {
		grace = shutdownGrace
	}
	c.Stopped = c.Stop != nil || k.closing
	return false, c.Stopped, grace
}

func (c *container) exit(usage isolate.Usage) *Exit {
	c.keeper.mu.Lock()
	defer c.keeper.mu.Unlock()
	status := syscall.WaitStatus(*c.Status)
	exit := &Exit{Cause: Exited, Code: shellCode(status), PeakBytes: usage.PeakBytes, Ran: c.ran()}
	if status.Signaled() {
		exit.Signal = int(status.Signal())
	}
	switch {
	case usage.OverMemory:
		exit.Cause, exit.NodeOutOfMemory = OverMemory, usage.NodeOutOfMemory
	case c.Stopped && c.Stop != nil:
		exit.Cause, exit.Stop = Stopped, c.Stop
	case c.Stopped:
		exit.Cause, exit.Message = Lost, "its node's keeper was stopped"
	case usage.OverProcesses && exit.Code != 0:
		exit.Cause = OverProcesses
	case status.Signaled():
		exit.Message = fmt.Sprintf("killed by %s (%v)", unix.SignalName(status.Signal()), status.Signal())
	}
	return exit
}

func (c *container) finish(exit *Exit) {
	exit.ID = c.ID
	c.surveyShortDisks(exit)
	k := c.keeper
	k.mu.Lock()
	if c.draining = true; c.readTo != unpaced {
		k.readOn.Broadcast()
	}
	k.mu.Unlock()
	for stream, p := range c.pipes {
		if p.drain() {
			exit.Printed = true
			switch {
			case c.cutOff[stream]:
				exit.LostTo[stream] = p.writer.Offset + 1 // How much more would have come is unknown.
			case p.endLost:
				exit.LostTo[stream] = p.writer.Offset
			}
		}
	}
	exit.Printed = c.finishLogFolder() || exit.Printed
	k.mu.Lock()
	c.Exit = exit
	k.note(entry{ID: c.ID, Exit: exit})
	k.tell(Event{Exit: exit})
	k.mu.Unlock()
	c.removeScratch()
}

func (c *container) removeScratch() {
	if c.Scratch.Path == "" {
		return
	}
	if err := c.keeper.remove(c.Scratch); err != nil {
		c.keeper.log.Warn("can't remove a container's folder", zap.Error(err))
	}
}
