package ipc

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/must"
)

func TestOneUsersConnectionsAndCallsLeaveRoomForAnothers(t *testing.T) {
	pool, s := budget.New("the server", conf.MiB, "", zap.NewNop()), NewServer(passwords)
	Handle(s, "p", "echo", func(_ context.Context, request *yarn.Submit) (*yarn.Submit, error) { return request, nil })
	listener := must.Get(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	go func() { _ = s.Serve(budget.WithPool(t.Context(), pool), listener) }()
	echo := func(user string, size, times int) error {
		conn := must.Get(new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String()))
		t.Cleanup(func() { _ = conn.Close() })
		client, err := NewClient(conn, keys.Sign(&pb.Identity{User: user}))
		for ; times > 0 && err == nil; times-- {
			err = client.Call("p", "echo", &yarn.Submit{Submission: &yarn.Submission{Name: strings.Repeat("x", size)}}, new(yarn.Submit))
		}
		return err
	}
	if err := echo("ada", 100_000, 1); err != nil {
		t.Fatal(err)
	}
	if err := echo("ada", 250_000, 1); !strings.Contains(fmt.Sprint(err), "ada held the most") {
		t.Fatalf("a call that doesn't fit got %v", err)
	}
	for range 50 {
		_ = echo("ada", 1, 1) // Some are refused.
	}
	if err := echo("bob", 10_000, 100); err != nil {
		t.Fatal(err)
	}
	if warnings := pool.Warnings(); len(warnings) != 1 || strings.Contains(warnings[0], " 0 of their connections") {
		t.Fatalf("got %q", warnings)
	}
}
