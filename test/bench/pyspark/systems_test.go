package pyspark

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/bench/peers"
	"github.com/bobbin/bobbin/test/cluster"
)

// Each of these runs a script with its arguments, and returns what it printed.

func onBobbin(b *testing.B, script ...string) string {
	c := cluster.Start(b, "--nodes", "2", "--cores", "1", "--memory", "10g")
	defer c.Stop()
	c.Dir = cluster.Root("test/bench/pyspark")
	return c.Must(append([]string{
		"submit", "--engine", "native", "--num-executors", "2", "--executor-memory", "4g", "--driver-memory", "2g",
		"--conf", "spark.pyspark.python=" + peers.Python(b),
	}, script...)...).Stdout
}

func start(b *testing.B, env []string, program string, args ...string) *cluster.Process {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), env...)
	return cluster.Launch(b, cmd)
}

func onSpark(b *testing.B, script ...string) string {
	args := []string{"--master", "local[2]", "--driver-memory", "8g", "--driver-java-options", "-XX:+UseParallelGC"}
	for _, setting := range []string{
		"local.dir=" + b.TempDir(), "sql.warehouse.dir=" + b.TempDir(), "log.level=ERROR", "ui.enabled=false", "ui.showConsoleProgress=false",
		"sql.shuffle.partitions=8", "sql.autoBroadcastJoinThreshold=64m", "sql.execution.arrow.pyspark.enabled=true",
	} {
		args = append(args, "--conf", "spark."+setting)
	}
	env := []string{"SPARK_HOME=" + peers.SparkHome(b), "PYSPARK_PYTHON=" + peers.Python(b), "SPARK_LOCAL_IP=127.0.0.1"}
	return start(b, env, filepath.Join(peers.SparkHome(b), "bin", "spark-submit"), append(args, script...)...).Wait().Expect(0).Stdout
}

func onSail(b *testing.B, script ...string) string {
	python, port := peers.SailPython(b), storagetest.FreePorts(b, 1)[0]
	server := start(b, nil, filepath.Join(filepath.Dir(python), "sail"), "spark", "server", "--ip", "127.0.0.1", "--port", port)
	defer server.Stop()
	server.Await("Starting the Spark Connect server")
	return start(b, []string{"SPARK_REMOTE=sc://127.0.0.1:" + port}, python, script...).Wait().Expect(0).Stdout
}
