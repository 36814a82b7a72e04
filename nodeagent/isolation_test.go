package nodeagent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// daemonise is shell text that leaves a process with no parent, session or environment of the container's.
func (n *node) daemonise(pidFile string) string {
	return fmt.Sprintf(`(env -i setsid sh -c 'trap "" TERM; echo $$ >%s; exec sleep 600' &)`, n.path(pidFile))
}

func TestEveryProcessEndsWithItsContainer(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*node)) {
		n := newNode(t, mode, func(n *node) { n.agentConfig.Containers.KillGrace /= 10 })
		a := n.app(1, alice)
		ending := a.start(shell("%s; %s", n.daemonise("left"), n.gate("go")))
		killed := a.start(shell("%s; exec sleep 600", n.daemonise("stubborn")))
		left, stubborn := n.awaitPID("left"), n.awaitPID("stubborn")
		n.open("go")
		a.expectExit(ending, pb.Exit_CAUSE_EXITED, 0, "")
		expect(t, "the ended container's daemon lives", alive(left), false)
		expect(t, "the other's lives", alive(stubborn), true)
		n.kill(killed)
		a.expectExit(killed, pb.Exit_CAUSE_PREEMPTED, 143, "preempted")
		expect(t, "the killed container's daemon lives", alive(stubborn), false)

		late := a.start(shell("sleep 600"), func(g *pb.Grant) { g.TimeLimitMs = 50 })
		a.expectExit(late, pb.Exit_CAUSE_OVER_TIME, -1, "time limit of 50ms")
		exit := a.expectExit(a.start(shell("kill -SEGV $$")), pb.Exit_CAUSE_EXITED, 139, "SIGSEGV")
		expect(t, "signal", exit.GetSignal(), int32(syscall.SIGSEGV))
	})
}

func TestKillWaitsOutTheGrace(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*node)) {
		n := newNode(t, mode, func(n *node) { n.agentConfig.Containers.KillGrace = conf.Duration(patience) })
		a := n.app(1, alice)
		id := a.start(shell(`sh -c 'trap "sleep 0.1; echo saved; exit" TERM; echo $$ >%s; while :; do sleep 0.02; done' & wait`, n.path("pid")))
		n.awaitPID("pid")
		n.kill(id)
		a.expectExit(id, pb.Exit_CAUSE_PREEMPTED, 143, "")
		expect(t, "stdout", a.stdout(id), "saved\n")
	})
}

func TestLimitsKillTheWholeContainer(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*node)) {
		n := newNode(t, mode, func(n *node) { n.agentConfig.Containers.MaxProcesses = 20 })
		a := n.app(1, alice)
		// tail holds a line with no end in memory. Its shell would carry on if only tail were killed.
		spec := shell("(head -c 100000000 /dev/zero; sleep 600) | tail; sleep 600")
		spec.MemorySetting = "--memory"
		exit := a.expectExit(a.start(spec, memory(32)), pb.Exit_CAUSE_OVER_MEMORY, 137, "its limit is 32 MiB; raise --memory")
		if peak := exit.GetPeakMemoryBytes(); peak < 30<<20 || peak > 200<<20 {
			t.Errorf("the peak is %d", peak)
		}
		a.expectExit(a.start(shell("for i in $(seq 40); do sleep 600 & done; wait")), pb.Exit_CAUSE_EXITED, -1, "limit of 20 processes")
	})
}

// needCgroups skips the test unless the keeper has some, and returns them.
func (n *node) needCgroups() isolate.Home {
	home := n.home()
	if home.Kind == isolate.Measured {
		n.t.Skip("no cgroup is writable")
	}
	return home
}

func TestCgroupsThatAContainerMakesEndWithIt(t *testing.T) {
	n := newNode(t)
	home, a := n.needCgroups(), n.app(1, alice)
	id := a.start(shell(`cd %s/$BOBBIN_CONTAINER; mkdir -p a/b; sh -c 'echo $$ >a/b/cgroup.procs && echo $$ >%s; exec sleep 600' & %s`,
		home.Memory, n.path("pid"), n.gate("go")))
	nested := n.awaitPID("pid")
	n.open("go")
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
	expect(t, "the nested process lives", alive(nested), false)
	expect(t, "its cgroup is left", exists(home.Memory+"/"+id), false)
}

func TestAContainerIsNotBlamedForItsNodesWantOfMemory(t *testing.T) {
	n := newNode(t)
	home, a := n.needCgroups(), n.app(1, alice)
	limit := map[isolate.Kind]string{isolate.CgroupV1: "memory.limit_in_bytes", isolate.CgroupV2: "memory.max"}[home.Kind]
	must.Do(os.WriteFile(filepath.Join(home.Memory, limit), []byte("32M"), 0))
	a.expectExit(a.start(shell("tail /dev/zero"), memory(256)), pb.Exit_CAUSE_OVER_MEMORY, 137, "ran out of memory: its peak was only")
}

func TestEachContainerHasItsOwnPeakAndCgroup(t *testing.T) {
	n := newNode(t)
	a := n.app(1, alice)
	n.needCgroups()
	// In a row, so that each may take over the cgroups of the last.
	for range 3 {
		heavy := a.exit(a.start(shell("head -c 5000000 /dev/zero | tail >/dev/null"))).GetPeakMemoryBytes()
		light := a.start(shell("exec cat /proc/self/cgroup"))
		if peak := a.exit(light).GetPeakMemoryBytes(); peak > heavy-1<<20 {
			t.Errorf("a light container peaked at %d, after one that peaked at %d", peak, heavy)
		}
		expect(t, "its cgroup has its name", strings.Contains(a.stdout(light), light), true)
	}
}

func TestPeakLeavesOutThePageCache(t *testing.T) {
	n := newNode(t)
	var stat syscall.Statfs_t
	if must.Do(syscall.Statfs(n.dir, &stat)); stat.Type == unix.TMPFS_MAGIC {
		t.Skip("files in the temporary folder are memory")
	}
	a := n.app(1, alice)
	exit := a.expectExit(a.start(shell("head -c 60000000 /dev/zero >spill")), pb.Exit_CAUSE_EXITED, 0, "")
	if peak := exit.GetPeakMemoryBytes(); peak > 20<<20 {
		t.Errorf("the peak is %d", peak)
	}
}

func TestCPUWeightFollowsCores(t *testing.T) {
	n := newNode(t)
	id := n.app(1, alice).start(shell("echo $$ >%s; exec sleep 600", n.path("pid")), func(g *pb.Grant) { g.Resources.Cores = 3 })
	n.awaitPID("pid")
	home := n.home()
	if home.CPU == "" {
		t.Skip("no cpu cgroup is writable")
	}
	weight, _ := os.ReadFile(filepath.Join(home.CPU, id, "cpu.weight"))
	shares, _ := os.ReadFile(filepath.Join(home.CPU, id, "cpu.shares"))
	if string(weight) != "300\n" && string(shares) != "3072\n" {
		t.Errorf("weight %q, shares %q", weight, shares)
	}
	must.Do(end(n.keeper, syscall.SIGTERM))
	for _, dir := range []string{home.Memory, home.CPU, home.PIDs} {
		expect(t, dir+" is left", exists(dir), false)
	}
}

func TestUsersAreKeptApart(t *testing.T) {
	n := newNode(t, asInstalled)
	a, b := n.app(1, alice), n.app(2, bob)
	archive := n.blob("env", pb.LocalResource_KIND_ARCHIVE, tarOf(map[string]string{"lib/x": "unpacked\n"}))
	archive.SourceName = "env.tar"
	id := a.start(with(shell(`id -un; stat -c %%U env/lib/x; cat f env/lib/x; echo map >$BOBBIN_LOCAL_DIRS/shuffle/map; stat -c '%%a %%U %%G' $BOBBIN_LOCAL_DIRS $BOBBIN_LOCAL_DIRS/shuffle/map
		readlink f >/dev/stderr; sleep 600`), n.blob("f", 0, []byte("private\n")), archive))
	var cached string
	eventually(t, "it prints", func() bool {
		cached = strings.TrimSpace(text(must.Get(a.logs(&pb.LogRequest{Stream: pb.Stream_STREAM_STDERR}))))
		return cached != ""
	})
	expect(t, "stdout", a.stdout(id), "bin\nbin\nprivate\nunpacked\n2750 bin daemon\n640 bin daemon\n")

	must.Do(os.WriteFile(n.path("root-only"), []byte("x"), 0o640))
	appDir := n.path("work/apps/" + a.id.String())
	for _, path := range []string{
		appDir + "/shuffle/map", appDir + "/" + id + "/f", cached, n.path("work/logs/" + a.id.String() + "/" + id + ".stdout"),
		n.agentConfig.Credentials, n.keeperConfig.Dir + "/journal", n.path("root-only"),
	} {
		expect(t, path+" exists", exists(path), true)
		a.expectExit(b.start(shell("cat %s", path)), pb.Exit_CAUSE_EXITED, 1, "")
	}
	for _, path := range []string{appDir + "/shuffle/map", n.agentConfig.Credentials, n.path("root-only")} {
		a.expectExit(b.start(with(shell("true"), &pb.LocalResource{Name: "f", Url: "file://" + path})), pb.Exit_CAUSE_LAUNCH_FAILED, -1, "permission denied")
	}
	b.run(shell("cd $BOBBIN_LOCAL_DIRS; rmdir shuffle; ln -s ../%s shuffle", a.id))
	n.restartAgent(func() {})
	b.expectExit(b.start(shell("cat %s/shuffle/map", appDir)), pb.Exit_CAUSE_LAUNCH_FAILED, -1, "not a folder")
	for i, user := range []string{"root", agentAccount} {
		a.expectExit(n.app(int32(3+i), user).start(shell("true")), pb.Exit_CAUSE_LAUNCH_FAILED, -1, "may not run as "+user)
	}
	for i, user := range []string{"no-such-user", "0"} {
		a.expectExit(n.app(int32(5+i), user).start(shell("true")), pb.Exit_CAUSE_LAUNCH_FAILED, -1, "no Unix account")
	}
	if _, _, err := keeper.Dial(n.keeperConfig.Dir); err == nil {
		t.Error("the keeper accepted an account that isn't the agent's")
	}
	a.end()
	eventually(t, "the application's files go", func() bool { return !exists(appDir) })
}

func TestSharedAccountRunsEveryone(t *testing.T) {
	n := newNode(t, asInstalled, func(n *node) { n.keeperConfig.SharedAccount = bob })
	expect(t, "account", n.app(1, "root").run(shell("id -un; echo $USER")), "nobody\nnobody\n")
}
