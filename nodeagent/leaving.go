package nodeagent

import (
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
)

const hookTimeout = 10 * time.Second

// watchLeaving runs the hook until the agent stops. A notice that is withdrawn ends the drain.
func (h *health) watchLeaving() {
	cfg := h.cfg.Leaving
	for said := ""; cfg.Hook != ""; {
		text, err := runProgram(h.life, hookTimeout, cfg.Hook)
		if reason := firstLine(text); err == nil && (reason == "") != (said == "") {
			said = reason
			h.leave(reason, cfg.Notice.Std())
		} else if err != nil && h.life.Err() == nil {
			h.log.Warn("the leaving hook failed", zap.String("hook", cfg.Hook), zap.Error(err))
		}
		if !pause.For(h.life, cfg.HookInterval.Std()) {
			return
		}
	}
}

func (h *health) leave(reason string, in time.Duration) {
	h.update(func() { h.leaving, h.leavingAt = reason, time.Now().Add(in) })
}

// drainIfShuttingDown tells a stop of the machine from a stop of the agent alone, which must leave containers be.
func (a *Agent) drainIfShuttingDown() {
	timeout := a.cfg.Leaving.ShutdownDrain.Std()
	if os.Getenv("INVOCATION_ID") == "" || timeout == 0 {
		return
	}
	// It exits with an error for every state but "running".
	if state, _ := runProgram(a.life, hookTimeout, "systemctl", "is-system-running"); firstLine(state) != "stopping" {
		return
	}
	const reason = "its machine is shutting down"
	a.health.leave(reason, timeout)
	idle := func() bool { return len(a.applications) == 0 }
	// The leader gives notice a little sooner, if there is one. It must be first, to know not to believe an app master.
	ahead := pb.NoticeWithin(timeout) * 9 / 10
	a.awaitFor(timeout-ahead, idle)
	a.mu.Lock()
	for _, c := range a.containers {
		a.giveNotice(c, pb.Exit_CAUSE_DRAINED, reason, ahead)
	}
	a.mu.Unlock()
	a.awaitFor(ahead, idle)
	a.killAll(pb.Exit_CAUSE_DRAINED, reason)
	a.awaitFor(a.cfg.Containers.KillGrace.Std()+2*time.Second, func() bool { return len(a.containers)+len(a.exits) == 0 })
}
