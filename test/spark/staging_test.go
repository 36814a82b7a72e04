package spark_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// atLeader returns u, calling whichever manager leads.
func (u user) atLeader() user {
	cluster.Eventually(u.t, "a manager leads", func() bool {
		return slices.ContainsFunc(u.profile.Managers, func(address string) bool {
			u.address = address
			return u.try("getClusterMetrics", new(yarn.Empty), new(yarn.MetricsAnswer)) == nil
		})
	})
	return u
}

func TestStagedFilesOutliveTheLeader(t *testing.T) {
	c := cluster.Start(t, "--managers", "3", "--nodes", "1")
	u := userOf(t, c.Shell).atLeader()
	dropped, id := u.newID(), u.newID()
	droppedNote := "/webhdfs/v1" + u.stage(dropped, "").Files["note"].Url.Path
	wantText(t, u.web("DELETE", strings.TrimSuffix(droppedNote, "/note")+"?op=DELETE", ""), "200")
	wantText(t, u.web("PUT", droppedNote+"%ff?op=CREATE", "x"), "400", "must be UTF-8")
	launch := u.stage(id, "cat note")

	// Hadoop's client has 11 tries, and doesn't pause between them.
	c.Crash(c.Leader())
	for try := 0; !strings.HasPrefix(u.web("GET", "/webhdfs/v1/?op=GETFILESTATUS", ""), "200"); try++ {
		if u.address = u.profile.Managers[try%3]; try == 10 {
			t.Fatal("the managers did not hold the client through their election")
		}
	}
	wantText(t, u.web("GET", droppedNote+"?op=GETFILESTATUS", ""), "404")
	wantText(t, u.web("GET", "/webhdfs/v1"+launch.Files["note"].Url.Path+"?op=GETFILESTATUS", ""), `"length":14`)
	call(u.caller, "submitApplication", &yarn.Submit{Submission: &yarn.Submission{Id: id, Master: launch, Resource: small, MaxAttempts: 1}}, new(yarn.Empty))
	wantText(t, c.Must("app", "logs", "-f", yarnwire.ApplicationText(id)).Stdout, "a staged note")
}

// Spark is held at its second file, a named pipe, while the leader that took the first is replaced.
func TestSparkSubmitOutlivesTheLeader(t *testing.T) {
	needSpark(t)
	c, dir := cluster.Start(t, "--managers", "3", "--nodes", "1", "--memory", "4g"), t.TempDir()
	gate := filepath.Join(dir, "gate")
	must.Do(syscall.Mkfifo(gate, 0o600))
	job := cluster.Launch(t, c.WithEnv(slices.Concat(
		[]string{"spark-submit", "--conf", "spark.yarn.dist.files=" + writeFile(t, dir, "early", "text") + "," + gate}, probe(t), []string{"early"})...))
	job.Await("Uploading resource file:" + gate)
	c.Crash(c.Leader())
	must.Do(must.Get(os.OpenFile(gate, os.O_WRONLY, 0)).Close())
	wantText(t, job.Wait().Expect(0).Stdout, probeTotal, "can read early")
}

func TestStagingElsewhere(t *testing.T) {
	needSpark(t)
	for name, start := range map[string]func(*testing.T) (folder string, flags []string){
		"s3a": s3,
		"hdfs": func(t *testing.T) (string, []string) {
			root, _ := storagetest.HDFS(t)
			return root, []string{"--deploy-mode", "cluster"}
		},
		// Spark copies its jars from the managers to there.
		"file": func(t *testing.T) (string, []string) {
			return "file://" + t.TempDir(), []string{"--deploy-mode", "cluster", "--spark-on-nodes=false"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			folder, flags := start(t)
			shell := cluster.Start(t, "--nodes", "1", "--cores", "2", "--memory", "6g").AddUser("test")
			shell.Env = []string{"XDG_CACHE_HOME=" + t.TempDir()}
			args := []string{"submit", "--class-data=off", "--conf", "spark.yarn.stagingDir=" + folder, "--files", writeFile(t, t.TempDir(), "note.txt", "text") + "#note"}
			wantText(t, shell.Must(slices.Concat(args, flags, probe(t), []string{"note"})...).Stdout, probeTotal, "can read note")
		})
	}
}
