package spark_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestContainersGetStagedFilesAndNoClusterToken(t *testing.T) {
	c := cluster.Shared(t)
	u, script := userOf(t, c.Shell), "cat note container_tokens; exit 7"
	m := u.startMaster(script)
	container := m.grant()
	// The same call again, as after a lost answer, gets the same grant.
	if m.response--; len(m.allocate(new(yarn.Allocate)).Granted) != 1 {
		t.Error("a repeated call lost its grant")
	}
	if len(m.start(m.node(container), container)) != 0 || len(m.start(m.node(container), container)) != 1 {
		t.Error("a grant should start once")
	}
	if exit := m.awaitExit(); exit.GetExitStatus() != 7 {
		t.Errorf("the exit is %v", exit)
	}
	call(m.caller, "finishApplicationMaster", &yarn.Finish{Status: yarn.FinalStatus_FINAL_SUCCEEDED}, new(yarn.Done))
	m.refused("allocate", &yarn.Allocate{ResponseId: m.response}, ipc.NoAttempt, "")

	managed := u.newID()
	submission := &yarn.Submission{Id: managed, Master: u.stage(managed, script), Resource: small, MaxAttempts: 1}
	call(u.caller, "submitApplication", &yarn.Submit{Submission: submission}, new(yarn.Empty))
	for _, id := range []*yarn.ApplicationId{m.id, managed} {
		output := c.Must("app", "logs", "-f", yarnwire.ApplicationText(id)).Stdout
		wantText(t, output, "a staged note", "HDFS_DELEGATION_TOKEN")
		if strings.Contains(output, string(u.token.Password)) || strings.Contains(output, yarnwire.MasterTokenKind) != (id == managed) {
			t.Errorf("a container has the wrong tokens: %q", output)
		}
	}
}

func TestCallersReachOnlyWhatIsTheirs(t *testing.T) {
	c := cluster.Start(t, "--nodes", "1")
	ada, bob := userOf(t, c.AddUser("ada")), userOf(t, c.AddUser("bob"))
	hers, his := ada.startMaster("sleep 600"), bob.startMaster("true")
	container, id := hers.grant(), yarnwire.ApplicationText(hers.id)
	hisNode := his.node(his.grant())
	his.launch.Files = nil
	wantText(t, his.start(hisNode, container)[0].Exception.Message, "another application")
	if len(call(hisNode, "stopContainers", &yarn.ContainerIds{Ids: []*yarn.ContainerId{container.Id}}, new(yarn.Stopped)).Failures) != 1 {
		t.Error("bob stopped ada's container")
	}
	bob.refused("getApplicationReport", &yarn.ApplicationRef{Id: hers.id}, ipc.Refused, "belongs to ada")
	bob.refused("forceKillApplication", &yarn.Kill{Id: hers.id}, ipc.Refused, "belongs to ada")
	bob.refused("submitApplication", &yarn.Submit{Submission: &yarn.Submission{Id: bob.newID(), Master: hers.launch}}, ipc.NoFile, "not staged")
	bob.refused("submitApplication", &yarn.Submit{Submission: &yarn.Submission{
		Id: bob.newID(), Unmanaged: true, Master: &yarn.Launch{Env: map[string]string{yarnwire.ProxyUserVariable: "ada"}},
	}}, ipc.Refused, "may not submit for ada")
	bob.refused("getDelegationToken", new(yarn.Empty), ipc.NoSuchMethod, "getDelegationToken")
	asUser := hers.caller
	asUser.protocol = yarnwire.ClientProtocol
	if asUser.try("getNewApplication", new(yarn.Empty), new(yarn.Empty)) == nil {
		t.Error("an app master acted as its user")
	}

	note := "/webhdfs/v1" + hers.launch.Files["note"].Url.Path
	wantText(t, ada.web("GET", note+"?op=GETFILESTATUS", ""), "200", `"length":14`)
	wantText(t, bob.web("GET", note+"?op=GETFILESTATUS", ""), "404")
	blob := fmt.Sprintf("/webhdfs/v1%s%x/any?op=OPEN&offset=2", yarnwire.BlobFolder, sha256.Sum256([]byte("a staged note\n")))
	wantText(t, ada.web("GET", blob, ""), "200 staged note\n")
	wantText(t, userOf(t, c.Shell).web("GET", blob, ""), "404")
	wantText(t, bob.web("PUT", "/ws/v1/cluster/apps/"+id+"/state", `{"state":"KILLED"}`), "403")
	forger := bob
	forger.token.Password = ada.token.Password
	forger.refused("getNewApplication", new(yarn.Empty), ipc.InvalidToken, "not valid")
	wantText(t, forger.web("PUT", note+"?op=CREATE", "x"), "401")
	wantText(t, forger.web("GET", "/ws/v1/cluster/apps", ""), "401")
	c.Must("admin", "user", "revoke", "bob")
	bob.refused("getNewApplication", new(yarn.Empty), ipc.AccessDenied, "revoked")
	wantText(t, bob.web("PUT", note+"?op=CREATE", "x"), "401")
}

func TestRESTAndTheYarnCommand(t *testing.T) {
	c := cluster.Start(t, "--nodes", "2", "--cores", "2", "--memory", "1g")
	u := userOf(t, c.Shell)
	first, second := yarnwire.ApplicationText(u.startMaster("").id), yarnwire.ApplicationText(u.startMaster("").id)
	for path, want := range map[string]string{
		"info": `"haState":"ACTIVE"`, "metrics": `"totalMB":2048`, "nodes?states=running": `"availableVirtualCores":2`,
		"nodes?states=lost":           `{"nodes":{"node":[]}}`,
		"apps?states=RUNNING&limit=1": `"id":"` + second, "apps?user=no-such-user": `{"apps":{"app":[]}}`, "apps?states=x": "400",
		"apps/" + first: `"finalStatus":"UNDEFINED"`, "apps/application_1_0001/state": "404", "reservation/list": "does not serve GET /ws/v1/cluster/reservation/list",
	} {
		wantText(t, u.web("GET", "/ws/v1/cluster/"+path, ""), want)
	}
	wantText(t, u.web("PUT", "/ws/v1/cluster/apps/"+first+"/state", `{"state":"KILLED"}`), `200 {"state":"KILLED"}`)

	cmd := c.Command()
	shell := exec.Command("bash", "-c", `eval "$("$0" env --class-data=off)" && yarn application -list && yarn application -kill $1 && yarn application -status $1`, cmd.Path, second)
	shell.Env = append(cmd.Env, "XDG_CACHE_HOME="+t.TempDir())
	wantText(t, cluster.Launch(t, shell).Wait().Expect(0).Stdout, "tags: []):1\n", "Killing application "+second, "\tFinal-State : KILLED\n")
}

func TestAnAppMasterIsToldOfPreemptionAndDrainsAndOutlivesTheLeader(t *testing.T) {
	c := cluster.Start(t, "--nodes", "2", "--cores", "1", "--memory", "1g")
	u := userOf(t, c.Shell)
	m := u.startMaster("sleep 600")
	second := call(u.caller, "getClusterNodes", new(yarn.ListNodes), new(yarn.Nodes)).Nodes[1].Id
	container := m.grant(&yarn.Ask{Place: second.Host, Resource: small, Count: 1})
	if m.start(m.node(container), container); container.Node.Host != second.Host {
		t.Errorf("the container is on %v, and %v was preferred", container.Node, second)
	}
	gpu := &yarn.Resource{Cores: 1, MemoryMib: 64, Named: []*yarn.NamedResource{{Name: yarnwire.GPU, Value: new(int64(99))}}}
	m.refused("allocate", &yarn.Allocate{ResponseId: m.response, Asks: []*yarn.Ask{{Place: "*", Resource: gpu, Count: 1}}}, ipc.InvalidResource, "gpu")

	m.outliveLeader(c)
	quiet := func(a *yarn.Allocation) {
		if a.NodeCount != 2 || len(a.Granted) > 0 {
			t.Fatalf("after the failover the answer is %v", a)
		}
	}
	c.Must("admin", "queue", "add", "urgent", "--guaranteed", "100%")
	c.Must("admin", "queue", "set", "default", "--preemption-grace", "1h")
	c.Go("run", "--queue", "urgent", "--tasks", "2", "--gang", "--memory", "64m", "--", "true")
	warned := m.await("a warning comes", func(a *yarn.Allocation) bool { quiet(a); return a.Preemption != nil })
	if !proto.Equal(warned.Preemption.Contract.Victims[0].Id, container.Id) {
		t.Errorf("the warning is %v", warned.Preemption)
	}
	c.Must("admin", "node", "drain", "node-2")
	m.await("a drain is announced", func(a *yarn.Allocation) bool {
		return len(a.Nodes) > 0 && a.Nodes[len(a.Nodes)-1].State == yarn.NodeState_NODE_DECOMMISSIONING
	})
	call(m.node(container), "stopContainers", &yarn.ContainerIds{Ids: []*yarn.ContainerId{container.Id}}, new(yarn.Stopped))
	if exit := m.awaitExit(); exit.GetExitStatus() != -105 {
		t.Errorf("the exit is %v", exit)
	}
}

func (m *master) outliveLeader(c *cluster.Cluster) {
	c.Crash("rm-1")
	cluster.Eventually(m.t, "the new leader wants a registration", func() bool {
		err := m.try("allocate", &yarn.Allocate{ResponseId: m.response}, new(yarn.Empty))
		return ipc.AsError(err).Class == ipc.NotRegistered
	})
	call(m.caller, "registerApplicationMaster", new(yarn.Register), new(yarn.Registered))
	m.response = 0
}

func TestANodeThatIsLateAfterAFailoverCountsAndIsToldOfReleases(t *testing.T) {
	c := cluster.Start(t, "--nodes", "1")
	m := userOf(t, c.Shell).startMaster("touch tmp/file && echo started; sleep 600")
	container := m.grant()
	m.start(m.node(container), container)
	c.Go("app", "logs", "-f", yarnwire.ApplicationText(m.id)).Await("started")
	c.Signal("agent-1", syscall.SIGSTOP)
	t.Cleanup(func() { c.Signal("agent-1", syscall.SIGCONT) })
	m.outliveLeader(c)
	if answer := m.allocate(&yarn.Allocate{Release: []*yarn.ContainerId{container.Id}}); answer.NodeCount != 1 {
		t.Errorf("with the node yet to report, the answer is %v", answer)
	}
	c.Signal("agent-1", syscall.SIGCONT)
	if exit := m.awaitExit(); !proto.Equal(exit.Id, container.Id) {
		t.Errorf("the exit is %v", exit)
	}
}

func TestAFinishedMastersConnectionIsClosed(t *testing.T) {
	m := userOf(t, cluster.Shared(t).Shell).startMaster("")
	conn := must.Get(m.dialer().DialContext(t.Context(), "tcp", m.address))
	defer func() { _ = conn.Close() }()
	must.Do(must.Get(ipc.NewClient(conn, m.token)).Call(m.protocol, "finishApplicationMaster", new(yarn.Finish), new(yarn.Done)))
	must.Do(conn.SetDeadline(time.Now().Add(cluster.Patience)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the next application of its JVM would use it: %v", err)
	}
}

func TestLabelsChooseTheNode(t *testing.T) {
	c := cluster.Start(t, "--nodes", "2", "--cores", "2", "--memory", "1g")
	c.Must("admin", "node", "label", "node-2", "partition=fast")
	m := userOf(t, c.Shell).startMaster("")
	ask := &yarn.Ask{Place: "*", Resource: small, Count: 2, Label: new("fast"), RequestId: new(int64(5))}
	granted := m.allocate(&yarn.Allocate{Asks: []*yarn.Ask{ask}}).Granted
	m.await("two grants come", func(a *yarn.Allocation) bool { granted = append(granted, a.Granted...); return len(granted) == 2 })
	for _, container := range granted {
		if !strings.HasSuffix(container.Node.Host, ".2") || container.GetRequestId() != 5 {
			t.Errorf("the grant is %v", container)
		}
	}
}

func TestFilesInTheLogFolderAreKept(t *testing.T) {
	c := cluster.Shared(t)
	m := userOf(t, c.Shell).startMaster(`cd <LOG_DIR>; printf 'first\nsec' >spark.log; head -c 9 /dev/zero >heap; ln -s /etc/passwd link; ` +
		`touch theirs; chown 1 theirs && cat link >theirs; ` +
		`trap 'echo ond >>spark.log; mv spark.log spark.log.1; printf third >spark.log; kill -KILL 0' TERM; sleep 600 & wait`)
	container := m.grant()
	m.start(m.node(container), container)
	logs := func() string {
		result := c.Must("app", "logs", yarnwire.ApplicationText(m.id))
		return result.Stdout + result.Stderr
	}
	cluster.Eventually(t, "the file is read while it is written", func() bool { return strings.Contains(logs(), "first\n") })
	m.allocate(&yarn.Allocate{Release: []*yarn.ContainerId{container.Id}})
	cluster.Eventually(t, "the rest is read", func() bool { return strings.Contains(logs(), "third\n") })
	all := logs()
	wantText(t, all, "==> spark.log <==", "==> spark.log.1 <==", "second\n", "heap is not text")
	if strings.Count(all, "first") != 1 || strings.Contains(all, "root:") {
		t.Errorf("the logs are:\n%s", all)
	}
	call(m.caller, "finishApplicationMaster", new(yarn.Finish), new(yarn.Done))
}
