package sasl

import (
	"crypto/hmac"
	"crypto/md5" //nolint:gosec // The protocol is fixed.
	"crypto/rc4" //nolint:gosec // The protocol is fixed.
	"encoding/binary"
	"errors"
	"hash"
	"slices"
)

const (
	toServer = "client-to-server"
	toClient = "server-to-client"

	macSize     = 10
	trailerSize = 6
)

var errTampered = errors.New("a protected message was changed, repeated or lost on its way")

// Layer encrypts and signs messages. Each direction is for one goroutine, and must see its messages in order.
type Layer struct{ out, in direction }

type direction struct {
	cipher   *rc4.Cipher // nil if messages are only signed
	mac      hash.Hash
	sequence uint32
}

func newLayer(key, out, in string) *Layer {
	return &Layer{newDirection(key, out), newDirection(key, in)}
}

// The two texts are the RFC's constants.
func newDirection(key, way string) direction {
	sealing := sum(key + "Digest H(A1) to " + way + " sealing key magic constant")
	signing := sum(key + "Digest session key to " + way + " signing key magic constant")
	cipher, _ := rc4.NewCipher([]byte(sealing)) //nolint:gosec // Only a key of the wrong size fails.
	return direction{cipher: cipher, mac: hmac.New(md5.New, []byte(signing))}
}

// sign returns the next message's signature and trailer.
func (d *direction) sign(message []byte) (mac, trailer []byte) {
	trailer = binary.BigEndian.AppendUint32([]byte{0, 1}, d.sequence)
	d.sequence++
	d.mac.Reset()
	d.mac.Write(trailer[2:])
	d.mac.Write(message)
	return d.mac.Sum(nil)[:macSize], trailer
}

func (d *direction) crypt(data []byte) {
	if d.cipher != nil {
		d.cipher.XORKeyStream(data, data)
	}
}

// Wrap returns message as it is to be sent.
func (l *Layer) Wrap(message []byte) []byte {
	mac, trailer := l.out.sign(message)
	wrapped := slices.Concat(message, mac, trailer)
	l.out.crypt(wrapped[:len(message)+macSize])
	return wrapped
}

// Unwrap undoes the peer's Wrap, in place.
func (l *Layer) Unwrap(wrapped []byte) ([]byte, error) {
	size := len(wrapped) - macSize - trailerSize
	if size < 0 {
		return nil, errTampered
	}
	l.in.crypt(wrapped[:size+macSize])
	if !hmac.Equal(slices.Concat(l.in.sign(wrapped[:size])), wrapped[size:]) {
		return nil, errTampered
	}
	return wrapped[:size], nil
}
