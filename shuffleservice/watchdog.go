package shuffleservice

import (
	"fmt"
	"io"
	"net"
	"time"
)

// portProbe returns a probe of whether the port still takes connections and reads them. That is all that requests
// share, apart from the disks and the bounds on them.
func portProbe(address string) func() error {
	// A firewall may keep this machine from its own port, so a failure counts only once a probe has passed.
	passed := false
	return func() error {
		err := connectAndHangUp(address)
		if passed = passed || err == nil; passed && err != nil {
			return fmt.Errorf("the port takes no connections: %w", err)
		}
		return nil
	}
}

// connectAndHangUp waits for the server to hang up too, since the kernel completes a connection without it.
func connectAndHangUp(address string) error {
	const timeout = 2 * time.Second
	conn, err := net.DialTimeout("tcp", address, timeout)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(timeout)) // These fail only on a broken connection, as the read then does.
	_ = conn.(*net.TCPConn).CloseWrite()
	_, err = io.Copy(io.Discard, conn)
	return err
}
