package vector

// BatchRows is the most rows in a batch that is handed to an operator: few enough for its columns to stay in cache.
const BatchRows = 4096

// Batch is a run of rows, as columns of equal length. It may have rows but no columns, as for a count.
type Batch struct {
	Columns []*Vector
	Len     int
}

// NewBatch returns an empty batch.
func NewBatch(types []Type) *Batch {
	b := &Batch{Columns: make([]*Vector, len(types))}
	for i, t := range types {
		b.Columns[i] = New(t)
	}
	return b
}

// Types lists the columns' types.
func (b *Batch) Types() []Type {
	types := make([]Type, len(b.Columns))
	for i, column := range b.Columns {
		types[i] = column.Type
	}
	return types
}

// Reset empties b and keeps its buffers.
func (b *Batch) Reset() {
	for _, column := range b.Columns {
		column.Reset()
	}
	b.Len = 0
}

// Append adds copies of the given rows of src, or of all if rows is nil.
func (b *Batch) Append(src *Batch, rows []int32) {
	for i, column := range b.Columns {
		column.Append(src.Columns[i], rows)
	}
	if rows == nil {
		b.Len += src.Len
	} else {
		b.Len += len(rows)
	}
}

// Take makes b the given rows of src; see Vector.Take.
func (b *Batch) Take(src *Batch, rows []int32) {
	for i, column := range b.Columns {
		column.Take(src.Columns[i], rows)
	}
	b.Len = len(rows)
}

// Slice returns a view of rows from to to, which must only be read.
func (b *Batch) Slice(from, to int) *Batch {
	view := &Batch{Columns: make([]*Vector, len(b.Columns)), Len: to - from}
	for i, column := range b.Columns {
		view.Columns[i] = column.Slice(from, to)
	}
	return view
}

// Each hands b to emit in pieces of at most BatchRows.
func (b *Batch) Each(emit func(*Batch) error) error {
	for from := 0; from < b.Len; from += BatchRows {
		if err := emit(b.Slice(from, min(from+BatchRows, b.Len))); err != nil {
			return err
		}
	}
	return nil
}

// Footprint is the bytes of memory that b's buffers take.
func (b *Batch) Footprint() (size int64) {
	for _, column := range b.Columns {
		size += column.Footprint()
	}
	return size
}

// DataSize is the bytes that a copy of b's rows would take.
func (b *Batch) DataSize() (size int64) {
	for _, column := range b.Columns {
		size += column.DataSize()
	}
	return size
}

var allRows = Sequence(nil, 0, BatchRows)

// AllRows is the selection of the first n rows, up to BatchRows. It must only be read.
func AllRows(n int) []int32 { return allRows[:n:n] }

// Sequence returns the row numbers from from up to to, in buffer if it is large enough.
func Sequence(buffer []int32, from, to int) []int32 {
	buffer = Sized(buffer, to-from)
	for i := range buffer {
		buffer[i] = int32(from + i)
	}
	return buffer
}
