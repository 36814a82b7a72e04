package chaos

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// stateFile is a part of a daemon's state that an operator may wipe or truncate.
type stateFile struct {
	daemon, path string
	// rebuilt says that the daemon makes it again once it is gone. Any other is put back.
	rebuilt bool
}

func (s *Site) stateFiles(m *Machine) []stateFile {
	if slices.Contains(s.Nodes, m) {
		return []stateFile{{"agent", "agent/agent.json", true}, {"agent", "credentials.json", false}, {"keeper", "keeper/journal", true}}
	}
	files := []stateFile{{"rm", "authority.json", false}, {"rm", "membership.json", true}}
	if len(s.etcd) == 0 {
		files = append(files, stateFile{"rm", "etcd", false}, stateFile{"rm", "etcd/member/wal", false}, stateFile{"rm", "etcd/member/snap/db", false})
	}
	return files
}

func (s *Site) pickSlip(random *rand.Rand) Fault {
	machines := slices.Concat(s.Managers, s.Nodes)
	m := machines[random.IntN(len(machines))]
	files := s.stateFiles(m)
	file := files[random.IntN(len(files))]
	d := m.Daemons[slices.IndexFunc(m.Daemons, func(d *Daemon) bool { return d.Kind == file.daemon })]
	kind := []string{"wipe", "truncate", "clone"}[random.IntN(3)]
	if kind == "clone" {
		return Fault{Kind: kind, Machine: m, target: m.Name, begin: func() func() { return s.clone(m) }}
	}
	return Fault{Kind: kind, Machine: m, Daemon: d, target: file.path + " on " + m.Name, begin: func() func() { return s.damage(m, d, file, kind == "wipe") }}
}

// damage lets the daemon start again on what is left, which it must leave as it is unless it can rebuild it.
func (s *Site) damage(m *Machine, d *Daemon, file stateFile, wipe bool) (mend func()) {
	path, kept := filepath.Join(m.Disk, file.path), filepath.Join(s.Dir, m.Name+".kept")
	describe := func() string {
		listing, _ := exec.Command("find", path, "-type", "f", "-exec", "cksum", "{}", "+").CombinedOutput() // Its error is in the listing.
		return string(listing)
	}
	var damaged string
	d.whileDown(func() {
		if !file.rebuilt {
			s.sh("cp -a %s %s", path, kept)
		}
		if wipe {
			s.sh("rm -rf %s", path)
		} else {
			s.sh("[ ! -e %[1]s ] || find %[1]s -type f -exec truncate -s 20 {} +", path)
		}
		damaged = describe()
	})
	return func() {
		if file.rebuilt && wipe {
			return
		}
		d.whileDown(func() {
			if now := describe(); now != damaged && !file.rebuilt {
				s.T.Errorf("%s changed its damaged state from\n%s\nto\n%s", d.Name, damaged, now)
			}
			if s.sh("rm -rf %s", path); !file.rebuilt {
				s.sh("mv %s %s", kept, path)
			}
		})
	}
}

// clone runs a copy of the machine's disk and settings at another address.
func (s *Site) clone(m *Machine) (mend func()) {
	spare := s.spare
	spare.broken.Lock()
	_ = exec.Command("cp", "-aT", m.Disk, spare.Disk).Run() // Files come and go meanwhile, as on any machine that is copied while it runs.
	config := filepath.Join(s.Dir, spare.Name+".yaml")
	moved := strings.NewReplacer(m.Disk, spare.Disk, m.Address+":7440", spare.Address+":7440")
	must.Do(os.WriteFile(config, []byte(moved.Replace(string(must.Get(os.ReadFile(filepath.Join(s.Dir, m.Name+".yaml")))))), 0o600))
	var copies []*cluster.Process
	for _, d := range m.Daemons {
		copies = append(copies, cluster.Launch(s.T, exec.Command("nsenter", slices.Concat([]string{"-t", spare.holder, "-n"}, s.daemonCommand(d.Kind, config))...)))
	}
	return func() {
		defer spare.broken.Unlock()
		for _, process := range slices.Backward(copies) {
			process.Stop()
		}
		s.sh("find %s -mindepth 1 -delete", spare.Disk)
		// A copy that came while the original was cut off has taken its place, and the operator has to say which is which.
		state := filepath.Join(m.Disk, "agent", "agent.json")
		if text, _ := os.ReadFile(state); strings.Contains(string(text), `"copy"`) {
			s.T.Logf("%s was taken for the copy", m.Name)
			m.Daemons[len(m.Daemons)-1].whileDown(func() { s.sh("rm %s", state) })
		}
	}
}

// whileDown kills the daemon, and lets the next start after change.
func (d *Daemon) whileDown(change func()) {
	defer d.Kill(syscall.SIGKILL)()
	d.running.Lock()
	defer d.running.Unlock()
	change()
}
