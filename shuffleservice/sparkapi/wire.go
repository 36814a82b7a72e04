package sparkapi

import (
	"encoding/binary"
	"errors"
)

// A frame is its length, which counts itself, then its type and its fields. Integers are big-endian.
const (
	frameChunkRequest   = 0
	frameChunk          = 1
	frameChunkFailure   = 2
	frameCall           = 3
	frameAnswer         = 4
	frameCallFailure    = 5
	frameStreamRequest  = 6
	frameStreamResponse = 7
	frameStreamFailure  = 8

	lengthSize = 8
	// maxFrame bounds a request, and maxOpeningFrame one that comes before the caller is known.
	maxFrame        = 8 << 20
	maxOpeningFrame = 8 << 10
)

// The first byte of a call's or an answer's body.
const (
	callOpenBlocks  = 0
	callRegister    = 2
	answerStream    = 3
	callRemove      = 7
	answerRemoved   = 8
	callFetch       = 9
	callLocalDirs   = 10
	answerLocalDirs = 11
	callDiagnose    = 16
	answerDiagnosis = 17
	callSASL        = 0xea
	callKeyExchange = 0xfb
)

var (
	be           = binary.BigEndian
	errMalformed = errors.New("malformed shuffle message")
)

// reader takes fields from a message. Once one is missing, err is set and all are zero.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) take(n int) []byte {
	if r.err != nil || n > len(r.rest) {
		r.err = errMalformed
		return make([]byte, min(n, 8))
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte     { return r.take(1)[0] }
func (r *reader) int32() int32   { return int32(be.Uint32(r.take(4))) }
func (r *reader) int64() int64   { return int64(be.Uint64(r.take(8))) }
func (r *reader) bytes() []byte  { return r.take(r.count(1)) }
func (r *reader) string() string { return string(r.bytes()) }

// count reads the length of an array whose items take at least itemSize bytes, and refuses one that can't be there.
func (r *reader) count(itemSize int) int {
	n := int(r.int32())
	if n < 0 || n*itemSize > len(r.rest) {
		r.err, n = errMalformed, 0
	}
	return n
}

func (r *reader) strings() []string {
	values := make([]string, r.count(4))
	for i := range values {
		values[i] = r.string()
	}
	return values
}

func appendInt32(b []byte, n int) []byte     { return be.AppendUint32(b, uint32(n)) }
func appendInt64(b []byte, n int64) []byte   { return be.AppendUint64(b, uint64(n)) }
func appendString(b []byte, s string) []byte { return append(appendInt32(b, len(s)), s...) }

func appendStrings(b []byte, values []string) []byte {
	b = appendInt32(b, len(values))
	for _, value := range values {
		b = appendString(b, value)
	}
	return b
}

// appendFrameStart starts a frame that has size bytes after its type.
func appendFrameStart(b []byte, kind byte, size int64) []byte {
	return append(appendInt64(b, lengthSize+1+size), kind)
}

func appendFrame(b []byte, kind byte, fields []byte) []byte {
	return append(appendFrameStart(b, kind, int64(len(fields))), fields...)
}
