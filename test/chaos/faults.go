package chaos

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/bobbin/bobbin/test/must"
)

// Fault breaks one machine, or is one tenant's misdeed.
type Fault struct {
	// Kind is kill, stop, pause, isolate, cut or fill; or, in a careless plan, wipe, truncate, clone or a misdeed.
	Kind    string
	Machine *Machine
	// Daemon is set for one that concerns a single daemon, and other for a cut.
	Daemon *Daemon
	other  *Machine
	tenant *tenant
	target string
	begin  func() (mend func())
}

func (s *Site) pickFault(random *rand.Rand) Fault {
	all := slices.Concat(s.Managers, s.Nodes, s.etcd)
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	m, other := all[0], all[1]
	switch d := m.Daemons[random.IntN(len(m.Daemons))]; random.IntN(10) {
	case 0, 1, 2:
		return Fault{Kind: "kill", Machine: m, Daemon: d, target: d.Name, begin: func() func() { return d.Kill(syscall.SIGKILL) }}
	case 3:
		// A keeper that is told to stop ends its containers, which is no fault.
		d = m.Daemons[len(m.Daemons)-1]
		return Fault{Kind: "stop", Machine: m, Daemon: d, target: d.Name, begin: func() func() { return d.Kill(syscall.SIGTERM) }}
	case 4, 5:
		return Fault{Kind: "pause", Machine: m, Daemon: d, target: d.Name, begin: func() func() {
			d.signal(syscall.SIGSTOP)
			return func() { d.signal(syscall.SIGCONT) }
		}}
	case 6, 7:
		return Fault{Kind: "isolate", Machine: m, target: m.Name, begin: func() func() {
			s.sh("ip link set %s nomaster", m.port)
			return func() { s.sh("ip link set %s master %s", m.port, s.name) }
		}}
	case 8:
		// Packets to the other machine go to a hardware address that nobody has, so they vanish with no error.
		return Fault{Kind: "cut", Machine: m, other: other, target: m.Name + " from " + other.Name, begin: func() func() {
			s.sh("nsenter -t %s -n ip neighbour replace %s lladdr 02:00:00:00:00:01 dev eth0", m.holder, other.Address)
			return func() { s.sh("nsenter -t %s -n ip neighbour delete %s dev eth0", m.holder, other.Address) }
		}}
	default:
		return Fault{Kind: "fill", Machine: m, target: m.Name, begin: func() func() { return fill(m.Disk) }}
	}
}

// Ballast is the file that fills a disk.
const Ballast = "ballast"

func fill(disk string) (empty func()) {
	file := must.Get(os.Create(filepath.Join(disk, Ballast)))
	for size, step := int64(0), int64(64<<20); step >= 4096; {
		if syscall.Fallocate(int(file.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 2
		}
	}
	return func() {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
}
