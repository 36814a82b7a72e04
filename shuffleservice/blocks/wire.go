package blocks

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// The protocol runs over TLS, with integers in little-endian order. A client sends one request at a time:
//
//	request  u32 length of the rest, u32 version, u32 operation, u32 token length, token, arguments
//	reply    frames of u32 kind, u32 length, payload: any number of frameData, then frameDone or frameRefused
//
// What a fetch returns is a stream: for each output its blocks, then itemEnd or itemLost. One request returns
// a window of that stream and a cursor to go on from. The client has room for the whole window before it asks, so
// a slow reducer never ties up a server's buffers, and a request can simply be repeated.
const (
	protocolVersion = 1

	opFetch  = 1 // u32 each: shuffle (2), from, to, window, cursor (2), then 2 for each output
	opRemove = 2 // u32 each: 2 for each shuffle

	frameData    = 1
	frameDone    = 2 // u32 each: outputs finished, cursor (2), cut; empty after opRemove
	frameRefused = 3 // text

	// An item is u32 each: kind, partition, length, checksum; then length bytes.
	itemBlock = 1
	itemEnd   = 2
	itemLost  = 3 // Its bytes say why.

	frameHeaderSize = 8
	itemHeaderSize  = 16
	fetchFixedWords = 7

	maxRequestSize    = 16 << 10
	maxRequestOutputs = 1024
	maxMessageSize    = 1 << 10
	minWindow         = 8 << 10
	maxWindow         = 4 << 20
)

var errMalformed = errors.New("malformed shuffle message")

// cursor is a place in the stream of one output. The zero value is its start.
type cursor struct {
	// blocks counts the blocks that were sent whole.
	blocks uint32
	// sent is how much of the next was sent: 0 for nothing, else 1 for its header plus the bytes after that.
	sent uint32
}

type fetchRequest struct {
	shuffle  Shuffle
	from, to uint32
	window   uint32
	cursor   cursor // Within outputs[0].
	outputs  []Output
}

// progress says where a window ended.
type progress struct {
	finished uint32
	cursor   cursor
	// cut is set if the last finished output became unreadable in the middle of a block, where the window ends.
	cut bool
}

func (p progress) encode() []byte {
	cut := uint32(0)
	if p.cut {
		cut = 1
	}
	return appendUint32s(nil, p.finished, p.cursor.blocks, p.cursor.sent, cut)
}

func parseProgress(b []byte) (progress, error) {
	if len(b) < 16 {
		return progress{}, errMalformed
	}
	return progress{le.Uint32(b), cursor{le.Uint32(b[4:]), le.Uint32(b[8:])}, le.Uint32(b[12:]) != 0}, nil
}

func (r *fetchRequest) words() []uint32 {
	words := make([]uint32, 0, fetchFixedWords+2*len(r.outputs))
	words = append(words, r.shuffle.AppAttempt, r.shuffle.ID, r.from, r.to, r.window, r.cursor.blocks, r.cursor.sent)
	for _, o := range r.outputs {
		words = append(words, o.Map, o.Attempt)
	}
	return words
}

func parseFetch(args []byte) (*fetchRequest, error) {
	if len(args) < 4*fetchFixedWords {
		return nil, errMalformed
	}
	word := func(i int) uint32 { return le.Uint32(args[4*i:]) }
	outputs, err := parsePairs(args[4*fetchFixedWords:], func(a, b uint32) Output { return Output{a, b} })
	return &fetchRequest{
		shuffle: Shuffle{word(0), word(1)}, from: word(2), to: word(3),
		window: min(max(word(4), minWindow), maxWindow), cursor: cursor{word(5), word(6)}, outputs: outputs,
	}, err
}

func parsePairs[T any](args []byte, pair func(a, b uint32) T) ([]T, error) {
	if len(args)%8 != 0 {
		return nil, errMalformed
	}
	pairs := make([]T, 0, len(args)/8)
	for b := range slices.Chunk(args, 8) {
		pairs = append(pairs, pair(le.Uint32(b), le.Uint32(b[4:])))
	}
	return pairs, nil
}

func encodeRequest(op uint32, token string, args []uint32) []byte {
	size := 12 + len(token) + 4*len(args)
	b := appendUint32s(make([]byte, 0, 4+size), uint32(size), protocolVersion, op, uint32(len(token)))
	return appendUint32s(append(b, token...), args...)
}

type request struct {
	op    uint32
	token string
	args  []byte
}

// refusal is an answer that trying again won't change.
type refusal string

func (r refusal) Error() string { return string(r) }

func readRequest(r io.Reader) (request, error) {
	var header [16]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return request{}, err
	}
	size, version, tokenSize := le.Uint32(header[:]), le.Uint32(header[4:]), le.Uint32(header[12:])
	if version != protocolVersion {
		return request{}, refusal(fmt.Sprintf(
			"the job speaks shuffle protocol %d and this node speaks %d; upgrade the node", version, protocolVersion))
	}
	if size < 12 || size > maxRequestSize || tokenSize > size-12 {
		return request{}, refusal(fmt.Sprintf("%v: a request is %d bytes at most", errMalformed, maxRequestSize))
	}
	body := make([]byte, size-12)
	_, err := io.ReadFull(r, body)
	return request{le.Uint32(header[8:]), string(body[:tokenSize]), body[tokenSize:]}, err
}

func appendFrame(b []byte, kind uint32, payload []byte) []byte {
	return append(appendUint32s(b, kind, uint32(len(payload))), payload...)
}

func message(err error) []byte {
	text := err.Error()
	return []byte(text[:min(len(text), maxMessageSize)])
}

// readReply appends a reply's data to window, within its capacity, and returns that and the payload of frameDone.
func readReply(r io.Reader, window []byte) (data, done []byte, err error) {
	var header [frameHeaderSize]byte
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return nil, nil, err
		}
		kind, size := le.Uint32(header[:]), int(le.Uint32(header[4:]))
		switch {
		case kind == frameData && size <= cap(window)-len(window):
			window = window[:len(window)+size]
			if _, err := io.ReadFull(r, window[len(window)-size:]); err != nil {
				return nil, nil, err
			}
		case (kind == frameDone || kind == frameRefused) && size <= maxMessageSize:
			done = make([]byte, size)
			if _, err := io.ReadFull(r, done); err != nil {
				return nil, nil, err
			}
			if kind == frameRefused {
				return nil, nil, refusal(done)
			}
			return window, done, nil
		default:
			return nil, nil, errMalformed
		}
	}
}
