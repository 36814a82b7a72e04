package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
)

const (
	spoolMemory = 64 << 20
	// A segment's space is freed only when all of it has been taken.
	segmentSize = 64 << 20
)

// spool holds the results that have arrived and not been taken: some in memory, the rest in nameless files.
type spool struct {
	dir string

	mu       sync.Mutex
	inMemory int64
	current  *segment
}

type segment struct {
	file  *os.File
	size  int64
	users int // pieces, and the spool while it appends to it
}

// piece is a chunk in memory, or else in a segment.
type piece struct {
	data         []byte
	segment      *segment
	offset, size int64
}

// namelessFile is freed when it is closed, however the process ends.
func namelessFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "bobbin-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// allot finds a place for a chunk.
func (s *spool) allot(data []byte) (piece, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := int64(len(data))
	if s.inMemory+size <= spoolMemory {
		s.inMemory += size
		return piece{data: data, size: size}, nil
	}
	if s.current == nil || s.current.size >= segmentSize {
		file, err := namelessFile(s.dir)
		if err != nil {
			return piece{}, err
		}
		s.current.release()
		s.current = &segment{file: file, users: 1}
	}
	p := piece{segment: s.current, offset: s.current.size, size: size}
	s.current.size += size
	s.current.users++
	return p, nil
}

func (s *spool) free(p piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.segment == nil {
		s.inMemory -= p.size
	}
	p.segment.release()
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.release()
	s.current = nil
}

func (g *segment) release() {
	if g == nil {
		return
	}
	if g.users--; g.users == 0 {
		_ = g.file.Close() // Nothing in it is wanted.
	}
}

// result is what one attempt has emitted. It belongs to one goroutine at a time.
type result struct {
	spool  *spool
	pieces []piece
	bytes  int64
	err    error
}

// noResult stands for every result that is empty.
var noResult = new(result)

func (r *result) add(chunk []byte) {
	if r.err != nil {
		return
	}
	p, err := r.spool.allot(chunk)
	if err == nil {
		r.pieces, r.bytes = append(r.pieces, p), r.bytes+p.size
		if p.segment != nil {
			_, err = p.segment.file.WriteAt(chunk, p.offset)
		}
	}
	if err != nil {
		r.err = fmt.Errorf("the driver cannot keep a task's result on its disk: %w; free some room there, or set TMPDIR", err)
	}
}

func (r *result) size() int64 {
	if r == nil {
		return 0
	}
	return r.bytes
}

// take calls each with the chunks, and frees them.
func (r *result) take(ctx context.Context, each func([]byte) error) error {
	defer r.discard()
	if r.err != nil {
		return r.err
	}
	for _, p := range r.pieces {
		if p.segment != nil {
			p.data = make([]byte, p.size)
			if _, err := p.segment.file.ReadAt(p.data, p.offset); err != nil {
				return fmt.Errorf("read a task's result back from the driver's disk: %w", err)
			}
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := each(p.data); err != nil {
			return err
		}
	}
	return nil
}

func (r *result) discard() {
	if r == nil || len(r.pieces) == 0 {
		return
	}
	for _, p := range r.pieces {
		r.spool.free(p)
	}
	r.pieces = nil
}
