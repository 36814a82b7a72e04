package operator

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// frameBytes is about the most data in a frame or in a batch read from frames, unless one row is larger.
const frameBytes = 1 << 20

// framer encodes batches.
type framer struct {
	encoder vector.Encoder
	frame   []byte
}

// each hands write the frames of b, which are valid during the call.
func (f *framer) each(b *vector.Batch, write func(frame []byte) error) error {
	if b.Len > 1 && b.DataSize() > frameBytes {
		return inHalves(b, func(half *vector.Batch) error { return f.each(half, write) })
	}
	f.frame = f.encoder.Encode(f.frame[:0], b, nil)
	return write(f.frame)
}

func inHalves(b *vector.Batch, emit Emit) error {
	if err := emit(b.Slice(0, b.Len/2)); err != nil {
		return err
	}
	return emit(b.Slice(b.Len/2, b.Len))
}

// unframer decodes frames, and joins small ones into full batches.
type unframer struct {
	decoder vector.Decoder
	columns []int
	batch   *vector.Batch
	bytes   int
}

// newUnframer reads the given columns, which have these types; nil means all.
func newUnframer(types []vector.Type, columns []int) *unframer {
	return &unframer{columns: columns, batch: vector.NewBatch(types)}
}

// run hands emit the rows of all the frames that read yields.
func (u *unframer) run(emit Emit, read func(each func(frame []byte) error) error) error {
	u.batch.Reset()
	u.bytes = 0
	err := read(func(frame []byte) error {
		if u.batch.Len+vector.FrameRows(frame) > vector.BatchRows || u.bytes+len(frame) > frameBytes {
			if err := u.flush(emit); err != nil {
				return err
			}
		}
		u.decoder.Decode(u.batch, frame, u.columns)
		u.bytes += len(frame)
		return nil
	})
	if err != nil {
		return err
	}
	return u.flush(emit)
}

func (u *unframer) flush(emit Emit) error {
	err := u.batch.Each(emit)
	u.batch.Reset()
	u.bytes = 0
	return err
}
