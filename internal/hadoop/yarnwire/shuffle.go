package yarnwire

import (
	"bytes"
	"context"
	"io"
	"net"
	"time"
)

// RefusesEncryption reports whether a shuffle service answers at address, and is of a release that can't encrypt.
func RefusesEncryption(ctx context.Context, address string, patience time.Duration) bool {
	// A call that has only the first byte of a key exchange.
	const probe = "\x00\x00\x00\x00\x00\x00\x00\x16" + "\x03" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x01\xfb"
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	// Whatever fails here leaves no answer.
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, probe)
	_ = conn.(*net.TCPConn).CloseWrite()
	answer, _ := io.ReadAll(io.LimitReader(conn, 1<<10))
	return bytes.Contains(answer, []byte("can't encrypt"))
}
