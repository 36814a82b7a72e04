package isolate

import (
	"errors"
	"sync"
	"syscall"
	"time"
)

const (
	spareLifetime = 200 * time.Millisecond
	// What a container leaves charged to a cgroup counts in the next one's peak, so only a light one's is reused.
	sparePeak = 8 << 20
)

// Spares lets a container take over the v1 cgroups of one that has just ended, renamed. Making and removing three
// cgroups is a third of the kernel's work for a short task. The zero value is ready for use.
type Spares struct {
	mu     sync.Mutex
	groups map[Limits][]v1Group
}

// Group is like home.Group. A removed group may linger, empty, for a moment.
func (s *Spares) Group(home Home, name string, limits Limits) Group {
	group := home.Group(name, limits)
	if v1, ok := group.(v1Group); ok && home.PIDs != "" {
		return &reusableGroup{v1Group: v1, spares: s}
	}
	return group
}

func (s *Spares) put(group v1Group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.groups == nil {
		s.groups = map[Limits][]v1Group{}
		time.AfterFunc(spareLifetime, s.Clear)
	}
	s.groups[group.limits] = append(s.groups[group.limits], group)
}

func (s *Spares) take(limits Limits) (v1Group, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	groups := s.groups[limits]
	if len(groups) == 0 {
		return v1Group{}, false
	}
	s.groups[limits] = groups[:len(groups)-1]
	return groups[len(groups)-1], true
}

// Clear removes the spare cgroups.
func (s *Spares) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, groups := range s.groups {
		for _, group := range groups {
			_ = group.Remove() // it is empty; one that stays goes with the home
		}
	}
	s.groups = nil
}

type reusableGroup struct {
	v1Group
	spares *Spares
	// light and killed say whether the cgroups are as good as new.
	light, killed bool
}

func (g *reusableGroup) Create() error {
	spare, ok := g.spares.take(g.limits)
	if !ok {
		return g.v1Group.Create()
	}
	errs := []error{write(spare.at.Memory, "memory.max_usage_in_bytes", "0")}
	dirs := g.at.dirs()
	for i, old := range spare.at.dirs() {
		errs = append(errs, syscall.Rename(old, dirs[i]))
	}
	if errors.Join(errs...) != nil {
		return errors.Join(spare.Remove(), g.v1Group.Create())
	}
	return nil
}

func (g *reusableGroup) Signal(sig syscall.Signal) {
	g.killed = true
	g.v1Group.Signal(sig)
}

func (g *reusableGroup) Usage() Usage {
	used := g.v1Group.Usage()
	g.light = used.charged < sparePeak && !used.OverMemory && !used.OverProcesses
	return used
}

func (g *reusableGroup) Remove() error {
	if g.light && !g.killed {
		if processes, _ := read(g.at.PIDs, "pids.current"); processes == "0\n" {
			g.spares.put(g.v1Group)
			return nil
		}
	}
	return g.v1Group.Remove()
}
