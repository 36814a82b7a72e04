package chaos_test

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

var (
	seed   = flag.Uint64("seed", 1, "fixes the faults")
	faults = flag.Int("faults", 12, "how many faults on each kind of etcd")
	trace  = flag.Bool("trace-faults", false, "log each fault")
)

func TestNothingIsLostUnderFaults(t *testing.T) {
	for i, etcd := range []string{"embedded", "external"} {
		t.Run(etcd, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, etcd == "external", "5s")
			kinds := jobKinds(cluster.Job(t, "test/jobs/tasks"))
			ctx, calm := context.WithCancel(t.Context())
			defer calm()
			var background sync.WaitGroup
			var cgroups map[string]bool
			background.Go(func() { cgroups = s.watchBookings(ctx) })
			streams := make([][]job, len(kinds))
			for k, kind := range kinds {
				background.Go(func() { streams[k] = s.submitSteadily(ctx, kind) })
			}
			counts := s.inflict(2**seed+uint64(i), *faults)
			calm()
			background.Wait()

			s.awaitHealth()
			jobs := slices.Concat(streams...)
			acknowledged := s.checkJobs(jobs)
			s.checkNothingIsLeft(cgroups)
			t.Logf("%d faults %v; %d submissions, %d acknowledged", *faults, counts, len(jobs), acknowledged)
		})
	}
}

// jobKind is what to submit under a name, and what must come of it.
type jobKind struct {
	name, state string
	command     func(name string) []string
	// wrong says what is wrong with the result, if anything.
	wrong func(s *site, j job) string
}

type job struct {
	jobKind
	title, id string
	submitted cluster.Result
}

func jobKinds(tasksJob string) []jobKind {
	const tasks, sums = 8, "100000 rows, 100000 distinct, sum 4999950000\n"
	// The pause between the stages is when shuffle files are most at risk.
	shuffle := func(mode ...string) func(string) []string {
		return func(name string) []string {
			return slices.Concat([]string{"submit", "--name", name, "--num-executors", "2"}, mode,
				[]string{tasksJob, "ids tasks=8 partitions=4", "write", "empty tasks=2 ms=500", "count"})
		}
	}
	hasSums := func(printed string) string {
		if strings.Count(printed, sums) == 0 || strings.Count(printed, sums) != strings.Count(printed, " rows, ") {
			return "it printed: " + printed
		}
		return ""
	}
	return []jobKind{
		{"cluster", "SUCCEEDED", shuffle("--deploy-mode", "cluster", "--detach"), func(s *site, j job) string { return hasSums(s.Must("app", "logs", j.id).Stdout) }},
		{"client", "SUCCEEDED", shuffle(), func(_ *site, j job) string { return hasSums(j.submitted.Stdout) }},
		{"tasks", "SUCCEEDED", func(name string) []string {
			return []string{"run", "--name", name, "--detach", "--tasks", strconv.Itoa(tasks), "--", "sh", "-c", `sleep 0.4; echo $BOBBIN_TASK >> "$0"`, name}
		}, func(s *site, j job) string {
			done, _ := os.ReadFile(filepath.Join(s.Dir, j.title))
			if distinct := slices.Compact(slices.Sorted(strings.FieldsSeq(string(done)))); len(distinct) != tasks {
				return fmt.Sprint("the tasks that ran are ", distinct)
			}
			return ""
		}},
		{"failing", "FAILED", func(name string) []string {
			return []string{"run", "--name", name, "--detach", "--", "sh", "-c", "sleep 1; exit 3"}
		}, func(s *site, j job) string {
			if diagnostics := s.App(j.id).Diagnostics; !strings.Contains(diagnostics, "status 3") {
				return "its diagnostics are: " + diagnostics
			}
			return ""
		}},
	}
}

var applicationID = regexp.MustCompile(`application_\d+_\d+`)

// submitSteadily keeps one job of the kind in the cluster until ctx is done.
func (s *site) submitSteadily(ctx context.Context, kind jobKind) (jobs []job) {
	for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
		j := job{jobKind: kind, title: fmt.Sprint(kind.name, "-", len(jobs))}
		process := s.Go(kind.command(j.title)...)
		for !process.Ended() && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		j.submitted = process.Wait()
		j.id = applicationID.FindString(j.submitted.Stdout + j.submitted.Stderr)
		jobs = append(jobs, j)
		if j.id != "" {
			// This may give up while the cluster is down, which only makes for more jobs at once.
			for waiting := s.Go("app", "wait", j.id); !waiting.Ended() && ctx.Err() == nil; {
				time.Sleep(50 * time.Millisecond)
			}
		}
	}
	return jobs
}

func (s *site) checkJobs(jobs []job) (acknowledged int) {
	var listed []cluster.Application
	cluster.Eventually(s.T, "every application has ended", func() bool {
		s.JSON(&listed, "app", "list")
		return !slices.ContainsFunc(listed, func(a cluster.Application) bool { return a.State == "PENDING" || a.State == "RUNNING" })
	})
	byName := map[string]cluster.Application{}
	for _, a := range listed {
		if first, doubled := byName[a.Name]; doubled {
			s.T.Errorf("%s became both %s and %s", a.Name, first.ID, a.ID)
		}
		byName[a.Name] = a
	}
	for _, j := range jobs {
		if j.id == "" {
			if status := j.submitted.Status; status != 2 && status != 3 {
				s.T.Errorf("a submission neither was acknowledged nor failed clearly: %v", j.submitted)
			}
			continue
		}
		acknowledged++
		if a := byName[j.title]; a.ID != j.id || a.State != j.state {
			s.T.Errorf("%s (%s) should have %s: %+v\n%v", j.title, j.id, j.state, a, j.submitted)
		} else if wrong := j.wrong(s, j); wrong != "" {
			s.T.Errorf("%s (%s): %s\n%v", j.title, j.id, wrong, s.Run("app", "logs", j.id))
		}
	}
	if acknowledged < len(jobs)/2 {
		s.T.Errorf("only %d of %d submissions were acknowledged", acknowledged, len(jobs))
	}
	return acknowledged
}

// containerProcesses returns the environment of each process in one of the site's containers.
func (s *site) containerProcesses() map[int]map[string]string {
	found := map[int]map[string]string{}
	for pid := range cluster.ProcessesMentioning("BOBBIN_HOST=" + s.subnet) {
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

// watchBookings adds up what really runs on each node, trusting no daemon. It returns the cgroups that it saw.
func (s *site) watchBookings(ctx context.Context) map[string]bool {
	cgroups, busiest := map[string]bool{}, 0
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		counted, cores, memory := map[string]bool{}, map[string]int{}, map[string]int{}
		// Those that are still alive after the search were all alive at its end.
		for pid, env := range s.containerProcesses() {
			memberships, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
			if container, node := env["BOBBIN_CONTAINER"], env["BOBBIN_NODE"]; cluster.Alive(pid) && !counted[container] {
				counted[container] = true
				cores[node] += must(strconv.Atoi(env["BOBBIN_CORES"]))
				memory[node] += must(strconv.Atoi(env["BOBBIN_MEMORY_MIB"]))
			}
			for line := range strings.Lines(string(memberships)) {
				if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); strings.Contains(fields[2], "/bobbin") {
					cgroups[filepath.Join("/sys/fs/cgroup", fields[1], fields[2])] = true
				}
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
	return cgroups
}

func (s *site) checkNothingIsLeft(cgroups map[string]bool) {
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
		for _, m := range s.nodes {
			_ = filepath.WalkDir(m.disk, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && (strings.Contains(entry.Name(), "application_") || strings.Contains(entry.Name(), "container_")) {
					left = append(left, path)
				}
				return nil
			})
		}
		return len(left) == 0
	})
	// A keeper may keep empty cgroups to use again, until it stops.
	for _, m := range s.nodes {
		for _, d := range slices.Backward(m.daemons) {
			d.stop()
		}
	}
	for path := range cgroups {
		if _, err := os.Stat(path); err == nil {
			left = append(left, path)
		}
	}
}
