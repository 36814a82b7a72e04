package chaos

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// Daemon is a process that is started again when it dies, unless it is held down.
type Daemon struct {
	// Kind is rm, etcd, keeper, shuffle or agent. Name adds its machine.
	Kind, Name string
	machine    *Machine
	process    atomic.Pointer[os.Process]
	// down is locked to keep it from starting, and running while it has a process.
	down, running sync.Mutex
	stop          func()
}

func (s *Site) addDaemon(m *Machine, kind string, command ...string) {
	d := &Daemon{Kind: kind, Name: kind + " on " + m.Name, machine: m}
	m.Daemons = append(m.Daemons, d)
	logPath := filepath.Join(s.Dir, m.Name+"."+kind+".log")
	log, stopped := must.Get(os.Create(logPath)), make(chan struct{})
	var stopping atomic.Bool
	go func() {
		defer close(stopped)
		for ; ; time.Sleep(200 * time.Millisecond) {
			cmd := exec.Command("nsenter", append([]string{"-t", m.holder, "-n"}, command...)...)
			cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
			d.down.Lock()
			started := !stopping.Load() && cmd.Start() == nil
			if !started {
				d.down.Unlock()
				return
			}
			d.process.Store(cmd.Process)
			d.running.Lock()
			d.down.Unlock()
			_ = cmd.Wait()
			d.running.Unlock()
			if m.wellFor() > settleTime && !stopping.Load() {
				s.T.Errorf("%s: %s ended by itself: %v", time.Now().Format(clock), d.Name, cmd.ProcessState)
			}
		}
	}()
	d.stop = sync.OnceFunc(func() {
		d.down.Lock()
		stopping.Store(true)
		d.signal(syscall.SIGTERM)
		d.down.Unlock()
		defer time.AfterFunc(cluster.Patience, func() { d.signal(syscall.SIGKILL) }).Stop()
		<-stopped
	})
	s.T.Cleanup(func() {
		d.stop()
		text := string(must.Get(os.ReadFile(logPath)))
		// etcd panics on purpose when it can't write its log or a snapshot. For a snapshot, only its log gives the cause.
		runs := strings.Split(text, "\npanic: ")
		for i, after := range runs[1:] {
			first, _, _ := strings.Cut(after, "\n")
			message, _, _ := strings.Cut(first, " [recovered")
			logged, _, _ := strings.Cut(runs[i][max(0, strings.LastIndex(runs[i], "\t"+message+"\t")):], "\n")
			if !strings.Contains(first+logged, "no space left") {
				s.T.Errorf("%s panicked: %s\n%.2000s", d.Name, logged, after)
			}
		}
		if s.T.Failed() {
			s.T.Logf("the end of the log of %s:\n%s", d.Name, text[max(0, len(text)-1500):])
		}
	})
}

// PID is that of its latest process.
func (d *Daemon) PID() int { return d.process.Load().Pid }

// Kill signals the daemon, and keeps the next from starting until release is called.
func (d *Daemon) Kill(signal syscall.Signal) (release func()) {
	d.down.Lock()
	d.machine.disturb(1)
	d.signal(signal)
	return func() {
		d.machine.disturb(-1)
		d.down.Unlock()
	}
}

func (d *Daemon) signal(signal syscall.Signal) {
	if process := d.process.Load(); process != nil {
		_ = process.Signal(signal) // It may have died of another fault.
	}
}
