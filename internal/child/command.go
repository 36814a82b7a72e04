package child

import (
	"context"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Environ writes a map as KEY=VALUE entries, in order.
func Environ(variables map[string]string) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

// Stoppable returns a command that gets SIGTERM when ctx ends, and time to stop an application of its own.
func Stoppable(ctx context.Context, name string, args ...string) *exec.Cmd {
	const grace = 20 * time.Second
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, grace
	return cmd
}

// ShellWord returns text as one word of a shell's.
func ShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
