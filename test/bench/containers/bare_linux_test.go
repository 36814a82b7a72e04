package containers_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
)

// bareLoop starts and reaps `true`, each in a cgroup from newGroup, and does nothing else: no pipes, journal or messages.
func bareLoop(newGroup func(string, isolate.Limits) isolate.Group, tasks, workers int) (time.Duration, error) {
	path, err := exec.LookPath("true")
	if err != nil {
		return 0, err
	}
	var next atomic.Int64
	var group errgroup.Group
	began := time.Now()
	for range workers {
		group.Go(func() error {
			return isolate.OnOwnThread(func() (err error) {
				for task := next.Add(1); task <= int64(tasks) && err == nil; task = next.Add(1) {
					err = runOne(newGroup(strconv.FormatInt(task, 10), isolate.Limits{MemoryBytes: 1 << 30, Cores: 1, Processes: 8192}), path)
				}
				return err
			})
		})
	}
	err = group.Wait()
	return time.Since(began), err
}

func runOne(group isolate.Group, path string) error {
	attr := &syscall.ProcAttr{Env: os.Environ(), Sys: &syscall.SysProcAttr{}}
	var pid int
	var status syscall.WaitStatus
	err := group.Create()
	if err == nil {
		err = group.Start(attr.Sys, func() (err error) {
			pid, err = syscall.ForkExec(path, []string{"true"}, attr)
			return err
		})
	}
	if err == nil {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if status != 0 {
		err = fmt.Errorf("true ended with wait status %d", status)
	}
	group.Usage()
	return errors.Join(err, group.Remove())
}
