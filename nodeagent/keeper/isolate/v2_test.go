package isolate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

const mib = 1 << 20

// groupOf returns a group of 512 MiB in a plain folder that has the files of some kernel's cgroup v2.
func groupOf(t *testing.T, files map[string]string) (group Group, dir string) {
	home := t.TempDir()
	dir = filepath.Join(home, "container")
	must.Do(os.Mkdir(dir, 0o700))
	for name, text := range files {
		must.Do(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return Home{Kind: CgroupV2, Memory: home, CPU: home, PIDs: home}.Group("container", Limits{MemoryBytes: 512 * mib}), dir
}

func memoryEvents(oom, kills int) string {
	return fmt.Sprintf("low 0\nhigh 0\nmax 31\noom %d\noom_kill %d\n", oom, kills)
}

func TestPeakAndBlameWithAndWithoutTheKernelsPeak(t *testing.T) {
	stat := fmt.Sprintf("anon %d\nfile %d\nkernel_stack 16384\nshmem %d\nfile_mapped 0\n", 90*mib, 422*mib, 10*mib)
	for name, test := range map[string]struct {
		peak       bool
		oom, kills int
		want       Usage
	}{
		"5.18, an ordinary end":   {false, 0, 0, Usage{PeakBytes: 100 * mib}},
		"5.18, over its limit":    {false, 1, 2, Usage{PeakBytes: 512 * mib, OverMemory: true}},
		"5.18, the node runs out": {false, 0, 2, Usage{PeakBytes: 100 * mib, OverMemory: true, NodeOutOfMemory: true}},
		"5.19, an ordinary end":   {true, 0, 0, Usage{PeakBytes: 100 * mib}},
		"5.19, over its limit":    {true, 1, 2, Usage{PeakBytes: 512 * mib, OverMemory: true}},
		"5.19, the node runs out": {true, 0, 2, Usage{PeakBytes: 100 * mib, OverMemory: true, NodeOutOfMemory: true}},
	} {
		files := map[string]string{"memory.stat": stat, "memory.events": memoryEvents(test.oom, test.kills)}
		if test.peak {
			files["memory.peak"] = fmt.Sprintln(512 * mib)
		}
		group, _ := groupOf(t, files)
		got := group.Usage()
		if got.charged = 0; got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestKernelThatKillsOneProcessHasTheRestKilledAndThePeakRemembered(t *testing.T) {
	group, dir := groupOf(t, map[string]string{"memory.max": "", "memory.stat": fmt.Sprintln("anon", 70*mib), "memory.events": memoryEvents(0, 1)})
	must.Do(group.Create())
	killed := make(chan struct{})
	defer group.Watch(func() { close(killed) })()
	<-killed
	must.Do(os.WriteFile(dir+"/memory.stat", []byte("anon 0\n"), 0))
	if peak := group.Usage().PeakBytes; peak != 70*mib {
		t.Errorf("the peak is %d", peak)
	}
}

func TestKillWithAndWithoutCgroupKill(t *testing.T) {
	group, dir := groupOf(t, map[string]string{"cgroup.kill": ""})
	group.Signal(syscall.SIGTERM)
	before := string(must.Get(os.ReadFile(dir + "/cgroup.kill")))
	group.Signal(syscall.SIGKILL)
	if after := string(must.Get(os.ReadFile(dir + "/cgroup.kill"))); before != "" || after != "1" {
		t.Errorf("cgroup.kill has %q after SIGTERM, and %q after SIGKILL", before, after)
	}

	sleeper := exec.CommandContext(t.Context(), "sleep", "60")
	must.Do(sleeper.Start())
	group, _ = groupOf(t, map[string]string{"cgroup.procs": fmt.Sprintln(sleeper.Process.Pid)})
	group.Signal(syscall.SIGKILL)
	if sleeper.Wait() == nil {
		t.Error("it was not killed")
	}
}

func TestChildIsMovedBeforeItRunsWhereItCannotBeClonedIntoItsCgroup(t *testing.T) {
	group, dir := groupOf(t, map[string]string{"cgroup.procs": ""})
	start := func(args ...string) (pid int, err error) {
		attr := syscall.ProcAttr{Dir: dir, Sys: new(syscall.SysProcAttr)}
		err = OnOwnThread(func() error {
			return group.Start(attr.Sys, func() (err error) {
				pid, err = forkAndMove(args[0], args, attr)
				return err
			})
		})
		return pid, err
	}
	for range 20 {
		pid := must.Get(start("/bin/sh", "-c", `read -r moved <cgroup.procs; [ "$moved" = $$ ]`))
		if state := must.Get(must.Get(os.FindProcess(pid)).Wait()); !state.Success() {
			t.Fatalf("%v, with %q in cgroup.procs; want %d", state, must.Get(os.ReadFile(dir+"/cgroup.procs")), pid)
		}
		must.Do(os.Truncate(dir+"/cgroup.procs", 0))
	}
	if _, err := start("/nowhere"); !os.IsNotExist(err) {
		t.Errorf("starting a missing program: %v", err)
	}
}
