package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

const (
	pythonVariable = "BOBBIN_TEST_PYTHON"
	// clientsVariable lists further Pythons, as PATH does folders, that have other versions of PySpark's client.
	clientsVariable = "BOBBIN_TEST_CLIENTS"
)

func needPython(t *testing.T) string {
	t.Helper()
	python := os.Getenv(pythonVariable)
	if python == "" {
		t.Skipf("set %s to a Python that has PySpark's Connect client", pythonVariable)
	}
	return must.Get(exec.LookPath(python))
}

func withEachClient(t *testing.T, test func(t *testing.T, python string)) {
	t.Helper()
	for i, python := range append([]string{needPython(t)}, filepath.SplitList(os.Getenv(clientsVariable))...) {
		t.Run(fmt.Sprint("client ", i), func(t *testing.T) {
			t.Parallel()
			test(t, python)
		})
	}
}

// withoutJava returns the shared cluster, for commands that run in a folder of their own and find no other program.
// Nor does a driver on a node.
func withoutJava(t *testing.T, python string) *cluster.Cluster {
	t.Helper()
	c, conf := cluster.Shared(t), t.TempDir()
	putFile(t, conf, "spark-defaults.conf", "spark.yarn.appMasterEnv.PATH /nowhere\nspark.yarn.appMasterEnv.JAVA_HOME /nowhere\nspark.executorEnv.PATH /nowhere")
	c.Dir, c.Env = t.TempDir(), []string{"PATH=/nowhere", "JAVA_HOME=/nowhere", "SPARK_HOME=", "SPARK_CONF_DIR=" + conf, "PYSPARK_PYTHON=" + python}
	return c
}

// withoutSpark is withoutJava, and doesn't lead to the spark-submit beside the script's Python.
func withoutSpark(t *testing.T) *cluster.Cluster {
	t.Helper()
	c := withoutJava(t, "")
	c.Env = append(c.Env, "PYSPARK_DRIVER_PYTHON="+needPython(t))
	return c
}

func script(name string) string { return cluster.Root("test/e2e/testdata", name) }

func statusOf(c *cluster.Cluster, result cluster.Result) string {
	c.T.Helper()
	return strings.Join(strings.Fields(c.Must("app", "status", result.ApplicationID()).Stdout), " ")
}

func TestNativeRevenueInBothModes(t *testing.T) {
	t.Parallel()
	withEachClient(t, func(t *testing.T, python string) {
		inBothModes(t, func(t *testing.T, mode string) {
			c := withoutJava(t, python)
			c.Dir = cluster.Root()
			result := c.Must("submit", "--engine", "native", "--deploy-mode", mode, "examples/revenue/revenue_job.py", "examples/revenue/orders.csv")
			wantRevenue(t, result.Expect(0, "bobbin: engine: native\n").Stdout)
			wantText(t, statusOf(c, result), "Name: revenue ", "Engine: native ")
		})
	})
}

func TestNativeScriptsRunAsSparkSubmitWould(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, python, mode string) {
		c, elsewhere := withoutJava(t, python), t.TempDir()
		library, data := cluster.Zip(t, "lib.zip", "zipped.py", []byte("WORD = 'zipped'")), cluster.Zip(t, "data.zip", "inside", []byte("archived"))
		cmd := c.Command("submit", "--engine", "native", "--deploy-mode", mode, "--name", "given", "--archives", data+"#data",
			"--py-files", library+","+putFile(t, elsewhere, "plain.py", "WORD = 'plain'"), "--files", putFile(t, elsewhere, "note", "noted"),
			script("surroundings.py"), "--queue", "two words", "")
		cmd.Stdin = strings.NewReader("typed")
		result := cluster.Launch(t, cmd).Wait().Expect(1, "Traceback (most recent call last):\n  File \"", `surroundings.py", line`,
			"failed: the script exited with status 1: ValueError: on purpose\n")
		if strings.Contains(result.Stderr, "launcher") {
			t.Errorf("the traceback should begin with the script\n%v", result)
		}
		wantLines(t, strings.ReplaceAll(result.Stdout, "and no files", "noted archived"), "__main__ surroundings.py True True ['--queue', 'two words', '']", "own name "+result.ApplicationID(),
			"driver: plain zipped noted archived", "executor: plain zipped noted archived", "memory 600m 984", "rows 1", "settings 0 None 9 None",
			"caught at once", "caught at once", "at exit",
			map[string]string{"client": "input 'typed'", "cluster": "input ''"}[mode], "sparkContext.parallelize isn't supported by the native engine; use --engine spark")
		wantText(t, statusOf(c, result), "Name: given ")
	}
	withEachClient(t, func(t *testing.T, python string) { run(t, python, "client") })
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		run(t, needPython(t), "cluster")
	})
}

func TestNativeScriptsMayMakeTheirOwnContexts(t *testing.T) {
	t.Parallel()
	withEachClient(t, func(t *testing.T, python string) {
		c := withoutJava(t, python)
		result := c.Must("submit", "--engine", "native", script("contexts.py"), putFile(t, c.Dir, "given.csv", "k\nv"))
		wantLines(t, result.Stdout, "old ['given'] ['namespace', 'tableName', 'isTemporary'] True Row(k='v')", "Asia/Tokyo")
	})
}

func TestNativeScriptsGetTheAnswersOfSparkWithoutConnect(t *testing.T) {
	t.Parallel()
	withEachClient(t, func(t *testing.T, python string) {
		wantLines(t, withoutJava(t, python).Must("submit", "--engine", "native", script("classic.py")).Stdout, "as under spark-submit")
	})
}

func executorsOf(id string) (pids []int) {
	for pid, command := range cluster.ProcessesMentioning("BOBBIN_APPLICATION=" + id) {
		if strings.Contains(command, "native-executor") {
			pids = append(pids, pid)
		}
	}
	return pids
}

// appendedOnce is what append.py prints if its table has each row once.
const appendedOnce = "1000 rows, total 499500\n"

func TestNativeWritesOnceDespiteLostExecutorsAndDriver(t *testing.T) {
	t.Parallel()
	c := withoutJava(t, needPython(t))
	job := c.Go("submit", "--engine", "native", "--deploy-mode", "cluster", "--conf", "spark.yarn.maxAppAttempts=2", script("append.py"), c.Dir, "die")
	awaitFiles(t, 1, c.Dir+"/began")
	for _, pid := range executorsOf(job.ApplicationID()) {
		must.Do(syscall.Kill(pid, syscall.SIGKILL))
	}
	putFile(t, c.Dir, "go", "")
	wantLines(t, job.Wait().Expect(0, "lost executor", "attempt 2 takes over").Stdout, strings.TrimSpace(appendedOnce))
}

func TestNativeScriptsLeaveNothingWhenInterrupted(t *testing.T) {
	t.Parallel()
	python := needPython(t)
	inBothModes(t, func(t *testing.T, mode string) {
		c, temporary := withoutJava(t, python), t.TempDir()
		c.Env = append(c.Env, "TMPDIR="+temporary)
		job := c.Go("submit", "--engine", "native", "--deploy-mode", mode, script("append.py"), c.Dir)
		awaitFiles(t, 1, c.Dir+"/began")
		job.Signal(syscall.SIGINT)
		id := job.Wait().Expect(1, "was killed").ApplicationID()
		awaitNothingLeft(t, temporary)
		cluster.Eventually(t, "its processes and its staged files are gone", func() bool {
			return len(cluster.ProcessesMentioning("BOBBIN_APPLICATION="+id)) == 0 && len(must.Get(os.ReadDir(c.Dir))) == 1
		})
	})
}

func TestNativeScriptsLeaveNothingWhenTheirTerminalCloses(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("under nohup, commands ignore SIGHUP too")
	}
	c, temporary := withoutJava(t, needPython(t)), t.TempDir()
	c.Env = append(c.Env, "TMPDIR="+temporary)
	job := c.Go("submit", "--engine", "native", script("append.py"), c.Dir)
	awaitFiles(t, 1, c.Dir+"/began")
	job.Signal(syscall.SIGHUP)
	job.Wait().Expect(1, "was killed")
	awaitNothingLeft(t, temporary)
}

func TestNativeScriptsMistakesAreNamed(t *testing.T) {
	t.Parallel()
	python := needPython(t)
	inBothModes(t, func(t *testing.T, mode string) {
		c := withoutJava(t, python)
		putFile(t, c.Dir, "helper.py", "def invert(n): return 1 // n")
		putFile(t, c.Dir, "job.py", `import helper
from pyspark.sql import SparkSession, functions as F
SparkSession.builder.getOrCreate().range(1).select(F.udf(helper.invert, "long")("id")).show()`)
		submit := []string{"submit", "--engine", "native", "--deploy-mode", mode}
		c.Run(append(submit, "python3", "job.py")...).Expect(2, "give job.py without python3 before it")
		c.Run(append(submit, "job.py", "--py-files", "helper.py")...).Expect(1,
			"warning: --py-files comes after job.py", "No module named 'helper'; send it to the nodes with --py-files helper.py")
		result := c.Run(append(submit, "--py-files", "helper.py", "job.py")...).Expect(1)
		wantText(t, statusOf(c, result), "PythonException: ZeroDivisionError")
		if mode == "client" {
			c.Run("app", "logs", result.ApplicationID()).Expect(0, "its driver's output goes only to the command that submitted it")
		}
	})
}

func TestNativeOrSparkIsExplained(t *testing.T) {
	t.Parallel()
	c := withoutSpark(t)
	rdd := putFile(t, c.Dir, "rdd.py", "print('ran')\ndf.rdd")
	c.Run("submit", rdd).Expect(2, "this machine has no Spark", "--engine native")
	c.Run("submit", "--engine", "auto", rdd).Expect(2, "needs --engine spark, because rdd.py uses RDDs")
	c.Run("submit", "--conf", "spark.bobbin.engine=native", "--packages", "a:b:1", rdd).Expect(2, "--packages needs a JVM; use --engine spark")

	result := c.Run("submit", "--engine", "auto", putFile(t, c.Dir, "orc.py", `from pyspark.sql import SparkSession
df = SparkSession.builder.getOrCreate().range(3)  # and no df.rdd
print(df.count())
df.write.orc("out")`)).Expect(1, "engine: native, because nothing", "run this with --engine spark, since it can't be handed over")
	wantLines(t, result.Stdout, "3")
	wantText(t, statusOf(c, result), "Engine: native, because nothing")
}

func TestNativeEngineSaysWhatPythonLacks(t *testing.T) {
	t.Parallel()
	c := withoutSpark(t)
	// Python imports this as it starts, and then finds no such modules.
	putFile(t, c.Dir, "sitecustomize.py", "import sys\nsys.modules.update(grpc=None, pyarrow=None)")
	c.Env = append(c.Env, "PYTHONPATH="+c.Dir)
	job := putFile(t, c.Dir, "job.py", "")
	c.Run("submit", "--engine", "native", job).Expect(1, "-m pip install grpcio pyarrow`")
	c.Run("submit", "--engine", "auto", job).Expect(2, "neither engine", "-m pip install grpcio pyarrow`")
	c.Run("submit", "--engine", "native", "--conf", "spark.pyspark.python=absent", job).Expect(2, "cannot start Python", "PYSPARK_PYTHON")
}
