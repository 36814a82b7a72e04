package arrowipc

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Table is the content of a stream. The zero value is ready to Read.
type Table struct {
	Schema  vector.Schema
	NotNull []bool        // which columns are declared to have no nulls
	Rows    *vector.Batch // of any length; Each cuts it up for operators
}

// maxVoid bounds the rows that a stream may claim without a byte to show for them.
const maxVoid = 1 << 24

// Read makes t the content of a whole stream. Text may stay in stream, which must not change while Rows is in use.
// The next Read reuses Rows.
func (t *Table) Read(stream []byte) error { return t.ReadAs(stream, nil) }

// ReadAs is Read for a stream whose columns must be held as types are, and gives Rows just those types.
func (t *Table) ReadAs(stream []byte, types []vector.Type) (err error) {
	defer func() {
		// Arrow's accessors panic at a buffer that is too short. Its validation is of no use: it refuses void columns.
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
	}()
	reader, err := ipc.NewReaderFromMessageReader(&messages{stream}, ipc.WithAllocator(bounded{memory.DefaultAllocator}))
	if err != nil {
		return damaged(err)
	}
	if err := t.reset(reader.Schema().Fields(), types); err != nil {
		return err
	}
	for records := 0; reader.Next(); records++ {
		if records == 0 {
			err = readRecord(t.Rows, reader.RecordBatch())
		} else {
			err = t.appendRecord(reader.RecordBatch(), records == 1)
		}
		if err != nil {
			return damaged(err)
		}
	}
	if err := reader.Err(); err != nil {
		return damaged(err)
	}
	return nil
}

func damaged(cause any) error { return fmt.Errorf("the Arrow data is damaged: %v", cause) }

func (t *Table) reset(fields []arrow.Field, types []vector.Type) (err error) {
	if t.Schema, err = schemaOf(fields, 0); err != nil {
		return err
	}
	t.NotNull = make([]bool, len(fields))
	for i, field := range fields {
		t.NotNull[i] = !field.Nullable
	}
	if types == nil {
		types = t.Schema.Types()
	} else if !slices.EqualFunc(t.Schema.Types(), types, canBeReadAs) {
		return fmt.Errorf("the columns have the types %v, and should have %v (ARROW_TYPE_MISMATCH)", t.Schema.Types(), types)
	}
	if t.Rows == nil || !slices.EqualFunc(t.Rows.Types(), types, vector.Type.Equal) {
		t.Rows = vector.NewBatch(types)
	}
	t.Rows.Reset()
	return nil
}

func (t *Table) appendRecord(record arrow.RecordBatch, borrowed bool) error {
	if first := t.Rows; borrowed {
		t.Rows = vector.NewBatch(first.Types())
		t.Rows.Append(first, nil)
	}
	more := vector.NewBatch(t.Rows.Types())
	if err := readRecord(more, record); err != nil {
		return err
	}
	t.Rows.Append(more, nil)
	return nil
}

func readRecord(b *vector.Batch, record arrow.RecordBatch) error {
	if b.Len = int(record.NumRows()); b.Len < 0 || len(b.Columns) == 0 && b.Len > math.MaxInt32 {
		return fmt.Errorf("it has %d rows", b.Len)
	}
	for i, a := range record.Columns() {
		if a.Len() != b.Len {
			return fmt.Errorf("a column has %d of its %d rows", a.Len(), b.Len)
		}
		if err := readColumn(b.Columns[i], a); err != nil {
			return err
		}
	}
	return nil
}

func readColumn(v *vector.Vector, a arrow.Array) (err error) {
	if a.Len() > maxVoid && a.Len()/8 > int(a.Data().SizeInBytes()) {
		return fmt.Errorf("a column has %d rows and no data", a.Len())
	}
	if dictionary, ok := a.(*array.Dictionary); ok {
		return readDictionary(v, dictionary)
	}
	if a.DataType().ID() == arrow.NULL {
		v.SetAllNull(a.Len())
		return nil
	}
	if v.Resize(a.Len()); a.Len() == 0 {
		return nil
	}
	if valid, first := a.NullBitmapBytes(), a.Data().Offset(); a.NullN() > 0 {
		v.Nulls = vector.Sized(v.Nulls, a.Len())
		for i := range v.Nulls {
			v.Nulls[i] = bitutil.BitIsNotSet(valid, first+i)
		}
	}
	switch a := a.(type) {
	case *array.Boolean:
		for i := range v.Ints {
			v.Ints[i] = int64(vector.Bit(a.Value(i)))
		}
	case *array.Int8:
		convert(v.Ints, a.Values())
	case *array.Int16:
		convert(v.Ints, a.Values())
	case *array.Int32, *array.Date32, *array.MonthInterval:
		convert(v.Ints, arrow.GetValues[int32](a.Data(), 1))
	case *array.Int64, *array.Timestamp, *array.Duration:
		copy(v.Ints, arrow.GetValues[int64](a.Data(), 1))
	case *array.Float32:
		convert(v.Floats, a.Values())
	case *array.Float64:
		copy(v.Floats, a.Values())
	case *array.Decimal128:
		return readDecimals(v, a)
	case *array.String, *array.Binary:
		return readText(v, a.Data(), arrow.GetOffsets[int32](a.Data(), 1))
	case *array.LargeString, *array.LargeBinary:
		return readText(v, a.Data(), arrow.GetOffsets[int64](a.Data(), 1))
	case *array.StringView:
		copyText(v, a.Value)
	case interface{ Value(i int) []byte }:
		copyText(v, a.Value)
	case array.ListLike:
		return readEntries(v, a)
	case *array.Struct:
		return readStructs(v, a)
	}
	return nil
}

func readDictionary(v *vector.Vector, a *array.Dictionary) error {
	entries, codes := vector.New(v.Type), make([]int32, a.Len())
	if err := readColumn(entries, a.Dictionary()); err != nil {
		return err
	}
	for i := range codes {
		switch code := a.GetValueIndex(i); {
		case a.IsNull(i):
			codes[i] = -1
		case code < 0 || code >= entries.Len():
			return fmt.Errorf("a dictionary has no entry %d", code)
		default:
			codes[i] = int32(code)
		}
	}
	v.TakeOrNull(entries, codes)
	return nil
}

func readDecimals(v *vector.Vector, a *array.Decimal128) error {
	for i, digits := range a.Values() {
		x := vector.Int128{Hi: digits.HighBits(), Lo: digits.LowBits()}
		if v.IsNull(i) {
			x = vector.Int128{}
		} else if !x.Fits(v.Type.Precision) {
			return fmt.Errorf("a value has too many digits for %s", v.Type)
		}
		v.SetDecimal(i, x)
	}
	return nil
}

var errOffsets = errors.New("an offset is out of range")

func readText[T int32 | int64](v *vector.Vector, data arrow.ArrayData, offsets []T) error {
	var text []byte
	if buffer := data.Buffers()[2]; buffer != nil {
		text = buffer.Bytes()
	}
	v.Borrow(text)
	start := offsets[0]
	bad := start < 0 || int64(offsets[len(v.Spans)]) > min(int64(len(text)), math.MaxUint32)
	for i, end := range offsets[1 : len(v.Spans)+1] {
		v.Spans[i], bad, start = vector.Span{Start: uint32(start), End: uint32(end)}, bad || end < start, end
	}
	if bad {
		return errOffsets
	}
	return nil
}

func copyText[T string | []byte](v *vector.Vector, value func(int) T) {
	for i := range v.Spans {
		start := len(v.Bytes)
		if !v.IsNull(i) {
			v.Bytes = append(v.Bytes, value(i)...)
		}
		v.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(v.Bytes))}
	}
}

func readEntries(v *vector.Vector, a array.ListLike) (err error) {
	if m, ok := a.(*array.Map); ok {
		err = errors.Join(readColumn(v.Fields[0], m.Keys()), readColumn(v.Fields[1], m.Items()))
		if err == nil && (slices.Contains(v.Fields[0].Nulls, true) || m.Keys().Len() != m.Items().Len()) {
			err = errors.New("a map has a null key (NULL_MAP_KEY)")
		}
	} else {
		err = readColumn(v.Elems, a.ListValues())
	}
	entries := int64(v.ChildLen())
	for i := 0; i < len(v.Spans) && err == nil; i++ {
		start, end := a.ValueOffsets(i)
		if v.IsNull(i) {
			start, end = 0, 0
		} else if start < 0 || end < start || end > entries {
			err = errOffsets
		}
		v.Spans[i] = vector.Span{Start: uint32(start), End: uint32(end)}
	}
	return err
}

func readStructs(v *vector.Vector, a *array.Struct) error {
	for k, field := range v.Fields {
		if err := readColumn(field, a.Field(k)); err != nil {
			return err
		}
		if field.Len() != a.Len() {
			return errOffsets
		}
	}
	clear(v.Spans)
	for i := range v.ChildLen() {
		v.Spans[i] = vector.Span{Start: uint32(i), End: uint32(i + 1)}
	}
	return nil
}
