package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// manager has one application, which prints a line and runs until it is killed or finished.
type manager struct {
	pb.UnimplementedApplicationsServer
	pb.UnimplementedMastersServer
	once  sync.Once
	ended chan struct{}
	last  *pb.Application
}

func (m *manager) end(state pb.Application_State, why string) {
	m.once.Do(func() { m.last = &pb.Application{State: state, Diagnostics: why}; close(m.ended) })
}

func (m *manager) Get(context.Context, *pb.ApplicationRef) (*pb.Application, error) {
	return &pb.Application{State: pb.Application_RUNNING}, nil
}

func (m *manager) Kill(_ context.Context, kill *pb.KillApplication) (*pb.Application, error) {
	m.end(pb.Application_KILLED, kill.Reason)
	return m.last, nil
}

func (m *manager) Finish(_ context.Context, finish *pb.FinishAttempt) (*pb.Empty, error) {
	m.end(finish.State, finish.Diagnostics)
	return &pb.Empty{}, nil
}

func (m *manager) Watch(_ *pb.ApplicationRef, stream grpc.ServerStreamingServer[pb.Application]) error {
	select {
	case <-m.ended:
		return stream.Send(m.last)
	case <-stream.Context().Done():
		return nil
	}
}

func (m *manager) Logs(_ *pb.LogRequest, stream grpc.ServerStreamingServer[pb.LogChunks]) error {
	return stream.Send(&pb.LogChunks{Chunks: []*pb.LogChunk{{Stream: pb.Stream_STREAM_STDOUT, Data: []byte("printed\n")}}})
}

func startManager(t *testing.T) (*Client, *pb.Submitted) {
	authority, listener := must.Get(auth.NewAuthority("ana")), must.Get(net.Listen("tcp", "127.0.0.1:0"))
	certificate := must.Get(auth.KeyPair(must.Get(authority.ManagerCertificate())))
	server, m := rpc.NewServer(auth.ServerTLS(func() *tls.Certificate { return certificate }), authority.FirstKeys().Verify), &manager{ended: make(chan struct{})}
	pb.RegisterApplicationsServer(server, m)
	pb.RegisterMastersServer(server, m)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	cluster := authority.Cluster([]string{listener.Addr().String()})
	c := must.Get(Connect(NewProfile(cluster, "ana", authority.FounderToken())))
	t.Cleanup(c.Close)
	return c, &pb.Submitted{Application: "app", Credentials: &pb.AttemptCredentials{Cluster: cluster, Token: authority.FounderToken()}}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestFollowLeavesNoApplicationRunning(t *testing.T) {
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	var printed strings.Builder
	for want, c := range map[string]struct {
		ctx     context.Context
		options FollowOptions
	}{
		"KILLED its submitter was interrupted <nil>":           {interrupted, FollowOptions{Relay: pb.Submission_RELAY_ALL, Stdout: &printed}},
		"KILLED nothing reads its output any more broken pipe": {t.Context(), FollowOptions{Relay: pb.Submission_RELAY_ALL, Stdout: closedPipe{}}},
		"KILLED no port <nil>":                                 {t.Context(), FollowOptions{Beside: func(context.Context) error { return errors.New("no port") }}},
		"FAILED the app master ended without reporting a result <nil>": {
			t.Context(), FollowOptions{Master: func(context.Context, *pb.AttemptCredentials) error { return nil }},
		},
	} {
		cluster, submitted := startManager(t)
		var last *pb.Application
		c.options.Changed = func(app *pb.Application) { last = app }
		app, err := cluster.Follow(c.ctx, submitted, c.options)
		if got := fmt.Sprintf("%v %s %v", app.GetState(), app.GetDiagnostics(), err); got != want || last != app {
			t.Errorf("got %s, want %s; the last change was %v", got, want, last)
		}
	}
	if printed.String() != "printed\n" {
		t.Errorf("an interrupted application's output was %q", printed.String())
	}
}
