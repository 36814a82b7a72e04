package e2e

import (
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestACopyOfAWorkerIsRefusedAndDisturbsNothing(t *testing.T) {
	f := newFleet(t)
	m := f.host("m1").found()
	original := f.host("w1").joinWorkers()
	_, finish := gatedTask(t, f.Shell)
	clone := original.clone(" ").start("keeper", "agent")
	wantText(t, clone.daemons["agent"].Await(`\tattached|is a copy`), "is a copy")
	refusal := "node w1 at " + clone.address + ":17441 is refused: it is a copy of the one at " + original.address
	f.awaitStatus(refusal)

	// The copy is the first to reach a new leader, and has been restarted too.
	original.crash("agent")
	clone.crash("agent")
	m.crash("rm")
	m.start("rm")
	clone.start("agent")
	f.awaitStatus(refusal)
	original.start("agent")
	finish()

	clone.stop("agent")
	clone.name = "w2"
	clone.join("--anew").Expect(0)
	clone.start("agent")
	f.awaitStatus("2 running")
}

func TestAWorkerThatMovesOrRebootsIsNoCopy(t *testing.T) {
	f := newFleet(t)
	f.host("m1").found("--set", "rm.nodeTimeout=10h")
	worker := f.host("w1").joinWorkers()
	attaches := func(flags ...string) {
		t.Helper()
		wantText(t, worker.daemon("agent", flags...).Await(`\tattached|not attached|is a copy`), "\tattached")
	}
	worker.crash("agent")
	attaches("--set", "agent.listen="+f.network+"99:17441")
	// A new state folder looks as a reboot does.
	worker.crash("agent")
	worker.sh("mv bobbin-node old; cp -a old bobbin-node")
	attaches("--set", "agent.listen="+f.network+"99:17441")
	worker.crash("agent")
	worker.sh("rm bobbin-node/agent.json")
	attaches()
	wantLines(t, f.Must("run", "--", "echo", "ran").Stdout, "ran")
}

func TestAWorkerWithAnothersDiskOrCredentialsChangesNothing(t *testing.T) {
	f := newFleet(t)
	f.host("m1").found()
	busy := f.host("w1").joinWorkers()
	id, finish := gatedTask(t, f.Shell)
	other := f.host("w2")
	other.join().Expect(0)

	other.sh("cp -a " + busy.path("var/lib/bobbin-work") + " .")
	before := other.contents("bobbin-work")
	other.start("keeper").refuses("agent", "holds the files of node w1 of this cluster", "remove "+other.path("var/lib/bobbin-work/format.json"))
	if other.contents("bobbin-work") != before {
		t.Fatal("the disk was changed")
	}

	busy.stop("agent")
	busy.sh("mv bobbin-node/credentials.json own")
	busy.refuses("agent", "has lost its credentials", "bobbin join")
	busy.sh("head -c 100 own > bobbin-node/credentials.json")
	busy.refuses("agent", "bobbin join --anew")
	busy.sh("cp " + other.path("var/lib/bobbin-node/credentials.json") + " bobbin-node")
	busy.refuses("agent", "holds the files of node w1", "is for node w2")
	busy.sh("mv own bobbin-node/credentials.json; echo '{' > bobbin-node/agent.json")
	busy.refuses("agent", "agent.json is damaged; remove it")
	busy.sh("rm bobbin-node/agent.json")
	busy.start("agent")
	finish()
	if logs := f.Must("app", "logs", id).Stdout; !strings.Contains(logs, "began") {
		t.Errorf("got %q", logs)
	}

	other.sh("rm bobbin-work/format.json")
	other.start("agent")
	f.awaitStatus("2 running")
}

func TestAWorkerThatJoinsAnewKeepsItsName(t *testing.T) {
	f := newFleet(t)
	f.host("m1").found("--set", "rm.nodeTimeout=5s")
	worker := f.host("w1").joinWorkers()
	worker.stop("agent")
	worker.sh(": > bobbin-node/credentials.json")
	f.awaitStatus("1 lost")
	worker.launch("join", "--anew", "--root", worker.root, f.token()).Wait().Expect(0, "the node w1")
	wantLines(t, worker.start("agent").Must("run", "--", "printenv", "BOBBIN_NODE").Stdout, "w1")
}

func TestAKeeperWithoutItsJournalLeavesNoContainerRunning(t *testing.T) {
	f := newFleet(t)
	f.host("m1").found()
	worker, pidFile := f.host("w1").joinWorkers(), t.TempDir()+"/pid"
	if strings.Contains(worker.daemons["keeper"].SoFar().Stderr, "no cgroup is writable") {
		t.Skip("needs cgroups")
	}
	id := f.Detach("run", "--", "sh", "-c", `[ -e "$0" ] || { echo $$ > "$0"; exec sleep 300; }`, pidFile)
	pid := awaitTaskPID(t, pidFile)
	worker.crash("keeper")
	worker.sh("echo damaged > bobbin-keeper/journal")
	worker.refuses("keeper", "journal is damaged; remove it")
	worker.sh("rm bobbin-keeper/journal")
	if worker.start("keeper"); cluster.Alive(pid) {
		t.Fatal("the task runs on, with no keeper")
	}
	f.AwaitApp(id, "has run again", func(app cluster.Application) bool { return app.State == "SUCCEEDED" })
}
