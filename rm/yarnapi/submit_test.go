package yarnapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/must"
)

func TestOnlySparksDriverGetsSparksTreatment(t *testing.T) {
	for class, want := range map[string]string{
		"org.apache.spark.deploy.yarn.ApplicationMaster": `"driver" "spark.driver.memoryOverhead" hint=true watched=false`,
		"org.apache.spark.deploy.yarn.ExecutorLauncher":  `"app master" "" hint=false watched=true`,
		"org.apache.hadoop.mapreduce.v2.app.MRAppMaster": `"app master" "yarn.app.mapreduce.am.resource.mb" hint=true watched=true`,
	} {
		in, out := &yarn.Submission{Master: &yarn.Launch{Command: []string{"java", class}}}, &pb.Submission{Driver: "id"}
		must.Succeed(t, addMaster(out, in, nil))
		if got := fmt.Sprintf("%q %q hint=%t watched=%t", out.Master.Label, out.Master.MemorySetting, out.Master.FailureHint != "", out.Driver != ""); got != want {
			t.Errorf("%s: got %s, want %s", class, got, want)
		}
		in.MasterAsks = []*yarn.Ask{{Label: new("gpu")}}
		if err := addMaster(out, in, nil); err != nil || out.MasterLabels["partition"] != "gpu" {
			t.Errorf("%s, by label: got %v, %v", class, out.MasterLabels, err)
		}
	}
}

func TestAMastersFilesMustHaveBeenStaged(t *testing.T) {
	url := &yarn.Url{Scheme: yarnwire.StagingScheme, Host: yarnwire.StagingHost, Path: "/staging/job.jar"}
	in, out := &yarn.Submission{Master: &yarn.Launch{Files: map[string]*yarn.File{"job.jar": {Url: url}}}}, new(pb.Submission)
	if err := addMaster(out, in, nil); !strings.Contains(fmt.Sprint(err), "was not staged") {
		t.Errorf("got %v", err)
	}
	if err := addMaster(out, in, map[string]string{url.Path: "hash"}); err != nil || out.Master.Files[0].Blob != "hash" {
		t.Errorf("got %v, %v", out.Master, err)
	}
}
