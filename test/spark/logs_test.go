package spark_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/logbundle"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestADriversAndAnExecutorsLogsOutliveTheirNode(t *testing.T) {
	needSpark(t)
	c := cluster.Start(t, "--nodes", "1", "--set", "rm.nodeTimeout=10s")
	cluster.Launch(t, c.WithEnv("spark-submit", "--deploy-mode=cluster", "--num-executors=1", "--executor-memory=512m",
		"--conf", "spark.log.level=INFO", testdata("skewed.py"), filepath.Join(t.TempDir(), "stop")))
	id := newest(c.Shell).ID
	read := func(whose ...string) string {
		return c.Run(append([]string{"app", "logs", id, "--stream", "stderr"}, whose...)...).Stdout
	}
	var driver, executor string
	cluster.Eventually(t, "a task has run", func() bool {
		driver, executor = read("--driver"), read("--executor", "1")
		return strings.Contains(driver, "Finished task") && strings.Contains(executor, "Finished task")
	})
	cluster.Eventually(t, "that much is copied", func() bool {
		var copied strings.Builder
		var index logbundle.Index
		for _, path := range must.Get(filepath.Glob(filepath.Join(c.State, "rm-1", "blobs", "*", "applications", id, "copied-*"))) {
			file := must.Get(os.Open(path))
			defer file.Close()
			index.Add(file)
		}
		err := index.Send(&pb.LogRequest{}, func(batch *pb.LogChunks) error {
			for _, chunk := range batch.Chunks {
				copied.Write(chunk.Data)
			}
			return nil
		})
		return err == nil && strings.Contains(copied.String(), driver) && strings.Contains(copied.String(), executor)
	})
	c.Signal("agent-1", syscall.SIGSTOP)
	defer c.Signal("agent-1", syscall.SIGCONT)
	cluster.Eventually(t, "the node is lost", func() bool { return strings.Contains(c.Must("admin", "node", "list").Stdout, "LOST") })
	wantText(t, read("--driver"), driver)
	wantText(t, read("--executor", "1"), executor)
}

func TestAFailedDriversReportLeadsToItsTraceback(t *testing.T) {
	needSpark(t)
	c := cluster.Start(t)
	for _, start := range []string{"", "import pyspark\npyspark.SparkContext()\n"} {
		job := writeFile(t, t.TempDir(), "raises.py", start+"raise ValueError('the reason')\n")
		flags := []string{"submit", "--deploy-mode=cluster", "--class-data=off", "--conf=spark.yarn.maxAppAttempts=1", job}
		result := c.Run(flags...).Expect(1)
		command := []string{"app", "logs", newest(c.Shell).ID, "--driver", "--stream", "stdout"}
		wantText(t, result.Stderr, strings.Join(command, " "))
		wantText(t, c.Must(command...).Stdout, "ValueError: the reason")
	}
}

func TestWhyFindsTheErrorOfAMasterThatNeverRegistered(t *testing.T) {
	c := cluster.Shared(t)
	u := userOf(t, c.Shell)
	id := u.newID()
	script := "echo ERROR no route to the moon; seq 100000 100400 >&2; exit 3"
	call(u.caller, "submitApplication", &yarn.Submit{Submission: &yarn.Submission{Id: id, Master: u.stage(id, script), Resource: small, MaxAttempts: 1}}, new(yarn.Empty))
	c.Run("app", "wait", yarnwire.ApplicationText(id)).Expect(1)
	wantText(t, c.Must("app", "why", yarnwire.ApplicationText(id)).Stdout, "its app master's last error: ERROR no route to the moon")
}
