package frameworks_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

func TestYarnsCommands(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "2")
	u := hadoop.NewUser(t, c.Shell)
	u.Env = append(u.Env, "HADOOP_CLIENT_OPTS=-Duser.home="+u.Dir)
	c.Must("admin", "queue", "add", "etl", "--guaranteed", "25%")
	c.Must("admin", "node", "label", "node-2", "partition=big")
	job := u.Start(distributedShell(t, "-appname", "sleeper", "-shell_command", "sleep", "-shell_args", "900")...)
	id := job.ApplicationID()
	app := c.AwaitApp(id, "it has two containers", func(a cluster.Application) bool { return a.Containers == 2 })
	attempt := "appattempt" + strings.TrimPrefix(id, "application") + "_000001"
	for _, step := range [][]string{
		{"yarn node -list -all", "Total Nodes:2", "RUNNING"},
		{"yarn cluster --list-node-labels", "<big:exclusivity=false>"},
		{"yarn application -appId " + id + " -changeQueue etl", "Successfully completed move"},
		{"yarn queue -status etl", "Capacity : 25.0", "State : RUNNING", "Accessible Node Labels : *"},
		{"yarn queue -list all", "2 queues were found", "root.etl"},
		{"mapred queue -showacls", "root.etl  SUBMIT_APPLICATIONS"},
		{"yarn application -appId " + id + " -updatePriority 4", "Successfully updated the application " + id + " with priority '4'"},
		{"yarn application -appId " + id + " -updateLifetime 3600", "Successfully updated LIFETIME"},
		{"yarn container -list " + attempt, "Total number of containers :2", "/logs?container=" + app.Running[1].ID},
	} {
		cluster.WantText(t, u.Do(strings.Fields(step[0])...).Stdout, step[1:]...)
	}
	top := u.Start("yarn", "top", "-cols", "200", "-rows", "20")
	top.Await(`1 running, 1 submitted, 0 pending(?s:.*)2 allocated, 0 pending(?s:.*)` + id + `.* etl .*sleeper`)
	top.Stop()

	u.Do("yarn", "applicationattempt", "-fail", attempt)
	c.AwaitApp(id, "the second attempt runs", func(a cluster.Application) bool { return a.Attempt == 2 && a.State == "RUNNING" })
	cluster.WantText(t, u.Do("yarn", "applicationattempt", "-list", id).Stdout, "attempts :2", "FAILED", "RUNNING")
	cluster.WantText(t, u.Start("yarn", "container", "-signal", app.Running[1].ID).Wait().Stderr, "bobbin does not serve the call signalToContainer")
	u.Do("yarn", "application", "-kill", id)
	job.Wait().Expect(2, "Application did not finish. YarnState=KILLED")
}

func TestMapredsCommandsAndAJobsOwnUI(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "1")
	u := hadoop.NewUser(t, c.Shell)
	must.Do(os.WriteFile(filepath.Join(u.Dir, "in"), []byte("a line"), 0o644))
	running := u.Start("mapred", "streaming", "-D", "mapreduce.job.name=sleeper", "-D", "mapreduce.job.maps=1", "-input", "in", "-output", "out", "-mapper", "sleep 900")
	id := running.ApplicationID()
	job := "job" + strings.TrimPrefix(id, "application")
	running.Await("map 0% reduce 0%")

	page, visit := c.Browse(id)
	ui, landed := visit(page + "/ui")
	cluster.WantText(t, ui, "Active Jobs", "sleeper")
	origin, _, _ := strings.Cut(landed, "/proxy/")
	linked, _ := visit(origin + regexp.MustCompile(`/proxy/\w+/mapreduce/job/`+job).FindString(ui))
	cluster.WantText(t, linked, "Job Overview", "/node/containerlogs/")

	u.Do("mapred", "job", "-set-priority", job, "HIGH")
	cluster.WantText(t, u.Do("mapred", "job", "-list").Stdout, job, "RUNNING", "HIGH")
	cluster.WantText(t, u.Do("mapred", "queue", "-info", "default", "-showJobs").Stdout, "Queue Name : ", job)
	u.Do("mapred", "job", "-kill", job)
	c.AwaitApp(id, "it is killed", func(a cluster.Application) bool { return a.State == "KILLED" })
}
