package chaos

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// containerProcesses returns the environment of each process in one of the site's containers.
func (s *Site) containerProcesses() map[int]map[string]string {
	found := map[int]map[string]string{}
	for pid := range cluster.ProcessesMentioning("BOBBIN_LOCAL_DIRS=" + s.Dir) {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		env := map[string]string{}
		for entry := range strings.SplitSeq(string(environ), "\x00") {
			key, value, _ := strings.Cut(entry, "=")
			env[key] = value
		}
		if env["BOBBIN_CONTAINER"] != "" {
			found[pid] = env
		}
	}
	return found
}

// WatchBookings adds up what really runs on each node, trusting no daemon, until ctx is done.
func (s *Site) WatchBookings(ctx context.Context, every time.Duration) {
	busiest := 0
	for pause.For(ctx, every) {
		counted, cores, memory := map[string]bool{}, map[string]int{}, map[string]int{}
		// Those that are still alive after the search were all alive at its end.
		for pid, env := range s.containerProcesses() {
			s.Waits.see(env)
			if container, node := env["BOBBIN_CONTAINER"], env["BOBBIN_NODE"]; cluster.Alive(pid) && !counted[container] {
				counted[container] = true
				cores[node] += must.Get(strconv.Atoi(env["BOBBIN_CORES"]))
				memory[node] += must.Get(strconv.Atoi(env["BOBBIN_MEMORY_MIB"]))
			}
		}
		for node := range cores {
			if busiest = max(busiest, cores[node]); cores[node] > nodeCores || memory[node] > nodeMemoryMiB {
				s.T.Errorf("%s is overbooked, with %d cores and %d MiB: %v", node, cores[node], memory[node], counted)
			}
		}
	}
	if busiest < 2 {
		s.T.Errorf("no node was seen to use more than %d cores, so the watch shows nothing", busiest)
	}
}

// Cgroups returns where a node's keeper has its containers.
func (m *Machine) Cgroups() isolate.Home { return cluster.Cgroups(filepath.Join(m.Disk, "keeper")) }

// CheckNothingIsLeft is for when every application has ended. It stops the nodes.
func (s *Site) CheckNothingIsLeft() {
	var left []string
	defer func() {
		if len(left) > 0 {
			s.T.Errorf("left behind: %v", left)
		}
	}()
	cluster.Eventually(s.T, "no container's process or file is left", func() bool {
		left = nil
		for pid, env := range s.containerProcesses() {
			left = append(left, fmt.Sprintf("process %d of %s", pid, env["BOBBIN_CONTAINER"]))
		}
		for _, m := range s.Nodes {
			_ = filepath.WalkDir(m.Disk, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && (strings.Contains(entry.Name(), "application_") || strings.Contains(entry.Name(), "container_")) {
					left = append(left, path)
				}
				return nil
			})
		}
		return len(left) == 0
	})
	// A keeper may keep empty cgroups to use again, until it stops.
	for _, m := range s.Nodes {
		for _, d := range slices.Backward(m.Daemons) {
			d.stop()
		}
		home := m.Cgroups()
		for _, path := range []string{home.Memory, home.CPU, home.PIDs} {
			if _, err := os.Stat(path); err == nil {
				left = append(left, path)
			}
		}
	}
}
