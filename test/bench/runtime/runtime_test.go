// Package runtime measures the driver and executors on a real local cluster, and Spark's beside them.
//
//	SPARK_HOME=... go test ./test/bench/runtime -bench . -benchtime 1x
package runtime

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestMain(m *testing.M) {
	cluster.Patience = 10 * time.Minute
	cluster.Main(m)
}

// figures returns the number at the end of each line of output that starts with one of the words.
func figures(b *testing.B, output string, words ...string) (all []float64) {
	b.Helper()
	for line := range strings.Lines(output) {
		if fields := strings.Fields(line); len(fields) == 2 && slices.Contains(words, fields[0]) {
			figure, err := strconv.ParseFloat(fields[1], 64)
			if err != nil {
				b.Fatal(err)
			}
			all = append(all, figure)
		}
	}
	return all
}

func submit(b *testing.B, nodes, flags string, steps ...string) string {
	b.Helper()
	c := cluster.Start(b, strings.Fields("--memory 64g "+nodes)...)
	c.Dir = b.TempDir()
	defer c.Stop()
	return c.Must(slices.Concat(strings.Fields("submit "+flags), []string{cluster.Job(b, "test/jobs/tasks")}, steps)...).Stdout
}

func reportEmpty(b *testing.B, seconds []float64, tasks float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(tasks/seconds[1], "tasks/s")
	b.ReportMetric(1000*seconds[2], "ms/one-task-job")
}

// BenchmarkEmptyTasks has 2 executor processes of 2 slots. Each system warms up first, and its median counts.
func BenchmarkEmptyTasks(b *testing.B) {
	b.Run("bobbin", func(b *testing.B) {
		out := submit(b, "--nodes 2 --cores 2", "--num-executors 2 --executor-cores 2",
			"meet tasks=4", "empty tasks=10000", "empty tasks=10000 times=21", "empty tasks=1 times=1001")
		reportEmpty(b, figures(b, out, "empty"), 10000)
	})
	b.Run("spark", func(b *testing.B) {
		reportEmpty(b, figures(b, runSpark(b, "10000,2", "10000,3", "1,301"), "empty"), 10000)
	})
}

// runSpark gives Spark its best settings for short tasks.
func runSpark(b *testing.B, args ...string) string {
	b.Helper()
	home, dir := os.Getenv("SPARK_HOME"), b.TempDir()
	if home == "" {
		b.Skip("set SPARK_HOME to compare with Spark; javac is needed too")
	}
	run := func(name string, args ...string) string {
		cmd := exec.CommandContext(b.Context(), name, args...)
		cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_SCALA_VERSION=2.13", "SPARK_CONF_DIR="+dir, "SPARK_LOCAL_DIRS="+dir)
		cmd.Dir = dir
		return cluster.Launch(b, cmd).Wait().Expect(0).Stdout
	}
	const options = "-XX:TieredStopAtLevel=1 -XX:+UseParallelGC"
	quiet := "rootLogger.level=warn\nrootLogger.appenderRef.e.ref=e\nappender.e.type=Console\nappender.e.name=e\nappender.e.target=SYSTEM_ERR\n"
	if err := os.WriteFile(filepath.Join(dir, "log4j2.properties"), []byte(quiet), 0o600); err != nil {
		b.Fatal(err)
	}
	run("javac", "-proc:none", "-cp", filepath.Join(home, "jars", "*"), "-d", "classes", cluster.Root("test/bench/runtime/Tasks.java"))
	run("jar", "cf", "tasks.jar", "-C", "classes", ".")
	// A local cluster keeps its executors' folders in Spark's home, so it gets a home of its own.
	for _, folder := range []string{"bin", "jars"} {
		if err := os.Symlink(filepath.Join(home, folder), filepath.Join(dir, folder)); err != nil {
			b.Fatal(err)
		}
	}
	b.Setenv("SPARK_HOME", dir)
	return run(filepath.Join(dir, "bin", "spark-submit"), append([]string{
		"--master", "local-cluster[2,2,1024]", "--class", "Tasks", "--driver-java-options", options,
		"--conf", "spark.executor.extraJavaOptions=" + options, "--conf", "spark.ui.enabled=false", "--conf", "spark.locality.wait=0",
		"--conf", "spark.scheduler.minRegisteredResourcesRatio=1", "--conf", "spark.cores.max=4", "tasks.jar",
	}, args...)...)
}

// BenchmarkDriverMemory runs the driver in a container of spark.driver.memory=1g, and reports its peak resident size.
func BenchmarkDriverMemory(b *testing.B) {
	for name, steps := range map[string][]string{
		"million-tasks":       {"empty tasks=1000000"},
		"10000x10000-shuffle": {"wide tasks=10000 partitions=10000", "empty"},
	} {
		b.Run(name, func(b *testing.B) {
			out := submit(b, "--nodes 2 --cores 3", "--deploy-mode cluster --driver-memory 1g --num-executors 2 --executor-cores 2", append(steps, "peak")...)
			got := figures(b, out, "empty", "peak")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(got[0], "s")
			b.ReportMetric(got[1]/(1<<20), "driver-MiB")
		})
	}
}

// BenchmarkWaves runs 1,000 tasks of 200 ms on 40 slots, which would ideally take 25 waves.
func BenchmarkWaves(b *testing.B) {
	out := submit(b, "--nodes 2 --cores 20", "--num-executors 10 --executor-cores 4", "meet tasks=40", "empty tasks=1000 ms=200")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(figures(b, out, "empty")[0]/5-1), "%-over-ideal")
}

// BenchmarkSpeculation runs 40 tasks of 1 s on 8 nodes of one slot, of which one is 30 times slower.
func BenchmarkSpeculation(b *testing.B) {
	seconds := map[bool]float64{}
	for _, on := range []bool{false, true} {
		flags := fmt.Sprint("--num-executors 8 --conf spark.speculation=", on)
		seconds[on] = figures(b, submit(b, "--nodes 8 --cores 1", flags, "meet tasks=8", "empty tasks=40 ms=1000 slow=node-3"), "empty")[0]
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds[false], "s-without")
	b.ReportMetric(seconds[true], "s-with")
	b.ReportMetric(seconds[false]/seconds[true], "x")
}
