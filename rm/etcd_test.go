package rm

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
	"github.com/bobbin/bobbin/test/must"
)

// externalEtcd starts an etcd that wants TLS, a client certificate and a password.
func (c *testCluster) externalEtcd(change func(*embed.Config)) (store.Config, *clientv3.Client) {
	dir, ca, host := c.t.TempDir(), must.Get(auth.NewAuthority("etcd")), c.network+"100"
	certificate := must.Get(ca.ManagerCertificate(host))
	config := store.DefaultConfig()
	config.CA, config.Cert, config.Key = filepath.Join(dir, "ca"), filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	for path, text := range map[string]string{config.CA: ca.Secrets.Ca.Chain, config.Cert: certificate.Chain, config.Key: certificate.Key} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			c.t.Fatal(err)
		}
	}
	settings := embed.NewConfig()
	settings.Dir, settings.ZapLoggerBuilder, settings.BcryptCost = filepath.Join(dir, "data"), embed.NewZapLoggerBuilder(zap.NewNop()), 4
	settings.ListenPeerUrls, settings.ListenClientUrls = nil, []url.URL{{Scheme: "https", Host: host + ":12379"}}
	settings.AdvertiseClientUrls, settings.EnableGRPCGateway = settings.ListenClientUrls, false
	settings.ClientTLSInfo = transport.TLSInfo{CertFile: config.Cert, KeyFile: config.Key, TrustedCAFile: config.CA, ClientCertAuth: true}
	change(settings)
	etcd := must.Get(embed.StartEtcd(settings))
	c.t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()

	root := v3client.New(etcd.Server)
	defer root.Close()
	for _, name := range []string{"root", "bobbin"} {
		must.Get(root.RoleAdd(c.ctx, name))
		must.Get(root.UserAdd(c.ctx, name, "sesame"))
		must.Get(root.UserGrantRole(c.ctx, name, name))
	}
	must.Get(root.RoleGrantPermission(c.ctx, "bobbin", config.Prefix, clientv3.GetPrefixRangeEnd(config.Prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	must.Get(root.AuthEnable(c.ctx))
	config.Endpoints, config.Username, config.Password = []string{settings.ListenClientUrls[0].String()}, "bobbin", "sesame"
	direct := must.Get(clientv3.New(clientv3.Config{
		Endpoints: config.Endpoints, Username: "root", Password: "sesame", TLS: must.Get(settings.ClientTLSInfo.ClientConfig()), Logger: zap.NewNop(),
	}))
	c.t.Cleanup(func() { _ = direct.Close() })
	return config, direct
}

func TestOnAnExternalEtcd(t *testing.T) {
	c := newCluster(t)
	etcd, direct := c.externalEtcd(func(*embed.Config) {})
	external := func(config *Config) { config.Etcd = etcd }
	c.start(c.addManager(external))
	c.start(c.addManager(external))
	revision := func() int64 { return must.Get(direct.Get(c.ctx, "none")).Header.Revision }

	// Heartbeats and containers are not stored.
	agent := c.attach("node-1", nil)
	_, master := c.clientMode()
	id := must.Get(c.Submit(c.ctx, &pb.Submission{})).Application
	before := revision()
	agent.send(&pb.NodeReport{})
	agent.exit(&pb.Exit{Container: master.lease(1)[0].Grant.Container})
	if master.exit(1); revision() != before {
		t.Errorf("%d revisions were written", revision()-before)
	}

	// A leader that has been deposed without knowing it can store nothing, and another takes the call.
	was := c.status()
	must.Get(direct.Delete(c.ctx, etcd.Prefix+"directory/leader"))
	must.Get(c.applications().Kill(c.ctx, &pb.KillApplication{Application: id}))
	if now := c.status(); now.Epoch <= was.Epoch || c.get(id).State != pb.Application_KILLED {
		t.Errorf("it was %v and is %v", was, now)
	}

	// A write that the leader doesn't know of, such as one that it had given up on, isn't taken for its next.
	was = c.status()
	must.Get(direct.Put(c.ctx, etcd.Prefix+"sequence", "late"))
	id = must.Get(c.Submit(c.ctx, managed())).Application
	if stored := must.Get(direct.Get(c.ctx, etcd.Prefix+"state/applications/"+id)); stored.Count != 1 || c.status().Epoch <= was.Epoch {
		t.Errorf("%s was acknowledged, and is stored %d times", id, stored.Count)
	}

	for _, m := range c.managers {
		m.stop()
	}
	for want, meta := range map[string]*pb.Meta{
		fmt.Sprint("format ", version.Format+1): {Format: version.Format + 1},
		"another cluster":                       {Format: version.Format, Ca: "another"},
	} {
		before := must.Get(direct.Put(c.ctx, etcd.Prefix+"meta", string(must.Get(proto.Marshal(meta))))).Header.Revision
		err := Run(c.ctx, c.managers[0].config, zap.NewNop(), func() {})
		if err == nil || !strings.Contains(err.Error(), want) || revision() != before {
			t.Errorf("got %v after %d writes; want %q and none", err, revision()-before, want)
		}
	}
}

func TestAnExternalEtcdIsDefragmentedAndDisarmed(t *testing.T) {
	const quota = 4 << 20
	c := newCluster(t)
	etcd, direct := c.externalEtcd(func(settings *embed.Config) { settings.QuotaBackendBytes = quota })
	etcd.Maintain = true
	c.start(c.addManager(func(config *Config) { config.Etcd = etcd }))
	// Old revisions fill it, and then nothing can be written.
	eventually(t, "etcd is full", func() bool {
		_, err := direct.Put(c.ctx, "another user's", strings.Repeat("x", 400<<10))
		return err != nil
	})
	eventually(t, "the operator is told what bobbin lacks", func() bool { return strings.Contains(fmt.Sprint(c.status().Warnings), "root role") })
	must.Get(direct.UserGrantRole(c.ctx, "bobbin", "root"))
	eventually(t, "submissions are taken again", func() bool {
		_, err := c.Submit(c.ctx, managed())
		return err == nil
	})
	if size := must.Get(direct.Status(c.ctx, etcd.Endpoints[0])).DbSize; size > quota/2 {
		t.Errorf("etcd holds %d bytes", size)
	}
}

func TestAnEtcdWithLowLimitsGetsSmallerRequests(t *testing.T) {
	c := newCluster(t)
	etcd, _ := c.externalEtcd(func(settings *embed.Config) { settings.MaxTxnOps, settings.MaxRequestBytes = 8, 64<<10 })
	c.start(c.addManager(func(config *Config) { config.Etcd = etcd }))
	submit := func(size int) error {
		submission := managed()
		submission.Master.Directory = strings.Repeat("x", size)
		_, err := c.Submit(c.ctx, submission)
		return err
	}
	for _, size := range []int{0, 40 << 10} {
		var group errgroup.Group
		for range 50 {
			group.Go(func() error { return submit(size) })
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	wantError(t, submit(100<<10), codes.ResourceExhausted, "--max-request-bytes")
	wantError(t, submit(900<<10), codes.ResourceExhausted, "--max-request-bytes")
	if status := c.status(); status.Epoch != 1 || status.Applications["PENDING"] != 100 {
		t.Errorf("got %v", status)
	}
}

// Time passes by making the stored keys older.
func TestKeysAreReplacedOnALiveCluster(t *testing.T) {
	c := newCluster(t)
	etcd, direct := c.externalEtcd(func(*embed.Config) {})
	c.start(c.addManager(func(config *Config) { config.Etcd, config.ForgetNodes = etcd, conf.Duration(time.Millisecond) }))
	agent := c.attach("node-1", nil)
	credentials, master := c.clientMode()
	age := func(by time.Duration, want ...uint32) *auth.Keyring {
		record, key := new(pb.KeysRecord), etcd.Prefix+"directory/keys"
		if err := proto.Unmarshal(must.Get(direct.Get(c.ctx, key)).Kvs[0].Value, record); err != nil {
			t.Fatal(err)
		}
		for _, key := range record.Keys {
			key.CreatedMs -= by.Milliseconds()
		}
		must.Get(direct.Put(c.ctx, key, string(must.Get(proto.Marshal(record)))))
		for {
			if keys := must.Get(agent.Recv()).Credentials.GetKeys(); slices.EqualFunc(keys, want, func(key *pb.Key, id uint32) bool { return key.Id == id }) {
				return auth.NewKeyring(keys...)
			}
		}
	}
	// The node has the new key before that signs anything, and all that the old one signed stays good.
	announced, early := age(91*day, 2, 1), master.lease(1)[0]
	promoted, late := age(2*time.Hour, 1, 2), master.lease(1)[0]
	if before, after := must.Get(promoted.Verify(early.Signature)), must.Get(announced.Verify(late.Signature)); before.Key != 1 || after.Key != 2 {
		t.Errorf("the grants were signed with keys %d and %d", before.Key, after.Key)
	}
	must.Get(c.tryRegister(credentials, early, late))

	// The old key goes once nobody needs it.
	c.Client = c.addUser(&pb.User{Name: "bob", Admin: true})
	must.Get(c.applications().Kill(c.ctx, &pb.KillApplication{Application: credentials.Application}))
	must.Get(c.admin().RevokeUser(c.ctx, &pb.User{Name: "ada"}))
	age(auth.CertificateLifetime+2*day, 1, 3, 2)
	age(2*time.Hour, 2, 3)
	_, err := c.tryAttach(c.nodeToken("node-2"), "node-2", nil)
	wantError(t, err, codes.Unauthenticated, "not valid")
	c.status()
}

func TestANewLeaderEndsTheApplicationsOfARevokedUser(t *testing.T) {
	c := newCluster(t)
	etcd, direct := c.externalEtcd(func(*embed.Config) {})
	c.start(c.addManager(func(config *Config) { config.Etcd = etcd }))
	service, bob := c.addUser(&pb.User{Name: "airflow", ProxyFor: []string{"bob"}}), c.addUser(&pb.User{Name: "bob"})
	forBob := managed()
	forBob.ProxyUser = "bob"
	ended := []*pb.Submitted{must.Get(service.Submit(c.ctx, managed())), must.Get(service.Submit(c.ctx, forBob))}
	spared := must.Get(bob.Submit(c.ctx, managed())).Application

	// The leader dies once it has stored the revocation, and before it has ended anything.
	c.managers[0].stop()
	key, term := etcd.Prefix+"state/revocations/airflow", strings.Split(spared, "_")[1]
	must.Get(direct.Txn(c.ctx).Then(clientv3.OpDelete(etcd.Prefix+"directory/users/airflow"), clientv3.OpPut(key, term)).Commit())
	c.start(c.managers[0])
	eventually(t, "the revocation is carried out", func() bool { return must.Get(direct.Get(c.ctx, key)).Count == 0 })
	for _, submitted := range ended {
		eventually(t, "its application is killed", func() bool { return c.get(submitted.Application).State == pb.Application_KILLED })
	}
	if got := c.get(spared); got.State != pb.Application_PENDING {
		t.Errorf("got %v", got)
	}

	// That record is what a revocation stores.
	from := must.Get(direct.Get(c.ctx, key)).Header.Revision
	must.Get(c.admin().RevokeUser(c.ctx, &pb.User{Name: "bob"}))
	changes := <-direct.Watch(c.ctx, etcd.Prefix+"state/revocations/bob", clientv3.WithRev(from))
	if stored := string(changes.Events[0].Kv.Value); stored <= term || c.get(spared).State != pb.Application_KILLED {
		t.Errorf("got %q and %v", stored, c.get(spared))
	}
}

// It has the same name, and an address of its own from which the original can't be seen.
func TestACopyOfAManagerOnAnExternalEtcdIsRefused(t *testing.T) {
	c := newCluster(t)
	etcd, _ := c.externalEtcd(func(*embed.Config) {})
	c.start(c.addManager(func(config *Config) { config.Etcd = etcd }))
	was := c.status()
	err := Run(c.ctx, c.addManager(func(config *Config) { config.Etcd, config.Name = etcd, "rm-1" }).config, zap.NewNop(), func() {})
	if now := c.status(); !strings.Contains(fmt.Sprint(err), "one is a copy") || now.Epoch != was.Epoch || !proto.Equal(now.Cluster, was.Cluster) {
		t.Errorf("got %v, and %v", err, now)
	}
}
