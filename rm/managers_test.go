package rm

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

func (c *testCluster) status() *pb.ClusterStatus { return must(c.admin().Status(c.ctx, &pb.Empty{})) }

func (c *testCluster) joinManager() *testManager {
	m := c.addManager(nil)
	invitation := must(auth.ParseInvitation(must(c.admin().CreateJoinToken(c.ctx, &pb.JoinTokenRequest{Manager: true})).Text))
	request := &pb.JoinRequest{Name: m.config.Name, Manager: true, PeerAddress: c.address(len(c.managers), 17442)}
	joining := pb.NewAdminClient(c.connect(invitation.Token))
	must(joining.Join(c.ctx, request))
	m.config.Etcd.Peers, m.config.Etcd.Joining = must(joining.Join(c.ctx, request)).Peers, true
	return m
}

func TestManagersAreAddedAndReplaced(t *testing.T) {
	c := newCluster(t)
	first := c.addManager(func(config *Config) { config.Etcd.Peers = map[string]string{"rm-1": c.address(1, 17442)} })
	c.start(first)
	// Both join before either starts, as under Ansible; and a third joins and is given up.
	second, third, never := c.joinManager(), c.joinManager(), c.joinManager()
	address := never.config.Etcd.Peers[never.config.Name]
	if warnings := fmt.Sprint(c.status().Warnings); !strings.Contains(warnings, address) {
		t.Errorf("got %s", warnings)
	}
	must(c.admin().RemoveManager(c.ctx, &pb.Manager{Name: address}))
	c.managers = c.managers[:3]
	c.start(second, third)
	eventually(t, "all three are in the directory", func() bool { return len(c.status().Managers) == 3 })
	submission := managed()
	submission.Master.Files = []*pb.LocalResource{must(c.Upload(c.ctx, "job", bytes.NewReader([]byte("program")), func(int64) {}))}
	id := must(c.Submit(c.ctx, submission)).Application
	_, err := c.admin().RemoveManager(c.ctx, &pb.Manager{Name: "rm-1"})
	wantError(t, err, codes.FailedPrecondition, "stop it first")

	first.stop()
	if got := c.status(); got.Leader == "rm-1" || c.get(id).State != pb.Application_PENDING {
		t.Fatalf("got %v", got)
	}
	submission.Key = "second"
	must(c.Submit(c.ctx, submission)) // Its program outlived the manager that took it.
	must(c.admin().RemoveManager(c.ctx, &pb.Manager{Name: "rm-1"}))
	c.start(c.joinManager())
	eventually(t, "rm-4 has replaced rm-1", func() bool {
		return slices.Equal(c.status().Cluster.Managers, []string{c.address(2, 17440), c.address(3, 17440), c.address(4, 17440)})
	})
}

// externalEtcd starts an etcd that wants TLS, a client certificate and a password.
func (c *testCluster) externalEtcd() (store.Config, *clientv3.Client) {
	dir, ca, host := c.t.TempDir(), must(auth.NewAuthority("etcd")), c.network+"100"
	certificate := must(ca.ManagerCertificate(host))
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
	etcd := must(embed.StartEtcd(settings))
	c.t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()

	root := v3client.New(etcd.Server)
	defer root.Close()
	for _, name := range []string{"root", "bobbin"} {
		must(root.RoleAdd(c.ctx, name))
		must(root.UserAdd(c.ctx, name, "sesame"))
		must(root.UserGrantRole(c.ctx, name, name))
	}
	must(root.RoleGrantPermission(c.ctx, "bobbin", config.Prefix, clientv3.GetPrefixRangeEnd(config.Prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(root.AuthEnable(c.ctx))
	config.Endpoints, config.Username, config.Password = []string{settings.ListenClientUrls[0].String()}, "bobbin", "sesame"
	direct := must(clientv3.New(clientv3.Config{
		Endpoints: config.Endpoints, Username: "root", Password: "sesame", TLS: must(settings.ClientTLSInfo.ClientConfig()), Logger: zap.NewNop(),
	}))
	c.t.Cleanup(func() { _ = direct.Close() })
	return config, direct
}

func TestOnAnExternalEtcd(t *testing.T) {
	c := newCluster(t)
	etcd, direct := c.externalEtcd()
	external := func(config *Config) { config.Etcd = etcd }
	c.start(c.addManager(external))
	c.start(c.addManager(external))
	revision := func() int64 { return must(direct.Get(c.ctx, "none")).Header.Revision }

	// Heartbeats and containers are not stored.
	agent := c.attach("node-1", nil)
	_, master := c.clientMode()
	id := must(c.Submit(c.ctx, &pb.Submission{})).Application
	before := revision()
	agent.send(&pb.NodeReport{})
	agent.exit(&pb.Exit{Container: master.lease(1)[0].Grant.Container})
	if master.exit(1); revision() != before {
		t.Errorf("%d revisions were written", revision()-before)
	}

	// A leader that has been deposed without knowing it can store nothing, and another takes the call.
	was := c.status()
	must(direct.Delete(c.ctx, etcd.Prefix+"directory/leader"))
	must(c.applications().Kill(c.ctx, &pb.KillApplication{Application: id}))
	if now := c.status(); now.Epoch <= was.Epoch || c.get(id).State != pb.Application_KILLED {
		t.Errorf("it was %v and is %v", was, now)
	}

	for _, m := range c.managers {
		m.stop()
	}
	for want, meta := range map[string]*pb.Meta{
		fmt.Sprint("format ", store.Format+1): {Format: store.Format + 1},
		"another cluster":                     {Format: store.Format, Ca: "another"},
	} {
		before := must(direct.Put(c.ctx, etcd.Prefix+"meta", string(must(proto.Marshal(meta))))).Header.Revision
		err := Run(c.ctx, c.managers[0].config, zap.NewNop(), func() {})
		if err == nil || !strings.Contains(err.Error(), want) || revision() != before {
			t.Errorf("got %v after %d writes; want %q and none", err, revision()-before, want)
		}
	}
}
