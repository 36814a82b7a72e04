package keeper

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
)

const commandTimeout = 30 * time.Second

// children reaps every child of the process, orphans included, and tells whoever started it.
type children struct {
	steady *sync.RWMutex
	// starting is held shared from a fork until its pid is in waiting, so that a quick exit isn't taken for an orphan's.
	starting sync.RWMutex

	mu      sync.Mutex
	waiting map[int]func(syscall.WaitStatus)
	orphan  chan struct{}
}

func newChildren(steady *sync.RWMutex) *children {
	return &children{steady: steady, waiting: map[int]func(syscall.WaitStatus){}, orphan: make(chan struct{})}
}

func (cs *children) start(path string, args []string, attr *syscall.ProcAttr, exited func(syscall.WaitStatus)) (int, error) {
	cs.starting.RLock()
	defer cs.starting.RUnlock()
	pid, err := isolate.ForkExec(path, args, attr)
	if err == nil {
		cs.expect(pid, exited)
	}
	return pid, err
}

func (cs *children) expect(pid int, exited func(syscall.WaitStatus)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.waiting[pid] = exited
}

// nextOrphan is closed when an orphan is next reaped. A container's last process is its first or an orphan.
func (cs *children) nextOrphan() <-chan struct{} {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.orphan
}

func (cs *children) reap() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD)
	for ; ; <-signals {
		for cs.reapOne() {
		}
	}
}

func (cs *children) reapOne() bool {
	cs.steady.RLock()
	defer cs.steady.RUnlock()
	var status syscall.WaitStatus
	pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil) // the only error is having no children
	if pid <= 0 {
		return false
	}
	if status.Stopped() {
		return true // see isolate.ForkExec
	}
	exited := cs.takeHandler(pid)
	if exited == nil {
		cs.starting.Lock()
		exited = cs.takeHandler(pid)
		cs.starting.Unlock()
	}
	if exited != nil {
		exited(status)
		return true
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	close(cs.orphan)
	cs.orphan = make(chan struct{})
	return true
}

func (cs *children) takeHandler(pid int) func(syscall.WaitStatus) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	defer delete(cs.waiting, pid)
	return cs.waiting[pid]
}

// exitError is a command's failure by its own account.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// output runs a command of the keeper's own. Package exec can't, since reap would take the status that it waits for.
func (cs *children) output(name string, args ...string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer func() { _ = reader.Close() }()
	exited := make(chan syscall.WaitStatus, 1)
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, writer.Fd(), 2}}
	var pid int
	isolate.Outside(func() {
		pid, err = cs.start(path, append([]string{name}, args...), attr, func(status syscall.WaitStatus) { exited <- status })
	})
	_ = writer.Close()
	if err != nil {
		return "", err
	}
	defer time.AfterFunc(commandTimeout, func() { _ = syscall.Kill(pid, syscall.SIGKILL) }).Stop()
	text, err := io.ReadAll(reader)
	if code := shellCode(<-exited); code != 0 {
		err = exitError(code)
	}
	return string(text), err
}

func shellCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
