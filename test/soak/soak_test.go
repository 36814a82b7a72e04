// Package soak_test runs native, `run` and Apache Spark jobs under faults, and fails if a result is wrong or if anything
// keeps growing. It uses test/chaos's site and faults, so it needs root, and it needs Java, and spark-submit on PATH.
//
//	go test ./test/soak -v -timeout 0 -length 1h
//	go test ./test/soak -v -timeout 0 -length 10m -every 3s    # about as many jobs
//
// A restart hides a leak. So the survivors, some daemons of each kind, are paused and cut off but never killed, while
// their neighbours are. After a warm-up, a fifth of the run, the leader is spared too. Retention is short enough to be
// reached in the warm-up, and the jobs bring new files so that it is.
//
// The rest of the run is cut in three: start, middle and end. A figure is the first decile of its samples there, since
// work makes peaks and a leak raises the floor. It has levelled off if the end is within its slack of the start or
// the middle. The leader's figures count only its longest term, which must last a third of the run.
package soak_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/test/chaos"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

var (
	length = flag.Duration("length", 0, "how long to soak; the test is skipped without it")
	every  = flag.Duration("every", 20*time.Second, "how often to submit each kind of job but Spark's")
	seed   = flag.Uint64("seed", 1, "fixes the faults")
)

var retention = []string{"rm.keepApplications=30", "rm.keepFor=2min", "rm.blobSpace=128m", "agent.cache.size=128m", "etcd.quota=8m"}

var survivors = []string{
	"rm on rm-1", "agent on node-1", "keeper on node-1", "shuffle on node-1", "keeper on node-2", "shuffle on node-2", "agent on node-3",
}

// Only one node's disk is ever filled, since that empties its cache.
const filledNode = "node-3"

func TestMain(m *testing.M) {
	cluster.Patience = 8 * time.Minute
	chaos.Main(m)
}

func TestEverythingLevelsOff(t *testing.T) {
	if *length == 0 {
		t.Skip("takes an hour: run it with -v -timeout 0 -length 1h")
	}
	must.Get(exec.LookPath("spark-submit"))
	s := chaos.Start(t, false, append(retention, "rm.nodeTimeout=5s")...)
	// The developer's cache, so that Spark's class-data archive is built only once.
	s.Env = append(s.Env, "XDG_CACHE_HOME="+must.Get(os.UserCacheDir()))
	all, watch := streams(s), newWatch(s)
	ctx, cancel := context.WithTimeout(t.Context(), *length)
	defer cancel()

	var background sync.WaitGroup
	background.Go(func() { s.WatchBookings(ctx, 3*time.Second) })
	background.Go(func() { watch.run(ctx) })
	for _, stream := range all {
		background.Go(func() { stream.run(ctx, s) })
	}
	faults := s.Inflict(ctx, chaos.Plan{Seed: *seed, Faults: math.MaxInt, AtOnce: 1, Gap: 15 * time.Second, Spare: func(f chaos.Fault) bool {
		if f.Machine.Name == watch.leader() && watch.warm() {
			return true
		}
		if f.Kind == "fill" {
			return f.Machine.Name != filledNode && f.Machine.Name != "rm-2"
		}
		return (f.Kind == "kill" || f.Kind == "stop") && slices.Contains(survivors, f.Daemon.Name)
	}})
	background.Wait()

	watch.report()
	var results []string
	for _, stream := range all {
		results = append(results, fmt.Sprintf("%s %d of %d", stream.kind.Name, stream.right, stream.submitted))
		if stream.right <= stream.submitted/2 {
			t.Errorf("too few jobs of the kind %s ran", stream.kind.Name)
		}
	}
	fmt.Printf("\nOver %v, with retention short enough to be reached: %s.\nFaults: %s.\nJobs with the right result: %s.\n\n",
		*length, strings.Join(retention, ", "), strings.Trim(fmt.Sprint(faults), "map[]"), strings.Join(results, ", "))
	s.AwaitHealth()
	s.CheckNothingIsLeft()
}

// stream submits one kind of job, one at a time.
type stream struct {
	kind             chaos.JobKind
	delay, every     time.Duration
	submitted, right int
}

func streams(s *chaos.Site) (all []*stream) {
	for _, kind := range s.JobKinds() {
		all = append(all, &stream{kind: kind, every: *every})
	}
	add := func(name string, every time.Duration, right func(printed string) bool, command string, args ...string) {
		all = append(all, &stream{every: every, kind: chaos.JobKind{
			Name: name, State: "SUCCEEDED", Command: command, Args: args,
			Right: func(j chaos.Job) (bool, string) { return right(j.Submitted.Stdout), j.Submitted.Stdout },
		}})
	}
	const tasks = 300
	add("many-tasks", *every, func(printed string) bool { return chaos.EachTaskRan(printed, tasks) },
		"run", "--tasks", strconv.Itoa(tasks), "--", "printenv", "BOBBIN_TASK")

	orders := cluster.Root("examples/revenue/orders.csv")
	add("revenue", *every, hasRevenue, "submit", "--deploy-mode", "cluster", cluster.Job(s.T, "examples/revenue"), orders)
	for _, mode := range []string{"client", "cluster"} {
		add("spark-"+mode, 5*time.Minute, hasRevenue, "submit", "--deploy-mode", mode, "--spark-on-nodes", "--class-data", "wait",
			"--conf", "spark.dynamicAllocation.maxExecutors=1",
			"--conf", "spark.driver.extraJavaOptions=-XX:TieredStopAtLevel=1", "--conf", "spark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1",
			cluster.Root("examples/revenue/revenue_job.py"), orders)
	}
	// So that the two take turns.
	all[len(all)-1].delay = 150 * time.Second
	return all
}

func hasRevenue(printed string) bool {
	table := strings.ReplaceAll(printed, " ", "")
	rows := strings.Count(table, "|101|150.75|\n") + strings.Count(table, "|102|80.0|\n") + strings.Count(table, "|103|60.0|\n")
	// A second attempt prints the table again.
	return rows > 0 && rows == 3*strings.Count(table, "|customer_id|revenue|\n") && rows == strings.Count(table, "\n|1")
}

func (st *stream) run(ctx context.Context, s *chaos.Site) {
	file, content := filepath.Join(s.Dir, st.kind.Name+".bin"), make([]byte, 1<<20)
	for next := time.Now().Add(st.delay); pause.For(ctx, time.Until(next)); st.submitted++ {
		next = time.Now().Add(st.every)
		must.Get(rand.Read(content))
		must.Do(os.WriteFile(file, content, 0o600))
		job := s.Submit(st.kind, st.submitted, "--files", file)
		if err := check(s, job); err != nil {
			s.T.Errorf("%s: %v\n%v", time.Now().Format(time.TimeOnly), err, s.Run("app", "logs", job.ID))
		} else if job.ID != "" {
			st.right++
		}
	}
}

// check allows for a fault that hides the result for a while. It must be done before the application is forgotten.
func check(s *chaos.Site, job chaos.Job) (err error) {
	for range 10 {
		var listed []cluster.Application
		if err = json.Unmarshal([]byte(s.Run("app", "list", "--output", "json").Stdout), &listed); err == nil {
			err = job.Check(listed)
		}
		if err == nil {
			break
		}
		time.Sleep(3 * time.Second)
	}
	return err
}
