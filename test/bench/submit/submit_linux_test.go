// Package submit_test measures a small job from the command's start to its end, and what idle daemons hold.
// With SPARK_HOME set, it measures Spark's standalone cluster in the same run.
//
//	go test ./test/bench/submit -bench . -benchtime 7x
package submit_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin/bobbin/test/cluster"
)

const orders = "examples/revenue/orders.csv"

func TestMain(m *testing.M) { cluster.Main(m) }

// timeJob reports the median and the slowest of the runs.
func timeJob(b *testing.B, run func() cluster.Result) {
	b.Helper()
	var took []float64
	for b.Loop() {
		began := time.Now()
		result := run()
		took = append(took, time.Since(began).Seconds()*1000)
		if !strings.Contains(result.Stdout, "revenue|") {
			b.Fatalf("no table was shown\n%v", result)
		}
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2], "median-ms")
	b.ReportMetric(took[len(took)-1], "max-ms")
}

func reportResident(b *testing.B, name string, pids ...int) {
	b.Helper()
	var resident, proportional uint64
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			b.Fatal(err)
		}
		memory, err := process.ProcSMapsRollup()
		if err != nil {
			b.Fatal(err)
		}
		resident, proportional = resident+memory.Rss, proportional+memory.Pss
	}
	b.ReportMetric(float64(resident)/(1<<20), name+"-RSS-MiB")
	b.ReportMetric(float64(proportional)/(1<<20), name+"-PSS-MiB")
}

// BenchmarkRunningCluster includes the first run, which uploads the job and has the nodes fetch it.
func BenchmarkRunningCluster(b *testing.B) {
	for _, mode := range []string{"client", "cluster"} {
		b.Run(mode, func(b *testing.B) {
			c, job := cluster.Start(b), cluster.Job(b, "examples/revenue")
			timeJob(b, func() cluster.Result { return c.Must("submit", "--deploy-mode", mode, job, orders) })
		})
	}
}

func BenchmarkThrowawayCluster(b *testing.B) {
	for _, mode := range []string{"client", "cluster"} {
		b.Run(mode, func(b *testing.B) {
			shell, job := cluster.NewShell(b), cluster.Job(b, "examples/revenue")
			timeJob(b, func() cluster.Result { return shell.Must("submit", "--deploy-mode", mode, job, orders) })
		})
	}
}

// settle is how long daemons are left alone before they count as idle.
const settle = 5 * time.Second

func BenchmarkIdleMemory(b *testing.B) {
	c, job := cluster.Start(b, "--nodes", "1"), cluster.Job(b, "examples/revenue")
	for b.Loop() {
		c.Must("submit", "--deploy-mode", "cluster", job, orders)
	}
	time.Sleep(settle)
	b.ReportMetric(0, "ns/op")
	reportResident(b, "rm", c.PID("rm-1"))
	reportResident(b, "node", c.PID("agent-1"), c.PID("keeper-1"), c.PID("shuffle-1"))
}

// BenchmarkSpark runs the job on a master and two workers of two cores.
func BenchmarkSpark(b *testing.B) {
	home, dir := os.Getenv("SPARK_HOME"), b.TempDir()
	if home == "" {
		b.Skip("set SPARK_HOME to measure Spark")
	}
	// A short job gains nothing from the optimising compiler, and starts sooner with the simplest collector.
	const quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	spark := func(program string, args ...string) *cluster.Process {
		cmd := exec.Command(filepath.Join(home, "bin", program), args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+dir,
			fmt.Sprintf("SPARK_DAEMON_JAVA_OPTS=%s -Dspark.shuffle.service.port=%d", quickJVM, freePort(b)))
		return cluster.Launch(b, cmd)
	}
	const deploy = "org.apache.spark.deploy."
	master := spark("spark-class", deploy+"master.Master", "--host", "127.0.0.1", "--port", fmt.Sprint(freePort(b)), "--webui-port", "0")
	url := master.Await(`spark://127.0.0.1:\d+`)
	var worker *cluster.Process
	for range 2 {
		worker = spark("spark-class", deploy+"worker.Worker", "--cores", "2", "--memory", "4g", "--work-dir", b.TempDir(), "--webui-port", "0", url)
		worker.Await("Successfully registered")
	}
	shuffle := spark("spark-class", deploy+"ExternalShuffleService")
	shuffle.Await("Starting shuffle service")

	timeJob(b, func() cluster.Result {
		return spark("spark-submit", "--master", url, "--total-executor-cores", "2", "--executor-cores", "2", "--driver-java-options", quickJVM,
			"--conf", "spark.executor.extraJavaOptions="+quickJVM, "--conf", "spark.ui.enabled=false", "--conf", "spark.sql.shuffle.partitions=2",
			cluster.Root("test/bench/submit/revenue.py"), cluster.Root(orders)).Wait().Expect(0)
	})
	time.Sleep(settle)
	reportResident(b, "master", master.PID())
	reportResident(b, "node", worker.PID(), shuffle.PID())
}

func freePort(b *testing.B) int {
	b.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
