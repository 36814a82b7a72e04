package nodeagent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	pb "github.com/bobbin/bobbin/proto"
)

// health holds what is wrong with the node beside its disks, and runs the operator's scripts. mu guards it.
type health struct {
	*daemon
	// keeper and script say what is wrong, in words for the operator, and are empty if nothing is.
	keeper, script string
	// isolation is empty until the keeper has first answered.
	isolation isolate.Kind
	oldKeeper bool
	// leaving says why the machine goes away at leavingAt, or is empty.
	leaving   string
	leavingAt time.Time
	// reported is the last status to have been put in a report. It is replaced and never changed.
	reported *pb.NodeStatus
}

// status needs a.mu.
func (a *Agent) status() *pb.NodeStatus {
	h := a.health
	status := &pb.NodeStatus{Capacity: a.capacity.Proto(), Labels: a.cfg.Labels, Enforcement: string(h.isolation), Leaving: h.leaving}
	good, diskProblem := a.disks.good()
	if len(good) > 0 && diskProblem != "" {
		status.Warnings, diskProblem = []string{diskProblem}, ""
	}
	status.Warnings = append(status.Warnings, a.streams.Warnings()...)
	status.Unhealthy = strings.ToValidUTF8(cmp.Or(h.keeper, diskProblem, h.script), "?")
	status.OldKeeper = h.oldKeeper
	a.space.describe(status)
	if h.leaving != "" {
		status.LeavingInMs = max(1, time.Until(h.leavingAt).Milliseconds())
	}
	return status
}

// reportStatus needs a.mu.
func (a *Agent) reportStatus() {
	a.disks.watchExits()
	status, last := a.status(), a.health.reported
	timeless := proto.CloneOf(status)
	if timeless.LeavingInMs = last.GetLeavingInMs(); proto.Equal(timeless, last) {
		return
	}
	if status.GetUnhealthy() != last.GetUnhealthy() || len(status.GetWarnings()) != len(last.GetWarnings()) || status.GetLeaving() != last.GetLeaving() {
		a.log.Warn("the node's health has changed", zap.String("unhealthy", status.GetUnhealthy()),
			zap.Strings("warnings", status.GetWarnings()), zap.String("leaving", status.GetLeaving()))
	}
	if a.health.reported = status; a.reports != nil {
		a.reports.Put(func(report *pb.NodeReport) { report.Status = status })
	}
}

func (h *health) watchScript() {
	for h.cfg.Health.Script != "" && pause.For(h.life, h.cfg.Health.ScriptInterval.Std()) {
		h.runScript()
	}
}

func (h *health) runScript() {
	script := h.cfg.Health.Script
	if script == "" {
		return
	}
	text, err := runProgram(h.life, h.cfg.Health.ScriptTimeout.Std(), script)
	problem := ""
	if err != nil {
		problem = strings.TrimSuffix(fmt.Sprintf("the health script %s failed (%v): %s", script, err, firstLine(text)), ": ")
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "ERROR") {
			problem = "the health script says: " + firstLine(line)
			break
		}
	}
	if h.life.Err() == nil {
		h.update(func() { h.script = problem })
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return shorten(strings.TrimSpace(line))
}

// runProgram returns the start of what a program prints, and kills all that it started if it takes too long.
func runProgram(ctx context.Context, timeout time.Duration, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took more than %v", timeout))
	defer cancel()
	var text head
	command := exec.CommandContext(ctx, name, args...)
	command.Stdout, command.Stderr, command.WaitDelay = &text, os.Stderr, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	err := command.Run()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return text.kept.String(), err
}

// head keeps the first 64 KiB written to it.
type head struct{ kept bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	h.kept.Write(p[:min(len(p), 64<<10-h.kept.Len())])
	return len(p), nil
}
