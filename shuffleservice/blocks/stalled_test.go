package blocks

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestStalledReducersDontKeepOthersWaiting(t *testing.T) {
	n := newNode(t, ClientConfig{})
	large := noise(1, maxWindow/4)
	input := n.write(first, 0, large, large, large, large)
	request := fetchRequest{shuffle: first, to: 4, window: maxWindow, outputs: []Output{input.Output}}
	// Sooner than replyTimeout, which would free their turns in the end.
	ctx, cancel := context.WithTimeout(t.Context(), replyTimeout-replyTimeout/10)
	defer cancel()
	deadline, _ := ctx.Deadline()
	for range maxReplies + 1 {
		raw := must.Get(new(net.Dialer).DialContext(ctx, "tcp", n.source.Address))
		defer raw.Close()
		must.Do(raw.SetDeadline(deadline))
		must.Do(raw.(*net.TCPConn).SetReadBuffer(64 << 10))
		conn := tls.Client(raw, n.client.config.TLS)
		// Two replies are more than the kernel buffers.
		must.Get(conn.Write(append(encodeRequest(opFetch, "good", request.words()), encodeRequest(opFetch, "good", request.words())...)))
		if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
	}
	if data, err := n.read(ctx, 0, 4, input); err != nil || len(data) != maxWindow {
		t.Fatalf("got %d bytes, %v", len(data), err)
	}
}
