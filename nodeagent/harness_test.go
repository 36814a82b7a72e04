package nodeagent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/nodeagent"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/test/must"
)

const patience = 60 * time.Second

// TestMain lets the test binary stand in for bobbin, so that the agent and the keeper are real processes.
func TestMain(m *testing.M) {
	switch args := append(slices.Clone(os.Args), ""); {
	case slices.Contains(args, "--check"):
	case args[1] == "keeper":
		runDaemon(keeper.DefaultConfig(), keeper.Run)
	case args[1] == "agent":
		runDaemon(nodeagent.DefaultConfig(), nodeagent.Run)
	case args[1] == "localize":
		localize.Main()
	default:
		// Under the race detector, every process would wait a second as it exits.
		must.Do(os.Setenv("GORACE", "atexit_sleep_ms=0"))
		os.Exit(m.Run())
	}
}

func runDaemon[C any](cfg C, run func(context.Context, C, *zap.Logger, func()) error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var sections map[string]yaml.Node
	text, err := os.ReadFile(os.Args[3])
	if err = errors.Join(err, yaml.Unmarshal(text, &sections)); err == nil {
		section := sections[os.Args[1]]
		must.Do(section.Decode(&cfg))
		err = run(ctx, cfg, zap.NewExample(), func() {})
	}
	if stop(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// node is an agent and a keeper, attached to a stand-in for the rm.
type node struct {
	*manager
	dir, binary   string
	agentConfig   nodeagent.Config
	keeperConfig  keeper.Config
	agentAccount  *syscall.Credential
	agent, keeper *exec.Cmd
}

func newNode(t *testing.T, options ...func(*node)) *node {
	t.Helper()
	t.Parallel()
	return prepareNode(t, options...).start()
}

func (n *node) start() *node {
	n.t.Helper()
	n.startKeeper()
	n.startAgent()
	return n
}

func prepareNode(t *testing.T, options ...func(*node)) *node {
	t.Helper()
	n := &node{manager: newManager(t), dir: t.TempDir(), binary: must.Get(os.Executable())}
	n.agentConfig, n.keeperConfig = nodeagent.DefaultConfig(), keeper.DefaultConfig()
	// Longer than a socket's address may be.
	n.keeperConfig.Dir, n.keeperConfig.Local = n.path(strings.Repeat("k", 110)), true
	c := &n.agentConfig
	c.Dir, c.Credentials, c.WorkDirs = n.path("agent"), n.path("agent/credentials"), []string{n.path("work")}
	c.KeeperDir, c.StartKeeper, c.Listen, c.FindGPUs = n.keeperConfig.Dir, false, "127.0.0.1:0", false
	c.Cores, c.Memory, c.Health.MaxDiskUse = 64, 16*conf.GiB, 100
	c.Containers.Env = map[string]string{"GORACE": os.Getenv("GORACE")}
	must.Do(os.Mkdir(c.Dir, 0o700))
	must.Do(auth.Save(c.Credentials, n.credentials))
	for _, option := range options {
		option(n)
	}
	t.Cleanup(n.shutDown)
	return n
}

func measuring(n *node) { n.keeperConfig.Cgroups = false }

// inBothModes runs a test with cgroups, where this machine allows them, and with measuring.
func inBothModes(t *testing.T, test func(t *testing.T, mode func(*node))) {
	t.Helper()
	t.Parallel()
	t.Run("cgroups", func(t *testing.T) {
		home, err := isolate.MakeHome("bobbin-probe-" + strconv.Itoa(os.Getpid()) + strings.Split(t.Name(), "/")[0])
		if must.Do(home.Remove()); err != nil {
			t.Skipf("no cgroup is writable: %v", err)
		}
		test(t, func(*node) {})
	})
	t.Run("measuring", func(t *testing.T) { test(t, measuring) })
}

// Accounts that every Linux system has, standing in for bobbin's and two users'.
const agentAccount, alice, bob = "daemon", "bin", "nobody"

// asInstalled has a root keeper serve an unprivileged agent.
func asInstalled(n *node) {
	account, err := user.Lookup(agentAccount)
	if os.Geteuid() != 0 || err != nil {
		n.t.Skip("running containers as other users needs root, and the accounts daemon, bin and nobody")
	}
	uid, gid := must.Get(strconv.Atoi(account.Uid)), must.Get(strconv.Atoi(account.Gid))
	n.agentAccount = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	n.keeperConfig.Local, n.keeperConfig.AgentAccount, n.keeperConfig.MinUID = false, agentAccount, 1
	must.Do(errors.Join(os.Chmod(filepath.Dir(n.dir), 0o755), os.Chmod(n.dir, 0o755), os.Mkdir(n.path("work"), 0o711)))
	for _, name := range []string{"work", "agent", "agent/credentials"} {
		must.Do(os.Chown(n.path(name), uid, gid))
	}
	ownBinary(n)
}

// ownBinary runs the daemons from a copy that any user can run, and that the test may replace.
func ownBinary(n *node) {
	n.binary = n.path("bobbin")
	must.Do(exec.Command("install", "-m", "755", must.Get(os.Executable()), n.binary).Run())
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *node) startDaemon(name string, cfg any, account *syscall.Credential) *exec.Cmd {
	must.Do(os.WriteFile(n.path(name+".yaml"), must.Get(yaml.Marshal(map[string]any{name: cfg})), 0o644))
	log := must.Get(os.OpenFile(n.path(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))
	command := exec.Command(n.binary, name, "--config", n.path(name+".yaml"))
	command.Dir, command.Stdout, command.Stderr, command.SysProcAttr = "/", log, log, &syscall.SysProcAttr{Credential: account}
	must.Do(errors.Join(command.Start(), log.Close()))
	return command
}

func (n *node) startKeeper() { n.keeper = n.startDaemon("keeper", n.keeperConfig, nil) }

func (n *node) startAgent() {
	n.t.Helper()
	n.awaitAttach(func() { n.agent = n.startDaemon("agent", n.agentConfig, n.agentAccount) })
}

func (n *node) log(daemon string) string {
	text, _ := os.ReadFile(n.path(daemon + ".log"))
	return string(text)
}

func end(daemon *exec.Cmd, sig syscall.Signal) error {
	if daemon == nil || daemon.ProcessState != nil {
		return nil
	}
	return errors.Join(daemon.Process.Signal(sig), daemon.Wait())
}

func (n *node) shutDown() {
	if err := errors.Join(end(n.agent, syscall.SIGTERM), end(n.keeper, syscall.SIGTERM)); err != nil {
		n.t.Errorf("the daemons did not stop cleanly: %v", err)
	}
	if n.t.Failed() {
		n.t.Logf("agent:\n%s\nkeeper:\n%s", n.log("agent"), n.log("keeper"))
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// alive is false for a zombie too.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// awaitPID reads the number that a container writes to a file in the node's folder.
func (n *node) awaitPID(name string) (pid int) {
	n.t.Helper()
	eventually(n.t, name+" is written", func() bool {
		text, _ := os.ReadFile(n.path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

// gate is shell text that waits until open is called with the same name.
func (n *node) gate(name string) string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.02; done", n.path(name))
}

func (n *node) open(name string) { must.Do(os.WriteFile(n.path(name), nil, 0o644)) }
