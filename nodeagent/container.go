package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/logs"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	grantLifetime = 60 * time.Second
	// PushWait is how long to give Start for the rm's push, which an app master's call can overtake.
	PushWait = 3 * time.Second
	// supersededGrace bounds killGrace for what is left of an attempt, since the next one may be doing the same work.
	supersededGrace = time.Second
)

// ErrAlreadyStarted is Start's refusal of a grant that has been used.
var ErrAlreadyStarted = errors.New("the grant has been started before")

type phase int

const (
	granted   phase = iota // waiting for Start
	preparing              // fetching files
	launched               // the keeper has it, or is about to
)

// container is a grant from its push until its exit is reported.
type container struct {
	note
	placement
	grant *pb.Grant
	app   *application
	phase phase
	timer *time.Timer // the grant's expiry, and later the time limit
	// abandon stops the preparation, and stop says why the container is being killed.
	abandon context.CancelFunc
	stop    *keeper.Stop
	// launch is kept until the keeper has started it, since an upgrade may drop it.
	launch *keeper.Launch
}

// note is what the keeper holds for the agent with each container.
type note struct {
	Grant         []byte   `json:"grant"`
	Label         string   `json:"label,omitempty"`
	MemorySetting string   `json:"memorySetting,omitempty"`
	Disk          string   `json:"disk"`
	GPUs          []string `json:"gpus,omitempty"`
	Cached        []string `json:"cached,omitempty"`
	Yarn          bool     `json:"yarn,omitempty"`
}

func (c *container) id() string { return c.grant.GetContainer() }

func (c *container) forLogs() logs.Container {
	return logs.Container{ID: c.id(), Label: c.Label, Master: c.grant.GetMaster(), Paced: c.grant.GetPaced(), Disk: c.Disk}
}

// hold takes room for a grant. It returns nil if the grant is known already, or has been given an exit. It needs a.mu.
func (a *Agent) hold(grant *pb.Grant) *container {
	id, err := ids.ParseContainer(grant.GetContainer())
	if err = errors.Join(err, ids.CheckUser(grant.GetUser())); err != nil {
		a.log.Error("the manager sent a malformed grant", zap.Error(err))
		return nil
	}
	if a.containers[grant.GetContainer()] != nil || a.exits[grant.GetContainer()] != nil || a.spent.has(grant.GetContainer()) {
		return nil
	}
	free := a.capacity.Sub(a.used)
	c := a.add(id, grant)
	switch {
	case !resource.FromProto(grant.GetResources()).FitsIn(free):
		a.kill(c, pb.Exit_CAUSE_LOST, fmt.Sprintf("its grant doesn't fit on %s, which has %v free", a.endpoint.GetNode(), free))
	case grant.GetEpoch() < a.epoch:
		a.kill(c, pb.Exit_CAUSE_LOST, "its grant is from a manager that no longer leads")
	case c.app.ending:
		a.kill(c, pb.Exit_CAUSE_APPLICATION_ENDED, applicationEnded)
	default:
		a.killAfter(c, grantLifetime, pb.Exit_CAUSE_EXPIRED, fmt.Sprintf("it was not started within %v of its grant", grantLifetime))
		return c
	}
	return nil
}

// add needs a.mu.
func (a *Agent) add(id ids.Container, grant *pb.Grant) *container {
	c := &container{grant: grant, app: a.application(id.Application.String())}
	a.containers[c.id()], c.app.containers[c.id()] = c, c
	a.used = a.used.Add(resource.FromProto(grant.GetResources()))
	return c
}

// killAfter replaces the container's timer. It needs a.mu.
func (a *Agent) killAfter(c *container, d time.Duration, cause pb.Exit_Cause, message string) {
	c.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if c.timer == timer {
			a.kill(c, cause, message)
		}
	})
	c.timer = timer
}

func (c *container) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

// limitTime needs a.mu.
func (a *Agent) limitTime(c *container, ran time.Duration) {
	if limit := time.Duration(c.grant.GetTimeLimitMs()) * time.Millisecond; limit > 0 && c.timer == nil {
		a.killAfter(c, limit-ran, pb.Exit_CAUSE_OVER_TIME, fmt.Sprintf("killed at its time limit of %v", limit))
	}
}

// Start takes up a grant for caller, whose token the front door has checked. It waits for the rm's push until ctx
// ends (see PushWait), and not for the launch: one that fails is an exit.
func (a *Agent) Start(ctx context.Context, caller *pb.Identity, signature string, spec *pb.LaunchSpec) error {
	signed, err := a.credentials.Verify(signature)
	if err != nil || signed.GetKind() != pb.Identity_KIND_GRANT {
		return errors.New("the grant's signature is not valid on this node")
	}
	if signed.GetApplication() != caller.GetApplication() || signed.GetAttempt() != caller.GetAttempt() || signed.GetUser() != caller.GetUser() {
		return errors.New("the grant belongs to another application or attempt")
	}
	id := signed.GetContainer()
	var refusal error
	if a.await(ctx, func() bool {
		c := a.containers[id]
		switch spent, isSpent := a.spent.get(id); {
		case c != nil && c.phase == granted:
			a.start(c, spec, nil)
		case isSpent && !spent.started:
			refusal = fmt.Errorf("the grant has ended: %s", spent.exit.Summary())
		case isSpent || c != nil || a.exits[id] != nil:
			refusal = ErrAlreadyStarted
		default:
			return false
		}
		return true
	}) != nil {
		return errors.New("this node doesn't hold the grant: it has been used, or has expired")
	}
	return refusal
}

// start needs a.mu.
func (a *Agent) start(c *container, spec *pb.LaunchSpec, credentials *pb.AttemptCredentials) {
	c.stopTimer()
	c.phase, c.app.hasFiles = preparing, true
	c.Label, c.MemorySetting, c.Yarn = shorten(spec.GetLabel()), shorten(spec.GetMemorySetting()), spec.GetYarn() != nil
	a.launcher.assignGPUs(c)
	ctx, abandon := context.WithCancel(a.life)
	c.abandon, c.app.user = abandon, c.grant.GetUser()
	go func() {
		defer abandon()
		var launch *keeper.Launch
		err := a.disks.place(ctx, c, spec)
		if err == nil {
			launch, err = a.launcher.prepare(ctx, c, spec, credentials, c.disks)
		}
		if err == nil && c.grant.GetMaster() {
			c.app.logs.ListMaster(c.forLogs())
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		switch {
		case a.life.Err() != nil:
		case c.stop != nil:
			a.finish(c, a.describe(c, &keeper.Exit{Cause: keeper.Stopped, Stop: c.stop}))
		case err != nil:
			failure := keeper.AsFailure(err)
			go a.notLaunched(c, &keeper.Exit{Cause: failure.Cause, Message: failure.Message})
		default:
			c.phase, c.launch = launched, launch
			a.keeper.send(keeper.Request{Launch: launch})
			c.app.logs.Launched(c.forLogs())
		}
	}()
}

// Stop kills one of caller's containers. One that has ended already is no error.
func (a *Agent) Stop(caller *pb.Identity, id string) error {
	if err := owns(caller, id); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if c := a.containers[id]; c != nil {
		a.kill(c, pb.Exit_CAUSE_RELEASED, pb.StoppedByMaster)
	}
	return nil
}

// Status returns nil while one of caller's containers lives, and for a minute or more after that, the exit of one
// that came through YARN's protocols.
func (a *Agent) Status(caller *pb.Identity, id string) (*pb.Exit, error) {
	if err := owns(caller, id); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	spent, _ := a.spent.get(id)
	if spent.exit == nil && a.containers[id] == nil {
		return nil, fmt.Errorf("%s is not on this node", id)
	}
	return spent.exit, nil
}

func owns(caller *pb.Identity, container string) error {
	id, err := ids.ParseContainer(container)
	if err == nil && id.Application.String() != caller.GetApplication() {
		err = fmt.Errorf("%s belongs to another application", container)
	}
	return err
}

// kill leads to an exit with this cause, unless the container ends by itself first. It needs a.mu.
func (a *Agent) kill(c *container, cause pb.Exit_Cause, message string) {
	grace := a.cfg.Containers.KillGrace.Std()
	switch {
	case c.stop != nil && cause == pb.Exit_CAUSE_RELEASED:
		return // A gang's members are given back when the first of them ends, and keep their notice.
	case cause == pb.Exit_CAUSE_APPLICATION_ENDED && !c.app.ending:
		grace = min(grace, supersededGrace)
	}
	a.stopWithin(c, grace, cause, message)
}

// fail ends a container at once, as its own fault. The causes are those that every app master knows. It needs a.mu.
func (a *Agent) fail(c *container, message string) {
	cause := pb.Exit_CAUSE_EXITED
	if c.phase != launched {
		cause = pb.Exit_CAUSE_LAUNCH_FAILED
	}
	a.stopWithin(c, 0, cause, message)
}

// giveNotice sends SIGTERM now for a kill that is due later. Executors are left to their drivers, which are warned and
// need all of the time to move their work. Only a label tells them, in every release. It needs a.mu.
func (a *Agent) giveNotice(c *container, cause pb.Exit_Cause, message string, dueIn time.Duration) {
	if c.grant.GetMaster() || !c.Yarn && !strings.HasPrefix(c.Label, "executor ") {
		a.stopWithin(c, dueIn+a.cfg.Containers.KillGrace.Std(), cause, message)
	}
}

// stopWithin can only hasten a stop that has begun, whose cause stands. It needs a.mu.
func (a *Agent) stopWithin(c *container, grace time.Duration, cause pb.Exit_Cause, message string) {
	if c.stop != nil {
		if grace >= c.stop.Grace {
			return
		}
		cause, message = pb.Exit_Cause(c.stop.Status), c.stop.Message
	}
	c.stop = &keeper.Stop{ID: c.id(), Grace: grace, Status: int32(cause), Message: message}
	switch c.phase {
	case granted:
		a.finish(c, &pb.Exit{Cause: cause, Message: message})
	case preparing:
		c.abandon()
	case launched:
		a.keeper.send(keeper.Request{Stop: c.stop})
	}
}

func (a *Agent) killAll(cause pb.Exit_Cause, message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.containers {
		a.kill(c, cause, message)
	}
}

// finish frees the container's room and reports its exit. It needs a.mu.
func (a *Agent) finish(c *container, exit *pb.Exit) {
	exit.Container, exit.Label, exit.Message = c.id(), c.Label, strings.ToValidUTF8(exit.GetMessage(), "?")
	exit.NeverStarted = exit.GetNeverStarted() || c.phase != launched
	c.stopTimer()
	delete(a.containers, c.id())
	delete(c.app.containers, c.id())
	a.used = a.used.Sub(resource.FromProto(c.grant.GetResources()))
	a.launcher.release(c)
	spent := spentGrant{started: c.phase != granted}
	if c.Yarn || !spent.started {
		spent.exit = exit
	}
	a.spent.put(c.id(), spent)
	exit.OutputEndedNs = c.app.logs.Ended(c.id())
	a.reportExit(&pb.ContainerExit{Exit: exit, Grant: c.grant})
	a.dropIfEmpty(c.app)
	a.announce()
}

// spentGrant answers for a container after it has gone. Most keep no exit, since a node may end 1,000 a second.
type spentGrant struct {
	started bool
	exit    *pb.Exit
}
