// Package ipc speaks Hadoop's RPC, version 9, with tokens proved and messages encrypted by SASL.
//
// A Server maps protocols and method names to handlers. It serves no call without a token. [LogIn] is the client's side.
package ipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/proto/yarn"
)

const (
	// MaxPacket bounds a call, and maxOpeningPacket what is read before the caller is known.
	MaxPacket        = 16 << 20
	maxOpeningPacket = 8 << 10
	// Java's SASL takes wrapped messages of up to 64 KiB.
	maxWrap = 60 << 10

	version = 9

	saslCall    = -33
	contextCall = -3
	pingCall    = -4
)

var errMalformed = errors.New("malformed Hadoop RPC packet")

// packet is the unread part of a series of messages, each after its length.
type packet []byte

func readPacket(r io.Reader, limit int) (packet, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if int64(size) > int64(limit) {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", errMalformed, size, limit)
	}
	// Room is made as the bytes come, since only those are charged to the caller.
	p := bytes.NewBuffer(make([]byte, 0, min(size, maxOpeningPacket)+bytes.MinRead))
	_, err := io.CopyN(p, r, int64(size))
	return p.Bytes(), err
}

func (p *packet) next(messages ...proto.Message) error {
	for _, message := range messages {
		body, n := protowire.ConsumeBytes(*p)
		if n < 0 {
			return errMalformed
		}
		*p = (*p)[n:]
		if err := proto.Unmarshal(body, message); err != nil {
			return fmt.Errorf("%w: %w", errMalformed, err)
		}
	}
	return nil
}

func encodePacket(messages ...proto.Message) ([]byte, error) {
	b := make([]byte, 4, 256)
	for _, message := range messages {
		var err error
		b = protowire.AppendVarint(b, uint64(proto.Size(message)))
		if b, err = (proto.MarshalOptions{}).MarshalAppend(b, message); err != nil {
			return nil, err
		}
	}
	binary.BigEndian.PutUint32(b, uint32(len(b)-4))
	return b, nil
}

func writePacket(w io.Writer, messages ...proto.Message) error {
	b, err := encodePacket(messages...)
	if err == nil {
		_, err = w.Write(b)
	}
	return err
}

// sealed is the stream inside a connection's SASL packets.
type sealed struct {
	conn  io.ReadWriter
	layer sasl.Wrapper
	limit int // of a packet that is read
	// header opens each packet that is sent.
	header proto.Message
	unread bytes.Reader
}

func (s *sealed) Read(p []byte) (int, error) {
	for s.unread.Len() == 0 {
		wrapped, err := readPacket(s.conn, s.limit+maxOpeningPacket)
		if err != nil {
			return 0, err
		}
		message := new(yarn.Sasl)
		if err := wrapped.next(new(yarn.Empty), message); err != nil {
			return 0, err
		}
		plain, err := s.layer.Unwrap(message.Token)
		if err != nil {
			return 0, err
		}
		s.unread.Reset(plain)
	}
	return s.unread.Read(p)
}

func (s *sealed) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, maxWrap) {
		if err := writePacket(s.conn, s.header, &yarn.Sasl{Step: yarn.SaslStep_SASL_WRAP.Enum(), Token: s.layer.Wrap(part)}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
