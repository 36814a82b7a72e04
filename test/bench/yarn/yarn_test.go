// Package yarn_test runs the same clients on bobbin and on Hadoop's YARN. With spark-submit on PATH:
//
//	mvn -f test/bench/yarn dependency:copy-dependencies -DoutputDirectory=/tmp/yarn-jars
//	BOBBIN_TEST_YARN_JARS=/tmp/yarn-jars go test ./test/bench/yarn -bench . -benchtime 1x
package yarn_test

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	diff "github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// system is a cluster of two nodes, each with 8 cores and 8 GiB, as its clients see it.
type system struct {
	name string
	env  []string
	// conf is its HADOOP_CONF_DIR, and pids its daemons.
	conf string
	pids []int
}

func startBobbin(b *testing.B, managers string) (system, *cluster.Cluster) {
	c := cluster.Start(b, "--managers", managers, "--nodes", "2", "--cores", "8", "--memory", "8g")
	template := c.Command()
	cmd := exec.Command("bash", "-c", `eval "$("$0" env --class-data=wait)" && env -0`, template.Path)
	cmd.Env = append(template.Env, "XDG_CACHE_HOME="+must(os.UserCacheDir()))
	s := system{name: "bobbin", env: strings.FieldsFunc(string(must(cmd.Output())), func(c rune) bool { return c == 0 })}
	s.conf = s.variable("HADOOP_CONF_DIR")
	for _, daemon := range []string{"rm-1", "agent-1", "keeper-1", "shuffle-1", "agent-2", "keeper-2", "shuffle-2"} {
		s.pids = append(s.pids, c.PID(daemon))
	}
	return s, c
}

func (s system) variable(name string) string {
	at := slices.IndexFunc(s.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return s.env[at][len(name)+1:]
}

func compile(b *testing.B) (classPath string) {
	dir := b.TempDir()
	cluster.Launch(b, exec.Command("javac", "-proc:none", "-cp", hadoopJars(b), "-d", dir, cluster.Root("test/bench/yarn/Conformance.java"))).Wait().Expect(0)
	return dir + ":" + hadoopJars(b)
}

func (s system) conformance(classPath, what string) *exec.Cmd {
	// For each container Hadoop's client looks up its node's name, which for a loopback address would time the DNS server.
	hosts := filepath.Join(s.conf, "hosts")
	must(0, os.WriteFile(hosts, []byte("127.0.0.1 localhost "+must(os.Hostname())+"\n"), 0o600))
	cmd := exec.Command("java", "-XX:TieredStopAtLevel=1", "-Djdk.net.hosts.file="+hosts, "-cp", s.conf+":"+classPath, "Conformance", what)
	cmd.Env = s.env
	return cmd
}

func seconds(p *cluster.Process) (s float64) {
	must(fmt.Sscanf(p.Await(`seconds \S+\n`), "seconds %f", &s))
	p.Wait().Expect(0)
	return s
}

func BenchmarkConformance(b *testing.B) {
	classPath := compile(b)
	bobbin, _ := startBobbin(b, "1")
	var seen []string
	for _, s := range []system{bobbin, startHadoop(b, nil).system} {
		seen = append(seen, cluster.Launch(b, s.conformance(classPath, "behaviour")).Wait().Expect(0).Stdout)
	}
	if difference := diff.Diff(seen[0], seen[1]); difference != "" {
		b.Fatalf("-bobbin +yarn:\n%s", difference)
	}
	b.ReportMetric(float64(strings.Count(seen[0], "\n")), "same-observations")
}

func BenchmarkContainers(b *testing.B) {
	classPath := compile(b)
	for name, start := range map[string]func(*testing.B) system{
		"bobbin": func(b *testing.B) system { s, _ := startBobbin(b, "1"); return s },
		"yarn":   func(b *testing.B) system { return startHadoop(b, nil).system },
		"yarn-50ms-heartbeat": func(b *testing.B) system {
			return startHadoop(b, site{"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "50"}).system
		},
	} {
		b.Run(name, func(b *testing.B) {
			s, idle := start(b), 0.0
			time.Sleep(2 * time.Second)
			for _, pid := range s.pids {
				idle += cluster.MemoryMiB(pid, "VmRSS")
			}
			b.ReportMetric(idle, "idle-MiB")
			b.ReportMetric(seconds(cluster.Launch(b, s.conformance(classPath, "containers"))), "s/500-containers")
		})
	}
}

func BenchmarkFailover(b *testing.B) {
	classPath := compile(b)
	measure := func(s system, killLeader func()) {
		cmd := s.conformance(classPath, "failover")
		input := must(cmd.StdinPipe())
		client := cluster.Launch(b, cmd)
		client.Await("connected")
		killLeader()
		must(io.WriteString(input, "\n"))
		b.ReportMetric(seconds(client), "s-"+s.name)
	}
	bobbin, c := startBobbin(b, "3")
	var status struct{ Leader string }
	c.JSON(&status, "admin", "status")
	measure(bobbin, func() { c.Signal(status.Leader, syscall.SIGKILL) })
	yarn := startHadoopPair(b)
	measure(yarn.system, func() { yarn.managers[0].Signal(syscall.SIGKILL) })
}

func BenchmarkRevenue(b *testing.B) {
	yarn := startHadoop(b, nil).system
	bobbin, _ := startBobbin(b, "1")
	// This YARN has no shuffle service and no staging area of ours. All else that `bobbin env` sets helps it too.
	tuned, dir := yarn, b.TempDir()
	for _, name := range []string{"spark-defaults.conf", "spark-env.sh"} {
		text := must(os.ReadFile(filepath.Join(bobbin.variable("SPARK_CONF_DIR"), name)))
		text = regexp.MustCompile(`(?m)^(spark.shuffle.service|spark.yarn.stagingDir|spark.eventLog|export HADOOP_CONF_DIR).*$`).ReplaceAll(text, nil)
		must(0, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	tuned.name, tuned.env = "yarn-with-bobbin-settings", append(slices.Clone(yarn.env), "SPARK_CONF_DIR="+dir)
	staging := "spark.yarn.stagingDir=file://" + b.TempDir()
	for _, mode := range []string{"client", "cluster"} {
		for _, s := range []system{bobbin, yarn, tuned} {
			b.Run(mode+"/"+s.name, func(b *testing.B) {
				args := []string{"--master", "yarn", "--deploy-mode", mode}
				if s.name != bobbin.name {
					args = append(args, "--conf", staging)
				}
				for b.Loop() {
					cmd := exec.Command("spark-submit", append(args, cluster.Root("examples/revenue/revenue_job.py"), cluster.Root("examples/revenue/orders.csv"))...)
					cmd.Env = s.env
					result := cluster.Launch(b, cmd).Wait().Expect(0)
					if !regexp.MustCompile(`150\.75|final status: SUCCEEDED`).MatchString(cmp.Or(result.Stdout, result.Stderr)) {
						b.Fatal(result)
					}
				}
			})
		}
	}
}
