package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/child"
	pb "github.com/bobbin/bobbin/proto"
)

// RunDriver runs the job here, on this process's terminal, as the attempt that credentials name. When ctx ends,
// the driver has grace to stop. The error says how it ended, as in "exited with status 3".
func (p *Program) RunDriver(ctx context.Context, args []string, stdout, stderr *os.File, credentials *pb.AttemptCredentials, grace time.Duration) error {
	secrets, err := unnamedFile(credentials)
	if err != nil {
		return fmt.Errorf("could not be given its credentials: %w", err)
	}
	defer secrets.Close()
	driver := exec.CommandContext(ctx, p.ForHere, args...)
	driver.Stdin, driver.Stdout, driver.Stderr = os.Stdin, stdout, stderr
	driver.ExtraFiles = []*os.File{secrets}
	driver.Env = append(os.Environ(), client.CredentialsVariable+"=/dev/fd/3")
	driver.SysProcAttr = child.DiesWithParent()
	driver.Cancel, driver.WaitDelay = func() error { return driver.Process.Signal(syscall.SIGTERM) }, grace

	// The parent that the driver ends with is a thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err = driver.Start(); err == nil {
		_ = p.Close() // The caller closes it again.
		err = driver.Wait()
	}
	return child.HowItEnded(err)
}

// unnamedFile holds the credentials in a file that is gone when its users are, however they end.
func unnamedFile(credentials *pb.AttemptCredentials) (*os.File, error) {
	text, err := auth.Encode(credentials)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "bobbin-")
	if err != nil {
		return nil, err
	}
	removeErr := os.Remove(file.Name())
	if _, err := file.WriteAt(text, 0); err != nil || removeErr != nil {
		return nil, errors.Join(err, removeErr, file.Close())
	}
	return file, nil
}
