package nodeagent_test

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

const nodeName = "node-1"

// manager stands in for the rm and for app masters, so that tests can send what the real ones wouldn't.
type manager struct {
	pb.UnimplementedNodesServer
	pb.UnimplementedBlobsServer
	t           *testing.T
	credentials *pb.NodeCredentials
	nodeKeys    *auth.Keyring

	mu         sync.Mutex
	epoch      int64
	stream     pb.Nodes_AttachServer
	hello      *pb.Hello
	status     *pb.NodeStatus
	client     pb.AgentClient
	exits      map[string][]*pb.Exit
	mute       bool // exits aren't acknowledged
	blobs      map[string][]byte
	blobReads  int
	handedIn   []*pb.LogChunk
	logCopies  [][]byte
	containers int64
}

func newManager(t *testing.T) *manager {
	t.Helper()
	authority := must.Get(auth.NewAuthority("admin"))
	keys, listener := authority.FirstKeys(), must.Get(net.Listen("tcp", "127.0.0.1:0"))
	m := &manager{t: t, nodeKeys: keys.ForNode(nodeName), epoch: 2, exits: map[string][]*pb.Exit{}, blobs: map[string][]byte{}}
	m.credentials = must.Get(authority.NodeCredentials(nodeName, keys, []string{listener.Addr().String()}))
	certificate := must.Get(auth.KeyPair(must.Get(authority.ManagerCertificate())))
	server := rpc.NewServer(auth.ServerTLS(func() *tls.Certificate { return certificate }), keys.Verify)
	pb.RegisterNodesServer(server, m)
	pb.RegisterBlobsServer(server, m)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return m
}

func (m *manager) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *manager) await(what string, done func() bool) {
	m.t.Helper()
	eventually(m.t, what, func() (ok bool) { m.locked(func() { ok = done() }); return ok })
}

func (m *manager) Attach(stream pb.Nodes_AttachServer) error {
	for {
		report, err := stream.Recv()
		if err != nil {
			return err
		}
		m.locked(func() {
			orders := &pb.NodeOrders{}
			if report.GetHello() != nil {
				m.stream, m.hello, orders.Welcome = stream, report.GetHello(), &pb.Welcome{Epoch: m.epoch, HeartbeatMs: 1000}
			}
			if report.GetStatus() != nil {
				m.status = report.GetStatus()
			}
			for _, exit := range report.GetExits() {
				id := exit.GetExit().GetContainer()
				if m.exits[id] = append(m.exits[id], exit.GetExit()); !m.mute {
					orders.Acknowledge = append(orders.Acknowledge, id)
				}
			}
			_ = stream.Send(orders)
		})
	}
}

func (m *manager) awaitAttach(start func()) {
	m.t.Helper()
	m.locked(func() { m.hello = nil })
	start()
	m.await("the agent attaches", func() bool {
		if m.hello == nil {
			return false
		}
		trust := must.Get(auth.NewTrust(m.credentials.GetCluster().GetCa()))
		connection := must.Get(rpc.Dial(m.hello.GetEndpoint().GetAgentAddress(), trust.ClientTLS(auth.NodeServer(nodeName)), nil))
		m.t.Cleanup(func() { _ = connection.Close() })
		m.client = pb.NewAgentClient(connection)
		return true
	})
}

func (m *manager) Get(ref *pb.BlobRef, stream grpc.ServerStreamingServer[pb.BlobChunk]) error {
	var data []byte
	m.locked(func() { data = m.blobs[ref.GetHash()]; m.blobReads++ })
	if data == nil {
		return status.Error(codes.NotFound, "no such blob")
	}
	for chunk := range slices.Chunk(data, 1<<20) {
		if err := stream.Send(&pb.BlobChunk{Data: chunk}); err != nil {
			return err
		}
	}
	return nil
}

func (m *manager) blob(name string, kind pb.LocalResource_Kind, data []byte) *pb.LocalResource {
	hash := fmt.Sprintf("%x", sha256.Sum256(data))
	m.locked(func() { m.blobs[hash] = data })
	return &pb.LocalResource{Name: name, Kind: kind, Blob: hash}
}

func (m *manager) order(orders *pb.NodeOrders) { m.locked(func() { must.Do(m.stream.Send(orders)) }) }

func (m *manager) kill(id string) {
	m.order(&pb.NodeOrders{Kills: []*pb.Kill{{Container: id, Cause: pb.Exit_CAUSE_PREEMPTED, Message: "preempted"}}})
}

func (m *manager) exit(id string) (exit *pb.Exit) {
	m.t.Helper()
	m.await(id+" exits", func() bool { return len(m.exits[id]) > 0 })
	m.locked(func() { exit = m.exits[id][0] })
	return exit
}

func (m *manager) expectExit(id string, cause pb.Exit_Cause, code int32, message string) *pb.Exit {
	m.t.Helper()
	exit := m.exit(id)
	if exit.GetCause() != cause || code >= 0 && exit.GetCode() != code || !strings.Contains(exit.GetMessage(), message) {
		m.t.Errorf("got the exit %v, want %v with code %d and %q", exit, cause, code, message)
	}
	return exit
}

func (m *manager) awaitStatus(what string, done func(*pb.NodeStatus) bool) {
	m.t.Helper()
	m.await(what, func() bool { return done(m.status) })
}

// app is one attempt of an application.
type app struct {
	*manager
	id   ids.Application
	user string
}

func (m *manager) app(sequence int32, user string) app {
	return app{m, ids.Application{Cluster: 1767225600000, Sequence: sequence}, user}
}

func (a app) identity(kind pb.Identity_Kind, container string) *pb.Identity {
	return &pb.Identity{Kind: kind, User: a.user, Application: a.id.String(), Attempt: 1, Container: container}
}

func (a app) token() grpc.CallOption {
	return grpc.PerRPCCredentials(rpc.FixedToken(a.nodeKeys.Sign(a.identity(pb.Identity_KIND_APPLICATION, "")).String()))
}

func (a app) signature(container string) string {
	return a.nodeKeys.Sign(a.identity(pb.Identity_KIND_GRANT, container)).String()
}

func (a app) newGrant(options ...func(*pb.Grant)) *pb.Grant {
	grant := &pb.Grant{User: a.user, Resources: &pb.Resources{Cores: 1, MemoryMib: 256}}
	a.locked(func() {
		a.containers++
		grant.Epoch, grant.Container = a.epoch, ids.Container{Application: a.id, Attempt: 1, Epoch: a.epoch, Sequence: a.containers}.String()
	})
	for _, option := range options {
		option(grant)
	}
	return grant
}

func (a app) grant(options ...func(*pb.Grant)) string {
	grant := a.newGrant(options...)
	a.order(&pb.NodeOrders{Grants: []*pb.Grant{grant}})
	return grant.GetContainer()
}

func memory(mib int64) func(*pb.Grant) { return func(g *pb.Grant) { g.Resources.MemoryMib = mib } }

func (a app) tryStart(signature string, spec *pb.LaunchSpec) *pb.StartResults_One {
	request := &pb.StartContainers{Containers: []*pb.StartContainers_One{{Signature: signature, Spec: spec}}}
	return must.Get(a.client.Start(a.t.Context(), request, a.token())).GetResults()[0]
}

func (a app) start(spec *pb.LaunchSpec, options ...func(*pb.Grant)) string {
	a.t.Helper()
	id := a.grant(options...)
	if refusal := a.tryStart(a.signature(id), spec).GetRefusal(); refusal != "" {
		a.t.Fatal(refusal)
	}
	return id
}

// run returns the standard output of a container that must succeed.
func (a app) run(spec *pb.LaunchSpec, options ...func(*pb.Grant)) string {
	a.t.Helper()
	id := a.start(spec, options...)
	a.expectExit(id, pb.Exit_CAUSE_EXITED, 0, "")
	return a.stdout(id)
}

func (a app) logs(request *pb.LogRequest) ([]*pb.LogChunk, error) {
	request.Application = a.id.String()
	return receiveAll(must.Get(a.client.Logs(a.t.Context(), request, a.token())))
}

func receiveAll(stream pb.Agent_LogsClient) (chunks []*pb.LogChunk, err error) {
	for {
		batch, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return chunks, nil
		} else if err != nil {
			return chunks, err
		}
		chunks = append(chunks, batch.GetChunks()...)
	}
}

func (a app) stdout(id string) string {
	return text(must.Get(a.logs(&pb.LogRequest{Container: id, Stream: pb.Stream_STREAM_STDOUT})))
}

func (a app) end() { a.order(&pb.NodeOrders{Ended: []string{a.id.String()}}) }

func text(chunks []*pb.LogChunk) string {
	var all strings.Builder
	for _, chunk := range chunks {
		all.Write(chunk.GetData())
	}
	return all.String()
}

func words(words ...string) [][]byte {
	all := make([][]byte, len(words))
	for i, word := range words {
		all[i] = []byte(word)
	}
	return all
}

func shell(format string, args ...any) *pb.LaunchSpec {
	return &pb.LaunchSpec{Command: words("sh", "-c", fmt.Sprintf(format, args...))}
}

func with(spec *pb.LaunchSpec, files ...*pb.LocalResource) *pb.LaunchSpec {
	spec.Files = files
	return spec
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300q, want %.300q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
