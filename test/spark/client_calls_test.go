package spark_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// submit returns the id of an application whose app master runs a command on one core.
func (u user) submit(queue, command string) *yarn.ApplicationId {
	id := u.newID()
	submission := &yarn.Submission{Id: id, Queue: queue, Master: &yarn.Launch{Command: []string{command}}, Resource: small}
	call(u.caller, "submitApplication", &yarn.Submit{Submission: submission}, new(yarn.Empty))
	return id
}

// wantMessage compares got with one in protobuf's text form.
func wantMessage(t *testing.T, got proto.Message, text string) {
	t.Helper()
	want := got.ProtoReflect().New().Interface()
	if must.Do(prototext.Unmarshal([]byte(text), want)); !proto.Equal(got, want) {
		t.Errorf("got {%v}, want {%v}", got, want)
	}
}

func TestClientsLearnOfQueuesLabelsAndResources(t *testing.T) {
	c := cluster.Start(t, "--nodes", "2", "--cores", "2", "--memory", "1g")
	ada, bob := userOf(t, c.AddUser("ada")), userOf(t, c.AddUser("bob"))
	c.Must("admin", "queue", "add", "etl.nightly", "--submit", "ada", "--max", "50%")
	c.Must("admin", "node", "label", "node-2", "partition=big", "disk=ssd")
	hers := ada.submit("nightly", "sleep 600")
	bob.startMaster("")
	c.AwaitApp(yarnwire.ApplicationText(hers), "it has a container", func(a cluster.Application) bool { return a.Containers == 1 })

	rights := func(u user) string {
		return call(u.caller, "getQueueUserAcls", new(yarn.Empty), new(yarn.QueueRights)).String()
	}
	if wantText(t, rights(ada), "root.etl.nightly", "RIGHT_SUBMIT"); strings.Contains(rights(bob), "nightly") {
		t.Errorf("bob's rights are %s", rights(bob))
	}
	root := call(bob.caller, "getQueueInfo", &yarn.QueueRef{Name: "root", Children: true, Recursive: true, Applications: true}, new(yarn.QueueAnswer)).Queue
	if len(root.Applications) != 2 || root.Statistics.GetActiveUsers() != 2 {
		t.Errorf("the root queue is %v", root)
	}
	wantMessage(t, root.Children[1].Children[0].Statistics, `submitted: 1 pending: 1 running: 0 completed: 0 killed: 0 failed: 0 active_users: 1
		available_mib: 960 used_mib: 64 pending_mib: 0 reserved_mib: 0 available_cores: 1 used_cores: 1 pending_cores: 0 reserved_cores: 0
		containers: 1 pending_containers: 0 reserved_containers: 0`)
	for _, filter := range []struct {
		by      user
		request *yarn.ListApplications
	}{{bob, &yarn.ListApplications{Queues: []string{"etl"}}}, {ada, &yarn.ListApplications{Scope: yarn.Scope_SCOPE_OWN}}} {
		if got := call(filter.by.caller, "getApplications", filter.request, new(yarn.Applications)).Applications; len(got) != 1 || got[0].User != "ada" {
			t.Errorf("%v lists %v", filter.request, got)
		}
	}

	second := prototext.Format(call(bob.caller, "getClusterNodes", new(yarn.ListNodes), new(yarn.Nodes)).Nodes[1].Id)
	wantMessage(t, call(bob.caller, "getClusterNodeLabels", new(yarn.Empty), new(yarn.Labels)),
		`labels {name: "big" exclusive: false} labels {name: "disk=ssd" exclusive: false}`)
	wantMessage(t, call(bob.caller, "getNodeToLabels", new(yarn.Empty), new(yarn.LabelsByNode)), `nodes {node {`+second+`} labels: ["big", "disk=ssd"]}`)
	wantMessage(t, call(bob.caller, "getLabelsToNodes", &yarn.LabelNames{Names: []string{"big"}}, new(yarn.NodesByLabel)),
		`labels {label: "big" nodes {`+second+`}}`)
	wantText(t, call(bob.caller, "getResourceTypeInfo", new(yarn.Empty), new(yarn.ResourceTypes)).String(), yarnwire.Memory, yarnwire.Cores)
	bob.refused("getResourceProfiles", new(yarn.Empty), ipc.NotEnabled, "no resource profiles")
}

func TestOwnersChangePriorityAndLifetimeAndFailAttempts(t *testing.T) {
	c := cluster.Start(t, "--nodes", "1", "--cores", "1")
	ada, bob := userOf(t, c.AddUser("ada")), userOf(t, c.AddUser("bob"))
	c.Must("admin", "queue", "set", "default", "--max-priority", "5", "--max-run-time", "1h")
	started := func(id *yarn.ApplicationId, attempt int) {
		c.AwaitApp(yarnwire.ApplicationText(id), "an attempt starts", func(a cluster.Application) bool { return a.Attempt == attempt })
	}
	first := ada.submit("", "sleep 600")
	started(first, 1)
	second, third := ada.submit("", "sleep 600"), ada.submit("", "sleep 600")

	raise := &yarn.SetPriority{Id: third, Priority: &yarn.Priority{Value: 6}}
	bob.refused("updateApplicationPriority", raise, ipc.Refused, "belongs to ada")
	ada.refused("updateApplicationPriority", raise, ipc.Refused, "above its maxPriority of 5")
	raise.Priority.Value = 5
	wantMessage(t, call(ada.caller, "updateApplicationPriority", raise, new(yarn.PriorityAnswer)), "priority {value: 5}")

	fail := &yarn.AttemptRef{Id: &yarn.AttemptId{Application: first, Number: 2}}
	ada.refused("failApplicationAttempt", fail, ipc.NoAttempt, "no attempt 2")
	fail.Id.Number = 1
	bob.refused("failApplicationAttempt", fail, ipc.Refused, "belongs to ada")
	call(ada.caller, "failApplicationAttempt", fail, new(yarn.Empty))
	wantText(t, ada.report(first).GetDiagnostics(), "was failed by ada")
	if started(third, 1); ada.report(second).Usage.Containers != 0 {
		t.Error("the older application went before the one with the higher priority")
	}

	const layout = "2006-01-02T15:04:05.000-0700"
	expireIn := func(left time.Duration) *yarn.SetExpiries {
		return &yarn.SetExpiries{Id: third, Expiries: []*yarn.Expiry{{Kind: 1, Time: time.Now().Add(left).In(time.FixedZone("", 7200)).Format(layout)}}}
	}
	bob.refused("updateApplicationTimeouts", expireIn(time.Minute), ipc.Refused, "belongs to ada")
	ada.refused("updateApplicationTimeouts", expireIn(-time.Minute), ipc.Refused, "within the next 100 years")
	capped := call(ada.caller, "updateApplicationTimeouts", expireIn(5*time.Hour), new(yarn.Expiries)).Expiries[0].Time
	if left := time.Until(must.Get(time.Parse(layout, capped))); left > time.Hour || left < 55*time.Minute {
		t.Errorf("with the queue's limit of an hour, it expires in %v", left)
	}
	soon := expireIn(2 * time.Second)
	if got := call(ada.caller, "updateApplicationTimeouts", soon, new(yarn.Expiries)); !proto.Equal(got.Expiries[0], soon.Expiries[0]) {
		t.Errorf("asked for %v, and got %v", soon, got)
	}
	c.Crash("rm-1")
	ended := c.AwaitApp(yarnwire.ApplicationText(third), "it ends", func(a cluster.Application) bool { return a.State == "KILLED" })
	if wantText(t, ended.Diagnostics, "time limit"); ada.report(third).Priority.Value != 5 {
		t.Error("the next leader has lost the priority")
	}
}

func TestAnAppMastersClientTokenReadsOnlyItsOwnReport(t *testing.T) {
	c := cluster.Shared(t)
	u := userOf(t, c.Shell)
	own, other := u.submit("", "echo tokens=$(base64 -w0 container_tokens).; sleep 600"), u.startMaster("").id
	printed := c.Go("app", "logs", "-f", yarnwire.ApplicationText(own)).Await(`tokens=\S+\.`)
	file := must.Get(base64.StdEncoding.DecodeString(printed[len("tokens=") : len(printed)-1]))
	token := must.Get(yarnwire.ParseCredentials(file)).Tokens(yarnwire.UserTokenKind)[0]
	wantText(t, token.Service, u.address)

	master := u
	master.token = token.Token
	if report := master.report(own); !proto.Equal(report.Usage.Used, small) {
		t.Errorf("its report is %v", report)
	}
	master.refused("getApplicationReport", &yarn.ApplicationRef{Id: other}, ipc.Refused, "no other application's report")
	for _, name := range []string{"forceKillApplication", "getApplicationAttempts", "getNewApplication", "getClusterMetrics"} {
		master.refused(name, &yarn.ApplicationRef{Id: own}, ipc.Refused, "may not make this call")
	}
	master.as(yarnwire.MasterProtocol, u.address, token.Proto()).refused("registerApplicationMaster", new(yarn.Register), ipc.Refused, "may not make this call")
	wantText(t, master.web("GET", "/ws/v1/cluster/apps", ""), "403")
	wantText(t, master.web("GET", "/webhdfs/v1/staging?op=GETFILESTATUS", ""), "403")
	for _, id := range []*yarn.ApplicationId{own, other} {
		call(u.caller, "forceKillApplication", &yarn.Kill{Id: id}, new(yarn.Done))
	}
	master.refused("getApplicationReport", &yarn.ApplicationRef{Id: own}, ipc.Refused, "has ended")
}
