package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// watchedDaemon is a daemon for which the test stands in for systemd and its journal.
type watchedDaemon struct {
	t       *testing.T
	name    string
	process *os.Process
	feeds   atomic.Int64
	// journal is the daemon's standard error, which is not read while jammed is held.
	journal *os.File
	jammed  sync.Mutex
	logged  atomic.Pointer[string]
}

// startWatched runs one daemon of a cluster that has stopped.
func startWatched(c *cluster.Cluster, t *testing.T, daemon, machine string) *watchedDaemon {
	t.Helper()
	address := fmt.Sprint("@bobbin-", os.Getpid(), t.Name()[:20], daemon, machine)
	notices, err := net.ListenPacket("unixgram", address)
	must.Succeed(t, err)
	reader, writer, err := os.Pipe()
	must.Succeed(t, err)
	cmd := c.Command(daemon, "--config", c.State+"/conf/"+machine+".yaml", "--log-level", "debug")
	cmd.Env, cmd.Stderr = append(cmd.Env, "NOTIFY_SOCKET="+address, "WATCHDOG_USEC=200000"), writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	must.Succeed(t, cmd.Start())
	d := &watchedDaemon{t: t, name: daemon, process: cmd.Process, journal: writer}
	d.logged.Store(new(""))
	t.Cleanup(func() {
		// Only a keeper has anything to clear away.
		if daemon == "keeper" {
			_ = cmd.Process.Signal(syscall.SIGTERM)
		} else {
			_ = cmd.Process.Kill()
		}
		_, _, _, _ = cmd.Wait(), notices.Close(), reader.Close(), writer.Close()
	})
	go func() {
		for notice := make([]byte, 100); ; {
			n, _, err := notices.ReadFrom(notice)
			if err != nil {
				return
			} else if string(notice[:n]) == "WATCHDOG=1" {
				d.feeds.Add(1)
			}
		}
	}()
	go func() {
		for text := make([]byte, 1<<16); ; {
			n, err := reader.Read(text)
			if err != nil {
				return
			}
			d.jammed.Lock()
			d.logged.Store(new(*d.logged.Load() + strings.Trim(string(text[:n]), "\x00")))
			d.jammed.Unlock()
		}
	}()
	return d
}

func (d *watchedDaemon) hasLogged(text string) bool { return strings.Contains(*d.logged.Load(), text) }

func (d *watchedDaemon) awaitLog(text string) {
	d.t.Helper()
	cluster.Eventually(d.t, d.name+" logs "+text, func() bool { return d.hasLogged(text) })
}

// jam fills the daemon's standard error, so that whatever next logs is stuck with all that it holds.
func (d *watchedDaemon) jam() (unjam func()) {
	d.t.Helper()
	d.jammed.Lock()
	go func() { _, _ = d.journal.Write(make([]byte, 1<<20)) }()
	cluster.Eventually(d.t, "the pipe is full", func() bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(d.journal.Fd()), Events: unix.POLLOUT}}, 0)
		return ready == 0
	})
	unjam = sync.OnceFunc(d.jammed.Unlock)
	d.t.Cleanup(unjam)
	return unjam
}

// listener returns a copy of the descriptor on which the daemon listens.
func (d *watchedDaemon) listener() int {
	d.t.Helper()
	process, err := unix.PidfdOpen(d.process.Pid, 0)
	for fd := 0; err == nil || errors.Is(err, unix.EBADF) && fd < 100; fd++ {
		var copied int
		if copied, err = unix.PidfdGetfd(process, fd, 0); err != nil {
			continue
		}
		if listens, _ := unix.GetsockoptInt(copied, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listens == 1 {
			d.t.Cleanup(func() { _, _ = unix.Close(copied), unix.Close(process) })
			return copied
		}
		_ = unix.Close(copied)
	}
	d.t.Skipf("can't borrow %s's port: %v", d.name, err)
	return -1
}

func (d *watchedDaemon) awaitFeeds() {
	d.t.Helper()
	want := d.feeds.Load() + 20
	cluster.Eventually(d.t, d.name+" feeds its watchdog", func() bool { return d.feeds.Load() >= want })
}

// awaitStarving tells the time by a healthy daemon's feeds, which a loaded machine slows alike.
func (d *watchedDaemon) awaitStarving(healthy *watchedDaemon) {
	d.t.Helper()
	for range 20 {
		before := d.feeds.Load()
		if healthy.awaitFeeds(); d.feeds.Load() == before {
			return
		}
	}
	d.t.Errorf("%s is stuck, and goes on feeding its watchdog", d.name)
}

func TestStuckDaemonsStarveTheirWatchdogs(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	c.Stop()
	rm, keeper := startWatched(c, t, "rm", "rm-1"), startWatched(c, t, "keeper", "node-1")
	agent, shuffle := startWatched(c, t, "agent", "node-1"), startWatched(c, t, "shuffle", "node-1")
	agent.awaitLog("\tattached")

	// The leader's loop logs the end of an application.
	id := c.Detach("run", "--memory", "32m", "--", "sleep", "600")
	unjam := rm.jam()
	kill := c.Go("app", "kill", id)
	rm.awaitStarving(keeper)
	unjam()
	kill.Wait().Expect(0)
	rm.awaitFeeds()

	// A shuffle service goes on trying to accept from a port that has stopped listening.
	shuffle.awaitLog("\tserving\n")
	shuffle.awaitFeeds()
	port := shuffle.listener()
	must.Succeed(t, unix.Shutdown(port, unix.SHUT_RD))
	shuffle.awaitStarving(keeper)
	must.Succeed(t, unix.Listen(port, 16))
	shuffle.awaitFeeds()

	// The agent logs a change of health with its lock held. The want of a keeper alone doesn't starve it.
	unjam = agent.jam()
	must.Succeed(t, keeper.process.Signal(syscall.SIGTERM))
	agent.awaitStarving(shuffle)
	unjam()
	agent.awaitLog("health has changed")
	agent.awaitFeeds()
}

func TestManagersThatOnlyWaitFeedTheirWatchdogs(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--managers", "3", "--nodes", "1")
	c.Stop()
	var managers []*watchedDaemon
	for n := range 3 {
		managers = append(managers, startWatched(c, t, "rm", fmt.Sprint("rm-", n+1)))
	}
	leader := -1
	cluster.Eventually(t, "one leads", func() bool {
		leader = slices.IndexFunc(managers, func(m *watchedDaemon) bool { return m.hasLogged("\tleading\t") })
		return leader >= 0
	})
	for i, manager := range managers {
		if manager.awaitFeeds(); i != leader {
			must.Succeed(t, manager.process.Kill())
		}
	}
	managers[leader].awaitLog("no longer leading")
	managers[leader].awaitFeeds()
}
