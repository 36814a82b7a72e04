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

// health holds what is wrong with the node, in words for its operator.
type health struct {
	keeper, script string
	isolation      isolate.Kind
	oldKeeper      bool
	leaving        string
	leavingAt      time.Time
	reported       *pb.NodeStatus
	// stops are the latest applications to be stopped for filling a disk, and stopping those that the leader has yet to end.
	stops    []diskStop
	stopping []*application
	// diskBytes is replaced, never changed, since reports share it.
	diskBytes map[string]int64
	// watched are the disks that the keeper was last told of.
	watched []string
}

// status needs a.mu.
func (a *Agent) status() *pb.NodeStatus {
	h := &a.health
	status := &pb.NodeStatus{Capacity: a.capacity.Proto(), Labels: a.cfg.Labels, Enforcement: string(h.isolation), Leaving: h.leaving}
	good, diskProblem := a.goodDisks()
	if len(good) > 0 && diskProblem != "" {
		status.Warnings, diskProblem = []string{diskProblem}, ""
	}
	status.Warnings = append(status.Warnings, a.streams.Warnings()...)
	status.Unhealthy = strings.ToValidUTF8(cmp.Or(h.keeper, diskProblem, h.script), "?")
	status.DiskBytes, status.OldKeeper = h.diskBytes, h.oldKeeper
	a.describeStops(status)
	if h.leaving != "" {
		status.LeavingInMs = max(1, time.Until(h.leavingAt).Milliseconds())
	}
	return status
}

func (a *Agent) changeHealth(change func(*health)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.health)
	a.reportStatus()
	a.announce()
}

// reportStatus needs a.mu.
func (a *Agent) reportStatus() {
	good, _ := a.goodDisks()
	a.watchExits(good)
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

func (a *Agent) watchHealthScript() {
	for a.cfg.Health.Script != "" && pause.For(a.life, a.cfg.Health.ScriptInterval.Std()) {
		a.runHealthScript()
	}
}

func (a *Agent) runHealthScript() {
	script := a.cfg.Health.Script
	if script == "" {
		return
	}
	text, err := runScript(a.life, a.cfg.Health.ScriptTimeout.Std(), script)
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
	if a.life.Err() == nil {
		a.changeHealth(func(h *health) { h.script = problem })
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return shorten(strings.TrimSpace(line))
}

// runScript returns the start of what a program prints, and kills all that it started if it takes too long.
func runScript(ctx context.Context, timeout time.Duration, name string, args ...string) (string, error) {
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
