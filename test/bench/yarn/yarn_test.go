// Package yarn_test runs the same clients on bobbin and on Hadoop's YARN.
//
// YARN is 3.4.2 with the capacity scheduler, each daemon in a process of its own, with no authentication, encryption or
// native library, and logging only warnings. Each system has a manager and two nodes of 8 cores and 8 GiB. First, a program on Hadoop's client libraries must
// observe the same on both. YARN's best settings are 50 ms heartbeats, many grants in each, no container monitor and
// kept connections.
//
// The revenue job is timed from spark-submit's start to its end, on Spark 4.1: the median of 3 runs, or one run where
// YARN is as it comes. "The same settings" are those of `bobbin env`, with files in place of bobbin's staging area and
// event store, and no shuffle service. Both then use the class-data archive, which is built beforehand. Nearly all of
// that time is Spark's JVMs warming up.
//
// Containers are timed from the first ask to the last exit, in the better of 2 runs, or one where YARN is as it comes.
//
// MapReduce and Flink run on YARN with its best settings and its mapreduce_shuffle. Both systems get the same job settings, with
// files on local disk, polls every 100 ms and JVMs tuned to start quickly. A job is timed from its command's start until the manager
// says that it has succeeded, and its output is checked. The two take turns: terasort and Flink have the median of 3 runs, and the
// 200 maps have one.
//
// Segments are fetched with Hadoop's classes, over kept connections and from the page cache. YARN's
// ShuffleHandler runs in a JVM of its own that has warmed up for 30 s. Each figure is the best of 3 rounds of 2 s, taken in turns.
package yarn_test

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/bench/peers"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() != "" {
		if os.Getenv(hadoop.Variable) == "" {
			log.Fatalf("set %s; see test/hadoop/install.sh", hadoop.Variable)
		}
		// The benchmarks themselves have no network to install from.
		testing.Benchmark(func(b *testing.B) { b.Skip(peers.Python(b), peers.YARNJars(b)) })
	}
	hadoop.Main(m)
}

// system is a cluster as its clients see it.
type system struct {
	env, javaOptions []string
	// conf is its HADOOP_CONF_DIR, and pids its daemons.
	conf string
	pids []int
	// rest is the URL of its REST API, which web can call.
	rest string
	web  *http.Client
}

func withSpark(b *testing.B, env []string) []string {
	return append(env, "PATH="+filepath.Dir(peers.Python(b))+":"+os.Getenv("PATH"), "SPARK_HOME="+peers.SparkHome(b))
}

func startBobbin(b *testing.B, managers string) *cluster.Cluster {
	return cluster.Start(b, "--managers", managers, "--nodes", "2", "--cores", "8", "--memory", "8g")
}

// bobbinEnv returns the cluster as it is after `eval "$(bobbin env FLAGS)"`.
func bobbinEnv(b *testing.B, c *cluster.Cluster, flags ...string) system {
	template := c.Command()
	cmd := exec.Command("bash", append([]string{"-c", `exports=$("$0" env "$@") && eval "$exports" && env -0`, template.Path}, flags...)...)
	cmd.Env, cmd.Stderr = append(withSpark(b, template.Env), "XDG_CACHE_HOME="+must.Get(os.UserCacheDir())), os.Stderr
	s := system{env: strings.FieldsFunc(string(must.Get(cmd.Output())), func(c rune) bool { return c == 0 })}
	s.conf = s.variable("HADOOP_CONF_DIR")
	for _, daemon := range []string{"rm-1", "agent-1", "keeper-1", "shuffle-1", "agent-2", "keeper-2", "shuffle-2"} {
		s.pids = append(s.pids, c.PID(daemon))
	}
	profile, roots := must.Get(client.ReadProfile(c.Profile)), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(profile.CA))
	s.rest = "https://user:" + profile.Token + "@" + profile.Managers[0]
	s.web = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}}}
	return s
}

func (s system) variable(name string) string {
	at := slices.IndexFunc(s.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return s.env[at][len(name)+1:]
}

func (s system) idleMemory() figure.Amount {
	time.Sleep(2 * time.Second) // For it to become idle.
	total := 0.0
	for _, pid := range s.pids {
		total += cluster.MemoryMiB(pid, "VmRSS")
	}
	return figure.Memory(total)
}

func compile(b *testing.B) (classPath string) {
	dir := b.TempDir()
	logOnlyWarnings(dir)
	cluster.Launch(b, exec.Command("javac", "-proc:none", "-cp", hadoopJars(b), "-d", dir, cluster.Root("test/bench/yarn/Conformance.java"))).Wait().Expect(0)
	return dir + ":" + hadoopJars(b)
}

func (s system) java(classPath string, classAndArgs ...string) *exec.Cmd {
	cmd := exec.Command("java", slices.Concat(s.javaOptions, []string{"-XX:TieredStopAtLevel=1", "-cp", s.conf + ":" + classPath}, classAndArgs)...)
	cmd.Env = s.env
	return cmd
}

// took returns the time that Conformance printed.
func took(p *cluster.Process) (d time.Duration) {
	must.Get(fmt.Sscanf(p.Await(`nanoseconds \d+\n`), "nanoseconds %d", &d))
	p.Wait().Expect(0)
	return d
}

func BenchmarkContainers(b *testing.B) {
	classPath := compile(b)
	observe := func(s system) string {
		return cluster.Launch(b, s.java(classPath, "Conformance", "behaviour")).Wait().Expect(0).Stdout
	}
	containers := func(s system) time.Duration {
		return took(cluster.Launch(b, s.java(classPath, "Conformance", "containers")))
	}

	bobbin := bobbinEnv(b, startBobbin(b, "1"), "--class-data=off")
	idle, observed := bobbin.idleMemory(), observe(bobbin)
	row := figure.Row{Feature: "Short containers", Via: figure.YARN, Size: "500 of `true`", Bobbin: figure.Time(min(containers(bobbin), containers(bobbin)))}
	b.Run("as-it-comes", func(b *testing.B) {
		yarn := startYARN(b, nil).system
		figure.Row{Feature: "Idle memory of all daemons", Via: figure.YARN, Size: "2 nodes", Bobbin: idle, Peer: "YARN", Theirs: yarn.idleMemory()}.Report()
		if difference := cmp.Diff(observed, observe(yarn)); difference != "" {
			b.Fatalf("-bobbin +yarn:\n%s", difference)
		}
		row.Peer, row.Theirs = "YARN as it comes", figure.Time(containers(yarn))
		row.Report()
	})
	b.Run("best", func(b *testing.B) {
		yarn := startYARN(b, bestSettings).system
		row.Peer, row.Theirs = "YARN with its best settings", figure.Time(min(containers(yarn), containers(yarn)))
		row.Report()
	})
}

func BenchmarkFailover(b *testing.B) {
	classPath := compile(b)
	measure := func(s system, killLeader func()) figure.Amount {
		cmd := s.java(classPath, "Conformance", "failover")
		input := must.Get(cmd.StdinPipe())
		caller := cluster.Launch(b, cmd)
		caller.Await("connected")
		killLeader()
		must.Get(io.WriteString(input, "\n"))
		return figure.Time(took(caller))
	}
	c := startBobbin(b, "3")
	var status struct{ Leader string }
	c.JSON(&status, "admin", "status")
	ours := measure(bobbinEnv(b, c, "--class-data=off"), func() { c.Signal(status.Leader, syscall.SIGKILL) })
	yarn := startYARNPair(b)
	figure.Row{
		Feature: "From killing the leader to a client's next answer", Via: figure.YARN, Bobbin: ours,
		Peer: "YARN with ZooKeeper", Theirs: measure(yarn.system, func() { yarn.managers[0].Signal(syscall.SIGKILL) }),
	}.Report()
}
