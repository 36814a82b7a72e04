// Package sparkdriver tells the cluster what Spark does not: how a client-mode driver ended, and what its event log says.
package sparkdriver

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/tap"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// Setting, with a Driver's ID, makes the applications that its process submits end as that process does.
	Setting = spark.MasterEnvPrefix + yarnwire.DriverVariable

	driverHeartbeat = 10 * time.Second
	// reportTimeout outlasts a failover.
	reportTimeout = 30 * time.Second
)

// Driver watches a client-mode driver for the cluster. Spark itself reports success however its program ends.
type Driver struct {
	ID      string
	cluster pb.ApplicationsClient
	python  bool
	output  outputTail
}

// New takes the program's path as spark-submit does.
func New(cluster pb.ApplicationsClient, program string) *Driver {
	return &Driver{ID: rand.Text(), cluster: cluster, python: spark.IsPython(program)}
}

// Run is cmd.Run, and passes signals on. cmd.ProcessState is nil if it didn't start.
func (d *Driver) Run(cmd *exec.Cmd, signals <-chan os.Signal) error {
	// Spark puts all that Python prints on standard output.
	errorStream := &cmd.Stderr
	if d.python {
		errorStream = &cmd.Stdout
	}
	d.output.next = *errorStream
	input, drain, err := tap.Open(&d.output)
	if err != nil {
		return err
	}
	defer func() { _ = drain() }() // It fails only to close a pipe.
	*errorStream = input

	// The child is killed when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = child.DiesWithParent() // Its watcher's process id is the one that callers know.
	if err := cmd.Start(); err != nil {
		return err
	}
	running, exited := context.WithCancel(context.Background())
	defer exited()
	go d.sendHeartbeats(running)
	go func() {
		for {
			select {
			case signal := <-signals:
				_ = cmd.Process.Signal(signal) // It fails once the driver has exited.
			case <-running.Done():
				return
			}
		}
	}()
	return cmd.Wait()
}

func (d *Driver) sendHeartbeats(ctx context.Context) {
	for pause.For(ctx, driverHeartbeat) {
		_, _ = d.cluster.ReportDriver(ctx, &pb.DriverReport{Driver: d.ID}) // Spark says so if the cluster is away.
	}
}

// Report tells the cluster how the driver ended.
func (d *Driver) Report(ended *os.ProcessState) error {
	report := &pb.DriverReport{Driver: d.ID, Exited: true}
	switch code := exitStatus(ended); {
	case code > signalled && code <= signalled+int(syscall.SIGTERM):
		report.Failure = fmt.Sprintf("the driver was stopped by signal %d (%v), with exit status %d", code-signalled, syscall.Signal(code-signalled), code)
	case code != 0:
		report.Failure = strings.TrimSpace(fmt.Sprintf("the driver exited with status %d\n%s", code, lastError(string(d.output.kept), d.python)))
	}
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	// A manager that doesn't serve the call doesn't wait for it either.
	if _, err := d.cluster.ReportDriver(ctx, report); err != nil && status.Code(err) != codes.Unimplemented {
		return fmt.Errorf("the cluster wasn't told how the driver ended, and will show it as cut off: %w", err)
	}
	return nil
}

const signalled = 128

// exitStatus is a process's, as a shell gives it.
func exitStatus(ended *os.ProcessState) int {
	if wait := ended.Sys().(syscall.WaitStatus); wait.Signaled() {
		return signalled + int(wait.Signal())
	}
	return ended.ExitCode()
}

// outputTail passes a stream on, and keeps its end.
type outputTail struct {
	next io.Writer
	kept []byte
}

func (t *outputTail) Write(data []byte) (int, error) {
	// A Python error that comes from Java is followed by long stack traces.
	const enough = 256 << 10
	if t.kept = append(t.kept, data...); len(t.kept) > 2*enough {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-enough:]...)
	}
	_, _ = t.next.Write(data) // A JVM, too, goes on when its reader has gone.
	return len(data), nil
}
