package parquet

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/sparkschema"
)

// A row group ends at whichever of these it reaches first. It is held in memory until then.
const (
	defaultGroupRows = 1 << 20
	groupBytes       = 32 << 20
)

// Encoding is Parquet with a user's options for writing it.
type Encoding struct {
	Compression  string // snappy (or empty), zstd, gzip or none
	RowGroupRows int    // 0 means about a million
	Int96        bool   // timestamps are stored in the old way, as Spark does by default
}

// Extension implements format.Encoding.
func (e Encoding) Extension(schema vector.Schema) (string, error) {
	for _, field := range schema {
		if !storable(field.Type) {
			return "", fmt.Errorf("a Parquet file can't hold the column %q of type %v; cast it or drop it", field.Name, field.Type)
		}
	}
	_, extension, err := codecNamed(e.Compression)
	return extension + ".parquet", err
}

// CheckAppend implements format.Appender.
func (Encoding) CheckAppend(existing *format.Piece, schema vector.Schema) error {
	f, _, err := readFooter(existing)
	if err != nil {
		return err
	}
	for i, field := range schema {
		if stored := f.root.find(field.Name, i); stored != nil {
			if theirs, ours, found := clash(stored.Type, field.Type); found {
				return existing.Invalid("has %v in the column %q where this write has %v, and no type holds both; Cast the column", theirs, field.Name, ours)
			}
		}
	}
	return nil
}

func storable(t vector.Type) bool {
	children := t.Children()
	return t.Kind != vector.KindUnsupported && t.IsNested() == (len(children) > 0) &&
		!slices.ContainsFunc(children, func(child vector.Type) bool { return !storable(child) })
}

type encoder struct {
	out       io.Writer
	offset    int64
	groupRows int
	int96     bool
	rows      int             // in the open row group
	columns   []*columnWriter // one for each leaf
	codec     spec.CompressionCodec
	buffers   pageBuffers
	metadata  spec.FileMetaData
}

// NewEncoder implements format.Encoding.
func (e Encoding) NewEncoder(w io.Writer, schema vector.Schema) (format.Encoder, error) {
	codec, _, err := codecNamed(e.Compression)
	if err != nil {
		return nil, err
	}
	file := &encoder{out: w, codec: codec, int96: e.Int96, groupRows: cmp.Or(e.RowGroupRows, defaultGroupRows)}
	file.metadata = spec.FileMetaData{
		Version: 1, CreatedBy: "bobbin version 1", RowGroups: []spec.RowGroup{},
		Schema: []spec.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(schema)))}},
	}
	for i, field := range schema {
		file.describe(field, leafPath{column: i}, spec.Optional)
	}
	// Parquet has no type for these, so Spark keeps its own schema beside them.
	if row := vector.Struct(schema...); row.Has(vector.KindYearMonth) || row.Has(vector.KindDayTime) || row.Has(vector.KindNull) {
		file.metadata.KeyValueMetadata = []spec.KeyValue{{Key: sparkSchemaKey, Value: sparkschema.Format(schema)}}
	}
	return file, file.write([]byte(magic))
}

// describe adds a field to the file's schema, and a writer for each of its leaves. Only a map's keys are required, and
// lists and maps have the standard three levels.
func (e *encoder) describe(field vector.Field, path leafPath, repetition spec.FieldRepetitionType) {
	element, children := elementOf(field), field.Type.Fields()
	if e.int96 && field.Type.Kind == vector.KindTimestamp {
		element = spec.SchemaElement{Name: field.Name, Type: thrift.New(spec.Int96)}
	}
	element.RepetitionType.Set(repetition)
	e.metadata.Schema, path.names = append(e.metadata.Schema, element), append(slices.Clip(path.names), field.Name)
	path.defined += int32(vector.Bit(repetition == spec.Optional))
	if !field.Type.IsNested() {
		e.metadata.ColumnOrders = append(e.metadata.ColumnOrders, spec.ColumnOrder{Value: &spec.TypeDefinedOrder{}})
		e.columns = append(e.columns, newColumnWriter(path, element.Type.V, field.Type, e.codec, &e.buffers))
		return
	}
	present := path.defined
	if field.Type.Kind != vector.KindStruct {
		repeated := spec.SchemaElement{Name: "key_value", RepetitionType: thrift.New(spec.Repeated)}
		if field.Type.Kind == vector.KindList {
			repeated.Name, children = "list", vector.Schema{{Name: "element", Type: *field.Type.Elem}}
		}
		repeated.NumChildren.Set(int32(len(children)))
		e.metadata.Schema, path.names, path.levels = append(e.metadata.Schema, repeated), append(path.names, repeated.Name), path.inList()
	}
	for i, child := range children {
		below, repetition := path, spec.Optional
		below.steps = append(slices.Clip(path.steps), step{child: i, present: byte(present), depth: byte(path.depth)})
		if field.Type.Kind == vector.KindMap && i == 0 {
			repetition = spec.Required
		}
		e.describe(child, below, repetition)
	}
}

func elementOf(field vector.Field) spec.SchemaElement {
	element, t := spec.SchemaElement{Name: field.Name}, field.Type
	annotate := func(logical spec.LogicalTypeValue, converted deprecated.ConvertedType) {
		element.LogicalType.Value, element.ConvertedType = logical, thrift.New(converted)
	}
	physical, micros := spec.Int32, spec.TimeUnit{Value: &spec.MicroSeconds{}}
	switch t.Kind {
	case vector.KindList:
		annotate(&spec.ListType{}, deprecated.List)
		element.NumChildren.Set(1)
	case vector.KindMap:
		annotate(&spec.MapType{}, deprecated.Map)
		element.NumChildren.Set(1)
	case vector.KindStruct:
		element.NumChildren.Set(int32(len(t.Fields())))
	case vector.KindNull:
		physical, element.LogicalType.Value = spec.Boolean, &spec.NullType{}
	case vector.KindBool:
		physical = spec.Boolean
	case vector.KindInt8:
		annotate(&spec.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case vector.KindInt16:
		annotate(&spec.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case vector.KindFloat:
		physical = spec.Float
	case vector.KindInt64, vector.KindDayTime:
		physical = spec.Int64
	case vector.KindDouble:
		physical = spec.Double
	case vector.KindString:
		physical = spec.ByteArray
		annotate(&spec.StringType{}, deprecated.UTF8)
	case vector.KindBinary:
		physical = spec.ByteArray
	case vector.KindDate:
		annotate(&spec.DateType{}, deprecated.Date)
	case vector.KindTimestamp:
		physical = spec.Int64
		annotate(&spec.TimestampType{IsAdjustedToUTC: true, Unit: micros}, deprecated.TimestampMicros)
	case vector.KindTimestampNTZ: // The older annotation would say that it is in UTC.
		physical, element.LogicalType.Value = spec.Int64, &spec.TimestampType{Unit: micros}
	case vector.KindDecimal:
		annotate(&spec.DecimalType{Precision: int32(t.Precision), Scale: int32(t.Scale)}, deprecated.Decimal)
		element.Precision, element.Scale = thrift.New(int32(t.Precision)), thrift.New(int32(t.Scale))
		if t.Precision > 18 {
			physical, element.TypeLength = spec.FixedLenByteArray, thrift.New[int32](16)
		} else if t.Precision > 9 {
			physical = spec.Int64
		}
	default:
	}
	if !t.IsNested() {
		element.Type.Set(physical)
	}
	return element
}

func (e *encoder) write(data []byte) error {
	e.offset += int64(len(data))
	_, err := e.out.Write(data)
	return err
}

func (e *encoder) Write(batch *vector.Batch) error {
	for from := 0; from < batch.Len; {
		to, held := min(batch.Len, from+e.groupRows-e.rows), 0
		for _, column := range e.columns {
			if err := column.add(batch.Columns[column.column].Slice(from, to)); err != nil {
				return err
			}
			held += column.held()
		}
		if e.rows, from = e.rows+to-from, to; e.rows == e.groupRows || held >= groupBytes {
			if err := e.endGroup(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *encoder) endGroup() error {
	if e.rows == 0 {
		return nil
	}
	group := spec.RowGroup{NumRows: int64(e.rows), FileOffset: e.offset, Ordinal: int16(len(e.metadata.RowGroups))}
	for _, column := range e.columns {
		chunk, err := column.endChunk(e)
		if err != nil {
			return err
		}
		group.Columns = append(group.Columns, spec.ColumnChunk{MetaData: chunk})
		group.TotalByteSize += chunk.TotalUncompressedSize
	}
	group.TotalCompressedSize = e.offset - group.FileOffset
	e.metadata.RowGroups, e.metadata.NumRows, e.rows = append(e.metadata.RowGroups, group), e.metadata.NumRows+group.NumRows, 0
	return nil
}

func (e *encoder) Close() error {
	if err := e.endGroup(); err != nil {
		return err
	}
	data, err := thrift.Marshal(&protocol, &e.metadata)
	if err != nil {
		return err
	}
	return e.write(append(binary.LittleEndian.AppendUint32(data, uint32(len(data))), magic...))
}
