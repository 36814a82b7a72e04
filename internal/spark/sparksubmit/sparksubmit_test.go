package sparksubmit

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/spark/sparkdriver"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// cluster has one live application, under whatever tag it is asked for.
type cluster struct {
	pb.ApplicationsClient
	tag, killed string
	report      *pb.DriverReport
}

func (c *cluster) List(_ context.Context, filter *pb.ListApplications, _ ...grpc.CallOption) (*pb.ApplicationList, error) {
	c.tag = filter.Tags[0]
	return &pb.ApplicationList{Applications: []*pb.Application{{Id: "app"}}}, nil
}

func (c *cluster) Kill(_ context.Context, kill *pb.KillApplication, _ ...grpc.CallOption) (*pb.Application, error) {
	c.killed = kill.Application
	return &pb.Application{}, nil
}

func (c *cluster) ReportDriver(_ context.Context, report *pb.DriverReport, _ ...grpc.CallOption) (*pb.Empty, error) {
	c.report = report
	return &pb.Empty{}, nil
}

// newJob returns one whose spark-submit runs script in a folder of the test's, and the settings that it will get.
func newJob(t *testing.T, mode, script string) (Job, map[string]string) {
	dir := t.TempDir()
	must.Do(os.CopyFS(dir, fstest.MapFS{
		"jars/core.jar": {}, "bin/spark-submit": {Data: []byte("#!/bin/sh\n" + script), Mode: 0o700},
		"conf/spark-defaults.conf": {Data: []byte("spark.yarn.tags nightly\nspark.files a\nspark.yarn.dist.files b")},
	}))
	t.Chdir(dir)
	t.Setenv("SPARK_HOME", dir)
	t.Setenv("SPARK_CONF_DIR", "")
	written := map[string]string{}
	return Job{
		Home: must.Get(sparkenv.FindHome(t.Context())), Command: []string{"job.py", "--jars"}, Notef: t.Errorf,
		Flags: Flags{"files": "c", "class": "Main"}, Settings: map[string]string{deployModeKey: mode, "spark.files": "c"},
		Configure: func(e sparkenv.Environment) (map[string]string, error) {
			maps.Copy(written, e.Settings)
			return map[string]string{}, nil
		},
	}, written
}

func TestInClusterModeTheApplicationIsFoundByItsTag(t *testing.T) {
	job, settings := newJob(t, "cluster", `printf %s "$*" >args`)
	c := new(cluster)
	if id, err := job.Run(t.Context(), c); id != "app" || err != nil || c.killed != "" || c.report != nil {
		t.Errorf("got %q, %v, and the cluster has %+v", id, err, c)
	}
	if args := string(must.Get(os.ReadFile("args"))); args != "--deploy-mode cluster --class Main --files c job.py --jars" {
		t.Errorf("spark-submit got %s", args)
	}
	if settings[tagsKey] != "nightly,"+c.tag || settings["spark.files"] != "" || settings[sparkdriver.Setting] != "" {
		t.Errorf("the settings are %v", settings)
	}
}

func TestAFailedDriverIsReportedAndLeavesNothingAlive(t *testing.T) {
	job, settings := newJob(t, "client", "exit 3")
	c := new(cluster)
	if _, err := job.Run(t.Context(), c); fmt.Sprint(err) != "spark-submit: exit status 3" || c.killed != "app" {
		t.Errorf("got %v, and killed %q", err, c.killed)
	}
	if c.report.GetDriver() != settings[sparkdriver.Setting] || c.report.GetFailure() != "the driver exited with status 3" {
		t.Errorf("the cluster was told %v", c.report)
	}
}

func TestYARNsNamesForFilesAreMerged(t *testing.T) {
	newJob(t, "client", "")
	all := must.Get(WithDefaults(map[string]string{tagsKey: "mine"}))
	if want := map[string]string{tagsKey: "mine", "spark.files": "a,b"}; !maps.Equal(all, want) {
		t.Errorf("got %v, want %v", all, want)
	}
}

func TestALateFlagIsOneThatTheScriptLacks(t *testing.T) {
	script := filepath.Join(t.TempDir(), "job.py")
	must.Do(os.WriteFile(script, []byte(`parser.add_argument("--files")`), 0o600))
	for args, want := range map[string]string{"--files a --day 3": "", "--files a --num-executors=3": "--num-executors"} {
		if got := LateFlag(script, strings.Fields(args)); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
