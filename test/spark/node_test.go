package spark_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestANodeGivesWhatFrameworksExpect(t *testing.T) {
	java := t.TempDir()
	c := cluster.Start(t, "--nodes", "1", "--set", "agent.containers.env={HADOOP_HOME: /opt/hadoop, HADOOP_HDFS_HOME: /opt/hdfs}")
	manager := must.Get(pb.NewAdminClient(c.Client()).Status(t.Context(), new(pb.Empty))).Managers[0]
	m := userOf(t, c.Shell).startMasterWith(`{ echo $HADOOP_MAPRED_HOME $HADOOP_HDFS_HOME [<ADD_OPENS>] http://$NM_HOST:$NM_HTTP_PORT; `+
		`echo $NM_AUX_SERVICE_mapreduce_shuffle | base64 -d | od -An -tu4 --endian=big; cat $HADOOP_CONF_DIR/yarn-site.xml; } `+
		`><LOG_DIR>/worker.out; echo noted ><LOG_DIR>/syslog`, map[string]string{"JAVA_HOME": java})
	container := m.grant()
	request := &yarn.StartContainers{Containers: []*yarn.StartContainer{{Launch: m.launch, Token: container.Token}}}
	port := call(m.node(container), "startContainers", request, new(yarn.Started)).Services["mapreduce_shuffle"]
	m.awaitExit()
	id := yarnwire.ApplicationText(m.id)
	shuffle := must.Get(c.Client().Nodes(t.Context()))[0].Endpoint.ShuffleAddress
	if len(port) != 4 || !strings.HasSuffix(shuffle, fmt.Sprint(":", int(port[2])<<8|int(port[3]))) {
		t.Fatalf("the shuffle service is at %s, and its port is given as %v", shuffle, port)
	}
	stdout := c.Must("app", "logs", id, "--stream", "stdout").Stdout
	wantText(t, "^"+stdout, "^/opt/hadoop /opt/hdfs [] http://"+container.HttpAddress, " "+shuffle[strings.Index(shuffle, ":")+1:]+"\n", manager.Address, manager.ProxyAddress)
	wantText(t, c.Must("app", "logs", id, "--stream", "stderr").Stdout, "==> syslog <==\nnoted\n==> end of syslog <==\n")

	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	name := yarnwire.ContainerText(container.Id)
	for link, want := range map[string]string{
		"/node/containerlogs/" + name + "/ada":                    "/applications/" + id + "/logs?container=" + name,
		"/node/containerlogs/" + name + "/ada/stderr?start=-4096": "/applications/" + id + "/logs?container=" + name + "&stream=stderr",
		"/node": "/nodes/node-1",
	} {
		answer, err := browser.Get("http://" + container.HttpAddress + link)
		must.Succeed(t, err)
		if _ = answer.Body.Close(); answer.Header.Get("Location") != "https://"+manager.WebAddress+want {
			t.Errorf("%s leads to %q", link, answer.Header.Get("Location"))
		}
	}
}
