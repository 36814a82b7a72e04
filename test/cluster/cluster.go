package cluster

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/client"
)

// Cluster is a running `bobbin local`, and a Shell of its administrator.
type Cluster struct {
	Shell
	// State is its --dir.
	State string
	// Local is the `bobbin local` process.
	Local *Process
}

// Start starts a cluster for one test, with these flags of `bobbin local`. It takes about 0.2 s.
func Start(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	c := attach(t, newState(t))
	t.Cleanup(func() { _ = os.RemoveAll(c.State) }) // Main tries again, and reports.
	c.Restart(flags...)
	c.showLogsOnFailure()
	return c
}

var shared struct {
	sync.Mutex
	state string
	local *Process
}

// Shared returns a roomy cluster of two nodes for tests that only run jobs: they mustn't change or break it.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.local == nil {
		shared.state = newState(t)
		shared.local = launch(t, NewShell(t).Command("local", "--dir", shared.state, "--cores", "32", "--memory", "64g"))
		shared.local.Await("ready")
	}
	c := attach(t, shared.state)
	c.showLogsOnFailure()
	return c
}

func stopShared() {
	if shared.local != nil {
		shared.local.Stop()
	}
}

func newState(t testing.TB) string {
	t.Helper()
	Binary(t)
	dir, err := os.MkdirTemp(scratch, "cluster-")
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func attach(t testing.TB, state string) *Cluster {
	return &Cluster{Shell: Shell{T: t, Dir: root, Profile: filepath.Join(state, "profile.yaml")}, State: state}
}

// In returns the same cluster for use in a subtest.
func (c *Cluster) In(t testing.TB) *Cluster {
	inner := *c
	inner.T = t
	return &inner
}

// Stop stops the cluster as Ctrl-C would.
func (c *Cluster) Stop() {
	c.T.Helper()
	c.Local.Signal(syscall.SIGTERM)
	c.Local.Wait().Expect(0)
}

// Restart starts a cluster that has stopped, with its state.
func (c *Cluster) Restart(flags ...string) {
	c.T.Helper()
	c.Local = c.Go(append([]string{"local", "--dir", c.State}, flags...)...)
	c.Local.Await("ready")
}

// Log returns the log of a daemon: rm-1, agent-2, keeper-1, shuffle-1.
func (c *Cluster) Log(daemon string) string {
	text, _ := os.ReadFile(filepath.Join(c.State, "logs", daemon+".log")) // A daemon that never started has said nothing.
	return string(text)
}

func (c *Cluster) showLogsOnFailure() {
	c.T.Cleanup(func() {
		logs, _ := filepath.Glob(filepath.Join(c.State, "logs", "*.log"))
		for i := 0; c.T.Failed() && i < len(logs); i++ {
			daemon := strings.TrimSuffix(filepath.Base(logs[i]), ".log")
			lines := strings.Split(strings.TrimSpace(c.Log(daemon)), "\n")
			if last := lines[len(lines)-1]; !strings.HasSuffix(last, "\tserving") {
				c.T.Logf("the end of %s's log:\n%s", daemon, strings.Join(lines[max(0, len(lines)-8):], "\n"))
			}
		}
	})
}

// PID returns the id of a daemon's process, waiting for one if it is being restarted.
func (c *Cluster) PID(daemon string) (pid int) {
	c.T.Helper()
	Eventually(c.T, daemon+" runs", func() bool {
		text, _ := os.ReadFile(filepath.Join(c.State, "run", daemon+".pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0 && Alive(pid)
	})
	return pid
}

// Signal signals a daemon. SIGSTOP is how to keep one down, since one that dies is restarted.
func (c *Cluster) Signal(daemon string, signal syscall.Signal) {
	c.T.Helper()
	if err := syscall.Kill(c.PID(daemon), signal); err != nil {
		c.T.Fatal(err)
	}
}

// Crash kills a daemon, and waits until its next process has been started.
func (c *Cluster) Crash(daemon string) {
	c.T.Helper()
	before := c.PID(daemon)
	c.Signal(daemon, syscall.SIGKILL)
	Eventually(c.T, daemon+" is restarted", func() bool { return c.PID(daemon) != before })
}

// Leader returns the name of the manager that leads.
func (c *Cluster) Leader() string {
	c.T.Helper()
	var status struct{ Leader string }
	c.JSON(&status, "admin", "status")
	return status.Leader
}

// AddUser adds a user, with these flags of `admin user add`, and returns their Shell.
func (c *Cluster) AddUser(name string, flags ...string) Shell {
	c.T.Helper()
	user := c.Shell
	user.Profile = filepath.Join(c.T.TempDir(), name+".yaml")
	c.Must(append([]string{"admin", "user", "add", name, "--out", user.Profile}, flags...)...)
	return user
}

// Client connects the Go library with the Shell's profile.
func (s Shell) Client() *client.Client {
	s.T.Helper()
	profile, err := client.ReadProfile(s.Profile)
	if err != nil {
		s.T.Fatal(err)
	}
	connected, err := client.Connect(profile)
	if err != nil {
		s.T.Fatal(err)
	}
	s.T.Cleanup(connected.Close)
	return connected
}

// Application is the part of `app status` that tests look at.
type Application struct {
	ID, Name, User, Queue, State, Diagnostics, Waiting string
	Attempt, Containers                                int
	Progress                                           float64
	Notes                                              []string
	Running, Ended                                     []Container
}

// Container is one of an Application's.
type Container struct {
	ID, Label, Node string
	Exit            struct {
		Status          int
		Cause, Message  string
		PeakMemoryBytes int64
	}
}

// App returns an application's status.
func (s Shell) App(id string) (app Application) {
	s.T.Helper()
	s.JSON(&app, "app", "status", id)
	return app
}

// AwaitApp waits until an application's status meets condition. It must do so before it ends, or as it does.
func (s Shell) AwaitApp(id, what string, condition func(Application) bool) (app Application) {
	s.T.Helper()
	Eventually(s.T, id+" "+what, func() bool {
		app = s.App(id)
		met := condition(app)
		if !met && app.State != "PENDING" && app.State != "RUNNING" {
			s.T.Fatalf("it ended before it %s: %+v", what, app)
		}
		return met
	})
	return app
}

// Detach runs `submit` or `run` with --detach, and returns the application's id.
func (s Shell) Detach(command string, args ...string) string {
	s.T.Helper()
	return s.Must(append([]string{command, "--detach"}, args...)...).ApplicationID()
}
