// Package appmaster makes a Go program a bobbin job. The one binary is both the driver and its executors:
//
//	func main() {
//		appmaster.Main(func(ctx context.Context, s *frame.Session, args []string) error {
//			return s.ReadCSV(args[0], frame.Header).GroupBy("status").Count().Show(ctx)
//		})
//	}
//
// Run it with `bobbin submit`, and test it with [NewSession].
package appmaster

import (
	"context"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/internal/process"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Job is what the driver runs. args are those that followed the program in `bobbin submit`. ctx ends when the
// application is killed. An error or a panic fails the application.
type Job func(ctx context.Context, s *frame.Session, args []string) error

// Main runs job if this process is the driver, and tasks if it is an executor. It never returns. Whatever main does
// before calling it is done in every process.
func Main(job Job) {
	MainTasks(frame.Program, func(ctx context.Context, runner task.Runner, args []string) error {
		return job(ctx, frame.NewSession(runner).WithContext(ctx), args)
	})
}

// IsExecutor reports whether this process is an executor, for a main that has set-up to do only in the driver.
func IsExecutor() bool { return process.IsExecutor }

// File returns the path, in this process, of a file or archive that was submitted with --files or --archives. name is
// its base name, or what followed its #. A client-mode driver has no copies, and gets name back.
func File(name string) string { return filepath.Join(os.Getenv("BOBBIN_SCRATCH"), name) }

// T is the part of testing.TB that NewSession uses, so that jobs don't link package testing.
type T interface {
	Helper()
	Fatal(args ...any)
	Cleanup(f func())
}

// NewSession returns a session for a test, with the Spark settings in conf, which may be nil. Its executors are
// goroutines of this process, and stop when the test ends.
func NewSession(t T, conf map[string]string) *frame.Session {
	t.Helper()
	local, err := driver.InProcess(frame.Program, conf)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := local.Close(); err != nil {
			t.Fatal(err)
		}
	})
	return frame.NewSession(local)
}
