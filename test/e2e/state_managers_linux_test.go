package e2e

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestAManagerOfThreeThatLosesItsStateFoundsNothingAndIsReplaced(t *testing.T) {
	f := newFleet(t)
	first, second, third := f.host("m1").found(), f.host("m2").joinManagers(), f.host("m3").joinManagers()
	f.host("w1").joinWorkers()
	_, finish := gatedTask(t, f.Shell)
	for _, m := range []*host{first, second, third} {
		m.stop("rm")
	}
	first.sh("rm -r bobbin-rm/etcd")
	first.refuses("rm", "state is missing", "bobbin admin manager remove m1", "bobbin join")
	first.setUp("admin init").Expect(2, "state is missing")
	first.refuses("rm", "state is missing")

	second.sh("mv bobbin-rm/etcd kept")
	second.refuses("rm", "state is missing")
	second.sh("mv kept bobbin-rm/etcd")
	// Its settings are changed with care, and still it would vote as the original.
	second.clone("").refuses("rm", "belongs to the manager m2", "can't be copied or moved")
	second.daemon("rm")
	third.start("rm")

	first.setUp("join", f.token("--manager")).Expect(2, "state is missing")
	cluster.Eventually(t, "m1 is removed", func() bool { return f.Run("admin", "manager", "remove", "m1").Status == 0 })
	first.sh("mv bobbin-rm old")
	first.joinManagers()
	third.stop("rm")
	finish()
}

func TestManagersThatARestoreLeftBehindDoNotLead(t *testing.T) {
	f := newFleet(t)
	first, second, third := f.host("m1").found(), f.host("m2").joinManagers(), f.host("m3").joinManagers()
	snapshot := first.path("snapshot")
	f.Must("admin", "snapshot", "save", snapshot)
	first.stop("rm")
	first.sh("rm -r bobbin-rm/etcd")
	first.setUp("admin snapshot restore", snapshot).Expect(2, "is running at", "stop every manager")
	second.stop("rm")
	third.stop("rm")
	first.setUp("admin snapshot restore", snapshot).Expect(0)
	first.start("rm")
	second.refuses("rm", "has been restored", "bobbin join")
	second.sh("mv bobbin-rm old")
	second.joinManagers()
	third.refuses("rm", "has been restored")
}

func TestALoneManagerWithDamagedStateChangesNothing(t *testing.T) {
	for _, founder := range []string{"this release", "the first release"} {
		t.Run(founder, func(t *testing.T) {
			f := newFleet(t)
			m, snapshot := f.host("m1"), t.TempDir()+"/snapshot"
			if founder == "the first release" {
				m.binary = cluster.Released(t, "cmd/bobbin")
			}
			m.found()
			f.host("w1").joinWorkers()
			saved := f.Must("run", "--", "echo", "saved").ApplicationID()
			f.Must("admin", "snapshot", "save", snapshot)
			later := f.Must("run", "--", "echo", "later").ApplicationID()
			awaitFiles(t, 2, m.path("var/lib/bobbin-rm/blobs/v1/applications/*/logs-*"))
			m.stop("rm")
			m.binary = cluster.Binary(t)
			other := f.host("m1")
			other.setUp("admin init").Expect(0)

			// The log's file is 64 MB of mostly zeros.
			m.sh("truncate -s 1M bobbin-rm/etcd/member/wal/*.wal; touch -d yesterday bobbin-rm/blobs/v1/applications/*/*; mv bobbin-rm whole")
			for _, slip := range [][2]string{
				{"rm -r etcd", "state is missing"},
				{"rm -r etcd/*", "state is missing"},
				{"rm -r etcd/member/wal", "state is missing"},
				{": > etcd/member/snap/db", "state is missing"},
				{"truncate -s 12K etcd/member/snap/db", "is damaged: its database"},
				{"dd if=/dev/zero of=etcd/member/snap/db bs=4K seek=2 count=100 conv=notrunc", "is damaged"},
				{"truncate -s 0 etcd/member/wal/*.wal", "is damaged: its log"},
				{"truncate -s 2K etcd/member/wal/*.wal", "is damaged: its log"},
				{"rm authority.json", "secrets can't be read"},
				{"truncate -s 100 authority.json", "secrets can't be read"},
				{"cp " + other.path("var/lib/bobbin-rm/authority.json") + " .", "belongs to another cluster"},
			} {
				m.sh("rm -rf bobbin-rm; cp -a whole bobbin-rm; cd bobbin-rm; " + slip[0])
				before := m.contents("bobbin-rm")
				m.refuses("rm", slip[1], "bobbin admin snapshot restore")
				if slip[0] == "rm -r etcd" || slip[0] == "rm authority.json" {
					m.setUp("admin init").Expect(2, "bobbin admin snapshot restore")
				}
				if m.contents("bobbin-rm") != before {
					t.Fatalf("after %s, the manager's files were changed", slip[0])
				}
			}
			scratch := f.host("scratch")
			scratch.setUp("admin snapshot restore", snapshot).Expect(0)
			m.sh("cp " + scratch.path("var/lib/bobbin-rm/authority.json") + " bobbin-rm")
			wantLines(t, m.start("rm").Must("app", "logs", later).Stdout, "later")
			m.clone("address: ").refuses("rm", "running already, at "+m.address)
			m.clone(" ").refuses("rm", "running already, at "+m.address)

			m.stop("rm")
			const ancient = "bobbin-rm/blobs/v1/applications/application_1_0001"
			m.sh("mv bobbin-rm/etcd old; mkdir " + ancient + "; echo x > " + ancient + "/logs-w1; touch -d yesterday bobbin-rm/blobs/v1/applications/*/*")
			m.setUp("admin snapshot restore", snapshot).Expect(0)
			wantLines(t, m.start("rm").Must("app", "logs", saved).Stdout, "saved")
			wantLines(t, f.Must("run", "--", "echo", "back").Stdout, "back")
			// The snapshot knows of neither application, but only one can have been forgotten.
			cluster.Eventually(t, "the blobs are swept", func() bool { _, err := os.Stat(m.path("var/lib/" + ancient)); return err != nil })
			m.stop("rm")
			m.sh("test -s bobbin-rm/blobs/v1/applications/" + later + "/logs-w1")
		})
	}
}

func TestAWorkerFollowsNoOtherClusterOfItsCA(t *testing.T) {
	f := newFleet(t)
	m := f.host("m1").found()
	worker := f.host("w1").joinWorkers()
	_, finish := gatedTask(t, f.Shell)
	m.stop("rm")
	// As from an image of the machine that was made before its manager first started.
	m.sh(`mv bobbin-rm real; mkdir bobbin-rm; cp real/authority.json bobbin-rm; echo '{"firstStart":"found"}' > bobbin-rm/membership.json`)
	m.start("rm")
	cluster.Eventually(t, "the agent has called", func() bool {
		status := f.Must("admin", "status").Stdout
		return strings.Contains(status, "node w1") || strings.Contains(status, "1 running")
	})
	wantText(t, f.Must("admin", "status").Stdout, "node w1 at "+worker.address, "belongs to the cluster", "join --anew")
	m.stop("rm")
	m.sh("mv bobbin-rm second; mv real bobbin-rm")
	m.start("rm")
	finish()

	m.stop("rm")
	m.sh("mv bobbin-rm real; mv second bobbin-rm")
	m.start("rm")
	worker.stop("agent")
	worker.join("--anew").Expect(0)
	wantLines(t, worker.start("agent").Must("run", "--", "echo", "moved").Stdout, "moved")
}

// externalEtcd returns the flags with which a manager uses it, and a client of another tenant.
func (f *fleet) externalEtcd(quota int64) ([]string, *clientv3.Client) {
	settings := embed.NewConfig()
	settings.Dir, settings.ZapLoggerBuilder, settings.QuotaBackendBytes = f.t.TempDir(), embed.NewZapLoggerBuilder(zap.NewNop()), quota
	settings.ListenPeerUrls, settings.ListenClientUrls = nil, []url.URL{{Scheme: "http", Host: f.network + "100:12379"}}
	settings.AdvertiseClientUrls, settings.EnableGRPCGateway = settings.ListenClientUrls, false
	etcd := must.Get(embed.StartEtcd(settings))
	f.t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()
	tenant := v3client.New(etcd.Server)
	f.t.Cleanup(func() { _ = tenant.Close() })
	return []string{"--set", fmt.Sprintf("etcd.endpoints=['%s']", &settings.ListenClientUrls[0])}, tenant
}

func TestAnEmptiedEtcdOrAMistypedPrefixFoundsNothing(t *testing.T) {
	f := newFleet(t)
	flags, etcd := f.externalEtcd(0)
	m := f.host("m1").found(flags...)
	f.Must("admin", "user", "add", "ben")
	f.Must("admin", "snapshot", "save", m.path("snapshot"))
	wantNone := func(prefix string) {
		t.Helper()
		if keys := must.Get(etcd.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())); keys.Count > 0 {
			t.Fatalf("etcd holds %v", keys.Kvs)
		}
	}
	typo := m.clone(" ")
	m.stop("rm")
	typo.sh("sed -i 's,^etcd:,&\\n    prefix: /bobin/,' ../../etc/bobbin/cluster.yaml")
	typo.refuses("rm", "under /bobin/, holds no cluster", "etcd.prefix")
	wantNone("/bobin/")

	m.start("rm")
	must.Get(etcd.Delete(t.Context(), "/bobbin/", clientv3.WithPrefix()))
	m.daemons["rm"].Wait().Expect(1, "holds no cluster", "bobbin admin snapshot restore")
	m.setUp("admin init").Expect(0)
	m.refuses("rm", "holds no cluster")
	wantNone("/bobbin/meta")
	m.setUp("admin snapshot restore", m.path("snapshot")).Expect(0)
	wantText(t, m.start("rm").Must("admin", "user", "list").Stdout, "ben")
}

func TestAnExternalEtcdIsLeftAloneUnlessAsked(t *testing.T) {
	f := newFleet(t)
	flags, tenant := f.externalEtcd(8 << 20)
	m := f.host("m1").found(flags...)
	history := must.Get(tenant.Put(t.Context(), "theirs", "first")).Header.Revision
	for range 65 {
		must.Get(tenant.Put(t.Context(), "theirs", strings.Repeat("x", 100<<10)))
	}
	compacted := func() bool { _, err := tenant.Get(t.Context(), "theirs", clientv3.WithRev(history)); return err != nil }
	cluster.Eventually(t, "the manager has seen etcd's size", func() bool {
		return compacted() || strings.Contains(f.Must("admin", "status").Stdout, "etcd is full")
	})
	wantText(t, f.Must("admin", "status").Stdout, "has grown to", "etcd.maintain")
	if m.stop("rm"); compacted() {
		t.Fatal("another tenant's history was dropped")
	}
	m.daemon("rm", "--set", "etcd.maintain=true")
	cluster.Eventually(t, "etcd is small again", func() bool { return compacted() && !strings.Contains(f.Must("admin", "status").Stdout, "etcd is full") })
}

func TestARestoreListsTheUsersThatItBringsBack(t *testing.T) {
	f := newFleet(t)
	m := f.host("m1").found()
	f.Must("admin", "user", "add", "ben")
	f.Must("admin", "snapshot", "save", m.path("snapshot"))
	f.Must("admin", "user", "revoke", "ben")
	m.stop("rm")
	m.sh("mv bobbin-rm old")
	m.setUp("admin snapshot restore", m.path("snapshot")).Expect(0, "ana (administrator), ben", "bobbin admin user revoke")
}

func TestARestoreRepeatsNothingThatRunsAtMostOnce(t *testing.T) {
	f := newFleet(t)
	m := f.host("m1").found()
	once, again := f.Detach("run", "--at-most-once", "--", "true"), f.Detach("run", "--", "true")
	f.Must("admin", "snapshot", "save", m.path("snapshot"))
	m.stop("rm")
	m.sh("mv bobbin-rm/etcd old")
	m.setUp("admin snapshot restore", m.path("snapshot")).Expect(0)
	later := m.start("rm").Detach("run", "--at-most-once", "--", "true")
	m.stop("rm")
	m.start("rm").host("w1").joinWorkers()
	f.Run("app", "wait", once).Expect(1, "restored from a snapshot")
	f.Must("app", "wait", again)
	f.Must("app", "wait", later)
}

func TestRevokingAUserEndsTheirApplications(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	running, _ := gatedTask(t, c.AddUser("ben"))
	kept := c.AddUser("cy").Detach("run", "--", "sleep", "1000")
	c.Must("admin", "user", "revoke", "ben")
	if app := c.App(running); app.State != "KILLED" || !strings.Contains(app.Diagnostics, "ben was revoked") {
		t.Fatalf("got %+v", app)
	}
	c.Run("admin", "user", "revoke", "--keep-applications", "cy").Expect(0, "their applications go on")
	c.Crash("rm-1")
	c.AwaitApp(kept, "runs", func(app cluster.Application) bool { return app.State == "RUNNING" })
}
