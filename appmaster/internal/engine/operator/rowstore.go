package operator

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// rowStores is the row stores of one run of an operator, which share its memory.
type rowStores struct {
	memory          reservation
	stores          []*rowStore
	bytes           int64
	rows, spillRows int
	framer          framer
}

func newRowStores(s scope) *rowStores {
	return &rowStores{memory: reservation{scope: s}, spillRows: s.spillRows()}
}

func (s *rowStores) newRowStore(types ...vector.Type) *rowStore {
	t := &rowStore{rowStores: s, file: spillFile{scope: s.memory.scope, types: types}}
	s.stores = append(s.stores, t)
	return t
}

func (s *rowStores) close() {
	for _, t := range s.stores {
		t.file.close()
	}
	s.memory.release()
}

// rowStore is rows to be read several times, once all are written: in memory while there is room, and then in a file.
type rowStore struct {
	rowStores *rowStores
	frames    [][]byte
	file      spillFile
	rows      int64
}

func (t *rowStore) add(b *vector.Batch) error {
	s := t.rowStores
	t.rows += int64(b.Len)
	return s.framer.each(b, func(frame []byte) error {
		size := int64(len(frame))
		if t.file.rows > 0 || s.rows >= s.spillRows || !s.memory.cover(s.bytes+size) {
			s.memory.scope.env.Metrics.SpillMemoryBytes += size
			return t.file.write(frame)
		}
		t.frames, s.bytes, s.rows = append(t.frames, bytes.Clone(frame)), s.bytes+size, s.rows+vector.FrameRows(frame)
		return nil
	})
}

// rowStoreReader goes through some columns of a row store, a frame at a time.
type rowStoreReader struct {
	*vector.Batch
	first int64 // the place of the batch on the row store

	columns []int
	frames  [][]byte
	spilled frameReader
	decoder vector.Decoder
}

// reader reads the given columns, which must ascend.
func (t *rowStore) reader(columns ...int) *rowStoreReader {
	return &rowStoreReader{Batch: vector.NewBatch(pick(t.file.types, columns)), columns: columns, frames: t.frames, spilled: t.file.reader()}
}

// next moves on to the next frame, or reports that there is none.
func (r *rowStoreReader) next() (more bool, err error) {
	r.first += int64(r.Len)
	r.Reset()
	var frame []byte
	if len(r.frames) > 0 {
		frame, r.frames = r.frames[0], r.frames[1:]
	} else if frame, err = r.spilled(); frame == nil || err != nil {
		return false, err
	}
	r.decoder.Decode(r.Batch, frame, r.columns)
	return true, nil
}

// cursor fetches values of one column from places on a row store that never go back.
type cursor struct {
	reader *rowStoreReader
	rows   []int32
	out    *vector.Vector
}

func (t *rowStore) cursor(column int) *cursor {
	return &cursor{reader: t.reader(column), out: vector.New(t.file.types[column])}
}

// at returns the values at the places, valid until the next call.
func (c *cursor) at(places []int64) (*vector.Vector, error) {
	c.out.Reset()
	for r := c.reader; len(places) > 0; {
		n, _ := slices.BinarySearch(places, r.first+int64(r.Len))
		if n == 0 {
			if more, err := r.next(); !more {
				return nil, cmp.Or(err, spillError(io.ErrUnexpectedEOF))
			}
			continue
		}
		c.rows = vector.Sized(c.rows, n)
		for i, place := range places[:n] {
			c.rows[i] = int32(place - r.first)
		}
		c.out.Append(r.Columns[0], c.rows)
		places = places[n:]
	}
	return c.out, nil
}

// placesFrom returns n consecutive places, in buffer if it is large enough.
func placesFrom(buffer []int64, first int64, n int) []int64 {
	buffer = vector.Sized(buffer, n)
	for i := range buffer {
		buffer[i] = first + int64(i)
	}
	return buffer
}
