package upgrade

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// machine is a folder for --root, with an address and an installed bobbin of its own.
type machine struct {
	t                *testing.T
	name, root, host string
	daemons          map[string]*cluster.Process
}

var (
	managerDaemons = []string{"rm"}
	workerDaemons  = []string{"keeper", "shuffle", "agent"}
)

// Each run has a loopback network of its own, and ports that the kernel doesn't hand out.
var network, firstPort = fmt.Sprintf("127.%d.%d", 1+rand.N(254), rand.N(256)), 20000 + rand.N(10000)

func newMachine(t *testing.T, name string, number int, binary string) *machine {
	m := &machine{t, name, t.TempDir(), fmt.Sprint(network, ".", number), map[string]*cluster.Process{}}
	m.install(binary)
	t.Cleanup(func() {
		for kind, daemon := range m.daemons {
			if log := daemon.SoFar().Stderr; t.Failed() {
				t.Logf("the end of the log of %s on %s:\n%s", kind, name, log[max(0, len(log)-1500):])
			}
		}
	})
	return m
}

func (m *machine) binary() string { return filepath.Join(m.root, "bobbin") }

// install replaces the binary as a package does, under the running daemons.
func (m *machine) install(binary string) {
	cluster.Launch(m.t, exec.Command("install", binary, m.binary()+".new")).Wait().Expect(0)
	must.Do(os.Rename(m.binary()+".new", m.binary()))
}

func (m *machine) launch(args ...string) *cluster.Process {
	cmd := exec.Command(m.binary(), args...)
	cmd.Env = cluster.NewShell(m.t).Environ()
	return cluster.Launch(m.t, cmd)
}

// setUp runs init, join or restore, with operands after the flags.
func (m *machine) setUp(command string, settings []string, operands ...string) cluster.Result {
	args := append(strings.Fields(command), "--root", m.root, "--name", m.name, "--address", m.host)
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	return m.launch(append(args, operands...)...).Wait().Expect(0)
}

func (m *machine) address(port int) string { return fmt.Sprint(m.host, ":", firstPort+port) }

func (m *machine) asManager() []string { return []string{"rm.address=" + m.address(0)} }

func (m *machine) asWorker() []string {
	return []string{
		"agent.listen=" + m.address(1), fmt.Sprint("agent.shufflePort=", firstPort+5), "agent.cores=8", "agent.memory=16g",
		"agent.findGpus=false", "agent.health.maxDiskUse=100", "keeper.local=true",
	}
}

func (m *machine) begin(kind string) *cluster.Process {
	settings := filepath.Join(m.root, "etc", "bobbin")
	m.daemons[kind] = m.launch(kind, "--config", filepath.Join(settings, "cluster.yaml"), "--config", filepath.Join(settings, "bobbin.yaml"))
	return m.daemons[kind]
}

func (m *machine) start(kinds ...string) {
	for _, kind := range kinds {
		m.begin(kind).Await("serving")
	}
}

// renew has a daemon run the binary that is installed now.
func (m *machine) renew(kind string) {
	daemon := m.daemons[kind]
	if kind != "keeper" {
		daemon.Stop()
		m.start(kind)
		return
	}
	served := func() int { return strings.Count(daemon.SoFar().Stderr, "serving") }
	before := served()
	daemon.Signal(syscall.SIGHUP)
	cluster.Eventually(m.t, "the keeper has reloaded", func() bool { return served() > before })
	if running := must.Get(os.Readlink(fmt.Sprintf("/proc/%d/exe", daemon.PID()))); running != m.binary() {
		m.t.Fatalf("the keeper runs %s", running)
	}
}
