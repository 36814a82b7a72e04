package chaos_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/test/cluster"
)

const (
	machinesOfAKind = 3
	nodeCores       = 4
	nodeMemoryMiB   = 8192
)

// site is a cluster of machines on one bridge. Its Shell is a user beside them, whom no fault touches.
type site struct {
	cluster.Shell
	name, subnet          string
	managers, nodes, etcd []*machine
}

type machine struct {
	name, address string
	// port is the bridge's end of its cable, and holder a process in its network namespace.
	port, holder string
	disk         string
	daemons      []*daemon
}

var sites atomic.Int32

type settings = map[string]any

func startSite(t testing.TB, externalEtcd bool, nodeTimeout string) *site {
	if cannotRun != nil {
		t.Skipf("needs root, iproute2 and util-linux: %v", cannotRun)
	}
	number := sites.Add(1)
	s := &site{Shell: cluster.NewShell(t), name: fmt.Sprint("site", number), subnet: fmt.Sprintf("10.78.%d.", number)}
	s.Dir = t.TempDir()
	s.Profile = filepath.Join(s.Dir, "profile.yaml")
	s.sh("ip link set lo up && ip link add %s up type bridge && ip address add %s254/24 dev %[1]s", s.name, s.subnet)

	var managers, endpoints, members []string
	peers := map[string]string{}
	for i := 1; i <= machinesOfAKind; i++ {
		manager := s.addMachine(fmt.Sprint("rm-", i), i)
		s.managers, managers, peers[manager.name] = append(s.managers, manager), append(managers, manager.address+":7440"), manager.address+":7442"
		s.nodes = append(s.nodes, s.addMachine(fmt.Sprint("node-", i), 10+i))
		if externalEtcd {
			member := s.addMachine(fmt.Sprint("etcd-", i), 20+i)
			s.etcd, endpoints = append(s.etcd, member), append(endpoints, "http://"+member.address+":2379")
			members = append(members, fmt.Sprintf("%s=http://%s:2380", strings.ReplaceAll(member.address, ".", "-"), member.address))
		}
	}
	etcd := settings{"peers": peers}
	if externalEtcd {
		etcd = settings{"endpoints": endpoints}
	}
	authority := must(auth.NewAuthority("root"))
	s.check(client.NewProfile(authority.Cluster(managers), "root", authority.FounderToken()).Save(s.Profile))

	for _, m := range s.etcd {
		s.addDaemon(m, "etcd", "env", roleVariable+"=etcd", must(os.Executable()), m.address, filepath.Join(m.disk, "etcd"), strings.Join(members, ","))
	}
	for _, m := range s.managers {
		s.check(auth.Save(filepath.Join(m.disk, "authority.json"), authority.Secrets))
		s.addDaemons(m, settings{"etcd": etcd, "rm": settings{"name": m.name, "dir": m.disk, "address": m.address + ":7440", "nodeTimeout": nodeTimeout}}, "rm")
	}
	for _, m := range s.nodes {
		credentials, keeper, work := filepath.Join(m.disk, "credentials.json"), filepath.Join(m.disk, "keeper"), []string{filepath.Join(m.disk, "work")}
		s.check(auth.Save(credentials, must(authority.NodeCredentials(m.name, authority.FirstKeys(), managers))))
		s.addDaemons(m, settings{
			"keeper":  settings{"dir": keeper, "local": true},
			"shuffle": settings{"credentials": credentials, "workDirs": work},
			"agent": settings{
				"credentials": credentials, "dir": filepath.Join(m.disk, "agent"), "workDirs": work, "keeperDir": keeper, "startKeeper": false,
				"cores": nodeCores, "memory": nodeMemoryMiB, "findGpus": false, "health": settings{"diskInterval": "500ms"},
			},
		}, "keeper", "shuffle", "agent")
	}
	s.awaitHealth()
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) check(err error) {
	if s.T.Helper(); err != nil {
		s.T.Fatal(err)
	}
}

// sh may be called from any goroutine.
func (s *site) sh(format string, args ...any) {
	command := fmt.Sprintf(format, args...)
	if output, err := exec.Command("sh", "-c", command).CombinedOutput(); err != nil {
		s.T.Errorf("%s: %v: %s", command, err, output)
	}
}

func (s *site) addMachine(name string, host int) *machine {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	m := &machine{
		name: name, address: s.subnet + strconv.Itoa(host), port: s.name + name,
		holder: strconv.Itoa(cluster.Launch(s.T, holder).PID()), disk: filepath.Join(s.Dir, name),
	}
	s.sh("ip link add %s up master %s type veth peer name eth0 netns %s", m.port, s.name, m.holder)
	s.sh("nsenter -t %s -n sh -c 'ip link set lo up && ip link set eth0 up && ip address add %s/24 dev eth0'", m.holder, m.address)
	s.sh("mkdir %s && mount -t tmpfs -o size=400m,mode=755 disk %[1]s", m.disk)
	s.T.Cleanup(func() { s.sh("umount -l %s", m.disk) })
	return m
}

func (s *site) addDaemons(m *machine, config settings, kinds ...string) {
	path := filepath.Join(s.Dir, m.name+".yaml")
	s.check(os.WriteFile(path, must(yaml.Marshal(config)), 0o600))
	for _, kind := range kinds {
		s.addDaemon(m, kind, cluster.Binary(s.T), kind, "--config", path)
	}
}

// awaitHealth waits until every manager and node is up.
func (s *site) awaitHealth() {
	cluster.Eventually(s.T, "the cluster is whole", func() bool {
		status := s.Run("admin", "status").Stdout
		return status != "" && !strings.Contains(status, "is down") && strings.Count(status, ":7440") >= machinesOfAKind &&
			strings.Count(s.Run("admin", "node", "list").Stdout, "RUNNING") == machinesOfAKind
	})
}

// daemon is a process that is started again when it dies, unless it is held down.
type daemon struct {
	name    string
	process atomic.Pointer[os.Process]
	// down is locked to keep it from starting.
	down sync.Mutex
	stop func()
}

func (s *site) addDaemon(m *machine, kind string, command ...string) {
	d := &daemon{name: kind + " on " + m.name}
	m.daemons = append(m.daemons, d)
	logPath := filepath.Join(s.Dir, m.name+"."+kind+".log")
	log, stopped := must(os.Create(logPath)), make(chan struct{})
	var stopping atomic.Bool
	go func() {
		defer close(stopped)
		for ; ; time.Sleep(200 * time.Millisecond) {
			cmd := exec.Command("nsenter", append([]string{"-t", m.holder, "-n"}, command...)...)
			cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
			d.down.Lock()
			started := !stopping.Load() && cmd.Start() == nil
			d.process.Store(cmd.Process)
			if d.down.Unlock(); !started {
				return
			}
			_ = cmd.Wait()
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
		text := string(must(os.ReadFile(logPath)))
		// etcd panics on purpose when it can't write its log.
		for _, after := range strings.Split(text, "\npanic: ")[1:] {
			if first, _, _ := strings.Cut(after, "\n"); !strings.Contains(first, "no space left") {
				s.T.Errorf("%s panicked: %.2000s", d.name, after)
			}
		}
		if s.T.Failed() {
			s.T.Logf("the end of the log of %s:\n%s", d.name, text[max(0, len(text)-1500):])
		}
	})
}

func (d *daemon) signal(signal syscall.Signal) {
	if process := d.process.Load(); process != nil {
		_ = process.Signal(signal) // It may have died of another fault.
	}
}
