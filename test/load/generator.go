//go:build linux

package load

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/child"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

const (
	// A node has two connections, and a process may open 20,000 files.
	nodesPerGenerator = 7500
	generatorVariable = "BOBBIN_LOAD_GENERATOR"
	collectSignal     = syscall.SIGUSR1
)

// generator is a process that simulates the agents of nodes From up to To. It is the test's own binary, started again.
type generator struct {
	From, To  int
	Addresses []string
	CA        string
	Key       *pb.Key
	// Counts names the file that holds agentCounts.
	Counts string

	trust  auth.Trust
	keys   *auth.Keyring
	counts *agentCounts
}

// agentCounts are in memory that the generators share with the test.
type agentCounts struct {
	// attached counts the streams that are open, and welcomed all that there have been.
	attached, welcomed atomic.Int64
	// grants have reached their nodes.
	grants atomic.Int64
	// collections counts the times that a generator has obeyed collectSignal.
	collections atomic.Int64
}

func mapCounts(path string) *agentCounts {
	const size = unsafe.Sizeof(agentCounts{})
	file := must.Get(os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600))
	defer file.Close()
	must.Do(file.Truncate(int64(size)))
	return (*agentCounts)(must.Get(unix.MmapPtr(int(file.Fd()), 0, nil, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)))
}

// startGenerators returns once every node has joined.
func (c *Cluster) startGenerators() {
	counts := filepath.Join(c.T.TempDir(), "counts")
	c.agents = mapCounts(counts)
	processes := (c.Size.Nodes + nodesPerGenerator - 1) / nodesPerGenerator
	for n := range processes {
		g := generator{From: n * c.Size.Nodes / processes, To: (n + 1) * c.Size.Nodes / processes, Addresses: c.addresses, CA: c.Admin.Profile.CA, Key: c.keys.Keys()[0], Counts: counts}
		cmd := exec.CommandContext(c.ctx, must.Get(os.Executable()))
		cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), generatorVariable+"="+string(must.Get(json.Marshal(g))), "GOMAXPROCS=1")
		process, err := child.Start(cmd, syscall.SIGKILL, 0)
		c.must(err)
		c.T.Cleanup(func() { process.Stop(); <-process.Exited })
		go func() { <-process.Exited; c.fail(fmt.Errorf("a generator %w", process.Err)) }()
		c.generators = append(c.generators, cmd.Process)
		c.await("agents connect", func() bool { return int(c.agents.attached.Load()) == g.To })
	}
}

// collectGarbage has every process of the generator's do so now, rather than while something is timed.
func (c *Cluster) collectGarbage() {
	done := c.agents.collections.Load() + int64(len(c.generators))
	for _, process := range c.generators {
		c.must(process.Signal(collectSignal))
	}
	runtime.GC()
	c.await("generators collect their garbage", func() bool { return c.agents.collections.Load() == done })
}

func init() {
	if text := os.Getenv(generatorVariable); text != "" {
		g := new(generator)
		must.Do(json.Unmarshal([]byte(text), g))
		g.run()
	}
}

// run never returns. The process ends with the first agent to fail.
func (g *generator) run() {
	holdOffCollector()
	g.trust, g.keys, g.counts = must.Get(auth.NewTrust(g.CA)), auth.NewKeyring(g.Key), mapCounts(g.Counts)
	collect := make(chan os.Signal, 1)
	signal.Notify(collect, collectSignal)
	for n := g.From; n < g.To; n++ {
		for n-int(g.counts.attached.Load()) >= connecting {
			time.Sleep(lookEvery)
		}
		go func() { log.Fatalf("agent %d: %v", n, g.runAgent(context.Background(), n)) }()
	}
	for range collect {
		runtime.GC()
		g.counts.collections.Add(1)
	}
}
