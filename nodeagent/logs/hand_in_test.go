package logs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// manager takes bundles, and offers url if that isn't empty.
type manager struct {
	pb.UnimplementedBlobsServer
	url     string
	refusal error

	mu              sync.Mutex
	carried, stored []byte
}

func (m *manager) PlaceLogs(_ context.Context, digest *pb.LogDigest) (*pb.LogPlace, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sum := md5.Sum(m.stored)
	return &pb.LogPlace{Direct: m.url != "", Url: m.url, Stored: bytes.Equal(sum[:], digest.GetMd5())}, m.refusal
}

func (m *manager) PutLogs(stream grpc.ClientStreamingServer[pb.LogUpload, pb.Empty]) error {
	if m.refusal != nil {
		return m.refusal
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := rpc.Each(stream.Recv, func(upload *pb.LogUpload) error { m.carried = append(m.carried, upload.GetBundle()...); return nil }); err != nil {
		return err
	}
	return stream.SendAndClose(&pb.Empty{})
}

func (m *manager) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stored = must.Get(io.ReadAll(request.Body))
}

// handIn has a node give its logs to managers, of whom the first leads.
func handIn(t *testing.T, managers ...*manager) {
	authority := must.Get(auth.NewAuthority("admin"))
	certificate := must.Get(auth.KeyPair(must.Get(authority.ManagerCertificate())))
	var addresses []string
	for _, m := range managers {
		listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
		server := rpc.NewServer(auth.ServerTLS(func() *tls.Certificate { return certificate }), authority.FirstKeys().Verify)
		pb.RegisterBlobsServer(server, m)
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
		addresses = append(addresses, listener.Addr().String())
	}
	leader := must.Get(rpc.NewManagers(addresses, must.Get(auth.NewTrust(authority.Secrets.Ca.Chain)).ClientTLS(auth.ManagerServer), rpc.FixedToken(authority.FounderToken())))
	defer leader.Close()
	standbys := rpc.NewStandbys(leader)
	defer standbys.Close()
	standbys.SetLeader(addresses[0])
	n := newNode(t, testCap)
	n.run(Container{ID: "a"}, "last words")
	n.Close()
	n.HandIn(t.Context(), standbys)
}

func whole(bundle []byte) bool {
	return logbundle.Check(bytes.NewReader(bundle)) == nil && bytes.HasSuffix(bundle, []byte("last words"))
}

func TestTheLeaderGetsLogsOnlyIfNoStandbyTakesThem(t *testing.T) {
	leader, released, standby := new(manager), &manager{refusal: rpc.NotLeader("")}, new(manager)
	if handIn(t, leader, released, standby); !whole(standby.carried) || leader.carried != nil {
		t.Errorf("the standby got %q and the leader %q", standby.carried, leader.carried)
	}
	if handIn(t, leader, released); !whole(leader.carried) {
		t.Errorf("the leader got %q", leader.carried)
	}
}

func TestLogsGoThroughAManagerUnlessItSeesThemStored(t *testing.T) {
	refusing := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	forgetful := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must.Get(io.ReadAll(r.Body)) })
	hangingUp := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for name, bad := range map[string]http.Handler{"good": nil, "refusing": refusing, "forgetful": forgetful, "hanging up": hangingUp} {
		m := new(manager)
		store := httptest.NewServer(cmp.Or[http.Handler](bad, m))
		m.url = store.URL
		handIn(t, m)
		if store.Close(); whole(m.stored) != (bad == nil) || whole(m.carried) != (bad != nil) {
			t.Errorf("a %s store has %q, and the manager %q", name, m.stored, m.carried)
		}
	}
}
