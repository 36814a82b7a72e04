package supervisor

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// A child knows by this variable that descriptors 3 and 4 are its parent's pipes. They stay open across exec,
// so a keeper that upgrades itself in place is still supervised.
const (
	supervisedVariable = "BOBBIN_SUPERVISED"
	lifelineFD         = 3
	readinessFD        = 4
)

// Child is a process of this same binary that ends when this one does.
type Child struct {
	cmd       *exec.Cmd
	lifeline  *os.File
	readiness *os.File
}

// Spawn starts a Child. It has a session of its own, so that a signal to the terminal's process group
// reaches only the parent, which stops things in order. It keeps holds open for as long as it lives.
func Spawn(args []string, output io.Writer, holds ...*os.File) (*Child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirLifeline, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirLifeline.Close()
	readiness, theirReadiness, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}
	defer theirReadiness.Close()

	cmd := exec.Command(self, args...) // It is ended by its lifeline.
	cmd.Env = append(os.Environ(), supervisedVariable+"=1")
	cmd.Stdout, cmd.Stderr = output, output
	cmd.ExtraFiles = append([]*os.File{theirLifeline, theirReadiness}, holds...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, lifeline.Close(), readiness.Close())
	}
	return &Child{cmd, lifeline, readiness}, nil
}

// Ready waits until the child says that it is ready, and returns what it said. It is false if the child ended first.
func (c *Child) Ready() (string, bool) {
	said, err := bufio.NewReader(c.readiness).ReadString('\n')
	return strings.TrimSuffix(said, "\n"), err == nil
}

// Release tells the child to end.
func (c *Child) Release() { _ = c.lifeline.Close() } // A second Close fails, and does no harm.

// Wait waits for the child to end.
func (c *Child) Wait() error {
	defer c.readiness.Close()
	defer c.Release()
	return c.cmd.Wait()
}

// terminate doesn't wait. A signal fails only once the child has ended.
func (c *Child) terminate(grace time.Duration) {
	c.Release()
	_ = c.cmd.Process.Signal(syscall.SIGCONT)
	time.AfterFunc(grace, func() { _ = c.cmd.Process.Kill() })
}

// Inherited is the child's side. It returns a context that ends when the parent releases it or dies, and a function
// that tells the parent one line. In a process that isn't a Child, they are ctx and a function that does nothing.
func Inherited(ctx context.Context) (context.Context, func(said string)) {
	if os.Getenv(supervisedVariable) == "" {
		return ctx, func(string) {}
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		// Not an os.File, whose finalizer would close the descriptor.
		for {
			if _, err := syscall.Read(lifelineFD, make([]byte, 1)); !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	}()
	return ctx, func(said string) { _, _ = syscall.Write(readinessFD, []byte(said+"\n")) } // The parent may be gone.
}
