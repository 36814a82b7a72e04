package e2e

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
)

// attempt is a client-mode application of the test's own, which holds one lease.
type attempt struct {
	credentials *pb.AttemptCredentials
	master      *client.Master
	lease       *pb.Lease
}

func startAttempt(t *testing.T, user cluster.Shell) attempt {
	t.Helper()
	submitted, err := user.Client().Submit(t.Context(), &pb.Submission{Name: "guard"})
	if err != nil {
		t.Fatal(err)
	}
	master, err := client.Register(t.Context(), submitted.Credentials, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(master.Close)
	master.Ask(&pb.Ask{Id: 1, Change: 1, Resources: &pb.Resources{Cores: 1, MemoryMib: 64}})
	for {
		events, err := master.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if len(events.Leases) > 0 {
			return attempt{submitted.Credentials, master, events.Leases[0]}
		}
	}
}

// dial connects with this token, or with none if it is empty.
func (a attempt) dial(t *testing.T, address, server, token string) *grpc.ClientConn {
	t.Helper()
	trust, err := auth.NewTrust(a.credentials.Cluster.Ca)
	if err != nil {
		t.Fatal(err)
	}
	var credentials rpc.Token
	if token != "" {
		credentials = rpc.FixedToken(token)
	}
	conn, err := rpc.Dial(address, trust.ClientTLS(server), credentials)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func wantRefused(t *testing.T, what string, err error) {
	t.Helper()
	if code := status.Code(err); code != codes.Unauthenticated && code != codes.PermissionDenied {
		t.Errorf("%s: got %v, want a refusal", what, err)
	}
}

func readLogs(ctx context.Context, open func(context.Context, *pb.LogRequest, ...grpc.CallOption) (grpc.ServerStreamingClient[pb.LogChunks], error), id string) error {
	stream, err := open(ctx, &pb.LogRequest{Application: id})
	if err != nil {
		return err
	}
	return rpc.Each(stream.Recv, func(*pb.LogChunks) error { return nil })
}

func TestCallsNeedTheRightToken(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	ana, ben := c.AddUser("ana"), c.AddUser("ben")
	// Both applications are ana's: one user's applications are kept apart too.
	mine, other := startAttempt(t, ana), startAttempt(t, ana)
	id, ctx, endpoint := mine.credentials.Application, t.Context(), mine.lease.Endpoint

	for _, args := range [][]string{{"app", "kill", id}, {"app", "logs", id}, {"app", "move", id, "--queue", "default"}, {"admin", "join-token"}} {
		ben.Run(args...).Expect(2)
	}
	stranger, err := client.ReadProfile(cluster.Shared(t).Profile)
	if err != nil {
		t.Fatal(err)
	}
	for name, token := range map[string]string{
		"no token": "", "another cluster's token": stranger.Token,
		"another application's token": other.credentials.Token, "another application's node token": other.lease.NodeToken,
	} {
		manager := pb.NewApplicationsClient(mine.dial(t, mine.credentials.Cluster.Managers[0], auth.ManagerServer, token))
		_, err := manager.Kill(ctx, &pb.KillApplication{Application: id})
		wantRefused(t, "a kill with "+name, err)
		wantRefused(t, "the manager's logs with "+name, readLogs(ctx, manager.Logs, id))
		agent := pb.NewAgentClient(mine.dial(t, endpoint.AgentAddress, auth.NodeServer(endpoint.Node), token))
		wantRefused(t, "the agent's logs with "+name, readLogs(ctx, agent.Logs, id))
	}
	if app := ana.App(id); app.State != "RUNNING" {
		t.Errorf("a refused call had an effect: %+v", app)
	}
}

func TestGrantStartsOnceAndOnlyForItsOwner(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	mine, other := startAttempt(t, c.Shell), startAttempt(t, c.Shell)
	start := func(caller attempt, signature string) string {
		endpoint := caller.lease.Endpoint
		agent := pb.NewAgentClient(caller.dial(t, endpoint.AgentAddress, auth.NodeServer(endpoint.Node), caller.lease.NodeToken))
		answer, err := agent.Start(t.Context(), &pb.StartContainers{Containers: []*pb.StartContainers_One{
			{Signature: signature, Spec: &pb.LaunchSpec{Command: client.Bytes("echo", "started")}},
		}})
		if err != nil {
			t.Fatal(err)
		}
		return answer.Results[0].Refusal
	}
	token, err := auth.ParseToken(mine.lease.Signature)
	if err != nil {
		t.Fatal(err)
	}
	claims, err := token.Claims()
	if err != nil {
		t.Fatal(err)
	}
	if start(mine, auth.NewKeyring(auth.NewKey(claims.Key)).Sign(claims).String()) == "" {
		t.Error("a grant signed with another key was started")
	}
	if start(other, mine.lease.Signature) == "" {
		t.Error("another application's grant was started")
	}
	if refusal := start(mine, mine.lease.Signature); refusal != "" {
		t.Fatalf("a good grant was refused: %s", refusal)
	}
	if start(mine, mine.lease.Signature) == "" {
		t.Error("a grant was started twice")
	}
	if events, err := mine.master.Next(t.Context()); err != nil || len(events.Exits) != 1 {
		t.Fatalf("got %v, %v; want one exit", events, err)
	}
	if start(mine, mine.lease.Signature) == "" {
		t.Error("a grant was started again after its container ended")
	}
	if logs := c.Must("app", "logs", mine.credentials.Application).Stdout; strings.Count(logs, "started") != 1 {
		t.Errorf("the container's output is %q", logs)
	}
}
