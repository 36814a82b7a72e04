package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A fault outlasts the time-outs of nodes and of the leader's lease about one time in four.
const longestFault = 8 * time.Second

// fault breaks one machine, and returns how to mend it.
type fault struct {
	kind, target string
	begin        func() (mend func())
}

func (s *site) pickFault(random *rand.Rand, m *machine, all []*machine) fault {
	d := m.daemons[random.IntN(len(m.daemons))]
	kill := func(signal syscall.Signal) func() func() {
		return func() func() {
			d.down.Lock()
			d.signal(signal)
			return d.down.Unlock
		}
	}
	switch other := all[random.IntN(len(all))]; random.IntN(10) {
	case 0, 1, 2:
		return fault{"kill", d.name, kill(syscall.SIGKILL)}
	case 3:
		// A keeper that is told to stop ends its containers, which is no fault.
		d = m.daemons[len(m.daemons)-1]
		return fault{"stop", d.name, kill(syscall.SIGTERM)}
	case 4, 5:
		return fault{"pause", d.name, func() func() {
			d.signal(syscall.SIGSTOP)
			return func() { d.signal(syscall.SIGCONT) }
		}}
	case 6, 7:
		return fault{"isolate", m.name, func() func() {
			s.sh("ip link set %s nomaster", m.port)
			return func() { s.sh("ip link set %s master %s", m.port, s.name) }
		}}
	case 8:
		// Packets to the other machine go to a hardware address that nobody has, so they vanish with no error.
		return fault{"cut", m.name + " from " + other.name, func() func() {
			s.sh("nsenter -t %s -n ip neighbour replace %s lladdr 02:00:00:00:00:01 dev eth0", m.holder, other.address)
			return func() { s.sh("nsenter -t %s -n ip neighbour delete %s dev eth0", m.holder, other.address) }
		}}
	default:
		return fault{"fill the disk", m.name, func() func() { return fill(m.disk) }}
	}
}

func fill(disk string) (empty func()) {
	file := must(os.Create(filepath.Join(disk, "ballast")))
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

// inflict returns when all the faults have been mended. Up to three machines are broken at once, so now and then
// etcd has no majority, or no node works. The seed fixes the faults and their order.
func (s *site) inflict(seed uint64, count int) map[string]int {
	random, all := rand.New(rand.NewPCG(seed, 0)), slices.Concat(s.managers, s.nodes, s.etcd)
	turns, began, counts := make(chan struct{}, 3), time.Now(), map[string]int{}
	busy := make([]sync.Mutex, len(all))
	var faults sync.WaitGroup
	for range count {
		i, share := random.IntN(len(all)), random.Float64()
		f, length := s.pickFault(random, all[i], slices.Delete(slices.Clone(all), i, i+1)), time.Duration(share*share*float64(longestFault))
		time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
		turns <- struct{}{}
		busy[i].Lock()
		counts[f.kind]++
		s.note(began, fmt.Sprintf("%s %s for %v", f.kind, f.target, length.Round(time.Millisecond)))
		faults.Go(func() {
			mend := f.begin()
			time.Sleep(length)
			mend()
			busy[i].Unlock()
			<-turns
		})
	}
	faults.Wait()
	return counts
}

func (s *site) note(began time.Time, text string) {
	if *trace {
		s.T.Logf("%s (%.1f s): %s", time.Now().Format("15:04:05.000"), time.Since(began).Seconds(), text)
	}
}
