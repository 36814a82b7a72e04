package spark_test

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// standIn is a shell that spark-env.sh takes for a driver's JVM. The test makes its calls to the cluster.
type standIn struct {
	*cluster.Process
	user
	input io.Writer
	pid   int
	// env is what Spark would put in its app master's environment.
	env map[string]string
}

func startStandIn(t *testing.T, c *cluster.Cluster, program string) standIn {
	// It ends as spark-class does.
	const sparkClass = `eval "$("$0" env --class-data=off)"; set -a; . "$SPARK_CONF_DIR/spark-env.sh"; set +a
exec sh -c 'echo "pid $$ with $*"; read -r command; eval "$command"' java "$@"`
	cmd := exec.Command("bash", "-c", sparkClass, c.Command().Path, "org.apache.spark.deploy.SparkSubmit", "--num-executors=1", program)
	cmd.Env = append(c.Environ(), "XDG_CACHE_HOME="+t.TempDir())
	d := standIn{user: userOf(t, c.Shell), input: must.Get(cmd.StdinPipe()), env: map[string]string{}}
	d.Process = cluster.Launch(t, cmd)
	words := strings.Fields(d.Await(`pid \d+ with .*\n`))
	d.pid = must.Get(strconv.Atoi(words[1]))
	for _, word := range words {
		if variable, ok := strings.CutPrefix(word, "-Dspark.yarn.appMasterEnv."); ok {
			name, value, _ := strings.Cut(variable, "=")
			d.env[name] = value
		}
	}
	return d
}

func (d standIn) startSession() *master { return d.startMasterWith("sleep 600", d.env) }

// session runs one executor, and stops as Spark's does whatever its program is about to do.
func (d standIn) session(c *cluster.Cluster) string {
	m := d.startSession()
	id, container := yarnwire.ApplicationText(m.id), m.grant()
	m.start(m.node(container), container)
	for range 2 {
		call(m.caller, "finishApplicationMaster", &yarn.Finish{Status: yarn.FinalStatus_FINAL_SUCCEEDED}, new(yarn.Done))
	}
	if app := c.AwaitApp(id, "holds nothing", func(app cluster.Application) bool { return app.Containers == 0 }); app.State != "RUNNING" {
		d.t.Fatalf("while its program runs, the application is %s", app.State)
	}
	return id
}

func wantEnd(t *testing.T, c *cluster.Cluster, id, state string, why ...string) {
	t.Helper()
	if app := c.App(id); app.State != state {
		t.Fatalf("want %s, got %+v", state, app)
	}
	wantText(t, c.Run("app", "why", id).Stdout, why...)
}

func TestAClientModeApplicationEndsAsItsDriverDoes(t *testing.T) {
	t.Parallel()
	all := cluster.Start(t, "--nodes", "1")
	for name, test := range map[string]struct {
		program, command string
		status           int
		state, why       string
	}{
		"succeeds": {"job.py", "exit 0", 0, "SUCCEEDED", ""},
		"raises":   {"job.py", `printf 'Traceback (most recent call last):\nKeyError: 7\n'; exit 1`, 1, "FAILED", "KeyError: 7"},
		"throws":   {"job.jar", `echo 'Exception in thread "main" java.io.EOFException' >&2; exit 1`, 1, "FAILED", "java.io.EOFException"},
		"exits":    {"job.jar", "sleep 5 & exit 3", 3, "FAILED", "exited with status 3"},
		"killed":   {"job.py", "kill -9 $$", 137, "FAILED", "signal 9"},
		// To the process that its caller knows.
		"stopped": {"job.py", "kill $PPID; exec sleep 600", 143, "FAILED", "signal 15"},
	} {
		t.Run(name, func(t *testing.T) {
			c := all.In(t)
			d := startStandIn(t, c, test.program)
			id := d.session(c)
			must.Get(fmt.Fprintln(d.input, test.command))
			d.Wait().Expect(test.status)
			wantEnd(t, c, id, test.state, test.why)
		})
	}
}

func TestOnlyADriversLastSessionWaitsForItEvenThroughARestart(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	c.Must("admin", "queue", "set", "default", "--max-running-apps", "1")
	d := startStandIn(t, c, "job.py")
	first, second := d.session(c), d.session(c)
	wantEnd(t, c, first, "SUCCEEDED")
	c.Crash("rm-1")
	wantEnd(t, c, second, "RUNNING")
	must.Get(fmt.Fprintln(d.input, "exit 3"))
	d.Wait().Expect(3)
	wantEnd(t, c, second, "FAILED", "status 3")
}

func TestAnApplicationDoesNotWaitForEverForAProgramThatStays(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--set", "rm.driverLinger=1ms")
	m := startStandIn(t, c, "job.py").startSession()
	call(m.caller, "finishApplicationMaster", &yarn.Finish{Status: yarn.FinalStatus_FINAL_SUCCEEDED}, new(yarn.Done))
	c.Must("app", "wait", yarnwire.ApplicationText(m.id))
	wantText(t, c.App(yarnwire.ApplicationText(m.id)).Diagnostics, "its program was still running")
}

func TestADriverDiesWithTheProcessThatItsCallerKnows(t *testing.T) {
	t.Parallel()
	d := startStandIn(t, cluster.Shared(t), "job.py")
	must.Get(fmt.Fprintln(d.input, "echo asleep; exec sleep 600"))
	d.Await("asleep")
	d.Signal(syscall.SIGKILL)
	cluster.Eventually(t, "the driver is gone", func() bool { return !cluster.Alive(d.pid) })
}

func TestAPySparkJobThatRaisesInItsSecondSessionFails(t *testing.T) {
	needSpark(t)
	c := cluster.Shared(t)
	job := writeFile(t, t.TempDir(), "job.py", `from pyspark import SparkContext
with SparkContext() as first:
    print("first", first.applicationId)
second = SparkContext()
try:
    raise KeyError("no such customer")
finally:
    second.stop()
`)
	output := sparkSubmit(c.Shell, "--conf", "spark.dynamicAllocation.initialExecutors=0", job).Expect(1).Stdout
	wantEnd(t, c, newest(c.Shell).ID, "FAILED", `job.py", line 6`, "KeyError: 'no such customer'")
	wantEnd(t, c, strings.Fields(output[strings.Index(output, "first application_"):])[1], "SUCCEEDED")
}

func TestAJarThatThrowsFailsThroughSubmit(t *testing.T) {
	needSpark(t)
	c := cluster.Shared(t)
	for _, unmanaged := range []string{"true", "false"} {
		args := []string{"submit", "--class-data=off", "--num-executors=1", "--conf", "spark.yarn.unmanagedAM.enabled=" + unmanaged}
		c.Run(append(append(args, probe(t)...), "throw")...).Expect(1)
		wantEnd(t, c, newest(c.Shell).ID, "FAILED", "IllegalStateException: as asked")
	}
}

func TestABarrierStageRunsOnTheExecutorsThatItsCodeAsksFor(t *testing.T) {
	needSpark(t)
	c := cluster.Shared(t)
	job := writeFile(t, t.TempDir(), "job.py", `from pyspark import SparkConf, SparkContext
with SparkContext(conf=SparkConf().set("spark.executor.instances", 1).set("spark.executor.cores", 2)) as context:
    print("sums", context.range(10, numSlices=2).barrier().mapPartitions(lambda rows: [sum(rows)]).collect())
`)
	wantText(t, sparkSubmit(c.Shell, job).Expect(0).Stdout, "sums [10, 35]")
	wantEnd(t, c, newest(c.Shell).ID, "SUCCEEDED")
}
