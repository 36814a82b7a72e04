package spark_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestAQueueLabelsAndRoundsMastersAndTheirAsks(t *testing.T) {
	c := cluster.Start(t, "--nodes", "2", "--cores", "4", "--memory", "2g")
	dir := t.TempDir()
	must.Do(os.WriteFile(filepath.Join(dir, "yarn-site.xml"), []byte(`<configuration>
		<property name="yarn.scheduler.minimum-allocation-mb" value="200"/><property name="yarn.scheduler.increment-allocation-mb" value="100"/>
		<property name="yarn.scheduler.fair.user-as-default-queue" value="false"/></configuration>`), 0o600))
	must.Do(os.WriteFile(filepath.Join(dir, "fair.xml"), []byte(`<allocations><queue name="default"/><queue name="plain"/></allocations>`), 0o600))
	c.Run("admin", "queue", "import", filepath.Join(dir, "fair.xml")).Expect(0, "raised to cores=1,memory=200m")
	c.Must("admin", "node", "label", "node-2", "partition=fast", "--exclusive")
	c.Must("admin", "queue", "set", "default", "--labels", "fast", "--default-label", "fast")
	c.Must("admin", "queue", "set", "plain", "--labels", "nothing")
	wantText(t, c.Must("admin", "queue", "show", "default").Stdout, "partition=fast; partition=fast by default")

	u := userOf(t, c.Shell)
	m := u.startMaster("")
	for _, when := range []string{"at first", "after a failover"} {
		if got := m.grant(); got.Resource.MemoryMib != 200 || !strings.HasSuffix(got.Node.Host, ".2") {
			t.Errorf("%s, the grant is %v on %v", when, got.Resource, got.Node)
		}
		if when == "at first" {
			c.Run("app", "move", yarnwire.ApplicationText(m.id), "--queue", "plain").Expect(2, "runs on node-2", `queue "plain"`)
			m.outliveLeader(c)
		}
	}

	labelled := func(queue string) *yarn.Submit {
		return &yarn.Submit{Submission: &yarn.Submission{Id: u.newID(), Queue: queue, Master: &yarn.Launch{Command: []string{"sleep 600"}},
			MasterAsks: []*yarn.Ask{{Place: "*", Label: new("fast"), Resource: &yarn.Resource{Cores: 1, MemoryMib: 250}}}}}
	}
	u.refused("submitApplication", labelled("plain"), ipc.Refused, `queue "plain" may not use the label "partition=fast"`)
	made := labelled("made")
	call(u.caller, "submitApplication", made, new(yarn.Empty))
	id := yarnwire.ApplicationText(made.Submission.Id)
	c.AwaitApp(id, "has its master", func(app cluster.Application) bool { return app.Containers == 1 })
	wantText(t, c.Must("app", "status", id).Stdout, "node-2", "300 MiB")
}

func TestAClientLearnsTheQueuesLargestContainer(t *testing.T) {
	c := cluster.Start(t, "--nodes", "1", "--cores", "4", "--memory", "2g")
	c.Must("admin", "queue", "set", "root", "--yarn-maximum", "memory=500m")
	c.Must("admin", "queue", "add", "big", "--yarn-maximum", "cores=1,memory=700m")
	got := call(userOf(t, c.Shell).caller, "getNewApplication", new(yarn.Empty), new(yarn.NewApplication)).Largest
	if got.Cores != 4 || got.MemoryMib != 700 {
		t.Errorf("got %v", got)
	}
}
