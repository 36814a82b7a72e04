package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/must"
)

// Patience is how long anything is waited for. It is generous, since only a failing test waits it out.
var Patience = 2 * time.Minute

// Eventually waits until condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(min(5*time.Millisecond+time.Since(began)/5, 250*time.Millisecond)) {
		if time.Since(began) > Patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Shell runs bobbin's commands for one test. A copy with a field changed is another user's, or another folder's.
type Shell struct {
	T testing.TB
	// Profile is $BOBBIN_PROFILE, if not empty.
	Profile string
	Dir     string
	// Env holds further KEY=VALUE entries.
	Env []string
	// Binary is the bobbin to run, if not this tree's.
	Binary string
}

// NewShell returns a Shell with no profile, so `submit` and `run` use a throwaway cluster.
func NewShell(t testing.TB) Shell { return Shell{T: t, Dir: root} }

// Command returns a command that has yet to be started.
func (s Shell) Command(args ...string) *exec.Cmd {
	s.T.Helper()
	if s.Binary == "" {
		s.Binary = Binary(s.T)
	}
	cmd := exec.Command(s.Binary, args...)
	cmd.Env, cmd.Dir = s.Environ(), s.Dir
	return cmd
}

// WithEnv returns a command that runs as it would after `eval "$(bobbin env)"`.
func (s Shell) WithEnv(args ...string) *exec.Cmd {
	template := s.Command()
	script := `exports=$("$0" env --class-data=${BOBBIN_CLASS_DATA:-wait}) && eval "$exports" && exec "$@"`
	cmd := exec.Command("bash", append([]string{"-c", script, template.Path}, args...)...)
	// The developer's cache, so that the class-data archive is built only once.
	cmd.Env, cmd.Dir = append(template.Env, "XDG_CACHE_HOME="+must.Get(os.UserCacheDir())), template.Dir
	return cmd
}

// Environ returns the environment of the Shell's commands.
func (s Shell) Environ() []string {
	// With no home, the developer's own profile is out of reach. Go keeps its settings and caches there, though.
	return slices.Concat(os.Environ(), goSettings(), []string{"HOME=" + filepath.Join(scratch, "home"), "BOBBIN_PROFILE=" + s.Profile}, s.Env)
}

var goSettings = sync.OnceValue(func() (env []string) {
	for _, name := range []string{"GOENV", "GOCACHE", "GOMODCACHE"} {
		value, _ := exec.Command("go", "env", name).Output()
		env = append(env, name+"="+strings.TrimSpace(string(value)))
	}
	return env
})

// Go starts a command, and doesn't wait for it.
func (s Shell) Go(args ...string) *Process {
	s.T.Helper()
	return Launch(s.T, s.Command(args...))
}

// Run runs a command to its end, whatever its exit status.
func (s Shell) Run(args ...string) Result {
	s.T.Helper()
	return s.Go(args...).Wait()
}

// Must runs a command that has to succeed.
func (s Shell) Must(args ...string) Result {
	s.T.Helper()
	return s.Run(args...).Expect(0)
}

// JSON runs a command with --output json, and decodes what it prints.
func (s Shell) JSON(into any, args ...string) {
	s.T.Helper()
	result := s.Must(append(args, "--output", "json")...)
	if err := json.Unmarshal([]byte(result.Stdout), into); err != nil {
		s.T.Fatalf("%v\n%v", err, result)
	}
}

// Process is a running command.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	ended          chan struct{}
}

// Launch starts any command, and has it stopped when the test ends.
func Launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := launch(t, cmd)
	t.Cleanup(p.Stop)
	return p
}

func launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, 10*time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM // For when the tests time out or panic.
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // The exit status is in the result.
	}()
	return p
}

// Stop ends the process, and waits for that.
func (p *Process) Stop() {
	p.Signal(syscall.SIGTERM)
	defer time.AfterFunc(Patience, func() { p.Signal(syscall.SIGKILL) }).Stop()
	<-p.ended
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Ended reports whether the process has.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// SoFar returns what the process has written. Its Status is -1 if it still runs.
func (p *Process) SoFar() Result {
	result := Result{t: p.t, args: p.cmd.Args[1:], Status: -1}
	if p.Ended() {
		result.Status = p.cmd.ProcessState.ExitCode()
	}
	result.Stdout, result.Stderr = p.stdout.String(), p.stderr.String()
	return result
}

// Await waits until the process has written something that matches pattern, to either stream, and returns the match.
func (p *Process) Await(pattern string) (match string) {
	p.t.Helper()
	wanted, began := regexp.MustCompile(pattern), time.Now()
	Eventually(p.t, "it prints "+pattern, func() bool {
		ended, result := p.Ended(), p.SoFar()
		if match = wanted.FindString(result.Stdout + result.Stderr); match == "" && (ended || time.Since(began) > Patience-time.Second) {
			p.t.Fatalf("it never printed %s\n%v", pattern, result)
		}
		return match != ""
	})
	return match
}

// ApplicationID waits until a `submit` or `run` has said which application is its own.
func (p *Process) ApplicationID() string {
	p.t.Helper()
	return p.Await(applicationID.String())
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.t.Fatalf("it hangs\n%v", p.SoFar())
	}
	return p.SoFar()
}

// Result is what a command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int

	t    testing.TB
	args []string
}

func (r Result) String() string {
	const most = 4000
	tail := func(text string) string { return text[max(0, len(text)-most):] }
	return fmt.Sprintf("%.500q: exit status %d\nstdout:\n%s\nstderr:\n%s", r.args, r.Status, tail(r.Stdout), tail(r.Stderr))
}

// Expect ends the test unless the command had this exit status, and each of the texts in its standard error.
func (r Result) Expect(status int, inStderr ...string) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want exit status %d\n%v", status, r)
	}
	for _, text := range inStderr {
		if !strings.Contains(r.Stderr, text) {
			r.t.Fatalf("want %q in standard error\n%v", text, r)
		}
	}
	return r
}

var applicationID = regexp.MustCompile(`application_\d+_\d+`)

// ApplicationID returns the first application's id that the command printed.
func (r Result) ApplicationID() string {
	r.t.Helper()
	id := applicationID.FindString(r.Stderr + r.Stdout)
	if id == "" {
		r.t.Fatalf("want an application's id\n%v", r)
	}
	return id
}

// WantText ends the test unless got has each of the parts.
func WantText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("want %q in:\n%s", part, got)
		}
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
