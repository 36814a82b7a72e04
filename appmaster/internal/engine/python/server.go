package python

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

//go:embed bobbin_worker/*.py
var program embed.FS

// HashMapModule is the Python source that orders a dict's entries as Spark does, for functions and scripts alike.
//
//go:embed bobbin_worker/hashmap.py
var HashMapModule []byte

// idleTimeout is how long a server and its workers outlive their last job.
const idleTimeout = 5 * time.Minute

// server is a Python that forks workers. When its socket closes, as it does if the executor dies, it kills them and exits.
type server struct {
	key serverKey

	// These are under servers' lock.
	users int // of processes, and those who wait for one
	idle  []*process
	timer *time.Timer

	turn    chan struct{} // held by whoever starts or talks to Python
	channel               // without a socket until it has started
	command *exec.Cmd
	version string
}

// serverKey tells apart those that must not share imported modules.
type serverKey struct {
	python    string
	artifacts uint64
}

var servers = struct {
	sync.Mutex
	byKey map[serverKey]*server
}{byKey: map[serverKey]*server{}}

// takeProcess returns a worker that is the caller's until it calls release or end.
func takeProcess(ctx context.Context, values settings.Values, job *operator.PythonJob) (p *process, err error) {
	key := serverKey{python: values.Python(scratch())}
	for _, artifact := range job.Artifacts {
		key.artifacts = xxh3.HashSeed(artifact.Content, xxh3.HashStringSeed(artifact.Name, key.artifacts))
	}
	s, p := join(key)
	if p == nil {
		if p, err = s.fork(ctx, values, job.Artifacts, job.Kind); err != nil {
			s.used(-1)
			return nil, err
		}
	}
	for _, call := range job.Calls {
		if version := call.Function.Version; version != p.version {
			p.release()
			return nil, task.Fatal(fmt.Errorf("the script runs on Python %s, but %s on the executors is %s; set %s to a Python %[1]s that every node has "+
				"(PYTHON_VERSION_MISMATCH)", version, key.python, p.version, settings.PySparkPython.Name))
		}
	}
	return p, nil
}

func scratch() string { return os.Getenv("BOBBIN_SCRATCH") }

// join counts a user of a server, and gives it an idle process if there is one.
func join(key serverKey) (s *server, p *process) {
	servers.Lock()
	defer servers.Unlock()
	if s = servers.byKey[key]; s == nil {
		s = &server{key: key, turn: make(chan struct{}, 1)}
		s.timer, servers.byKey[key] = time.AfterFunc(idleTimeout, s.closeIfIdle), s
	}
	s.users++
	if last := len(s.idle) - 1; last >= 0 {
		p, s.idle = s.idle[last], s.idle[:last]
	}
	return s, p
}

func (s *server) used(change int) {
	servers.Lock()
	defer servers.Unlock()
	s.users += change
	s.timer.Reset(idleTimeout)
}

// release keeps p for another job.
func (p *process) release() {
	servers.Lock()
	p.server.idle = append(p.server.idle, p)
	servers.Unlock()
	p.server.used(-1)
}

func (s *server) closeIfIdle() {
	servers.Lock()
	idle := s.users == 0 && servers.byKey[s.key] == s
	if idle {
		delete(servers.byKey, s.key)
	}
	servers.Unlock()
	if idle {
		for _, p := range s.idle {
			p.end()
		}
		s.timer.Stop()
		s.stop()
	}
}

func (s *server) stop() {
	if s.conn != nil {
		s.conn.Close()
		_ = s.command.Wait() // Whoever was talking to it has an error already.
		s.conn = nil
	}
}

func (s *server) fork(ctx context.Context, values settings.Values, artifacts []ast.Artifact, kind ast.PythonKind) (*process, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.conn == nil {
		if err := s.start(values, artifacts); err != nil {
			return nil, err
		}
	}
	own, other, err := newChannel()
	if err != nil {
		return nil, err
	}
	defer other.Close()
	if err = s.send(tagFork, []byte(strconv.Itoa(int(kind)))); err == nil {
		_, _, err = s.conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(other.Fd())), nil)
	}
	pid, err := s.reply(err)
	if err != nil {
		own.conn.Close()
		return nil, err
	}
	return newProcess(s, own, pid), nil
}

// reap waits for a worker that was killed.
func (s *server) reap(pid int) (syscall.WaitStatus, error) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.conn == nil {
		return 0, os.ErrClosed
	}
	status, err := s.reply(s.send(tagEnd, []byte(strconv.Itoa(pid))))
	return syscall.WaitStatus(status), err
}

// reply reads the number that answers a request, unless sending that failed. A lost server is started again when needed.
func (s *server) reply(err error) (int, error) {
	var (
		t       tag
		content []byte
	)
	if err == nil {
		t, content, err = s.receive()
	}
	switch {
	case err != nil:
		s.stop()
		return 0, fmt.Errorf("%s, which starts Python's workers, has ended (%v); see the executor's log", s.key.python, s.command.ProcessState)
	case t == tagError:
		return 0, task.Fatal(fmt.Errorf("%s can't run Python functions: %s; set %s to a Python that has pyspark, pyarrow and pandas, or send one with --archives",
			s.key.python, content, settings.PySparkPython.Name))
	}
	return strconv.Atoi(string(content))
}

func (s *server) start(values settings.Values, artifacts []ast.Artifact) (err error) {
	folder, err := os.MkdirTemp(scratch(), "python-")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil { // else Python removes it
			_ = os.RemoveAll(folder) // What is left goes with the container.
		}
	}()
	own, other, err := newChannel()
	if err != nil {
		return err
	}
	setup, err := writeFiles(folder, artifacts)
	if scratch() != "" {
		setup.Path = values.PythonPath(scratch())
	}
	if err == nil {
		s.command = newCommand(s.key.python, folder, setup, values, other)
		if err = s.command.Start(); err != nil {
			err = task.Fatal(fmt.Errorf("executors can't start Python: %w; set %s to one that every node has", err, settings.PySparkPython.Name))
		}
	}
	if other.Close(); err != nil {
		return errors.Join(err, own.conn.Close())
	}
	s.channel = own
	version, err := s.reply(nil)
	if err != nil {
		s.stop()
		return err
	}
	s.version = fmt.Sprintf("%d.%d", version/100, version%100)
	return nil
}

// setup is what bobbin_worker/files.py reads.
type setup struct {
	Path      []string // for --py-files
	Artifacts []string // names, of the files 0, 1 and so on in the server's folder
}

func writeFiles(folder string, artifacts []ast.Artifact) (s setup, err error) {
	err = os.CopyFS(folder, program)
	for i, artifact := range artifacts {
		s.Artifacts = append(s.Artifacts, artifact.Name)
		err = cmp.Or(err, os.WriteFile(filepath.Join(folder, strconv.Itoa(i)), artifact.Content, 0o600))
	}
	return s, err
}

func newCommand(python, folder string, s setup, values settings.Values, socket *os.File) *exec.Cmd {
	argument, _ := json.Marshal(s)                                                 // It is plain data.
	command := exec.Command(python, "-u", "-m", "bobbin_worker", string(argument)) //nolint:noctx // It outlives the task that starts it.
	path := strings.TrimSuffix(folder+string(os.PathListSeparator)+os.Getenv("PYTHONPATH"), string(os.PathListSeparator))
	// As in Spark, strings hash alike in every worker, and libraries keep to the task's cores. Later entries win.
	defaults := []string{"PYTHONHASHSEED=0", fmt.Sprint("OMP_NUM_THREADS=", settings.TaskCPUs.Get(values))}
	command.Env = slices.Concat(defaults, os.Environ(), []string{"PYTHONPATH=" + path})
	command.Dir, command.Stdout, command.Stderr, command.ExtraFiles = scratch(), os.Stderr, os.Stderr, []*os.File{socket}
	return command
}
