package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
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

// fleet is a cluster that is set up as an operator would, with `init` and `join`. Its Shell is the administrator's.
type fleet struct {
	cluster.Shell
	t       *testing.T
	network string
	hosts   int
}

// host is a machine of a fleet: a --root, and a loopback address.
type host struct {
	*fleet
	name, root, address string
	binary              string
	daemons             map[string]*cluster.Process
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	return &fleet{Shell: cluster.NewShell(t), t: t, network: fmt.Sprintf("127.%d.%d.", 1+rand.N(250), rand.N(250))}
}

func (f *fleet) host(name string) *host {
	f.hosts++
	// A test's own folder can have too long a name for the keeper's socket.
	root := must.Get(os.MkdirTemp("", "host-"))
	f.t.Cleanup(func() { _ = os.RemoveAll(root) })
	return &host{f, name, root, fmt.Sprint(f.network, f.hosts), cluster.Binary(f.t), map[string]*cluster.Process{}}
}

func (h *host) path(inside string) string { return filepath.Join(h.root, inside) }

func (h *host) launch(args ...string) *cluster.Process {
	command := exec.Command(h.binary, args...)
	command.Env = h.Environ()
	return cluster.Launch(h.t, command)
}

// setUp runs one of the commands that make a manager.
func (h *host) setUp(command string, more ...string) cluster.Result {
	h.t.Helper()
	flags := fmt.Sprintf(" --root %s --name %s --set rm.address=%s:17440", h.root, h.name, h.address)
	return h.launch(append(strings.Fields(command+flags), more...)...).Wait()
}

// found makes h the first manager, and starts it.
func (h *host) found(flags ...string) *host {
	h.setUp("admin init --user ana", flags...).Expect(0)
	h.fleet.Profile = h.path("etc/bobbin/admin-profile.yaml")
	return h.start("rm")
}

func (f *fleet) token(flags ...string) string {
	return strings.TrimSpace(f.Must(append([]string{"admin", "join-token"}, flags...)...).Stdout)
}

// joinManagers returns once the host is a manager that counts.
func (h *host) joinManagers() *host {
	h.setUp("join", h.token("--manager")).Expect(0)
	h.start("rm")
	cluster.Eventually(h.t, h.name+" is a manager", func() bool {
		return strings.Contains(h.Must("admin", "status", "--update-profile").Stdout, h.address+":17440, standby")
	})
	return h
}

func (h *host) join(flags ...string) cluster.Result {
	h.t.Helper()
	args := strings.Fields(fmt.Sprintf("join --root %s --name %s --set agent.listen=%s:17441 --set agent.shufflePort=17337 --set keeper.local=true "+
		"--set agent.cores=4 --set agent.memory=8g --set agent.health.maxDiskUse=100", h.root, h.name, h.address))
	return h.launch(append(append(args, flags...), h.token())...).Wait()
}

func (h *host) joinWorkers() *host {
	h.join().Expect(0)
	h.start("keeper", "agent").daemons["agent"].Await("\tattached")
	return h
}

func (h *host) daemon(kind string, flags ...string) *cluster.Process {
	h.daemons[kind] = h.launch(append([]string{kind, "--config", h.path("etc/bobbin/cluster.yaml")}, flags...)...)
	return h.daemons[kind]
}

func (h *host) start(kinds ...string) *host {
	h.t.Helper()
	for _, kind := range kinds {
		h.daemon(kind).Await("\tserving")
	}
	return h
}

// refuses starts a daemon, which must say these things and fail.
func (h *host) refuses(kind string, says ...string) {
	h.t.Helper()
	daemon := h.daemon(kind)
	if daemon.Await(`bobbin: |\tserving|panic`); !strings.Contains(daemon.SoFar().Stderr, "bobbin: ") {
		h.t.Fatalf("it didn't refuse to start\n%v", daemon.SoFar())
	}
	daemon.Wait().Expect(1, says...)
}

func (h *host) stop(kinds ...string) {
	for _, kind := range kinds {
		h.daemons[kind].Stop()
	}
}

func (h *host) crash(kind string) {
	h.daemons[kind].Signal(syscall.SIGKILL)
	h.daemons[kind].Wait()
}

// sh runs a command in the host's /var/lib.
func (h *host) sh(script string) {
	h.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = h.path("var/lib")
	cluster.Launch(h.t, command).Wait().Expect(0)
}

// clone copies all the host's files to another, whose settings get its own folder and, wherever pattern precedes it, its own address.
func (h *host) clone(pattern string) *host {
	clone := h.host(h.name)
	h.sh(fmt.Sprintf("cp -a %[1]s/. %[2]s; sed -i -E 's,%[1]s,%[2]s,g; s,(%[5]s)%[3]s:,\\1%[4]s:,' %[2]s/etc/bobbin/cluster.yaml",
		h.root, clone.root, h.address, clone.address, pattern))
	return clone
}

// contents sums up the names and contents of the files in a folder of /var/lib.
func (h *host) contents(folder string) string {
	sum := sha256.New()
	must.Succeed(h.t, filepath.WalkDir(h.path("var/lib/"+folder), func(path string, entry fs.DirEntry, err error) error {
		if _, _ = io.WriteString(sum, path); err != nil || !entry.Type().IsRegular() {
			return err
		}
		file := must.Get(os.Open(path))
		defer func() { _ = file.Close() }()
		_, err = io.Copy(sum, file)
		return err
	}))
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// gatedTask starts an application whose task runs until finish is called, which checks that nothing disturbed it.
func gatedTask(t *testing.T, s cluster.Shell) (id string, finish func()) {
	dir := t.TempDir()
	id = s.Detach("run", "--", "sh", "-c", `echo began; touch "$0/task.$$"; until [ -e "$0/go" ]; do sleep 0.1; done`, dir)
	awaitFiles(t, 1, dir+"/task.*")
	return id, func() {
		t.Helper()
		putFile(t, dir, "go", "")
		app := s.AwaitApp(id, "succeeds", func(app cluster.Application) bool { return app.State == "SUCCEEDED" })
		if runs := awaitFiles(t, 1, dir+"/task.*"); len(runs) != 1 || app.Attempt != 1 {
			t.Fatalf("the task ran %d times, in %d attempts", len(runs), app.Attempt)
		}
	}
}

func (f *fleet) awaitStatus(text string) {
	f.t.Helper()
	cluster.Eventually(f.t, "the status says "+text, func() bool { return strings.Contains(f.Must("admin", "status").Stdout, text) })
}
