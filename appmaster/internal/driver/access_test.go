package driver

import (
	"context"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
	"github.com/bobbin/bobbin/test/must"
)

func TestOnlyThisApplicationsTokensAreTaken(t *testing.T) {
	write := func(_ context.Context, env *task.Env) error { return env.Write(0, 1, []byte("row")) }
	local := must.Get(InProcess(func([]byte) (task.Prepared, error) { return task.Func(write), nil }, settings.Values{"spark.executor.instances": "1"}))
	defer local.Close()
	must.Get(local.RunMap(t.Context(), "map", &task.Stage{Tasks: 1, Partitions: 1}))
	var executor *remote
	local.do(func() { executor = local.executors[1] })
	credentials := local.config.Credentials
	config := must.Get(auth.NewTrust(credentials.Cluster.Ca)).ClientTLS(auth.ApplicationServer(credentials.Application))
	dial := func(address, token string) *grpc.ClientConn {
		connection := must.Get(rpc.Dial(address, config, rpc.FixedToken(token)))
		t.Cleanup(func() { _ = connection.Close() })
		return connection
	}

	identity := &pb.Identity{Kind: pb.Identity_KIND_CONTAINER, Container: executor.container}
	foreign, used := auth.NewKeyring(auth.NewKey(1)).Sign(identity).String(), local.keys.Sign(identity).String()
	for token, want := range map[string]codes.Code{"": codes.Unauthenticated, foreign: codes.Unauthenticated, used: codes.PermissionDenied} {
		stream := must.Get(pb.NewTasksClient(dial(local.config.Address, token)).Work(t.Context()))
		_ = stream.Send(&pb.ExecutorReports{Hello: new(pb.ExecutorReports_Hello)}) // Recv gives the refusal.
		if _, err := stream.Recv(); status.Code(err) != want {
			t.Errorf("joining with %q: %v, want %v", token, err, want)
		}
	}

	fetcher := blocks.NewClient(blocks.ClientConfig{TLS: config})
	defer fetcher.Close()
	for token, want := range map[string]codes.Code{"": codes.Unauthenticated, foreign: codes.Unauthenticated, local.peerToken: codes.NotFound} {
		stream := must.Get(pb.NewCacheClient(dial(executor.hello.CacheAddress, token)).ReadBlock(t.Context(), new(pb.CachedBlock)))
		if _, err := stream.Recv(); status.Code(err) != want {
			t.Errorf("reading a block with %q: %v, want %v", token, err, want)
		}
		err := fetcher.Fetch(t.Context(), blocks.Request{
			Shuffle: blocks.Shuffle{AppAttempt: 1}, To: 1, Inputs: []blocks.Input{{Source: &blocks.Source{Address: executor.hello.ShuffleAddress, Token: token}}},
		}, func(blocks.Block) error { return nil })
		if (err == nil) != (token == local.peerToken) {
			t.Errorf("fetching with %q: %v", token, err)
		}
	}
}
