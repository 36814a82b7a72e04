package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

var plant = flag.Bool("plant", false, "build the core with each of a list of faults, and check that the simulation finds it")

// Each fault replaces some text in a file of the core.
var faults = []struct{ name, file, right, wrong string }{
	{"a submission is answered before it is stored", "submit.go", "if !c.applications.storing[a.number] {", "if true {"},
	{"a new leader forgets submissions' keys", "registry.go", "r.byNumber[a.number], r.byKey[a.submissionKey()] = a, a", "r.byNumber[a.number] = a"},
	{"an app master is launched before its attempt is stored", "attempt.go", "a.store(func() {\n\t\tswitch {", "func(f func()) { a.store(nil); f() }(func() {\n\t\tswitch {"},
	{"a kill is answered before it is stored", "application_changes.go", "a.afterEnd(func() { e.finish(c, a.summary(), nil) })", "e.finish(c, &pb.Application{State: pb.Application_KILLED}, nil)"},
	{"a node with strays gets containers", "node.go", "case len(n.strays) > 0:", "case false:"},
	{"a node that has yet to report gets containers", "node.go", "case n.link == nil:\n\t\treturn \"not connected\"", "case n.link == nil:\n\t\treturn \"\""},
	{"an exit is acknowledged before its app master has it", "attempt.go", "a.exits[exit.Container] = pendingExit{exit, reporter}", "reporter.acknowledge(exit.Container)\na.exits[exit.Container] = pendingExit{exit, nil}"},
	{"a new stream isn't told of earlier exits", "session.go", "events.Exits = append(events.Exits, a.exits[id].exit)", "_ = id"},
	{"a claim isn't waited for", "recovery.go", "n != nil && n.awaited {", "n != nil && n.awaited && a.currentAttempt().Container == id.String() {"},
	{"a grant that never reached its agent stays booked", "recovery.go", "if !c.takeListed() && !c.unsent {", "if !c.takeListed() && c.booked == nil {"},
	{"kept containers end with their app master", "attempt.go", "if !held.wanted() {", "if true {"},
	{"containers' ids lack the epoch", "container.go", "Epoch: a.cluster.config.Epoch,", "Epoch: 1,"},
}

func TestPlantedFaultsAreFound(t *testing.T) {
	if !*plant {
		t.Skip("give -plant")
	}
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			path := must.Get(filepath.Abs(filepath.Join("..", fault.file)))
			source := string(must.Get(os.ReadFile(path)))
			if strings.Count(source, fault.right) != 1 {
				t.Fatalf("%s should have this once: %s", fault.file, fault.right)
			}
			faulty, overlay := filepath.Join(t.TempDir(), fault.file), filepath.Join(t.TempDir(), "overlay.json")
			must.Succeed(t, os.WriteFile(faulty, []byte(strings.Replace(source, fault.right, fault.wrong, 1)), 0o600))
			must.Succeed(t, os.WriteFile(overlay, must.Get(json.Marshal(map[string]any{"Replace": map[string]string{path: faulty}})), 0o600))
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-run", "TestSimulation", ".", "-seeds", "5000").CombinedOutput()
			found := regexp.MustCompile(`-seed \d+: .*`).Find(output)
			if t.Logf("%s", found); found == nil {
				t.Errorf("it wasn't found:\n%s", output)
			}
		})
	}
}
