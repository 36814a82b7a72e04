package keeper

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"

	"github.com/bobbin/bobbin/internal/mailbox"
)

// link is one end of the socket. Sending never waits, and what piles up meanwhile goes as one batch.
type link[Out, In any] struct {
	conn    *net.UnixConn
	decoder *gob.Decoder
	outbox  *mailbox.Box[[]Out]
}

// newLink calls sending with each batch just before it goes.
func newLink[Out, In any](conn *net.UnixConn, sending func([]Out)) *link[Out, In] {
	l := &link[Out, In]{conn: conn, decoder: gob.NewDecoder(conn), outbox: mailbox.New[[]Out]()}
	encoder := gob.NewEncoder(conn)
	go func() {
		defer l.Close()
		_ = l.outbox.Forward(context.Background(), func(batch *[]Out) error { // Receive reports the break
			sending(*batch)
			return encoder.Encode(*batch)
		})
	}()
	return l
}

// Send queues a message. On a closed link it is dropped; the next Hello shows what got through.
func (l *link[Out, In]) Send(message Out) {
	l.outbox.Put(func(batch *[]Out) { *batch = append(*batch, message) })
}

// Receive waits for the next batch.
func (l *link[Out, In]) Receive() ([]In, error) {
	var batch []In
	err := l.decoder.Decode(&batch)
	return batch, err
}

// Close ends the link.
func (l *link[Out, In]) Close() {
	l.outbox.Close(net.ErrClosed)
	_ = l.conn.Close()
}

// Client is the agent's end of the socket. A keeper serves one at a time, the newest.
type Client struct {
	*link[Request, Event]
	early []Event
}

// Receive waits for the next batch. Only one goroutine may call it.
func (c *Client) Receive() ([]Event, error) {
	if early := c.early; len(early) > 0 {
		c.early = nil
		return early, nil
	}
	return c.link.Receive()
}

// Dial connects to the keeper that lives in dir.
func Dial(dir string) (*Client, *Hello, error) {
	conn, err := atSocket(dir, func(addr *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, addr) })
	if err != nil {
		return nil, nil, fmt.Errorf("reach the keeper in %s: %w", dir, err)
	}
	client := &Client{link: newLink[Request, Event](conn, func([]Request) {})}
	events, err := client.Receive()
	if err == nil && (len(events) == 0 || events[0].Hello == nil) {
		err = errors.New("it sent no greeting")
	}
	if err != nil {
		client.Close()
		return nil, nil, fmt.Errorf("the keeper in %s did not accept this agent (see its agentAccount): %w", dir, err)
	}
	client.early = events[1:]
	return client, events[0].Hello, nil
}
