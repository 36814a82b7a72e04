package spark_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// wholeStages counts an application's stages that succeeded with all their tasks.
func wholeStages(s cluster.Shell, id string) (count int) {
	var stages []struct {
		State            string
		Tasks, Succeeded int
	}
	s.JSON(&stages, "app", "stages", id)
	for _, stage := range stages {
		if stage.State == "SUCCEEDED" && stage.Succeeded == stage.Tasks {
			count++
		}
	}
	return count
}

var stackTrace = regexp.MustCompile(`.*\n.*\n(.*\tat .*\n)+`)

func TestStagesOutliveTheLeader(t *testing.T) {
	needSpark(t)
	for _, name := range []string{"spark-submit client", "spark-submit cluster", "submit client", "submit cluster"} {
		t.Run(name, func(t *testing.T) {
			c, dir := cluster.Start(t, "--managers", "3", "--nodes", "1"), t.TempDir()
			command, mode, _ := strings.Cut(name, " ")
			args := []string{command, "--deploy-mode=" + mode, "--num-executors=1", "--executor-memory=512m", testdata("two_jobs.py"), filepath.Join(dir, "go")}
			if command == "submit" {
				args = append([]string{cluster.Binary(t)}, args...)
			}
			job := cluster.Launch(t, c.WithEnv(append([]string{"env", "TMPDIR=" + dir}, args...)...))
			id := newest(c.Shell).ID
			cluster.Eventually(t, "the first job shows", func() bool { return job.Ended() || wholeStages(c.Shell, id) == 2 })
			c.Crash(c.Leader())
			cluster.Eventually(t, "the next leader has it", func() bool { return job.Ended() || wholeStages(c.Shell, id) == 2 })
			writeFile(t, dir, "go", "")
			ended, logs := job.Wait().Expect(0), c.Must("app", "logs", id)
			said := ended.Stderr + logs.Stdout + logs.Stderr
			// Hadoop's client logs the call that the crash cut short, if there was one, and makes it again.
			for _, trace := range stackTrace.FindAllString(said, -1) {
				if !strings.Contains(trace, "hadoop.io.retry.RetryInvocationHandler") && !strings.Contains(trace, "hadoop.ipc.Client") {
					t.Error(trace)
				}
				t.Logf("%.400s", trace)
			}
			if strings.Contains(said, "may be incomplete") {
				t.Error(said)
			}
			cluster.Eventually(t, "both jobs show", func() bool { return wholeStages(c.Shell, id) == 4 })
			cluster.Eventually(t, "nothing is left", func() bool {
				return len(must.Get(filepath.Glob(dir+"/bobbin-*"))) == 0 && len(cluster.ProcessesMentioning(dir)) == 0
			})
			c.Crash(c.Leader())
			if count := wholeStages(c.Shell, id); count != 4 {
				t.Errorf("a third leader has %d stages", count)
			}
		})
	}
}

// A shell stands in for Spark, and ends in the middle of its log as a driver that is killed does.
func TestADriversContainerSendsItsEventLog(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t)
	u := userOf(t, c.Shell)
	id, sample := u.newID(), cluster.Root("internal/spark/sparklog/testdata/spark-4.1.jsonl")
	launch := u.stage(id, fmt.Sprintf("echo printed; cp %s $%s/%s_1.inprogress; exit 7", sample, spark.EventsVariable, yarnwire.ApplicationText(id)))
	// Spark's driver is known by its class, here the argument of a command that does nothing.
	launch.Command = append([]string{":", "org.apache.spark.deploy.yarn.ApplicationMaster", ";"}, launch.Command...)
	launch.Env = map[string]string{spark.EventsVariable: "wanted"}
	call(u.caller, "submitApplication", &yarn.Submit{Submission: &yarn.Submission{Id: id, Master: launch, Resource: small, MaxAttempts: 1}}, new(yarn.Empty))
	app := c.AwaitApp(yarnwire.ApplicationText(id), "fails", func(app cluster.Application) bool { return app.State == "FAILED" })
	if wholeStages(c.Shell, app.ID) == 0 {
		t.Error("it has no stages")
	}
	wantText(t, c.Must("app", "why", app.ID).Stdout, "status 7", "bobbin app logs "+app.ID+" --driver --stream stdout")
	wantText(t, c.Must("app", "logs", app.ID, "--driver", "--stream", "stdout").Stdout, "printed")
}

func TestAKilledClientsEventLogIsSentAndRemoved(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t), t.TempDir()
	id := yarnwire.ApplicationText(userOf(t, c.Shell).startMaster("").id)
	script := `eval "$("$0" env --class-data=off)"; . "$SPARK_CONF_DIR/spark-env.sh"; cp "$1" "$BOBBIN_SPARK_EVENTS/$2.inprogress"; exec sleep 600`
	cmd := c.Command()
	cmd.Path, cmd.Args = "/bin/bash", []string{"bash", "-ec", script, cmd.Path, cluster.Root("internal/spark/sparklog/testdata/spark-4.1.jsonl"), id}
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, "TMPDIR="+dir, "XDG_CACHE_HOME="+t.TempDir()), &syscall.SysProcAttr{Setpgid: true}
	driver := cluster.Launch(t, cmd)
	cluster.Eventually(t, "its stages show", func() bool { return driver.Ended() || wholeStages(c.Shell, id) > 0 })
	if driver.Ended() {
		t.Fatal(driver.SoFar())
	}
	must.Do(syscall.Kill(-driver.PID(), syscall.SIGKILL))
	cluster.Eventually(t, "nothing is left", func() bool {
		return len(must.Get(filepath.Glob(dir+"/*"))) == 0 && len(cluster.ProcessesMentioning(dir)) == 0
	})
}
