// Package sparkapi serves Apache Spark's map output and cached blocks, in the protocol of its external shuffle service.
//
// A connection proves its application's secret before anything else, and then reaches only that application's files.
// It proves it either by a key exchange, after which all is encrypted, or by SASL, after which nothing is.
// Secrets and executors' registrations are files in the application's folder, so a restart loses nothing.
package sparkapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/accept"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/internal/spark"
)

const (
	maxConnections = 16 << 10
	openingTimeout = 30 * time.Second
	// Spark's own limit on silence is 2 minutes, after which it closes an idle connection.
	idleTimeout = 10 * time.Minute

	readBuffer = 16 << 10
	// decryptedBuffer is a second one for reading, which only an encrypted connection has.
	decryptedBuffer = 4 << 10
	// writeBuffer is a whole number of segments, since Spark's client takes as much memory for a short one.
	writeBuffer = 4 * plainSegment
)

var (
	errAnonymous = errors.New("this shuffle service serves only jobs that set spark.authenticate=true, as `bobbin env` does")

	// Only a connection that is answering holds one of these.
	outputs = sync.Pool{New: func() any { return new(output) }}
)

type output struct {
	plain  [writeBuffer]byte
	sealed [maxGCMOpening + writeBuffer/plainSegment*sealedSegment]byte
}

// Serve serves the applications under the agent's work disks until ctx ends, and closes the listener.
func Serve(ctx context.Context, listener net.Listener, disks []string) error {
	return accept.Serve(ctx, listener, maxConnections, func(ctx context.Context, conn net.Conn) {
		(&connection{Conn: conn, disks: disks, account: budget.Of(ctx)}).serve()
	})
}

type connection struct {
	net.Conn
	disks []string
	in    *bufio.Reader
	// out gathers answers while more requests are at hand.
	out      []byte
	borrowed *output
	// account is charged held, for the buffers of the requests in hand.
	account *budget.Account
	held    int64
	// encrypt is nil on a connection in plain text.
	encrypt encrypter

	challenge *sasl.Challenge
	// exchanged is set from the key exchange until encryption starts.
	exchanged *exchange
	// barred is why the connection will never be served.
	barred error
	app    *application
	streamTable
}

func (c *connection) serve() {
	defer c.rest()
	c.in = bufio.NewReaderSize(c, readBuffer)
	_ = c.SetDeadline(time.Now().Add(openingTimeout)) // It fails only on a closed connection, as the read then does.
	for {
		frame, err := c.readFrame()
		if err == nil {
			err = c.serveFrame(&reader{rest: frame})
		}
		if err == nil && c.exchanged != nil {
			err = c.startEncryption()
		}
		if err != nil {
			return
		}
	}
}

// startEncryption follows the answer to the key exchange, which goes in the clear.
func (c *connection) startEncryption() error {
	if err := c.flush(); err != nil {
		return err
	}
	decrypted, encrypt, err := c.exchanged.openSession(c.in)
	c.in, c.encrypt, c.exchanged = bufio.NewReaderSize(decrypted, decryptedBuffer), encrypt, nil
	return err
}

// rest lets go of all that a connection needs only while it answers.
func (c *connection) rest() {
	c.closeFile()
	if c.borrowed != nil {
		outputs.Put(c.borrowed)
	}
	c.account.Give(c.held)
	c.out, c.borrowed, c.held = nil, nil, 0
}

func (c *connection) flush() (err error) {
	if c.app != nil {
		_ = c.SetDeadline(time.Now().Add(idleTimeout))
	}
	if out := c.out; len(out) > 0 {
		if c.encrypt != nil {
			out = c.encrypt(c.borrowed.sealed[:], out)
		}
		_, err = c.Write(out)
		c.out = c.out[:0]
	}
	return err
}

// Read sends what has been gathered before it waits for more requests.
func (c *connection) Read(p []byte) (int, error) {
	if err := c.flush(); err != nil {
		return 0, err
	}
	c.rest()
	return c.Conn.Read(p)
}

// readFrame returns a frame from its type on, which is valid until the next.
func (c *connection) readFrame() ([]byte, error) {
	header, err := c.in.Peek(lengthSize)
	if err != nil {
		return nil, err
	}
	size := be.Uint64(header)
	if size <= lengthSize || size > maxFrame || c.app == nil && size > maxOpeningFrame {
		return nil, errMalformed
	}
	frame, err := c.in.Peek(min(int(size), c.in.Size()))
	if err != nil {
		return nil, err
	}
	if int(size) > len(frame) {
		if err := c.account.Take(int64(size)); err != nil {
			return nil, err
		}
		defer c.account.Give(int64(size))
		frame = make([]byte, size)
		_, err = io.ReadFull(c.in, frame)
	} else {
		_, err = c.in.Discard(len(frame))
	}
	if c.borrowed == nil {
		if err := c.account.Take(2 * writeBuffer); err != nil {
			return nil, err
		}
		c.held = 2 * writeBuffer
		c.borrowed = outputs.Get().(*output)
		c.out = c.borrowed.plain[:0]
	}
	return frame[lengthSize:], err
}

func (c *connection) serveFrame(r *reader) error {
	if len(c.out) > writeBuffer-smallBlock-1<<10 {
		if err := c.flush(); err != nil {
			return err
		}
	}
	switch r.byte() {
	case frameChunkRequest:
		return c.serveChunk(r)
	case frameStreamRequest:
		return c.serveStream(r)
	case frameCall:
		id := appendInt64(nil, r.int64())
		answer, err := c.call(&reader{rest: r.bytes()})
		if err != nil {
			c.out = appendFrame(c.out, frameCallFailure, appendString(id, err.Error()))
		} else {
			c.out = appendFrame(c.out, frameAnswer, appendString(id, string(answer)))
		}
		return r.err
	default:
		return errMalformed
	}
}

func (c *connection) call(r *reader) ([]byte, error) {
	kind := r.byte()
	switch {
	case c.barred != nil:
		return nil, c.barred
	case c.app == nil && kind == callKeyExchange:
		return c.exchangeKeys(r)
	case c.app == nil && kind == callSASL:
		return c.authenticate(r)
	case c.app == nil:
		return nil, errAnonymous
	}
	serve := calls[kind]
	if serve == nil {
		return nil, fmt.Errorf("bobbin does not serve the shuffle message of type %d; push-based shuffle is not supported", kind)
	}
	if id := r.string(); id != c.app.ID {
		return nil, fmt.Errorf("this connection is %s's, and can't reach the files of %.100q", c.app.ID, id)
	}
	return serve(c, r)
}

func (c *connection) exchangeKeys(r *reader) (answer []byte, err error) {
	challenge := keyMessage{r.string(), r.bytes(), r.bytes()}
	app := c.application(challenge.application)
	secret, err := app.Secret(spark.ShuffleSecretFile)
	if err = cmp.Or(r.err, err); err == nil {
		answer, c.exchanged, err = answerKey(challenge, secret)
	}
	// After a failure Spark may try SASL on this connection, and would go on in plain text without a word.
	if c.barred = err; err == nil {
		c.app = app
		c.account.ChargeTo(app.User())
	}
	return answer, err
}

func (c *connection) authenticate(r *reader) ([]byte, error) {
	id, token := r.string(), r.bytes()
	if r.err != nil {
		return nil, r.err
	}
	if c.challenge == nil {
		c.challenge = new(sasl.NewChallenge(sasl.Plain))
		return c.challenge.Bytes(), nil
	}
	app := c.application(id)
	last, _, err := c.challenge.Verify(token, func(string) (string, error) {
		secret, err := app.Secret(spark.ShuffleSecretFile)
		return password(secret), err
	})
	if c.barred = err; err == nil {
		c.app = app
		c.account.ChargeTo(app.User())
	}
	return last, err
}

// password is the secret as Netty's base64 writes it, in lines of 76.
func password(secret []byte) string {
	const line = 76
	text, wrapped := base64.StdEncoding.EncodeToString(secret), ""
	for ; len(text) > line; text = text[line:] {
		wrapped += text[:line] + "\n"
	}
	return wrapped + text
}
