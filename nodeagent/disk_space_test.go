package nodeagent_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// smallDisk gives an installed node a work disk of 16 MiB and 2,000 inodes, and a folder on it that all may write.
func smallDisk(n *node) {
	asInstalled(n)
	options := fmt.Sprintf("size=16m,nr_inodes=2000,mode=711,uid=%d,gid=%d", n.agentAccount.Uid, n.agentAccount.Gid)
	if err := syscall.Mount("tmpfs", n.path("work"), "tmpfs", 0, options); err != nil {
		n.t.Skipf("can't mount a small disk: %v", err)
	}
	n.t.Cleanup(func() { must.Do(syscall.Unmount(n.path("work"), syscall.MNT_DETACH)) })
	must.Do(os.Mkdir(n.path("work/tmp"), 0o700))
	must.Do(os.Chmod(n.path("work/tmp"), 0o777))
	n.agentConfig.Health.MaxDiskUse = 90
}

func (a app) awaitStop(message string) {
	a.t.Helper()
	a.awaitStatus(a.id.String()+" is stopped", func(s *pb.NodeStatus) bool {
		if s.GetUnhealthy() != "" {
			a.t.Errorf("the node is unhealthy: %s", s.GetUnhealthy())
			return true
		}
		stops := s.GetStops()
		return len(stops) == 1 && stops[0].GetApplication() == a.id.String() && strings.Contains(stops[0].GetMessage(), message)
	})
}

func (n *node) awaitRoom() {
	n.t.Helper()
	eventually(n.t, "the disk has room", func() bool {
		var stat syscall.Statfs_t
		must.Do(syscall.Statfs(n.path("work"), &stat))
		return stat.Bfree > stat.Blocks/2 && stat.Ffree > stat.Files/2
	})
}

func TestWhateverFillsADiskIsTracedToItsApplication(t *testing.T) {
	t.Parallel()
	const files, output, sent = "(scratch and local files)", "(output)", "(files sent with it)"
	for name, c := range map[string]struct{ script, kind string }{
		"scratch":            {"cat /dev/zero >f", files},
		"local folder":       {"cat /dev/zero >$BOBBIN_LOCAL_DIRS/shuffle/f", files},
		"private folder":     {"mkdir -m 700 own; cat /dev/zero >own/f", files},
		"deleted":            {"exec 3>f; rm f; cat /dev/zero >&3", files},
		"deleted elsewhere":  {"cd $BOBBIN_LOCAL_DIRS/../../tmp; exec 3>f; rm f; cat /dev/zero >&3", files},
		"inodes":             {"seq 3000 | xargs touch 2>/dev/null", files},
		"deep folders":       {"deep=$(printf 'a/%.0s' $(seq 300)); mkdir -p $deep; cat /dev/zero >$deep/f", files},
		"output":             {"yes", output},
		"gone in an instant": {"exec cat /dev/zero >f", files},
		"archive":            {"", sent},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, smallDisk)
			filler, neighbour := n.app(1, alice), n.app(2, bob)
			bystander := neighbour.start(shell("head -c 1000000 /dev/zero >f; touch %s; %s", n.path("work/tmp/ready"), n.gate("go")))
			eventually(t, "the neighbour has written", func() bool { return exists(n.path("work/tmp/ready")) })
			spec := shell("%s; sleep 600", c.script)
			if c.kind == sent {
				spec = with(spec, n.blob("zeros.tgz", pb.LocalResource_KIND_ARCHIVE, zerosArchive(n, "30m")))
			}
			id := filler.start(spec)
			filler.awaitStop(c.kind)
			if exit := n.exit(id); !exit.OwnFault() || !strings.Contains(exit.GetMessage(), "stopped for filling the work disk") {
				t.Errorf("the filler's exit is %v", exit)
			}
			filler.expectExit(filler.start(shell("true")), pb.Exit_CAUSE_LAUNCH_FAILED, 0, "stopped for filling")
			n.awaitRoom()
			n.open("go")
			neighbour.expectExit(bystander, pb.Exit_CAUSE_EXITED, 0, "")
		})
	}
}

func zerosArchive(n *node, size string) []byte {
	return must.Get(exec.Command("sh", "-c", `cd "$0" && truncate -s "$1" zeros && tar cz zeros`, n.dir, size).Output())
}

func TestNeighbourOfAFillerRunsAgainForFree(t *testing.T) {
	n := newNode(t, smallDisk)
	filler, neighbour := n.app(1, alice), n.app(2, bob)
	victim := neighbour.start(shell("touch %s; %s; exit 1", n.path("work/tmp/ready"), n.gate("go")))
	eventually(t, "the neighbour runs", func() bool { return exists(n.path("work/tmp/ready")) })
	n.exit(filler.start(shell("exec fallocate -l 15500k f")))
	n.open("go")
	neighbour.expectExit(victim, pb.Exit_CAUSE_LOST, 1, "when "+filler.id.String()+" had filled the work disk")
	n.awaitRoom()
	eventually(t, "a later failure is its own", func() bool { return n.exit(neighbour.start(shell("exit 1"))).OwnFault() })
}

func TestCacheIsEvictedBeforeAnyoneIsStopped(t *testing.T) {
	n := newNode(t, smallDisk)
	a := n.app(1, alice)
	a.run(with(shell("head -c 2M /dev/zero >$BOBBIN_LOCAL_DIRS/../../cache/%s/junk", alice), n.blob("big", 0, make([]byte, 5<<20))))
	id := a.start(shell("head -c 8M /dev/zero >f; %s", n.gate("go")))
	eventually(t, "the cache is empty", func() bool { left, _ := os.ReadDir(n.path("work/cache/" + alice)); return len(left) == 0 })
	n.open("go")
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
	n.locked(func() { expect(t, "stops", len(n.status.GetStops()), 0) })
}

func TestOtherProgramsFilesBlameNoJob(t *testing.T) {
	n := newNode(t, smallDisk, func(n *node) { n.agentConfig.Health.DiskInterval = often })
	a := n.app(1, alice)
	id := a.start(shell("head -c 3M /dev/zero >f; %s", n.gate("go")))
	n.awaitStatus("its use is known", func(s *pb.NodeStatus) bool { return s.GetDiskBytes()[id] > 2<<20 })
	failing := a.start(shell("touch %s; %s; exit 1", n.path("work/tmp/ready"), n.gate("go")))
	eventually(t, "the second runs", func() bool { return exists(n.path("work/tmp/ready")) })
	if os.WriteFile(n.path("work/tmp/filler"), make([]byte, 16<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	n.awaitUnhealthy("are files that are not jobs'")
	n.open("go")
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
	a.expectExit(failing, pb.Exit_CAUSE_LOST, 1, "was full")
	n.locked(func() { expect(t, "stops", len(n.status.GetStops()), 0) })
}

func TestContainerIsHeldToTheDiskThatItAskedFor(t *testing.T) {
	n := newNode(t, smallDisk, func(n *node) { n.agentConfig.Health.DiskInterval = often })
	disk := func(g *pb.Grant) { g.Resources.Named = map[string]int64{resource.Disk: 4} }
	n.locked(func() { expect(t, "the offer", n.status.GetCapacity().GetNamed()[resource.Disk], 14) })
	a := n.app(1, alice)
	within := a.start(shell("head -c 3M /dev/zero >f; %s", n.gate("go")), disk)
	over := a.start(shell("trap 'exit 0' TERM; head -c 3M /dev/zero >f; head -c 3M /dev/zero >g; sleep 600"), disk)
	if exit := a.expectExit(over, pb.Exit_CAUSE_EXITED, -1, "its limit is 4 MiB; raise --disk"); !exit.OwnFault() {
		t.Errorf("it uses no retry: %v", exit)
	}
	n.open("go")
	a.expectExit(within, pb.Exit_CAUSE_EXITED, 0, "")

	b := n.app(2, alice)
	b.expectExit(b.start(shell("head -c 5M /dev/zero >$BOBBIN_LOCAL_DIRS/f; sleep 600"), disk), pb.Exit_CAUSE_EXITED, -1, "too much disk")
}
