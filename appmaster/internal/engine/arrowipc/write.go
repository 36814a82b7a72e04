package arrowipc

import (
	"errors"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Writer gathers rows in Arrow's layout.
type Writer struct {
	schema  *arrow.Schema
	columns []*column
	rows    int
}

// NewWriter returns a Writer with no rows.
func NewWriter(schema vector.Schema, o Options) (*Writer, error) {
	fields, err := o.fields(schema)
	if err != nil {
		return nil, err
	}
	for i, notNull := range o.NotNull {
		fields[i].Nullable = !notNull || schema[i].Type.Kind == vector.KindNull
	}
	return &Writer{schema: arrow.NewSchema(fields, nil), columns: newColumns(fields, schema.Types())}, nil
}

// Append adds a copy of b's rows.
func (w *Writer) Append(b *vector.Batch) {
	for i, c := range w.columns {
		c.append(b.Columns[i])
	}
	w.rows += b.Len
}

// Len is the number of rows since the last Flush.
func (w *Writer) Len() int { return w.rows }

// Size is about how many bytes those rows take.
func (w *Writer) Size() int { return sizeOf(w.columns) }

// Flush writes the rows, even if there are none, as a whole stream of one record batch, and forgets them.
func (w *Writer) Flush(to io.Writer) error {
	if w.Size() > math.MaxInt32 {
		return errors.New("a batch of Arrow rows would take more than 2 GiB")
	}
	arrays := make([]arrow.Array, len(w.columns))
	for i, c := range w.columns {
		arrays[i] = array.MakeFromData(c.take())
	}
	stream, rows := ipc.NewWriter(to, ipc.WithSchema(w.schema)), w.rows
	w.rows = 0
	if err := stream.Write(array.NewRecordBatch(w.schema, arrays, int64(rows))); err != nil {
		return err
	}
	return stream.Close()
}

// column has the buffers of one Arrow array.
type column struct {
	typ         arrow.DataType
	rows, nulls int
	valid       []byte  // a bit for each row, or nothing until the first null
	offsets     []int32 // where each text, list or map starts, and the last ends
	values      []byte
	children    []*column // a map's are its keys and its values

	taken  *vector.Vector // of a child: its rows in the order of the parent's
	picked []int32
}

func newColumns(fields []arrow.Field, types []vector.Type) []*column {
	columns := make([]*column, len(fields))
	for i, field := range fields {
		c := &column{typ: field.Type, offsets: []int32{0}, taken: vector.New(types[i])}
		switch t := field.Type.(type) {
		case *arrow.MapType:
			c.children = newColumns([]arrow.Field{t.KeyField(), t.ItemField()}, types[i].Children())
		case arrow.NestedType:
			c.children = newColumns(t.Fields(), types[i].Children())
		}
		columns[i] = c
	}
	return columns
}

func sizeOf(columns []*column) (size int) {
	for _, c := range columns {
		size += len(c.valid) + 4*len(c.offsets) + len(c.values) + sizeOf(c.children)
	}
	return size
}

func (c *column) append(v *vector.Vector) {
	c.appendNulls(v)
	switch v.Type.Kind {
	case vector.KindNull:
	case vector.KindBool:
		c.values = vector.Extended(c.values, (c.rows+len(v.Ints)+7)/8)
		for i, x := range v.Ints {
			c.values[(c.rows+i)>>3] |= byte(x&1) << ((c.rows + i) & 7)
		}
	case vector.KindInt8:
		convert(extend[int8](c, len(v.Ints)), v.Ints)
	case vector.KindInt16:
		convert(extend[int16](c, len(v.Ints)), v.Ints)
	case vector.KindInt32, vector.KindDate, vector.KindYearMonth:
		convert(extend[int32](c, len(v.Ints)), v.Ints)
	case vector.KindFloat:
		convert(extend[float32](c, len(v.Floats)), v.Floats)
	case vector.KindDouble:
		copy(extend[float64](c, len(v.Floats)), v.Floats)
	case vector.KindDecimal:
		words := extend[int64](c, 2*len(v.Ints))
		for i := range v.Ints {
			x := v.DecimalAt(i)
			words[2*i], words[2*i+1] = int64(x.Lo), x.Hi
		}
	case vector.KindString, vector.KindBinary:
		c.appendText(v)
	case vector.KindList, vector.KindMap:
		c.appendEntries(v)
	case vector.KindStruct:
		for k, child := range c.children {
			c.picked = child.taken.TakeField(v, k, c.picked)
			child.append(child.taken)
		}
	default:
		copy(extend[int64](c, len(v.Ints)), v.Ints)
	}
	c.rows += v.Len()
}

type number interface {
	int8 | int16 | int32 | int64 | float32 | float64
}

func convert[To, From number](to []To, from []From) {
	to = to[:len(from)]
	for i, x := range from {
		to[i] = To(x)
	}
}

// extend adds n values to c, for the caller to fill in.
func extend[T number](c *column, n int) []T {
	old, size := len(c.values), n*len(arrow.GetBytes(make([]T, 1)))
	c.values = vector.Grown(c.values, size)[:old+size]
	return arrow.GetData[T](c.values[old:])
}

func (c *column) appendNulls(v *vector.Vector) {
	if c.nulls == 0 && !v.HasNulls() {
		return
	}
	for c.valid = vector.Grown(c.valid, v.Len()/8+1); 8*len(c.valid) < c.rows+v.Len(); {
		c.valid = append(c.valid, 0xff)
	}
	for i, null := range v.Nulls {
		if null {
			bitutil.ClearBit(c.valid, c.rows+i)
			c.nulls++
		}
	}
}

// appendText copies neighbouring values in one go.
func (c *column) appendText(v *vector.Vector) {
	c.offsets = vector.Grown(c.offsets, len(v.Spans))
	var run vector.Span
	for i, span := range v.Spans {
		switch {
		case v.IsNull(i):
		case span.Start == run.End:
			run.End = span.End
		default:
			c.values, run = append(vector.Grown(c.values, run.Len()), v.Bytes[run.Start:run.End]...), span
		}
		c.offsets = append(c.offsets, int32(len(c.values)+run.Len()))
	}
	c.values = append(vector.Grown(c.values, run.Len()), v.Bytes[run.Start:run.End]...)
}

func (c *column) appendEntries(v *vector.Vector) {
	c.picked = c.picked[:0]
	for i, span := range v.Spans {
		for row := span.Start; row < span.End && !v.IsNull(i); row++ {
			c.picked = append(c.picked, int32(row))
		}
		c.offsets = append(c.offsets, int32(c.children[0].rows+len(c.picked)))
	}
	for k, child := range c.children {
		child.taken.Take(v.Children()[k], c.picked)
		child.append(child.taken)
	}
}

// take empties c. What it returns is valid until the next append.
func (c *column) take() arrow.ArrayData {
	var children []arrow.ArrayData
	for _, child := range c.children {
		children = append(children, child.take())
	}
	buffers := []*memory.Buffer{nil}
	if c.nulls > 0 {
		buffers[0] = memory.NewBufferBytes(c.valid)
	}
	offsets, values := memory.NewBufferBytes(arrow.GetBytes(c.offsets)), memory.NewBufferBytes(c.values)
	switch t := c.typ.(type) {
	case *arrow.NullType:
		buffers[0], c.nulls = nil, c.rows
	case *arrow.StructType:
	case *arrow.MapType:
		entries := array.NewData(t.Elem(), children[0].Len(), []*memory.Buffer{nil}, children, 0, 0)
		buffers, children = append(buffers, offsets), []arrow.ArrayData{entries}
	case *arrow.ListType:
		buffers = append(buffers, offsets)
	case *arrow.StringType, *arrow.BinaryType:
		buffers = append(buffers, offsets, values)
	default:
		buffers = append(buffers, values)
	}
	data := array.NewData(c.typ, c.rows, buffers, children, c.nulls, 0)
	c.rows, c.nulls, c.valid, c.offsets, c.values = 0, 0, c.valid[:0], c.offsets[:1], c.values[:0]
	return data
}
