package blocks

import (
	"context"
	"errors"
	"math/bits"
	"sync"
)

var (
	errEndOfOutput = errors.New("end of output")
	errChecksum    = errors.New("a block does not match its checksum")

	// windowPools[n] holds buffers of 1<<n bytes.
	windowPools [32]sync.Pool
)

// firstWindow keeps a small fetch from taking a large buffer. Windows grow from it while there is more to read.
const firstWindow = 256 << 10

type window struct {
	buffer *[]byte
	data   []byte
	cut    bool
	err    error
}

// stream is all that one fetch wants from one source.
type stream struct {
	client  *Client
	source  *Source
	request fetchRequest // Belongs to the goroutine that reads ahead.
	windows chan window

	current window
	err     error // Set once the source has failed.
}

func (s *stream) start(ctx context.Context, readers *sync.WaitGroup) {
	s.windows = make(chan window)
	readers.Go(func() {
		defer close(s.windows)
		for limit := uint32(firstWindow); len(s.request.outputs) > 0; limit = min(4*limit, maxWindow) {
			w := s.read(ctx, min(limit, s.request.window))
			select {
			case s.windows <- w:
			case <-ctx.Done():
				return
			}
			if w.err != nil {
				return
			}
		}
	})
}

// read gets the next window, of size bytes at most.
func (s *stream) read(ctx context.Context, size uint32) window {
	class := bits.Len32(size) - 1
	buffer, ok := windowPools[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 0, 1<<class))
	}
	r := s.request
	r.window, r.outputs = 1<<class, r.outputs[:min(len(r.outputs), maxRequestOutputs)]
	data, at, err := s.client.readWindow(ctx, s.source, &r, *buffer)
	if err == nil && (int(at.finished) > len(r.outputs) || len(data) == 0 && at.finished == 0) {
		err = errMalformed
	}
	if err != nil {
		return window{err: err}
	}
	s.request.outputs, s.request.cursor = s.request.outputs[at.finished:], at.cursor
	return window{buffer: buffer, data: data, cut: at.cut}
}

func (c *Client) readWindow(ctx context.Context, source *Source, r *fetchRequest, buffer []byte) ([]byte, progress, error) {
	if source.Local {
		w := windowWriter{buffer: buffer}
		at, err := w.write(c.config.Local, r)
		return w.buffer, at, err
	}
	data, done, err := c.call(ctx, source, encodeRequest(opFetch, source.Token, r.words()), buffer)
	if err != nil {
		return nil, progress{}, err
	}
	at, err := parseProgress(done)
	return data, at, err
}

func (s *stream) release() {
	if b := s.current.buffer; b != nil {
		windowPools[bits.Len(uint(cap(*b)))-1].Put(b)
	}
	s.current = window{}
}

// next returns the current output's next block. Every error but errChecksum ends that output.
func (s *stream) next(scratch *[]byte) (Block, error) {
	header, err := s.take(itemHeaderSize, scratch)
	if err != nil {
		return Block{}, err
	}
	kind, partition, size, sum := le.Uint32(header), le.Uint32(header[4:]), le.Uint32(header[8:]), le.Uint32(header[12:])
	if kind < itemBlock || kind > itemLost || size > MaxWrite {
		s.err = errMalformed
	}
	data, err := s.take(int(size), scratch)
	switch {
	case err != nil:
		return Block{}, err
	case kind == itemEnd:
		return Block{}, errEndOfOutput
	case kind == itemLost:
		return Block{}, errors.New(string(data))
	case checksum(data) != sum:
		return Block{}, errChecksum
	}
	return Block{Partition: int(partition), Data: data}, nil
}

// take returns the next n bytes, copying them into scratch only if they span windows.
func (s *stream) take(n int, scratch *[]byte) ([]byte, error) {
	joined := (*scratch)[:0]
	for s.err == nil {
		w := &s.current
		if need := n - len(joined); need < len(w.data) || need == len(w.data) && !w.cut {
			part := w.data[:need:need]
			if w.data = w.data[need:]; len(joined) == 0 {
				return part, nil
			}
			*scratch = append(joined, part...)
			return *scratch, nil
		}
		joined = append(joined, w.data...)
		cut := w.cut
		if s.release(); cut {
			return nil, errDamaged
		}
		var more bool
		if s.current, more = <-s.windows; more {
			s.err = s.current.err
		} else {
			s.err = errMalformed
		}
	}
	return nil, s.err
}
