package keeper

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

// process describes the keeper's own process, as it began.
type process struct {
	binary string
	// identity is the same across an exec, and for no other process.
	identity string
	// inherited are the descriptors that the parent passed. Containers don't get them; an upgraded keeper does.
	inherited []int
}

func describeSelf() (process, error) {
	binary, err := os.Executable()
	if err != nil {
		return process{}, err
	}
	proc, err := procfs.Self()
	if err != nil {
		return process{}, err
	}
	stat, statErr := proc.Stat()
	fds, fdsErr := proc.FileDescriptors()
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	self := process{binary: binary, identity: fmt.Sprintf("%.36s/%d/%d", boot, stat.PID, stat.Starttime)}
	for _, fd := range fds {
		if flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			syscall.CloseOnExec(int(fd))
			self.inherited = append(self.inherited, int(fd))
		}
	}
	return self, errors.Join(statErr, fdsErr, bootErr)
}

// upgrade executes the keeper's binary in place. It returns only if that fails.
func (k *keeper) upgrade(self process) error {
	if _, err := k.children.output(self.binary, slices.Concat(os.Args[1:], []string{"--check"})...); err != nil {
		return fmt.Errorf("%s does not run, or refuses the configuration: %w", self.binary, err)
	}
	k.steady.Lock()
	defer k.steady.Unlock()
	k.mu.Lock()
	defer k.mu.Unlock()
	keep := slices.Clone(self.inherited)
	for _, c := range k.containers {
		for stream, p := range c.pipes {
			if c.Pipes[stream] = p.state(c.readTo[stream]); c.Pipes[stream].FD != 0 {
				keep = append(keep, c.Pipes[stream].FD)
			}
		}
	}
	if err := k.compact(self.identity); err != nil {
		return err
	}
	for _, fd := range keep {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0); err != nil {
			return fmt.Errorf("hand over descriptor %d: %w", fd, err)
		}
		defer syscall.CloseOnExec(fd)
	}
	k.log.Info("upgrading in place", zap.String("binary", self.binary))
	// A second SIGHUP would kill the new binary before it has set its handler.
	signal.Ignore(syscall.SIGHUP)
	return syscall.Exec(self.binary, os.Args, os.Environ())
}
