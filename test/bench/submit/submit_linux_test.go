// Package submit measures a small job from the command's start to its end, and what idle daemons hold.
//
// The job is examples/revenue, on its six rows. Each time is the median of 7 runs, or of 3 with Spark or a build.
// Spark's standalone master and two workers are already running. It runs the job in PySpark, tuned for short work: C1 only,
// the serial collector, no UI, one executor and 2 shuffle partitions.
//
// On the native engine the same PySpark job is set beside its Python alone, which only imports PySpark's client and exits.
// The two take turns, after one run of each.
//
// Memory is resident memory, 5 s after those jobs. A daemon of bobbin's that goes quiet returns its freed heap and unmaps
// the clean pages of its binary, so one at work is larger.
package submit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/bench/peers"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const (
	orders = "examples/revenue/orders.csv"
	script = "examples/revenue/revenue_job.py"
	query  = "SELECT customer_id, sum(amount) AS revenue FROM orders WHERE status = 'paid' GROUP BY 1"
)

var modes = []string{"client", "cluster"}

func TestMain(m *testing.M) { cluster.Main(m) }

func timeJob(b *testing.B, runs int, run func() cluster.Result) figure.Amount {
	b.Helper()
	return figure.Time(timeRuns(b, runs, run))
}

func timeRuns(b *testing.B, runs int, run func() cluster.Result) time.Duration {
	b.Helper()
	return figure.Median(runs, func() {
		if result := run(); !strings.Contains(result.Stdout, "150.75") {
			b.Fatalf("the sums were not shown\n%v", result)
		}
	})
}

// idle returns what a manager's processes and a node's hold, once they have been left alone.
func idle(manager int, node ...int) (ofManager, ofNode figure.Amount) {
	time.Sleep(5 * time.Second)
	sum := 0.0
	for _, pid := range node {
		sum += cluster.MemoryMiB(pid, "VmRSS")
	}
	return figure.Memory(cluster.MemoryMiB(manager, "VmRSS")), figure.Memory(sum)
}

func BenchmarkSubmit(b *testing.B) {
	const spark = "Spark standalone"
	sparkJob, sparkManager, sparkNode := measureSpark(b)
	c, job := cluster.Start(b), cluster.Job(b, "examples/revenue")
	report := func(feature string, runs int, shell cluster.Shell, args ...string) {
		took := timeJob(b, runs, func() cluster.Result { return shell.Must(append(append([]string{"submit"}, args...), orders)...) })
		figure.Row{Feature: feature, Via: figure.CLI, Size: "6 rows", Bobbin: took, Peer: spark, Theirs: sparkJob}.Report()
	}
	report("A job's first submit, with its upload", 1, c.Shell, job)
	report("Submit to result, client mode", 7, c.Shell, job)
	report("Submit to result, cluster mode", 7, c.Shell, "--deploy-mode", "cluster", job)
	report("The same, with a throwaway cluster's start and end", 7, cluster.NewShell(b), job)
	report("The same from source, with Go's cache warm", 3, c.Shell, "./examples/revenue")
	for _, mode := range modes {
		took := timeJob(b, 7, func() cluster.Result { return c.Must("sql", "--deploy-mode", mode, "--table", "orders="+orders, query) })
		figure.Row{Feature: "`bobbin sql`, " + mode + " mode", Via: figure.CLI, Size: "6 rows", Bobbin: took, Peer: spark, Theirs: sparkJob}.Report()
	}
	for _, python := range peers.Clients(b) {
		reportScript(b, c.Shell, python)
	}

	manager, node := idle(c.PID("rm-1"), c.PID("agent-1"), c.PID("keeper-1"), c.PID("shuffle-1"))
	figure.Row{Feature: "Idle manager, with etcd", Bobbin: manager, Peer: spark, Theirs: sparkManager}.Report()
	figure.Row{Feature: "Idle node, with its shuffle service", Bobbin: node, Peer: spark, Theirs: sparkNode}.Report()
}

func reportScript(b *testing.B, shell cluster.Shell, python string) {
	b.Helper()
	// With -c, PySpark would take it for a doctest, and import more.
	imports := filepath.Join(b.TempDir(), "imports.py")
	must.Succeed(b, os.WriteFile(imports, []byte("import pyspark.sql.functions, pyspark.sql.connect.session; print(pyspark.__version__, end='')"), 0o600))
	for _, mode := range modes {
		var (
			version     string
			ours, alone []time.Duration
		)
		for range 1 + 7 {
			alone = append(alone, figure.Median(1, func() { version = cluster.Launch(b, exec.Command(python, imports)).Wait().Expect(0).Stdout }))
			ours = append(ours, timeRuns(b, 1, func() cluster.Result {
				return shell.Must("submit", "--engine", "native", "--deploy-mode", mode, "--conf", "spark.pyspark.python="+python, script, orders)
			}))
		}
		figure.Row{
			Feature: "The native engine, " + mode + " mode", Via: figure.PySpark, Size: "6 rows, client " + version,
			Bobbin: figure.Time(figure.Middle(ours[1:])), Peer: "limit: Python's imports", Theirs: figure.Time(figure.Middle(alone[1:])),
		}.Report()
	}
}

func measureSpark(b *testing.B) (job, manager, node figure.Amount) {
	b.Helper()
	home, python, dir := peers.SparkHome(b), peers.Python(b), b.TempDir()
	// A short job gains nothing from the optimising compiler, and starts sooner with the simplest collector.
	const quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	var started []*cluster.Process
	defer func() {
		for _, process := range started {
			process.Stop()
		}
	}()
	spark := func(program string, args ...string) *cluster.Process {
		cmd := exec.Command(filepath.Join(home, "bin", program), args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "SPARK_HOME="+home, "PYSPARK_PYTHON="+python, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+dir,
			fmt.Sprintf("SPARK_DAEMON_JAVA_OPTS=%s -Dspark.shuffle.service.port=%s", quickJVM, storagetest.FreePorts(b, 1)[0]))
		started = append(started, cluster.Launch(b, cmd))
		return started[len(started)-1]
	}
	const deploy = "org.apache.spark.deploy."
	master := spark("spark-class", deploy+"master.Master", "--host", "127.0.0.1", "--port", storagetest.FreePorts(b, 1)[0], "--webui-port", "0")
	url := master.Await(`spark://127.0.0.1:\d+`)
	var worker *cluster.Process
	for range 2 {
		worker = spark("spark-class", deploy+"worker.Worker", "--cores", "2", "--memory", "4g", "--work-dir", b.TempDir(), "--webui-port", "0", url)
		worker.Await("Successfully registered")
	}
	shuffle := spark("spark-class", deploy+"ExternalShuffleService")
	shuffle.Await("Starting shuffle service")

	job = timeJob(b, 3, func() cluster.Result {
		return spark("spark-submit", "--master", url, "--total-executor-cores", "2", "--executor-cores", "2", "--driver-java-options", quickJVM,
			"--conf", "spark.executor.extraJavaOptions="+quickJVM, "--conf", "spark.ui.enabled=false", "--conf", "spark.sql.shuffle.partitions=2",
			cluster.Root(script), cluster.Root(orders)).Wait().Expect(0)
	})
	manager, node = idle(master.PID(), worker.PID(), shuffle.PID())
	return job, manager, node
}
