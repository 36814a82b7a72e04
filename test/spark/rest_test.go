package spark_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
)

const rest = "/ws/v1/cluster/"

func TestRESTShowsDemandAndQueues(t *testing.T) {
	c := cluster.Start(t, "--nodes", "1", "--cores", "2", "--memory", "1g")
	u := userOf(t, c.Shell)
	c.Must("admin", "queue", "add", "etl", "--guaranteed", "50%")
	c.Must("admin", "queue", "add", "etl.nightly", "--guaranteed", "25%")
	m := u.startMaster("")
	id := yarnwire.ApplicationText(m.id)
	wantText(t, u.web("PUT", rest+"apps/"+id+"/queue", `{"queue": "nightly"}`), `200 {"queue":"etl.nightly"}`)
	wantText(t, u.web("PUT", rest+"apps/"+id+"/priority", `{"priority": "3"}`), `200 {"priority":3}`)
	wantText(t, u.web("PUT", rest+"apps/"+id+"/priority", `{}`), "400", "the body must be")
	node := m.allocate(&yarn.Allocate{Asks: []*yarn.Ask{{Place: "*", Resource: small, Count: 5}}}).Granted[0].HttpAddress

	for path, want := range map[string][]string{
		"metrics": {
			`"containersAllocated":2,`, `"containersPending":3,`, `"pendingMB":192,`, `"pendingVirtualCores":3,`,
			`"allocatedMB":128,`, `"availableMB":896,`, `"availableVirtualCores":0,`,
		},
		"scheduler": {
			`"type":"capacityScheduler"`, `{"absoluteCapacity":25,"absoluteMaxCapacity":100,"absoluteUsedCapacity":12.5,"allocatedContainers":2,"capacity":50,`,
			`"numActiveApplications":1,`, `"pendingContainers":3,"queueName":"nightly","queuePath":"root.etl.nightly",`, `"usedCapacity":50,`,
		},
		"appstatistics?states=running,killed":                 {`[{"count":1,"state":"RUNNING","type":"*"},{"count":0,"state":"KILLED","type":"*"}]`},
		"appstatistics?states=running&applicationTypes=Spark": {`[{"count":0,"state":"RUNNING","type":"spark"}]`},
		"apps?queue=etl":           {id, `"clusterUsagePercentage":12.5,`, `"queueUsagePercentage":50,`},
		"apps?queue=default":       {`{"app":[]}`},
		"apps?finalStatus=ok":      {"400", "use UNDEFINED"},
		"apps/" + id + "/queue":    {`{"queue":"etl.nightly"}`},
		"apps/" + id + "/priority": {`{"priority":3}`},
		"nodes/" + node:            {`"numContainers":2,`, `"totalResource":{"memory":1024,"vCores":2}`},
		"nodes/gone:1":             {"404"},
	} {
		wantText(t, u.web("GET", rest+path, ""), want...)
	}
	for _, path := range []string{"apps", "apps/", "apps/" + id} {
		cluster.Eventually(t, path+" counts what running containers have used", func() bool {
			return regexp.MustCompile(`"memorySeconds":[1-9]`).MatchString(u.web("GET", rest+path, ""))
		})
	}
}

func TestSubmitByREST(t *testing.T) {
	c := cluster.Shared(t)
	u := userOf(t, c.Shell)
	id := regexp.MustCompile(`application_\d+_\d+`).FindString(u.web("POST", rest+"apps/new-application", ""))
	note := "/staging/" + id + "/note"
	wantText(t, u.web("PUT", "/webhdfs/v1"+note+"?op=CREATE", "a staged note"), "201")
	body := fmt.Sprintf(`{"application-id": %q, "resource": {"memory": 64, "vCores": 1}, "max-app-attempts": 2, "am-container-spec": {
		"commands": {"command": "cat note; echo \\\" and $WORD\\\"; exit 3"}, "environment": {"entry": [{"key": "WORD", "value": "more"}]},
		"local-resources": {"entry": [{"key": "note", "value": {"resource": %q, "type": "FILE"}}]}}}`, id, yarnwire.StagingURL+note)
	wantText(t, u.web("POST", rest+"apps", body[1:]), "400", "not a submission in JSON")
	wantText(t, u.web("POST", rest+"apps", body), "202")
	wantText(t, c.Must("app", "logs", "-f", id).Stdout, "a staged note and more")
	wantText(t, u.web("GET", rest+"apps/"+id+"/appattempts", ""),
		`"appAttemptId":"appattempt`+strings.TrimPrefix(id, "application")+`_000002","appAttemptState":"FAILED"`, "/applications/"+id+"/logs?container=container_")
}
