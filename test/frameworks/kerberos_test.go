package frameworks_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

const (
	// renewInterval leaves a slow client the time to submit with its first token.
	renewInterval    = 20 * time.Second
	managerPrincipal = "bobbin/localhost@" + storagetest.Realm
)

// secured is a cluster beside a Kerberized HDFS, whose RPC protection is less than bobbin's own.
type secured struct {
	*cluster.Cluster
	fs *storagetest.SecureHDFS
}

func startSecured(t *testing.T, withKeytab bool, flags ...string) secured {
	hadoop.Folder(t, "hadoop")
	fs := storagetest.KerberizedHDFS(t, storagetest.Security{RenewInterval: renewInterval, Site: map[string]string{
		// A token is looked at only when a connection opens.
		"ipc.client.connection.maxidletime": "1000",
		"hadoop.proxyuser.livy.hosts":       "*", "hadoop.proxyuser.livy.users": "*",
	}})
	settings := []string{
		"agent.containers.env.HADOOP_CONF_DIR=" + fs.ConfDir,
		"agent.containers.env.JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -Djava.security.krb5.conf=" + fs.KDC.Config,
	}
	if withKeytab {
		settings = append(settings, fmt.Sprintf("rm.kerberos={principal: bobbin/_HOST, keytab: %q, config: %q, hadoopConfDir: %q}",
			fs.KDC.Keytab("bobbin/localhost"), fs.KDC.Config, fs.ConfDir))
	}
	for _, setting := range settings {
		flags = append(flags, "--set", setting)
	}
	return secured{hadoop.Start(t, flags...), fs}
}

// logIn adds a user, who has run kinit.
func (s secured) logIn(t *testing.T, name string, ticketLife time.Duration, flags ...string) *hadoop.User {
	u := hadoop.NewUser(t, s.In(t).AddUser(name, flags...))
	u.Set("core-site.xml", s.fs.Site)
	u.Set("mapred-site.xml", hadoop.Site{"yarn.app.mapreduce.am.staging-dir": s.fs.Root + "/staging-" + name})
	u.Env = slices.Concat(u.Env, s.fs.KDC.Kinit(name, ticketLife), []string{"JAVA_TOOL_OPTIONS=-Djava.security.krb5.conf=" + s.fs.KDC.Config})
	return u
}

// tokenOf returns the one for HDFS that an application's containers have.
func (s secured) tokenOf(t *testing.T, id string) yarnwire.Token {
	for _, file := range must.Get(filepath.Glob(filepath.Join(s.State, "*/work/apps", id, "*/container_tokens"))) {
		data, _ := os.ReadFile(file) // Its container may have ended.
		if tokens := must.Get(yarnwire.ParseCredentials(data)).Tokens(yarnwire.HDFSTokenKind); len(tokens) > 0 {
			return tokens[0]
		}
	}
	t.Fatalf("no container of %s has a token for HDFS", id)
	return yarnwire.Token{}
}

// heldOnHDFS is a job that uses HDFS again once it is released.
type heldOnHDFS struct {
	id string
	// finish releases it, and checks its output.
	finish func()
}

var clientTrouble = regexp.MustCompile(`(Failed to (get|obtain).*token|Uncaught exception|override final).*\n.*`)

// startGated starts a word count that makes GATE.reached, and waits for GATE.
func (s secured) startGated(t *testing.T, u *hadoop.User, owner string, command func(w *words, gate string) []string) heldOnHDFS {
	gate := filepath.Join(t.TempDir(), "gate")
	w := writeWords(t, s.fs.Root+"/"+owner, s.fs.As(owner), 1)
	client := u.Start(command(w, gate)...)
	cluster.Eventually(t, "the job reaches its gate", func() bool {
		if client.Ended() {
			t.Fatal(client.SoFar())
		}
		_, err := os.Stat(gate + ".reached")
		return err == nil
	})
	return heldOnHDFS{client.ApplicationID(), func() {
		must.Do(os.WriteFile(gate, nil, 0o644))
		if said := client.Wait().Expect(0).Stderr; clientTrouble.MatchString(said) {
			t.Errorf("the client said %q", clientTrouble.FindString(said))
		}
		w.check(w.out)
	}}
}

func sparkCount(t *testing.T, flags ...string) func(*words, string) []string {
	if _, err := exec.LookPath("spark-submit"); err != nil {
		t.Skip("needs spark-submit on PATH")
	}
	return func(w *words, gate string) []string {
		return slices.Concat([]string{"spark-submit", "--num-executors=1", "--conf=spark.ui.enabled=false"}, flags,
			[]string{cluster.Root("test/frameworks/testdata/held_count.py"), w.in, w.out, gate})
	}
}

var jobsOnHDFS = map[string]func(t *testing.T, s secured, owner string) heldOnHDFS{
	"Spark": func(t *testing.T, s secured, owner string) heldOnHDFS {
		return s.startGated(t, s.logIn(t, owner, time.Hour), owner, sparkCount(t, "--deploy-mode=cluster", "--conf=spark.yarn.stagingDir="+s.fs.Root+"/staging"))
	},
	"Spark's client mode for another user": func(t *testing.T, s secured, owner string) heldOnHDFS {
		s.In(t).AddUser(owner)
		return s.startGated(t, s.logIn(t, "livy", time.Hour, "--proxy-for", owner), owner, sparkCount(t, "--proxy-user="+owner))
	},
	"MapReduce": func(t *testing.T, s secured, owner string) heldOnHDFS {
		return s.startGated(t, s.logIn(t, owner, time.Hour), owner, func(w *words, gate string) []string {
			script := filepath.Join(t.TempDir(), "map.sh")
			must.Do(os.WriteFile(script, fmt.Appendf(nil, "touch %s.reached; until [ -e %[1]s ]; do sleep 0.1; done; sed 's/.*/LongValueSum:&\\t1/'", gate), 0o644))
			return []string{"mapred", "streaming", "-D", "mapreduce.job.maps=1", "-input", w.in, "-output", w.out, "-mapper", "bash " + script, "-reducer", "aggregate"}
		})
	},
	"Flink": func(t *testing.T, s secured, owner string) heldOnHDFS {
		u, home := s.logIn(t, owner, time.Hour), s.fs.Root+"/"+owner
		flink := u.Flink()
		flink.Output = home + "/out"
		maps.Copy(flink.Settings, map[string]string{
			"yarn.staging-directory": home, "execution.checkpointing.dir": home + "/checkpoints", "execution.checkpointing.interval": "5s",
			"security.kerberos.token.provider.hadoopfs.renewer": managerPrincipal, "parallelism.default": "1",
		})
		release := flink.Hold()
		id := u.Do(flink.Sums("yarn-application")...).ApplicationID()
		u.Go("app", "logs", "-f", id).Await("completed checkpoint")
		return heldOnHDFS{id, func() {
			release()
			u.Must("app", "wait", id)
			store, text := storage.New(s.fs.As(owner)), ""
			defer func() { _ = store.Close() }()
			for _, bucket := range must.Get(store.List(t.Context(), flink.Output)) {
				text += readParts(t, store, bucket.Location)
			}
			flink.Check(text)
		}}
	},
}

func TestJobsOutliveTheirTokensIntervalsAndAFailover(t *testing.T) {
	s, users := startSecured(t, true, "--managers", "3"), 0
	for _, name := range slices.Sorted(maps.Keys(jobsOnHDFS)) {
		t.Run(name, func(t *testing.T) {
			users++
			c, owner := s.In(t), fmt.Sprint("user", users)
			job := jobsOnHDFS[name](t, s, owner)
			token := s.tokenOf(t, job.id)
			if said := must.Get(yarnwire.ParseDelegation(token.Identifier)); !strings.HasPrefix(said.Owner, owner) || said.Renewer != "bobbin" {
				t.Fatalf("its token is %+v", said)
			}
			s.wantGoodFor(t, token, renewInterval*3/2)
			hadoop.Failover.Strike(c, job.id, c.App(job.id).Running[0])
			s.wantGoodFor(t, token, renewInterval*3/2)
			job.finish()
			c.Must("app", "wait", job.id)

			// A token that has only expired can still be renewed.
			manager := s.fs.As("bobbin/localhost")
			cluster.Eventually(t, "its token is cancelled", func() bool {
				_, err := manager.RenewToken(t.Context(), token)
				return errors.Is(err, storage.ErrTokenInvalid)
			})
		})
	}
}

func (s secured) use(t *testing.T, token yarnwire.Token) error {
	store := storage.New(storage.Config{Hadoop: s.fs.Site, Tokens: []yarnwire.Token{token}})
	defer func() { _ = store.Close() }()
	_, err := store.Stat(t.Context(), s.fs.Root)
	return err
}

func (s secured) wantGoodFor(t *testing.T, token yarnwire.Token, duration time.Duration) {
	t.Helper()
	until := time.Now().Add(duration)
	cluster.Eventually(t, "the token has lasted", func() bool {
		must.Succeed(t, s.use(t, token))
		return time.Now().After(until)
	})
}

// startWith starts a MapReduce job of a user who brings a token of their own.
func (s secured) startWith(t *testing.T, u *hadoop.User, token yarnwire.Token) *cluster.Process {
	file, credentials := filepath.Join(t.TempDir(), "tokens"), new(yarnwire.Credentials)
	credentials.Add(token)
	must.Do(os.WriteFile(file, credentials.Bytes(), 0o600))
	return u.Start(example(t, "teragen", "-D", "mapreduce.job.credentials.binary="+file, "1", s.fs.Root+"/rows")...)
}

func TestExpiredTicketsAndTokensAreNamed(t *testing.T) {
	s := startSecured(t, true)
	late := s.logIn(t, "late", time.Second)
	ada := s.fs.As("ada")
	cancelled, foreign := must.Get(ada.GetToken(t.Context(), s.fs.Root, managerPrincipal)), must.Get(ada.GetToken(t.Context(), s.fs.Root, "yarn"))
	must.Succeed(t, ada.CancelToken(t.Context(), cancelled))
	u := s.logIn(t, "ada", time.Hour)
	s.startWith(t, u, cancelled).Wait().Expect(255, "has expired or was cancelled")
	s.startWith(t, u, foreign).Wait().Expect(255, `is for "yarn" to renew`)
	late.Start(sparkCount(t)(new(words), t.TempDir()+"/gate")...).Await("the Kerberos ticket of late@" + storagetest.Realm + " expired at")
}

// This is also what shows that the jobs above would fail without renewal.
func TestWithoutAKeytabATokenExpiresAndWhySaysSo(t *testing.T) {
	s := startSecured(t, false)
	job := jobsOnHDFS["MapReduce"](t, s, "ada")
	token := s.tokenOf(t, job.id)
	cluster.Eventually(t, "the token expires", func() bool { return errors.Is(s.use(t, token), storage.ErrTokenInvalid) })
	cluster.WantText(t, s.Must("app", "why", job.id).Stdout, "can't be renewed: the managers have no keytab")
}

func TestTezWithTokens(t *testing.T) {
	s := startSecured(t, true)
	u, w := s.logIn(t, "ada", time.Hour), writeWords(t, s.fs.Root+"/ada", s.fs.As("ada"), 1)
	command := orderedWordCount(u, w)
	u.Set("tez-site.xml", hadoop.Site{"tez.staging-dir": s.fs.Root + "/staging"})
	u.Do(command...)
	w.check(w.out)
}
