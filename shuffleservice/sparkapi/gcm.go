package sparkapi

import (
	"crypto/cipher"
	"crypto/rand"
	"io"
	"slices"
)

// In AES-GCM a connection is a series of messages, whose bounds needn't be those of frames. Each is its length, which
// counts itself; a header, which is its own size, a salt and the start of a nonce; and segments, sealed one by one
// under a key that is derived from the salt and the length.
const (
	sealedSegment = 32 << 10
	tagSize       = 16
	plainSegment  = sealedSegment - tagSize
	noncePrefix   = 7
	maxGCMOpening = lengthSize + 1 + 32 + noncePrefix
)

func gcmHeaderSize(key []byte) int { return 1 + len(key) + noncePrefix }

// gcmMessage is the cipher of one message.
type gcmMessage struct {
	aead     cipher.AEAD
	nonce    [noncePrefix + 5]byte
	segments uint32
}

// begin takes the message's length and header.
func (m *gcmMessage) begin(key, opening []byte) {
	salt, prefix := opening[lengthSize+1:][:len(key)], opening[len(opening)-noncePrefix:]
	m.aead, m.segments = always(cipher.NewGCM(newAES(derive(key, salt, string(opening[:lengthSize]), len(key))))), 0
	copy(m.nonce[:], prefix)
}

// nextNonce ends with the segment's number, and whether it is the last.
func (m *gcmMessage) nextNonce(last bool) []byte {
	be.PutUint32(m.nonce[noncePrefix:], m.segments)
	if m.nonce[noncePrefix+4] = 0; last {
		m.nonce[noncePrefix+4] = 1
	}
	m.segments++
	return m.nonce[:]
}

// gcmEncrypter makes one message of all that it is given at once, so that small blocks share the cost of a key.
func gcmEncrypter(key []byte) encrypter {
	var m gcmMessage
	return func(spare, plain []byte) []byte {
		opening, segments := lengthSize+gcmHeaderSize(key), (len(plain)+plainSegment-1)/plainSegment
		size := opening + len(plain) + segments*tagSize
		out := append(appendInt64(slices.Grow(spare[:0], size), int64(size)), byte(gcmHeaderSize(key)))[:opening]
		_, _ = rand.Read(out[lengthSize+1:]) // It never fails.
		m.begin(key, out)
		for segment := range slices.Chunk(plain, plainSegment) {
			segments--
			out = m.aead.Seal(out, m.nextNonce(segments == 0), segment, nil)
		}
		return out
	}
}

// gcmReader holds one segment at a time, and gives out none of it until it is proved.
type gcmReader struct {
	in  io.Reader
	key []byte
	gcmMessage
	// left is how much of the message has yet to be read from in.
	left           uint64
	buffer, opened []byte
}

func (r *gcmReader) Read(p []byte) (int, error) {
	if len(r.opened) == 0 {
		if err := r.openSegment(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.opened)
	r.opened = r.opened[n:]
	return n, nil
}

func (r *gcmReader) take(n int) ([]byte, error) {
	r.buffer = slices.Grow(r.buffer[:0], n)[:n]
	_, err := io.ReadFull(r.in, r.buffer)
	return r.buffer, err
}

func (r *gcmReader) openSegment() error {
	if r.left == 0 {
		opening, err := r.take(lengthSize + gcmHeaderSize(r.key))
		if err != nil {
			return err
		}
		size := be.Uint64(opening)
		if size <= uint64(len(opening)+tagSize) || int(opening[lengthSize]) != gcmHeaderSize(r.key) {
			return errMalformed
		}
		r.left = size - uint64(len(opening))
		r.begin(r.key, opening)
	}
	sealed, err := r.take(int(min(r.left, sealedSegment)))
	if err != nil {
		return err
	}
	r.left -= uint64(len(sealed))
	r.opened, err = r.aead.Open(sealed[:0], r.nextNonce(r.left == 0), sealed, nil)
	return err
}
