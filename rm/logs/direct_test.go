package logs

import (
	"net"
	"testing"

	"google.golang.org/grpc/peer"
)

func TestARemoteNodeIsNotSentToItsOwnLoopback(t *testing.T) {
	for _, c := range []struct {
		from, url string
		want      bool
	}{
		{"192.0.2.1", "https://bucket.s3.example/key", true}, {"127.0.0.1", "http://127.0.0.1:9000/key", true},
		{"192.0.2.1", "http://127.0.0.1:9000/key", false}, {"192.0.2.1", "http://bucket.localhost/key", false}, {"192.0.2.1", "http://[::1]/key", false},
	} {
		ctx := peer.NewContext(t.Context(), &peer.Peer{Addr: &net.TCPAddr{IP: net.ParseIP(c.from), Port: 1}})
		if got := meansTheSameToCaller(ctx, c.url); got != c.want {
			t.Errorf("%s for a node at %s: got %v", c.url, c.from, got)
		}
	}
}
