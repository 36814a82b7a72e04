package nodeagent_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

const often = conf.Duration(20 * time.Millisecond)

func (n *node) awaitUnhealthy(why string) {
	n.t.Helper()
	n.awaitStatus("the node's fault is: "+why, func(s *pb.NodeStatus) bool {
		return strings.Contains(s.GetUnhealthy(), why) && (why == "") == (s.GetUnhealthy() == "")
	})
}

func (n *node) script(name, text string) string {
	// Another process writes it, since one that this test forks meanwhile would hold it open and make it busy.
	must.Do(exec.Command("sh", "-c", `printf '#!/bin/sh\n%s\n' "$1" >"$0.new" && chmod 755 "$0.new" && mv "$0.new" "$0"`, n.path(name), text).Run())
	return n.path(name)
}

func (n *node) mountSmallDisk(dir string) {
	must.Do(os.Mkdir(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		n.t.Skipf("can't mount a small disk: %v", err)
	}
	n.t.Cleanup(func() { must.Do(syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

func TestOutputWaitsOutAFullDisk(t *testing.T) {
	n := newNode(t, func(n *node) { n.mountSmallDisk(n.path("work")) })
	a := n.app(1, alice)
	printer := func(name, before, after string) string {
		id := a.start(shell("%s; echo $$ >%s; %s; %s", before, n.path(name), n.gate("go"), after))
		n.awaitPID(name)
		return id
	}
	short, long := printer("short", ":", "echo result"), printer("long", "echo 0", "seq 50000")
	killed := printer("killed", ":", "echo lost; exec sleep 600")
	eventually(t, "it prints", func() bool { return a.stdout(long) == "0\n" })
	if os.WriteFile(n.path("work/filler"), make([]byte, 2<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	n.open("go")
	eventually(t, "all three wait", func() bool { return strings.Count(n.log("keeper"), "so it waits") >= 3 })
	n.upgradeKeeper()
	n.kill(killed)
	a.expectExit(killed, pb.Exit_CAUSE_PREEMPTED, 143, "")
	mark := must.Get(a.logs(&pb.LogRequest{Container: killed}))[0]
	expect(t, "the killed one's loss", fmt.Sprint(mark.GetOffset(), len(mark.GetData()), mark.GetEnd()), "5 0 true")

	must.Do(os.Remove(n.path("work/filler")))
	a.expectExit(short, pb.Exit_CAUSE_EXITED, 0, "")
	a.expectExit(long, pb.Exit_CAUSE_EXITED, 0, "")
	n.restartAgent(func() {})
	expect(t, "the short output", a.stdout(short), "result\n")
	expect(t, "the long output", a.stdout(long), string(must.Get(exec.Command("seq", "0", "50000").Output())))
	expect(t, "the loss after a restart", must.Get(a.logs(&pb.LogRequest{Container: killed}))[0].GetOffset(), 5)
}

func TestFullDisksAreAvoided(t *testing.T) {
	n := newNode(t, func(n *node) {
		c := &n.agentConfig
		c.WorkDirs, c.Health.MaxDiskUse, c.Health.DiskInterval = []string{n.path("a"), n.path("b")}, 90, often
		for _, dir := range c.WorkDirs {
			n.mountSmallDisk(dir)
		}
	})
	a, disks := n.app(1, alice), shell("echo $BOBBIN_LOCAL_DIRS | tr , '\n' | cut -c%d", len(n.dir)+2)
	fill := func(disk string) { must.Do(os.WriteFile(n.path(disk+"/filler"), make([]byte, 950<<10), 0o600)) }
	expect(t, "with both good", a.run(disks), "a\nb\n")
	fill("a")
	n.awaitStatus("it warns", func(s *pb.NodeStatus) bool { return len(s.GetWarnings()) == 1 && s.GetUnhealthy() == "" })
	expect(t, "with one full", a.run(disks)+a.run(disks), "b\nb\n")
	fill("b")
	n.awaitUnhealthy("more than 90% full (health.maxDiskUse)")
	must.Do(os.Remove(n.path("a/filler")))
	n.awaitUnhealthy("")
	expect(t, "with one freed", a.run(disks), "a\n")
}

func TestBrokenWorkFolderIsReported(t *testing.T) {
	n := newNode(t, func(n *node) { n.open("work"); n.agentConfig.Health.DiskInterval = often })
	a := n.app(1, alice)
	n.awaitUnhealthy("work: it is not a folder")
	id := a.grant()
	a.tryStart(a.signature(id), shell("true"))
	a.expectExit(id, pb.Exit_CAUSE_NODE_FAULT, 0, "not a folder")
	must.Do(os.Remove(n.path("work")))
	n.awaitUnhealthy("")
	expect(t, "once mended", a.run(shell("echo fine")), "fine\n")
}

func TestUnclearLaunchFailureIsDoubtedOnceAndBlamesNoNode(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	n.open("work/apps/" + a.id.String()) // in this application's way alone
	a.expectExit(a.start(shell("true")), pb.Exit_CAUSE_NODE_FAULT, 0, "not a directory")
	for range 4 {
		a.expectExit(a.start(shell("true")), pb.Exit_CAUSE_LAUNCH_FAILED, 0, "not a directory; the node's own trial launch works")
	}
	n.locked(func() { expect(t, "unhealthy", n.status.GetUnhealthy(), "") })
}

func TestNodeWhoseOwnLaunchFailsIsUnhealthyUntilItWorks(t *testing.T) {
	n := newNode(t, asInstalled, func(n *node) { n.agentConfig.Health.DiskInterval = often })
	a := n.app(1, alice)
	must.Do(os.Chmod(n.path("work/apps"), 0)) // a fault that writing to the disk doesn't show
	a.expectExit(a.start(shell("true")), pb.Exit_CAUSE_NODE_FAULT, 0, "a trial launch fails")
	n.awaitUnhealthy("permission denied")
	must.Do(os.Chmod(n.path("work/apps"), 0o711))
	n.awaitUnhealthy("")
	expect(t, "once mended", a.run(shell("echo fine")), "fine\n")
}

func TestHealthScript(t *testing.T) {
	n := newNode(t, func(n *node) {
		h := &n.agentConfig.Health
		h.Script, h.ScriptInterval, h.ScriptTimeout = n.script("health", "echo fine; echo ERROR bad fan"), often, conf.Duration(time.Second)
	})
	n.awaitUnhealthy("ERROR bad fan")
	for _, step := range [][2]string{{"echo no mount; exit 2", "(exit status 2): no mount"}, {"sleep 600", "took more than 1s"}, {"echo fine", ""}} {
		n.script("health", step[0])
		n.awaitUnhealthy(step[1])
	}
}

func TestHookDrainsTheNode(t *testing.T) {
	n := newNode(t, func(n *node) {
		n.agentConfig.Leaving.Hook, n.agentConfig.Leaving.HookInterval = n.script("hook", ""), often
	})
	n.script("hook", "echo spot notice")
	n.awaitStatus("it is leaving", func(s *pb.NodeStatus) bool { return s.GetLeaving() == "spot notice" && s.GetLeavingInMs() > 60_000 })
	n.script("hook", "")
	n.awaitStatus("it stays", func(s *pb.NodeStatus) bool { return s.GetLeaving() == "" })
}
