package nodeagent_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func (n *node) restartAgent(meanwhile func()) {
	n.t.Helper()
	_ = end(n.agent, syscall.SIGKILL)
	meanwhile()
	n.startAgent()
}

func (n *node) home() isolate.Home {
	var header struct{ Home isolate.Home }
	must.Do(json.NewDecoder(bytes.NewReader(must.Get(os.ReadFile(n.keeperConfig.Dir + "/journal")))).Decode(&header))
	return header.Home
}

func (n *node) upgradeKeeper() {
	n.t.Helper()
	before := strings.Count(n.log("keeper"), "keeper ready")
	must.Do(n.keeper.Process.Signal(syscall.SIGHUP))
	eventually(n.t, "the keeper is back", func() bool { return strings.Count(n.log("keeper"), "keeper ready") > before })
}

func TestAgentRestartLosesNothing(t *testing.T) {
	n := newNode(t, func(n *node) { n.agentConfig.Memory = 512 * conf.MiB })
	a := n.app(1, alice)
	spec := shell("echo $$ >%s; echo before; %s; echo after; exit 7", n.path("first"), n.gate("go"))
	spec.Label = "task 0"
	first, second := a.start(spec), a.start(shell("echo $$ >%s; exec sleep 600", n.path("second")))
	firstPID, secondPID := n.awaitPID("first"), n.awaitPID("second")
	n.locked(func() { n.mute = true })
	n.restartAgent(func() {
		n.open("go")
		eventually(t, "the first ends", func() bool { return !alive(firstPID) })
	})
	a.expectExit(first, pb.Exit_CAUSE_EXITED, 7, "")

	n.locked(func() { n.mute = false; clear(n.exits) })
	n.restartAgent(func() {})
	expect(t, "the label of the exit that was never acknowledged", a.expectExit(first, pb.Exit_CAUSE_EXITED, 7, "").GetLabel(), "task 0")
	expect(t, "stdout", text(must.Get(a.logs(&pb.LogRequest{Label: "task 0"}))), "before\nafter\n")
	n.locked(func() {
		expect(t, "hello", fmt.Sprint(len(n.hello.GetGrants()), n.hello.GetApplications()), fmt.Sprintf("1 [%s]", a.id))
	})
	n.kill(second)
	a.expectExit(second, pb.Exit_CAUSE_PREEMPTED, 143, "")
	expect(t, "the second lives", alive(secondPID), false)

	// The room is freed, and only once.
	a.start(shell("sleep 600"), memory(512))
	a.expectExit(a.grant(memory(1)), pb.Exit_CAUSE_LOST, 0, "doesn't fit")
}

func TestAgentRejoinsSmaller(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	id := a.start(shell("echo $$ >%s; %s", n.path("pid"), n.gate("go")), memory(1024))
	n.awaitPID("pid")
	n.restartAgent(func() { n.agentConfig.Memory = 512 * conf.MiB })
	n.awaitStatus("it has its new size", func(s *pb.NodeStatus) bool { return s.GetCapacity().GetMemoryMib() == 512 && s.GetUnhealthy() == "" })
	a.expectExit(a.grant(memory(1)), pb.Exit_CAUSE_LOST, 0, "doesn't fit")
	n.open("go")
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
	expect(t, "afterwards", a.run(shell("echo fits")), "fits\n")
}

func TestAgentLeavesAnOlderLeader(t *testing.T) {
	n := newNode(t)
	n.app(1, alice).run(shell("true"))
	n.restartAgent(func() { n.locked(func() { n.epoch = 1 }) })
	n.locked(func() { expect(t, "the stored epoch", n.hello.GetEpoch(), 2) })
	n.awaitAttach(func() {})
}

func TestKeeperUpgradeLosesNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*node)) {
		n := newNode(t, mode, ownBinary)
		a := n.app(1, alice)
		counter := a.start(shell("echo $$ >%s; i=0; until [ -e %s ]; do echo $i; i=$((i+1)); [ $((i%%50)) != 0 ] || sleep 0.01; done; exit 7", n.path("pid"), n.path("go")))
		sleeper := a.start(shell("%s; sleep 600", n.daemonise("daemon")))
		n.awaitPID("pid")
		daemon := n.awaitPID("daemon")

		must.Do(os.Remove(n.binary))
		must.Do(os.WriteFile(n.binary, []byte("not a program\x00"), 0o755))
		must.Do(n.keeper.Process.Signal(syscall.SIGHUP))
		eventually(t, "the bad binary is refused", func() bool { return strings.Contains(n.log("keeper"), "not upgraded") })
		ownBinary(n)

		var quick []string
		for range 3 {
			for range 15 {
				quick = append(quick, a.start(shell("echo $BOBBIN_CONTAINER >>%s; echo ok; exit 3", n.path("runs"))))
			}
			n.upgradeKeeper()
		}
		expect(t, "the keeper's binary", must.Get(os.Readlink(fmt.Sprintf("/proc/%d/exe", n.keeper.Process.Pid))), n.binary)
		for _, id := range quick {
			a.expectExit(id, pb.Exit_CAUSE_EXITED, 3, "")
			expect(t, "stdout", a.stdout(id), "ok\n")
			expect(t, "runs", strings.Count(string(must.Get(os.ReadFile(n.path("runs")))), id), 1)
		}
		expect(t, "a new container's descriptors", a.run(shell("exec ls /proc/self/fd")), "0\n1\n2\n3\n")
		n.open("go")
		a.expectExit(counter, pb.Exit_CAUSE_EXITED, 7, "")
		for i, line := range strings.Fields(a.stdout(counter)) {
			if line != fmt.Sprint(i) {
				t.Fatalf("line %d is %s", i, line)
			}
		}
		n.kill(sleeper)
		a.expectExit(sleeper, pb.Exit_CAUSE_PREEMPTED, 143, "")
		expect(t, "the daemon lives", alive(daemon), false)
	})
}

func TestKeeperThatEndsLeavesNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*node)) {
		n := newNode(t, mode)
		a := n.app(1, alice)
		for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
			id := a.start(shell("echo said; %s; sleep 600", n.daemonise("pid"+fmt.Sprint(int(sig)))))
			daemon := n.awaitPID("pid" + fmt.Sprint(int(sig)))
			eventually(t, "it prints", func() bool { return a.stdout(id) == "said\n" })
			_ = end(n.keeper, sig)
			n.startKeeper()
			a.expectExit(id, pb.Exit_CAUSE_LOST, -1, "keeper was")
			expect(t, "the daemon lives", alive(daemon), false)
			expect(t, "stdout", a.stdout(id), "said\n")
			eventually(t, "no cgroup is left", func() bool { return len(n.home().Groups()) == 0 })
			expect(t, "afterwards", a.run(shell("echo fine")), "fine\n")
		}
	})
}

func TestAgentStartsItsKeeper(t *testing.T) {
	t.Parallel()
	n := prepareNode(t)
	n.startKeeper() // only to write its configuration
	_ = end(n.keeper, syscall.SIGKILL)
	n.agentConfig.StartKeeper, n.agentConfig.KeeperConfig = true, n.path("keeper.yaml")
	n.startAgent()
	a := n.app(1, alice)
	id := a.start(shell("echo $PPID >%s; %s", n.path("pid"), n.gate("go")))
	keeperPID := n.awaitPID("pid")
	defer func() {
		must.Do(end(n.agent, syscall.SIGTERM))
		must.Do(syscall.Kill(keeperPID, syscall.SIGTERM))
		eventually(t, "the keeper ends", func() bool { return !alive(keeperPID) })
	}()
	n.restartAgent(func() { n.open("go") })
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
}

func TestOutputThatNoDaemonRemembersIsHandedIn(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	script := func(name string) *pb.LaunchSpec {
		return shell("echo $$ >%s; %s; echo %s", n.path(name), n.gate("go"), name)
	}
	master := a.newGrant(func(g *pb.Grant) { g.Master = true })
	n.order(&pb.NodeOrders{Launches: []*pb.MasterLaunch{{Grant: master, Spec: script("driver"), Credentials: &pb.AttemptCredentials{}}}})
	task := a.start(script("task"))
	n.awaitPID("driver")
	n.awaitPID("task")
	n.restartAgent(func() {
		n.open("go")
		for id, want := range map[string]string{master.GetContainer(): "driver\n", task: "task\n"} {
			eventually(t, "its output is stored", func() bool {
				stored, _ := os.ReadFile(n.path("work/logs/" + a.id.String() + "/" + id + ".stdout"))
				return strings.HasSuffix(string(stored), want)
			})
		}
		_ = end(n.keeper, syscall.SIGKILL)
		must.Do(os.Remove(n.keeperConfig.Dir + "/journal"))
		n.startKeeper()
	})
	expect(t, "the driver's", text(must.Get(a.logs(&pb.LogRequest{MastersOnly: true}))), "driver\n")
	a.end()
	eventually(t, "the logs go", func() bool { return !exists(n.path("work/logs/" + a.id.String())) })
	n.locked(func() { expect(t, "handed in", text(n.handedIn), "driver\ntask\n") })
}
