package spark_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/spark"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func withPrefix(settings map[string]string, prefix string) map[string]string {
	env := map[string]string{}
	for key, value := range settings {
		if name, ok := strings.CutPrefix(key, prefix); ok && name != spark.EventsVariable {
			env[name] = value
		}
	}
	return env
}

func TestSecretsReachNodesWithoutCrossingHadoopRPC(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Shared(t), t.TempDir()
	const content = "from the bucket\n"
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=hush-key/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(content))
	}))
	defer bucket.Close()
	writeFile(t, dir, "core-site.xml", `<configuration><property><name>fs.s3a.access.key</name><value>hush-key</value></property></configuration>`)
	writeFile(t, dir, "spark-defaults.conf", `spark.hadoop.fs.s3a.secret.key hush-secret
spark.hadoop.fs.s3a.endpoint.region us-east-1
spark.hadoop.fs.s3a.path.style.access true
spark.executorEnv.DB_PASSWORD hush-executor
spark.yarn.appMasterEnv.DB_PASSWORD hush-master
spark.hadoop.fs.s3a.endpoint `+bucket.URL)
	shell := c.Shell
	shell.Env = []string{"HADOOP_CONF_DIR=" + dir, "SPARK_CONF_DIR=" + dir}
	settings, u := settingsFor(t, shell, "job.py"), userOf(t, shell)
	wantNoSecret := func(message proto.Message) {
		if sent := string(must.Get(proto.Marshal(message))); strings.Contains(sent, "hush") {
			t.Fatalf("a secret crosses Hadoop RPC in %q", sent)
		}
	}
	launch := func(prefix string) *yarn.Launch {
		launch := &yarn.Launch{Command: []string{"cat object; env"}, Env: withPrefix(settings, prefix), Files: map[string]*yarn.File{
			"object": {Url: &yarn.Url{Scheme: "s3a", Host: "bucket", Path: "/object"}},
		}}
		wantNoSecret(launch)
		return launch
	}
	submit := func(u user, unmanaged bool) (*yarn.ApplicationId, error) {
		submission := &yarn.Submission{Id: u.newID(), Unmanaged: unmanaged, Master: launch("spark.yarn.appMasterEnv."), Resource: small, MaxAttempts: 1}
		return submission.Id, u.try("submitApplication", &yarn.Submit{Submission: submission}, new(yarn.Empty))
	}

	managed, m := must.Get(submit(u, false)), u.register(must.Get(submit(u, true)), launch("spark.executorEnv."))
	container := m.grant()
	wantNoSecret(container)
	m.start(m.node(container), container)
	m.awaitExit()
	call(m.caller, "finishApplicationMaster", &yarn.Finish{Status: yarn.FinalStatus_FINAL_SUCCEEDED}, new(yarn.Done))
	for id, password := range map[*yarn.ApplicationId]string{managed: "hush-master", m.id: "hush-executor"} {
		output := c.Must("app", "logs", "-f", yarnwire.ApplicationText(id)).Stdout
		if wantText(t, output, content, "DB_PASSWORD="+password); strings.Count(output, "hush") != 1 || strings.Contains(output, "SEALED") {
			t.Errorf("a container has more than its own secret:\n%s", output)
		}
	}
	_, err := submit(userOf(t, c.AddUser("eve")), true)
	wantText(t, fmt.Sprint(err), "sealed for someone else")
}

func TestHadoopsTokenLapsesOnlyWithDisuse(t *testing.T) {
	t.Parallel()
	const idle = 15 * time.Second
	c := cluster.Start(t, "--nodes", "0", "--set", fmt.Sprint("rm.hadoopTokenIdle=", idle))
	used := userOf(t, c.Shell)
	unused := used
	unused.token = must.Get(auth.ParseToken(must.Get(c.Client().HadoopToken(t.Context(), "127.9.9.9"))))
	unused.newID()
	began := time.Now()
	cluster.Eventually(t, "the tokens are old", func() bool { used.newID(); return time.Since(began) > idle+idle/10 })
	c.Crash("rm-1")
	used.atLeader().newID()
	unused.refused("getNewApplication", new(yarn.Empty), ipc.AccessDenied, "has lapsed")
	wantText(t, unused.web("GET", "/webhdfs/v1/?op=GETFILESTATUS", ""), "401", "run `bobbin env` again")
	userOf(t, c.Shell).newID()
}

// signInToShuffle is the SASL of Spark's client, for a secret too short to need a line break.
func signInToShuffle(t *testing.T, address, application, secret string) error {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	be := binary.BigEndian
	field := func(b []byte, text string) []byte { return append(be.AppendUint32(b, uint32(len(text))), text...) }
	var token []byte
	for step := range 2 {
		call := field(be.AppendUint64([]byte{3}, 1), string(field(field([]byte{0xea}, application), string(token))))
		must.Get(conn.Write(append(be.AppendUint64(nil, uint64(8+len(call))), call...)))
		var size uint64
		must.Do(binary.Read(conn, be, &size))
		answer := must.Get(io.ReadAll(io.LimitReader(conn, int64(size-8))))
		if answer[0] != 4 {
			return fmt.Errorf("%s", answer[13:])
		}
		if step == 0 {
			token, _ = (&sasl.Digest{User: "user", Password: base64.StdEncoding.EncodeToString([]byte(secret)), Least: sasl.Plain}).Respond(answer[13:])
		}
	}
	return nil
}

// takeOver registers with the credentials that a container leaves in dir, under its process's id.
func (u user) takeOver(id *yarn.ApplicationId, dir string) (m *master, pid int) {
	var left []string
	cluster.Eventually(u.t, "an attempt starts", func() bool { left = must.Get(filepath.Glob(dir + "/pid-*")); return len(left) > 0 })
	must.Get(fmt.Sscanf(filepath.Base(left[0]), "pid-%d", &pid))
	var credentials struct{ Token string }
	must.Do(json.Unmarshal(must.Get(os.ReadFile(left[0])), &credentials))
	must.Do(os.Remove(left[0]))
	return u.registerWith(id, yarnwire.NewToken(credentials.Token, yarnwire.MasterTokenKind, "").Proto()), pid
}

// startWithDisks has enough of them that no two attempts' executors are given the same.
func startWithDisks(t *testing.T, flags ...string) *cluster.Cluster {
	disks := fmt.Sprintf("workDirs=[%s,%s,%s,%s,%s]", t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir())
	return cluster.Start(t, append(flags, "--nodes", "1", "--set", "agent."+disks, "--set", "shuffle."+disks)...)
}

func TestSparksSecondAttemptShufflesOnANodeWithSeveralDisks(t *testing.T) {
	needSpark(t)
	c := startWithDisks(t, "--cores", "2", "--memory", "6g")
	job := writeFile(t, t.TempDir(), "job.py", `import os
from pyspark import SparkContext
context = SparkContext()
print("total", context.range(1000, numSlices=2).map(lambda n: (n % 7, n)).reduceByKey(max, 2).values().sum())
if os.environ["CONTAINER_ID"].split("_")[-2] == "01":
    raise RuntimeError("the first attempt")
`)
	sparkSubmit(c.Shell, "--deploy-mode=cluster", "--num-executors=1", "--conf=spark.shuffle.readHostLocalDisk=false", job).Expect(0)
	app := newest(c.Shell)
	if logs := c.Must("app", "logs", app.ID); app.Attempt != 2 || strings.Count(logs.Stdout, "total 6972") != 2 {
		t.Errorf("the application is %+v\n%v", app, logs)
	}
}

func TestEachAttemptsShuffleSecretReplacesTheLastOnEveryDisk(t *testing.T) {
	t.Parallel()
	c := startWithDisks(t)
	u := userOf(t, c.Shell)
	// Each attempt's container hands over its credentials, and the test is its app master.
	id, dir := u.newID(), t.TempDir()
	launch := u.stage(id, fmt.Sprintf(`cp .bobbin-credentials %[1]s/new; mv %[1]s/new %[1]s/pid-\$\$; exec sleep 600`, dir))
	call(u.caller, "submitApplication", &yarn.Submit{Submission: &yarn.Submission{Id: id, Master: launch, Resource: small, MaxAttempts: 3}}, new(yarn.Empty))
	text, address := yarnwire.ApplicationText(id), ""
	for attempt := 1; attempt <= 3; attempt++ {
		m, pid := u.takeOver(id, dir)
		secret := fmt.Sprint("secret of attempt ", attempt)
		m.launch = &yarn.Launch{Command: []string{"true"}, ServiceData: map[string][]byte{spark.ShuffleService: []byte(secret)}}
		container := m.grant()
		m.start(m.node(container), container)
		m.awaitExit()
		address = must.Get(c.Client().Admin.GetNode(t.Context(), &pb.NodeRef{Node: "node-1"})).Endpoint.ShuffleAddress
		if err := signInToShuffle(t, address, text, secret); err != nil {
			t.Fatalf("attempt %d: %v", attempt, err)
		}
		if signInToShuffle(t, address, text, fmt.Sprint("secret of attempt ", attempt-1)) == nil {
			t.Fatalf("in attempt %d, the secret before is still good", attempt)
		}
		if attempt < 3 {
			must.Do(syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	c.Crash("shuffle-1")
	cluster.Eventually(t, "the restarted service takes the secret", func() bool { return signInToShuffle(t, address, text, "secret of attempt 3") == nil })
}
