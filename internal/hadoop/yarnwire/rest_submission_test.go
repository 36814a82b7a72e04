package yarnwire

import (
	"encoding/base64"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/must"
)

// fullSubmission has a list with and without its brackets, and numbers with and without quotes.
var fullSubmission = `{
	"application-id": "application_12_0003", "application-name": "n", "application-type": "t", "queue": "q", "cancel-tokens-when-complete": false,
	"priority": "4",
	"resource": {"memory": 512, "vCores": "2", "resourceInformations": {"resourceInformation": [{"name": "yarn.io/gpu", "value": 1}]}},
	"unmanaged-AM": "false", "max-app-attempts": 3, "application-tags": {"tag": ["a", "b"]},
	"keep-containers-across-application-attempts": true, "attempt-failures-validity-interval": 60000, "app-node-label-expression": "gpu",
	"am-container-spec": {
		"commands": {"command": "run it"}, "environment": {"entry": [{"key": "A", "value": "1"}, {"key": "B", "value": "2"}]},
		"local-resources": {"entry": {"key": "app.jar", "value": {
			"resource": "hdfs://nn:8020/a%20b.jar", "type": "ARCHIVE", "visibility": "APPLICATION", "size": "7", "timestamp": 9}}},
		"service-data": {"entry": {"key": "s", "value": "+/8="}}, "application-acls": {"entry": {"key": "MODIFY_APP", "value": "ada"}},
		"credentials": {
			"tokens": {"entry": {"key": "nn", "value": "` + base64.RawURLEncoding.EncodeToString([]byte("\x01i\x01p\x01k\x01s")) + `"}},
			"secrets": {"entry": {"key": "name", "value": "eA"}}}}}`

func TestParseSubmission(t *testing.T) {
	want := new(yarn.Submission)
	must.Do(prototext.Unmarshal([]byte(`
		id {cluster: 12 sequence: 3} name: "n" type: "t" queue: "q" cancel_tokens: false priority {value: 4}
		resource {memory_mib: 512 cores: 2 named {name: "yarn.io/gpu" value: 1 units: ""}}
		max_attempts: 3 tags: ["a", "b"] keep_containers: true failure_validity_ms: 60000 label: "gpu" master_asks {}
		master {
			command: "run it" env {key: "A" value: "1"} env {key: "B" value: "2"}
			files {key: "app.jar" value {url {scheme: "hdfs" host: "nn" port: 8020 path: "/a b.jar"} kind: FILE_KIND_ARCHIVE size: 7 modified_ms: 9}}
			service_data {key: "s" value: "\xfb\xff"} acls {access: 2 who: "ada"}
			credentials: "HDTS\000\001\002nn\001i\001p\001k\001s\001\004name\001x"
		}`), want))
	if got, err := ParseSubmission([]byte(fullSubmission)); err != nil || !proto.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []struct{ old, new, says string }{
		{"application_12_0003", "12", "apps/new-application"},
		{`"ARCHIVE"`, `"ZIP"`, "FILE, ARCHIVE or PATTERN"},
		{"a%20b", "a%ffb", "a file's URL"},
		{`"entry": [{"key": "A", "value": "1"}, {"key": "B", "value": "2"}]`, `"A": "1"`, "write a map as"},
		{`"queue"`, `"reservation-id"`, "no reservations"},
		{"AWkBcAFrAXM", "AWkB", `the token "nn"`},
		{"run it", strings.Repeat("x", MaxRESTSubmission), "limit of 2 MiB"},
	} {
		if _, err := ParseSubmission([]byte(strings.Replace(fullSubmission, bad.old, bad.new, 1))); err == nil || !strings.Contains(err.Error(), bad.says) {
			t.Errorf("with %.40s the error is %v", bad.new, err)
		}
	}
}

func FuzzSubmission(f *testing.F) {
	f.Add([]byte(fullSubmission))
	f.Fuzz(func(t *testing.T, body []byte) {
		submission, err := ParseSubmission(body)
		if err != nil {
			return
		}
		// The manager stores it, so it must be as valid as one that came by RPC.
		if _, err := proto.Marshal(submission); err != nil {
			t.Fatal(err)
		}
		if _, err := ParseCredentials(submission.Master.Credentials); err != nil {
			t.Fatal(err)
		}
	})
}
