package rpc

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// uploads reads none of an upload whose first chunk has a hash, as if its disk hung.
type uploads struct{ pb.UnimplementedBlobsServer }

func (uploads) Put(stream grpc.ClientStreamingServer[pb.BlobChunk, pb.Empty]) error {
	if first, _ := stream.Recv(); first.GetHash() != "" {
		<-stream.Context().Done()
	}
	if err := Each(stream.Recv, func(*pb.BlobChunk) error { return nil }); err != nil {
		return err
	}
	return stream.SendAndClose(&pb.Empty{})
}

func TestUploadsAreChargedOnlyWhileTheyWait(t *testing.T) {
	authority := must.Get(auth.NewAuthority("owner"))
	pair := must.Get(auth.KeyPair(must.Get(authority.ApplicationCertificate("app"))))
	config, pool := auth.ServerTLS(func() *tls.Certificate { return pair }), budget.New("the server", 16*conf.MiB, "", zap.NewNop())
	server := NewServer(config, func(token string) (*pb.Identity, error) { return &pb.Identity{User: token}, nil }, Metered(pool, ServerCredentials(config)))
	pb.RegisterBlobsServer(server, uploads{})
	listener := must.Get(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	upload := func(user, hash string) error {
		trust := must.Get(auth.NewTrust(authority.Secrets.Ca.Chain))
		connection := must.Get(Dial(listener.Addr().String(), trust.ClientTLS(auth.ApplicationServer("app")), FixedToken(user)))
		defer connection.Close()
		stream, err := pb.NewBlobsClient(connection).Put(t.Context())
		for chunk, n := (&pb.BlobChunk{Hash: hash, Data: make([]byte, 256<<10)}), 0; n < 256 && err == nil; n++ {
			err = stream.Send(chunk)
		}
		if err == nil {
			_, err = stream.CloseAndRecv()
		}
		return err
	}
	if err := upload("bob", ""); err != nil || len(pool.Warnings()) > 0 {
		t.Fatalf("an upload of four times the budget got %v, %v", err, pool.Warnings())
	}
	for range 6 {
		go func() { _ = upload("ada", "stuck") }()
	}
	for began := time.Now(); !strings.Contains(fmt.Sprint(pool.Warnings()), "ada held the most"); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("six full windows are not charged")
		}
	}
	if err := upload("bob", ""); err != nil {
		t.Fatal(err)
	}
}
