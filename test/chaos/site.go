package chaos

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
	"github.com/bobbin/bobbin/rm"
	"github.com/bobbin/bobbin/rm/store"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const (
	machinesOfAKind = 3
	nodeCores       = 4
	nodeMemoryMiB   = 8192
)

// Site is a cluster of machines on one bridge. Its Shell is a user beside them, whom no fault touches.
type Site struct {
	cluster.Shell
	Managers, Nodes []*Machine
	etcd            []*Machine
	// spare runs copies of the others.
	spare   *Machine
	tenants []*tenant
	// Waits is filled by WatchWaits and WatchBookings.
	Waits        Waits
	name, subnet string
	overrides    []string
}

// Machine is a manager, a node or a member of an external etcd.
type Machine struct {
	Name, Address, Disk string
	Daemons             []*Daemon
	// port is the bridge's end of its cable, and holder a process in its network namespace.
	port, holder string
	broken       sync.Mutex
	// disturbances counts the faults that touch it now, and disturbedAt is when that last changed.
	disturbances atomic.Int32
	disturbedAt  atomic.Pointer[time.Time]
}

var sites atomic.Int32

type settings = map[string]any

// Start returns a healthy site. Each daemon gets the overrides, as with --set.
func Start(t testing.TB, externalEtcd bool, overrides ...string) *Site {
	if cannotRun != nil {
		t.Skipf("needs root, iproute2 and util-linux: %v", cannotRun)
	}
	number := sites.Add(1)
	s := &Site{Shell: cluster.NewShell(t), name: fmt.Sprint("site", number), subnet: fmt.Sprintf("10.78.%d.", number), overrides: overrides}
	s.Dir = t.TempDir()
	s.Profile = filepath.Join(s.Dir, "profile.yaml")
	s.sh("ip link set lo up && ip link add %s up type bridge && ip address add %s254/24 dev %[1]s", s.name, s.subnet)

	var managers, endpoints, members []string
	peers := map[string]string{}
	for i := 1; i <= machinesOfAKind; i++ {
		manager := s.addMachine(fmt.Sprint("rm-", i), i)
		s.Managers, managers, peers[manager.Name] = append(s.Managers, manager), append(managers, manager.Address+":7440"), manager.Address+":7442"
		s.Nodes = append(s.Nodes, s.addMachine(fmt.Sprint("node-", i), 10+i))
		if externalEtcd {
			member := s.addMachine(fmt.Sprint("etcd-", i), 20+i)
			s.etcd, endpoints = append(s.etcd, member), append(endpoints, "http://"+member.Address+":2379")
			members = append(members, fmt.Sprintf("%s=http://%s:2380", strings.ReplaceAll(member.Address, ".", "-"), member.Address))
		}
	}
	s.spare = s.addMachine("spare", 30)
	etcd := settings{"peers": peers}
	if externalEtcd {
		etcd = settings{"endpoints": endpoints}
	}
	authority := must.Get(auth.NewAuthority("root"))
	s.check(client.NewProfile(authority.Cluster(managers), "root", authority.FounderToken()).Save(s.Profile))

	for _, m := range s.etcd {
		s.addDaemon(m, "etcd", "env", roleVariable+"=etcd", must.Get(os.Executable()), m.Address, filepath.Join(m.Disk, "etcd"), strings.Join(members, ","))
	}
	for _, m := range s.Managers {
		folder := rm.Config{Dir: m.Disk}
		s.check(rm.Permit(folder, store.Found))
		s.check(auth.Save(folder.AuthorityFile(), authority.Secrets))
		s.addDaemons(m, settings{"etcd": etcd, "rm": settings{"name": m.Name, "dir": m.Disk, "address": m.Address + ":7440"}}, "rm")
	}
	for _, m := range s.Nodes {
		credentials, keeper, work := filepath.Join(m.Disk, "credentials.json"), filepath.Join(m.Disk, "keeper"), []string{filepath.Join(m.Disk, "work")}
		s.check(auth.Save(credentials, must.Get(authority.NodeCredentials(m.Name, authority.FirstKeys(), managers))))
		s.addDaemons(m, settings{
			"keeper":  settings{"dir": keeper, "local": true},
			"shuffle": settings{"credentials": credentials, "workDirs": work},
			"agent": settings{
				"credentials": credentials, "dir": filepath.Join(m.Disk, "agent"), "workDirs": work, "keeperDir": keeper, "startKeeper": false,
				"cores": nodeCores, "memory": nodeMemoryMiB, "findGpus": false, "health": settings{"diskInterval": "500ms"},
			},
		}, "keeper", "shuffle", "agent")
	}
	s.AwaitHealth()
	return s
}

func (s *Site) check(err error) {
	if s.T.Helper(); err != nil {
		s.T.Fatal(err)
	}
}

// sh may be called from any goroutine.
func (s *Site) sh(format string, args ...any) {
	command := fmt.Sprintf(format, args...)
	if output, err := exec.Command("sh", "-c", command).CombinedOutput(); err != nil {
		s.T.Errorf("%s: %v: %s", command, err, output)
	}
}

func (s *Site) addMachine(name string, host int) *Machine {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	m := &Machine{
		Name: name, Address: s.subnet + strconv.Itoa(host), port: s.name + name,
		holder: strconv.Itoa(cluster.Launch(s.T, holder).PID()), Disk: filepath.Join(s.Dir, name),
	}
	m.disturb(0)
	s.sh("ip link add %s up master %s type veth peer name eth0 netns %s", m.port, s.name, m.holder)
	s.sh("nsenter -t %s -n sh -c 'ip link set lo up && ip link set eth0 up && ip address add %s/24 dev eth0'", m.holder, m.Address)
	s.sh("mkdir %s && mount -t tmpfs -o size=512m,mode=755 disk %[1]s", m.Disk)
	s.T.Cleanup(func() { s.sh("umount -l %s", m.Disk) })
	return m
}

func (s *Site) addDaemons(m *Machine, config settings, kinds ...string) {
	path := filepath.Join(s.Dir, m.Name+".yaml")
	s.check(os.WriteFile(path, must.Get(yaml.Marshal(config)), 0o600))
	for _, kind := range kinds {
		s.addDaemon(m, kind, s.daemonCommand(kind, path)...)
	}
}

func (s *Site) daemonCommand(kind, config string) []string {
	command := []string{cluster.Binary(s.T), kind, "--config", config}
	for _, override := range s.overrides {
		command = append(command, "--set", override)
	}
	return command
}

// AwaitHealth waits until every manager and node is up.
func (s *Site) AwaitHealth() {
	cluster.Eventually(s.T, "the cluster is whole", func() bool {
		status := s.Run("admin", "status").Stdout
		return status != "" && !strings.Contains(status, "is down") && strings.Count(status, ":7440") >= machinesOfAKind &&
			strings.Count(s.Run("admin", "node", "list").Stdout, "RUNNING") == machinesOfAKind
	})
}
