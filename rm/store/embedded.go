package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/pause"
)

// etcd wants a peer address even of a member that has no peers.
const noPeerAddress = "127.0.0.1:1"

// embedded is the etcd member inside this manager. It has no client port: the manager calls it directly.
type embedded struct {
	etcd   *embed.Etcd
	client *clientv3.Client
	log    *zap.Logger
}

func peerURL(address string) url.URL { return url.URL{Scheme: "https", Host: address} }

func embeddedConfig(config Config, member Member, log *zap.Logger) (*embed.Config, error) {
	c := embed.NewConfig()
	c.Name, c.Dir, c.QuotaBackendBytes = member.Name, member.Dir, int64(config.Quota)
	// Some damage shows only against the other members, as when the data is an older copy.
	explain := zap.Hooks(func(entry zapcore.Entry) error {
		if entry.Level >= zap.PanicLevel {
			log.Error("the embedded etcd can't go on. If that happens at each start, and its disk has room, its data is damaged or out of date. " + member.WayBack())
		}
		return nil
	})
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(log.Named("etcd").WithOptions(explain, zap.WrapCore(func(core zapcore.Core) zapcore.Core { return realErrors{core} })))
	c.ListenClientUrls, c.AdvertiseClientUrls, c.ListenPeerUrls = nil, nil, nil
	// etcd's ids come from the token. A restored member must not get those of the one that it replaces, or that one's
	// peers would take it for their own. Only members that found a cluster together need the same token.
	if c.InitialClusterToken = rand.Text(); len(config.Peers) > 1 {
		c.InitialClusterToken = fmt.Sprintf("%x", sha256.Sum256([]byte(member.CA)))
	}
	c.TlsMinVersion = "TLS1.3"
	c.MaxLearners = 4
	// The raft log since the last snapshot is kept in memory, and an entry can be a megabyte.
	c.SnapshotCount, c.SnapshotCatchUpEntries = 1000, 500
	if config.Joining {
		c.ClusterState = embed.ClusterStateFlagExisting
	}

	peers := config.Peers
	if address, ok := peers[member.Name]; ok {
		listen, err := listenAddress(address, config.Listen)
		if err != nil {
			return nil, err
		}
		c.ListenPeerUrls = []url.URL{peerURL(listen)}
		c.PeerTLSInfo = transport.TLSInfo{
			CertFile: member.KeyPairFile, KeyFile: member.KeyPairFile, TrustedCAFile: member.CAFile, MinVersion: tls.VersionTLS13,
			ClientCertAuth: true, SkipClientSANVerify: true, ServerName: auth.ManagerServer,
		}
	} else if len(peers) > 0 {
		return nil, fmt.Errorf("etcd.peers has no address for this manager, %s", member.Name)
	} else {
		peers = map[string]string{member.Name: noPeerAddress}
	}
	c.AdvertisePeerUrls = []url.URL{peerURL(peers[member.Name])}
	if config.Joining && !wal.Exist(datadir.ToWALDir(c.Dir)) {
		var err error
		if peers, err = currentPeers(peers, member.Name, c.PeerTLSInfo); err != nil {
			return nil, err
		}
	}
	var initial []string
	for name, address := range peers {
		initial = append(initial, name+"=https://"+address)
	}
	c.InitialCluster = strings.Join(initial, ",")
	return c, nil
}

// realErrors keeps etcd's errors, but for the two that every first start and every clean stop bring.
type realErrors struct{ zapcore.Core }

func (realErrors) Enabled(level zapcore.Level) bool { return level >= zap.ErrorLevel }

func (c realErrors) With(fields []zap.Field) zapcore.Core { return realErrors{c.Core.With(fields)} }

func (c realErrors) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) || entry.Message == "failed to update storage version" || strings.HasPrefix(entry.Message, "setting up serving") {
		return checked
	}
	return c.Core.Check(entry, checked)
}

// listenAddress returns an address with an IP in it, which is all that etcd will listen on.
func listenAddress(advertised, listen string) (string, error) {
	if listen == "" {
		listen = advertised
	}
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return "", fmt.Errorf("etcd's peer address: %w", err)
	}
	if net.ParseIP(host) == nil {
		host = "0.0.0.0"
	}
	return net.JoinHostPort(host, port), nil
}

func startEmbedded(ctx context.Context, config Config, member Member, log *zap.Logger) (*embedded, error) {
	settings, err := embeddedConfig(config, member, log)
	if err != nil {
		return nil, err
	}
	purgeEvery := fitDisk(settings)
	etcd, err := embed.StartEtcd(settings)
	if err != nil {
		return nil, err
	}
	e := &embedded{etcd: etcd, client: v3client.New(etcd.Server), log: log}
	e.purgeLog(purgeEvery)
	e.electIfAlone(ctx)
	return e, nil
}

// electIfAlone spares a lone member its election time-out, up to a second of waiting for peers that it doesn't have.
// Short ticks would do that too, but would cost CPU for good and be wrong once a second manager joins.
func (e *embedded) electIfAlone(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for len(e.etcd.Server.Cluster().Members()) == 1 && !e.hasLeader() {
		if e.callElection(ctx); !pause.For(ctx, 2*time.Millisecond) {
			return
		}
	}
}

// callElection has this member campaign at once, as it does when it is handed the lead. It can't win with a stale log.
func (e *embedded) callElection(ctx context.Context) {
	me := uint64(e.etcd.Server.MemberID())
	_ = e.etcd.Server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &me, To: &me})
}

// succeedInEtcd spares the election time-out if the dead manager also led the embedded etcd. It waits for the outcome,
// since a write that is sent to the dead leader is lost without a word.
func (s *Store) succeedInEtcd(ctx context.Context, dead, me string) {
	if s.EtcdLeader() != dead || dead == me {
		return
	}
	server := s.embedded.etcd.Server
	term := server.Term()
	for s.embedded.callElection(ctx); server.Term() == term && pause.For(ctx, 2*time.Millisecond); {
		continue
	}
}

func (e *embedded) hasLeader() bool { return e.etcd.Server.Lead() != 0 }

func (e *embedded) stop() {
	// Close would wait for a successor that may be stopping too; HandOver has done what could be done.
	e.etcd.Server.HardStop()
	e.etcd.Close()
}

// HandOver passes the lead of the embedded etcd to another member, so that stopping this one stalls no write.
func (s *Store) HandOver() {
	if s.embedded == nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = s.embedded.etcd.Server.TryTransferLeadershipOnShutdown() // Without it the others hold an election.
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}
