package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// kerberized is a cluster beside a Kerberized HDFS. Its nodes have no site files, and its Shell has ada's ticket.
type kerberized struct {
	*cluster.Cluster
	hdfs *storagetest.SecureHDFS
	// home is a folder that only ada can read.
	home string
}

func TestNativeJobsUseAKerberizedHDFS(t *testing.T) {
	t.Parallel()
	hdfs := storagetest.KerberizedHDFS(t, storagetest.Security{RenewInterval: 6 * time.Second, RPCProtection: "integrity", DataProtection: "privacy"})
	k := kerberized{hdfs: hdfs, home: hdfs.Root + "/ada", Cluster: cluster.Start(t, "--managers", "3", "--nodes", "1",
		"--set", "rm.kerberos.principal=rm/localhost", "--set", "rm.kerberos.keytab="+hdfs.KDC.Keytab("rm/localhost"),
		"--set", "rm.kerberos.config="+hdfs.KDC.Config, "--set", "rm.kerberos.hadoopConfDir="+hdfs.ConfDir, "--set", "rm.logStorage.url="+hdfs.Root+"/logs")}
	k.Env = append(hdfs.KDC.Kinit("ada", time.Hour), "HADOOP_CONF_DIR="+hdfs.ConfDir)
	private := hdfs.As("ada")
	private.Hadoop["fs.permissions.umask-mode"] = "077"
	store := storage.New(private)
	defer store.Close()
	must.Succeed(t, store.MkdirAll(t.Context(), k.home))
	for _, name := range []string{"orders.csv", "revenue_job.py"} {
		must.Succeed(t, store.WriteFile(t.Context(), k.home+"/"+name, must.Get(os.ReadFile(cluster.Root("examples/revenue/"+name)))))
	}
	checks := map[string]func(kerberized, *testing.T){
		"a long job": kerberized.checkLongJob, "each kind": kerberized.checkEachKind, "PySpark": kerberized.checkPySpark,
		"messages": kerberized.checkMessages, "logs": kerberized.checkLogStorage,
	}
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		t.Run(name, func(t *testing.T) {
			inner := k
			inner.Cluster = k.In(t)
			inner.Dir = t.TempDir()
			checks[name](inner, t)
		})
	}
}

func (k kerberized) hasEnded(token yarnwire.Token) bool {
	store := storage.New(storage.Config{Hadoop: k.hdfs.Site, Tokens: []yarnwire.Token{token}})
	defer store.Close()
	_, err := store.Stat(k.T.Context(), k.hdfs.Root)
	return errors.Is(err, storage.ErrTokenInvalid)
}

// outlastAToken waits until one that nobody renews has expired.
func (k kerberized) outlastAToken() {
	token := must.Get(k.hdfs.As("ada").GetToken(k.T.Context(), k.home, ""))
	cluster.Eventually(k.T, "a token expires", func() bool { return k.hasEnded(token) })
}

// startAppends holds a job between its two writes. The second has new executors, which must log in.
func (k kerberized) startAppends(table string) (*cluster.Process, yarnwire.Token) {
	job := k.Go("submit", "--deploy-mode", "cluster", "--conf", "spark.dynamicAllocation.executorIdleTimeout=100ms", cluster.Job(k.T, "test/jobs/appends"), table)
	id := job.ApplicationID()
	cluster.Eventually(k.T, "it has written once, and has no executor", func() bool {
		return job.Ended() || len(must.Get(filepath.Glob(k.Dir+"/appended.*"))) > 0 && len(k.App(id).Running) == 1
	})
	files := must.Get(filepath.Glob(k.State + "/node-1/work/*/" + id + "/*/.bobbin-hadoop-tokens"))
	if len(files) == 0 {
		k.T.Fatalf("no container has tokens\n%v", job.SoFar())
	}
	return job, must.Get(storage.Config{}.WithTokens(must.Get(os.ReadFile(files[0])))).Tokens[0]
}

func (k kerberized) checkLongJob(t *testing.T) {
	job, token := k.startAppends(k.home + "/long")
	id := job.ApplicationID()
	k.outlastAToken()
	k.Crash(leaderOf(k.Cluster))
	k.outlastAToken()
	k.outlastAToken()
	shown := k.Must("app", "status", id, "--output", "json").Stdout + openSite(t, k.Shell).get("/applications/"+id)
	for _, container := range must.Get(filepath.Glob(k.Dir + "/appended.*")) {
		process := "/proc/" + strings.TrimPrefix(filepath.Ext(container), ".")
		shown += string(must.Get(os.ReadFile(process+"/cmdline"))) + string(must.Get(os.ReadFile(process+"/environ")))
	}
	putFile(t, k.Dir, "appended", "")
	result := job.Wait().Expect(0)
	wantLines(t, result.Stdout, "1500 rows")
	wantText(t, k.Must("sql", "--output", "csv", "SELECT sum(id) FROM parquet.`"+k.home+"/long`").Stdout, fmt.Sprintln(1499*1500/2))

	// A renewal would bring back a token that had only expired.
	manager := k.hdfs.As("rm/localhost")
	cluster.Eventually(t, "the token is cancelled", func() bool {
		_, err := manager.RenewToken(t.Context(), token)
		return errors.Is(err, storage.ErrTokenInvalid)
	})
	shown += result.Stderr + k.Must("app", "logs", id).Stdout
	_ = filepath.WalkDir(k.State, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // It may have gone since.
			wantNoToken(t, path, string(data), token)
		}
		return nil
	})
	wantNoToken(t, "what users see", shown, token)
}

func wantNoToken(t *testing.T, where, text string, token yarnwire.Token) {
	t.Helper()
	forms := []string{string(token.Password), hex.EncodeToString(token.Password)}
	for skip := range 3 { // Within a longer text, it may start at any place of a group.
		part := token.Password[skip : skip+15]
		forms = append(forms, base64.StdEncoding.EncodeToString(part), base64.URLEncoding.EncodeToString(part))
	}
	if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) }) {
		t.Errorf("the token is in %s", where)
	}
}

func (k kerberized) checkEachKind(t *testing.T) {
	orders := k.home + "/orders.csv"
	for _, mode := range []string{"client", "cluster"} {
		wantRevenue(t, k.Must("submit", "--deploy-mode", mode, "--files", orders, cluster.Job(t, "examples/revenue"), "hdfs:///data/ada/orders.csv").Stdout)
		wantText(t, k.Must("sql", "--deploy-mode", mode, "--output", "csv", "--table", "orders="+orders, "SELECT count(*) > 0 AS some FROM orders").Stdout, "some\ntrue\n")
		wantLines(t, k.Must("run", "--deploy-mode", mode, "--files", orders, "--", "sh", "-c",
			`cmp "$BOBBIN_SCRATCH/orders.csv" "$0" && grep -ao HDFS_DELEGATION_TOKEN "$HADOOP_TOKEN_FILE_LOCATION" | uniq`, cluster.Root(ordersFile)).Stdout, "HDFS_DELEGATION_TOKEN")
	}
	// The node has the file by now.
	bob := k.AddUser("bob")
	bob.Env = slices.Concat(k.Env, k.hdfs.KDC.Kinit("bob", time.Hour))
	bob.Run("run", "--files", orders, "--", "true").Expect(1, "can't fetch orders.csv", "permission denied")
}

func (k kerberized) checkPySpark(t *testing.T) {
	python := needPython(t)
	k.Env = append(slices.Clip(k.Env), "PYSPARK_PYTHON="+python)
	for _, mode := range []string{"client", "cluster"} {
		wantRevenue(t, k.Must("submit", "--engine", "native", "--deploy-mode", mode, k.home+"/revenue_job.py", k.home+"/orders.csv").Stdout)
		session := startSession(k.Cluster, "--engine", "native", "--deploy-mode", mode)
		wantRevenue(t, connectClient(k.Cluster, python, session.url, cluster.Root("examples/revenue/revenue_job.py"), k.home+"/orders.csv").Wait().Expect(0).Stdout)
		session.Signal(syscall.SIGTERM)
		session.Wait().Expect(0)
	}
}

func (k kerberized) checkMessages(t *testing.T) {
	query := []string{"sql", "SELECT * FROM csv.`" + k.home + "/orders.csv`"}
	other := k.Shell
	other.Env = slices.Concat(k.Env, []string{"KRB5CCNAME=" + t.TempDir() + "/none"})
	other.Run(query...).Expect(2, "there is no Kerberos ticket", "run kinit")
	wantLines(t, other.Run("run", "--", "echo", "needs none").Expect(0, "warning: the job gets no token for HDFS").Stdout, "needs none")
	other.Env = slices.Concat(k.Env, k.hdfs.KDC.Kinit("ada", time.Second))

	job, token := k.startAppends(k.home + "/cancelled")
	must.Succeed(t, k.hdfs.As("ada").CancelToken(t.Context(), token))
	putFile(t, k.Dir, "appended", "")
	job.Wait().Expect(1, "delegation token has expired or was cancelled; run kinit and submit the job again")

	k.outlastAToken()
	other.Run(query...).Expect(2, "the Kerberos ticket of ada@"+storagetest.Realm+" expired at", "run kinit")

	// With no default file system, and the path hidden from the client.
	hidden := []string{"--conf", "spark.hadoop.fs.defaultFS=file:///", "SELECT count(*) FROM IDENTIFIER('csv.`hd' || '" + k.home[2:] + "/orders.csv`')"}
	named := "spark.kerberos.access.hadoopFileSystems=" + k.hdfs.Site["fs.defaultFS"]
	k.Run(append([]string{"sql"}, hidden...)...).Expect(1, "this job has no delegation token", named)
	k.Must(append([]string{"sql", "--conf", named}, hidden...)...)
}

func (k kerberized) checkLogStorage(t *testing.T) {
	id := k.Must("run", "--", "echo", "kept far away").ApplicationID()
	store := storage.New(k.hdfs.As("rm/localhost"))
	defer store.Close()
	var stored string
	cluster.Eventually(t, "the logs are stored", func() bool {
		clusters, _ := store.List(t.Context(), k.hdfs.Root+"/logs")
		if len(clusters) == 0 {
			return false
		}
		stored = storage.Join(clusters[0].Location, "v1", "applications", id, "logs-node-1")
		file, err := store.Stat(t.Context(), stored)
		return err == nil && file.Size > 0
	})
	wantLines(t, k.Must("app", "logs", id).Stdout, "kept far away")
	users := storage.New(k.hdfs.As("bob"))
	defer users.Close()
	if _, _, err := users.ReadFile(t.Context(), stored); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("another user read the logs: %v", err)
	}
}
