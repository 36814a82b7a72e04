package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/test/cluster"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (screen, program *os.File) {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Skipf("no terminal to be had: %v", err)
	}
	screen = os.NewFile(uintptr(fd), "screen")
	t.Cleanup(func() { _ = screen.Close() })
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return screen, program
}

func TestLongWorkShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	c.Dir, c.Env = t.TempDir(), []string{"TERM=xterm"}
	screen, program := openTerminal(t)
	run := c.Command("run", "--tasks", "2", "--", "sh", "-c", "[ $BOBBIN_TASK = 0 ] || "+untilGo)
	run.Stdout, run.Stderr = program, program
	if err := errors.Join(run.Start(), program.Close(), screen.SetReadDeadline(time.Now().Add(cluster.Patience))); err != nil {
		t.Fatal(err)
	}
	shown, reader := "", bufio.NewReader(screen)
	for !strings.Contains(shown, "1/2, 1 running") {
		next, err := reader.ReadByte()
		if shown += string(next); err != nil {
			t.Errorf("the terminal shows %q: %v", shown, err)
			break
		}
	}
	putFile(t, c.Dir, "go", "")
	rest, _ := reader.ReadString(0) // It fails once the command has ended.
	if err := run.Wait(); err != nil || !strings.HasSuffix(rest, "\r\x1b[K") {
		t.Errorf("the line should be erased, but the rest is %q: %v", rest, err)
	}
}

func TestShellsCompleteCommandsAndFlags(t *testing.T) {
	t.Parallel()
	// Each script types "bobbin admin node dr" and "bobbin submit --deploy-mode clu", and prints the candidates.
	for shell, script := range map[string]string{
		"bash": `source <(bobbin completion bash)
			try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _bobbin "$1"; echo "${COMPREPLY[@]}"; }
			try bobbin admin node dr; try bobbin submit --deploy-mode clu`,
		"zsh": `compdef() { :; }; compadd() { print -l $found; }; source <(bobbin completion zsh)
			try() { words=("$@"); CURRENT=$#; _bobbin; }
			try bobbin admin node dr; try bobbin submit --deploy-mode clu`,
		"fish": `bobbin completion fish | source; complete -C 'bobbin admin node dr'; complete -C 'bobbin submit --deploy-mode clu'`,
	} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skipf("needs %s", shell)
			}
			typing := exec.Command(shell, "-c", script)
			typing.Env = append(os.Environ(), "HOME="+t.TempDir(), "PATH="+filepath.Dir(cluster.Binary(t))+":"+os.Getenv("PATH"))
			wantLines(t, cluster.Launch(t, typing).Wait().Expect(0).Stdout, "drain", "cluster")
		})
	}
}

func TestDaemonKeepsSystemdInformed(t *testing.T) {
	t.Parallel()
	address := fmt.Sprint("@bobbin-test-", os.Getpid())
	systemd, err := net.ListenPacket("unixgram", address)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	shell := cluster.NewShell(t)
	shell.Env = []string{"NOTIFY_SOCKET=" + address, "WATCHDOG_USEC=100000"}
	keeper := shell.Go("keeper", "--set", "keeper.dir="+t.TempDir(), "--set", "keeper.local=true")
	await := func(want string) {
		for message := make([]byte, 100); !strings.HasPrefix(string(message), want); {
			_ = systemd.SetReadDeadline(time.Now().Add(cluster.Patience))
			if _, _, err := systemd.ReadFrom(message); err != nil {
				t.Fatalf("no %s: %v\n%v", want, err, keeper.SoFar())
			}
		}
	}
	await("READY=1")
	await("WATCHDOG=1")
	keeper.Signal(syscall.SIGTERM)
	keeper.Wait().Expect(0)
}
