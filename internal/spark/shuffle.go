package spark

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"time"
)

const (
	// ShuffleService is the key of Spark's secret in a launch's service data.
	ShuffleService = "spark_shuffle"
	// ShuffleSecretFile, in the application's shuffle folder, is where the agent leaves that for the shuffle service.
	ShuffleSecretFile = "spark-secret"
	// ShuffleUserFile names the user who pays for its connections. It is in the log folder, which the job can't write to.
	ShuffleUserFile = "user"
)

// ShuffleSecret returns what a launch's service data has for the shuffle service, if anything.
func ShuffleSecret(serviceData map[string][]byte) []byte {
	data := serviceData[ShuffleService]
	// With spark.yarn.shuffle.server.recovery.disabled, Spark wraps it.
	var wrapped struct{ Secret string }
	if bytes.HasPrefix(data, []byte("{")) && json.Unmarshal(data, &wrapped) == nil {
		return []byte(wrapped.Secret)
	}
	return data
}

// RefusesEncryption reports whether a shuffle service answers at address, and is of a release that can't encrypt.
func RefusesEncryption(ctx context.Context, address string, timeout time.Duration) bool {
	// A call that has only the first byte of a key exchange.
	const probe = "\x00\x00\x00\x00\x00\x00\x00\x16" + "\x03" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x01\xfb"
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	// Whatever fails here leaves no answer.
	_ = conn.SetDeadline(time.Now().Add(timeout))
	_, _ = io.WriteString(conn, probe)
	_ = conn.(*net.TCPConn).CloseWrite()
	answer, _ := io.ReadAll(io.LimitReader(conn, 1<<10))
	return bytes.Contains(answer, []byte("can't encrypt"))
}
