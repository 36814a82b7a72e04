package spark_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func withOwnCache(c *cluster.Cluster) {
	c.Env = []string{"XDG_CACHE_HOME=" + must.Get(os.UserCacheDir()), "BOBBIN_CLASS_DATA=off"}
}

func TestAutoHandsOverAndWritesOnce(t *testing.T) {
	needSpark(t)
	for _, mode := range []string{"client", "cluster"} {
		t.Run(mode, func(t *testing.T) {
			c, dir := cluster.Start(t), t.TempDir()
			withOwnCache(c)
			result := c.Must("submit", "--engine", "auto", "--deploy-mode", mode, "--num-executors", "1",
				"--py-files", writeFile(t, t.TempDir(), "words.py", "WORD = 'word'"), testdata("handover.py"), dir)
			wantText(t, result.Expect(0, "engine: native", "engine: handing over to spark").Stdout,
				"streamed [1, 2] earlier 5 cached True\n", "tables ['kept', 'reused', 'v']\n", "/orc` [(4,)]\n", "/appended` [(4,)]\n", "[(0, 12), (1, 4)]\n",
				"outside [(6,)]\n", "[('word2', 'b', 9)]\n", "global_temp.g [(10,)]\n", "bound 1 1 2 2 4\n", "lost True\n", "files False True\n")
			id, child := result.ApplicationID(), newest(c.Shell)
			wantText(t, c.Must("app", "status", id).Stdout, "native, and then spark as "+child.ID, "orc")
			wantText(t, c.Must("app", "status", child.ID).Stdout, "spark, for the rest of "+id, "moving", "SUCCEEDED")
		})
	}
}

func TestAutoEndsSparkWithItsOwnApplication(t *testing.T) {
	needSpark(t)
	c, dir := cluster.Start(t), t.TempDir()
	withOwnCache(c)
	job := c.Go("submit", "--engine", "auto", "--deploy-mode", "cluster", "--conf", "spark.yarn.maxAppAttempts=2", writeFile(t, dir, "job.py", `
import os, signal, sys
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate().range(3).write.mode("append").orc(sys.argv[1])
print("written")
os.kill(os.getppid(), signal.SIGKILL)`), dir+"/out")
	result := job.Wait().Expect(1, "an earlier attempt had handed over")
	if written := regexp.MustCompile("written").FindAllString(result.Stdout, -1); len(written) != 1 {
		t.Errorf("it should write once\n%v", result)
	}
	wantText(t, c.Run("app", "wait", newest(c.Shell).ID).Stderr, "which started it, has ended")
	cluster.Eventually(t, "no process is left", func() bool { return len(cluster.ProcessesMentioning(result.ApplicationID())) == 0 })
}

func TestAutoHandsASessionOverForEachClient(t *testing.T) {
	needSpark(t)
	c, dir := cluster.Start(t), t.TempDir()
	withOwnCache(c)
	session := c.Go("session", "--engine", "auto", "--num-executors", "1", "--archives", cluster.Zip(t, "data.zip", "inside", nil)+"#data")
	url, job := strings.TrimSpace(session.Await(`sc://.*\n`)), writeFile(t, dir, "job.py", `
import sys
import pyspark
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.createDataFrame([("x" * 2_000_000,)], "a string").createTempView("big")
spark.table("big").selectExpr("length(a)").write.mode("overwrite").orc(sys.argv[1])
print(spark.read.orc(sys.argv[1]).first()[0], spark.conf.get("spark.sql.ansi.enabled") == str(pyspark.__version__ >= "4").lower())
try:
    spark.sql("SELECT absent").collect()
except pyspark.errors.AnalysisException:
    print("refused")`)
	// The first is handed over, and the others begin on Spark.
	for _, python := range append(filepath.SplitList(os.Getenv("BOBBIN_TEST_CLIENTS")), "python3") {
		client := exec.CommandContext(t.Context(), python, job, dir+"/out")
		client.Env = append(c.Environ(), "SPARK_REMOTE="+url)
		wantText(t, cluster.Launch(t, client).Wait().Expect(0).Stdout, "2000000 True\nrefused\n")
	}
	session.Signal(syscall.SIGTERM)
	session.Wait().Expect(0, "engine: handing over to spark")
}

func TestAutoChoosesSparkForRDDs(t *testing.T) {
	needSpark(t)
	c := cluster.Start(t)
	withOwnCache(c)
	const why = "spark, because job.py uses sparkContext.parallelize"
	result := c.Must("submit", "--engine", "auto", "--num-executors", "1", writeFile(t, t.TempDir(), "job.py",
		"from pyspark.sql import SparkSession\nprint('sum', SparkSession.builder.getOrCreate().sparkContext.parallelize([1, 2]).sum())"))
	wantText(t, result.Expect(0, "engine: "+why).Stdout, "sum 3")
	wantText(t, c.Must("app", "status", newest(c.Shell).ID).Stdout, why)
}
