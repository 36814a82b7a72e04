package parquet

import (
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// column is a field of a file, at any depth.
//
// Each value of a leaf has a repetition level, which says in which of the lists above it the value starts an element,
// and a definition level, which says how far down the path to it nothing is null or empty.
type column struct {
	vector.Field
	leaf
	levels
	index    int       // of its first leaf, among the file's
	children []*column // as in vector.Type.Children

	foreign string // the name of a logical type that Spark lacks
	void    bool   // Spark's own schema says so
}

type levels struct {
	depth   int32 // how many lists and maps are above
	placed  int32 // the least definition level at which the innermost of those has an element
	defined int32 // the least at which the value isn't null
}

// inList is the levels of an element of a list that has l.
func (l levels) inList() levels { return levels{l.depth + 1, l.defined + 1, l.defined + 1} }

// leaf is how single values are stored.
type leaf struct {
	physical spec.Type
	width    int // in bytes, if fixed
	unsigned bool
	unit     time.Duration  // of a timestamp
	julian   *time.Location // if old dates are in the Julian calendar, the zone of the writer
	ordered  bool           // the statistics' bounds are in the order of the type
}

// maxNesting allows for the two levels that a list or a map takes.
const maxNesting = 2*vector.MaxDepth + 1

// schemaTree walks a file's schema, which is stored depth first.
type schemaTree struct {
	elements []spec.SchemaElement
	leaves   int
	tooDeep  bool
	writer   *provenance
}

type node struct {
	*spec.SchemaElement
	children []node
	index    int // of its first leaf
}

func (n node) isRepeated() bool { return n.RepetitionType.V == spec.Repeated }

func (t *schemaTree) next(depth int) node {
	n := node{SchemaElement: &t.elements[0], index: t.leaves}
	t.elements = t.elements[1:]
	if n.NumChildren.V == 0 && n.Type.Valid {
		t.leaves++
	}
	t.tooDeep = t.tooDeep || depth > maxNesting
	for i := int32(0); i < n.NumChildren.V && !t.tooDeep; i++ {
		n.children = append(n.children, t.next(depth+1))
	}
	return n
}

// root returns the file's rows as a struct.
func (t *schemaTree) root() (*column, error) {
	root := &column{}
	if t.group(root, t.next(0).children); t.tooDeep || root.Type.Depth() > vector.MaxDepth+1 {
		return nil, vector.ErrTooDeep
	}
	return root, nil
}

// field describes a node within something that has those levels.
func (t *schemaTree) field(n node, l levels) *column {
	if n.isRepeated() {
		return listOf(&column{Field: vector.Field{Name: n.Name}, levels: l, index: n.index}, t.value(n, l.inList()))
	}
	l.defined += int32(vector.Bit(n.RepetitionType.V == spec.Optional))
	return t.value(n, l)
}

func listOf(list, element *column) *column {
	list.Type, list.children = vector.List(element.Type), []*column{element}
	return list
}

// value is field once the node's own repetition has been counted.
func (t *schemaTree) value(n node, l levels) *column {
	c, logical := &column{Field: vector.Field{Name: n.Name}, levels: l, index: n.index}, logicalType(n.SchemaElement)
	if len(n.children) == 0 && n.Type.Valid {
		c.Type = c.leafType(n.SchemaElement, logical)
		t.writer.adjust(c)
		return c
	}
	if len(n.children) == 1 && n.children[0].isRepeated() {
		repeated := n.children[0]
		_, isList := logical.(*spec.ListType)
		_, isMap := logical.(*spec.MapType)
		switch parts := repeated.children; {
		case isMap && len(parts) == 2:
			c.children = []*column{t.field(parts[0], l.inList()), t.field(parts[1], l.inList())}
			c.Type = vector.Map(c.children[0].Type, c.children[1].Type)
			return c
		case isList && (len(parts) != 1 || parts[0].isRepeated() || repeated.Name == "array" || repeated.Name == n.Name+"_tuple"):
			return listOf(c, t.value(repeated, l.inList())) // In older files the repeated field is itself the element.
		case (isList || isMap) && len(parts) == 1: // A map may have only keys.
			return listOf(c, t.field(parts[0], l.inList()))
		}
	}
	if _, ok := logical.(*spec.VariantType); ok {
		c.Type = vector.Unsupported("variant")
	} else if t.group(c, n.children); len(c.children) == 0 {
		c.Type = vector.Unsupported("struct<>")
	}
	return c
}

func (t *schemaTree) group(c *column, nodes []node) {
	fields := make(vector.Schema, len(nodes))
	for i, n := range nodes {
		c.children = append(c.children, t.field(n, c.levels))
		fields[i] = c.children[i].Field
	}
	c.Type = vector.Struct(fields...)
}

var physicalWidths = map[spec.Type]int{spec.Int32: 4, spec.Float: 4, spec.Int64: 8, spec.Double: 8, spec.Int96: 12}

func (c *column) leafType(element *spec.SchemaElement, logical spec.LogicalTypeValue) vector.Type {
	c.physical, c.width = element.Type.V, physicalWidths[element.Type.V]
	if c.physical == spec.FixedLenByteArray {
		c.width = int(element.TypeLength.V)
	}
	isInteger, isBytes := c.physical == spec.Int32 || c.physical == spec.Int64, c.physical >= spec.ByteArray
	switch logical := logical.(type) {
	case nil:
		return plainType(c.physical)
	case *spec.NullType:
		return vector.Null
	case *spec.StringType, *spec.EnumType, *spec.JsonType:
		return typeIf(isBytes, vector.String, logical)
	case *spec.Float16Type:
		c.foreign = "float16"
		return typeIf(c.physical == spec.FixedLenByteArray && c.width == 2, vector.Float, logical)
	case *spec.BsonType:
		return typeIf(isBytes, vector.Binary, logical)
	case *spec.UUIDType, *spec.GeometryType, *spec.GeographyType:
		c.foreign = strings.ToLower(logical.String())
		return typeIf(isBytes, vector.Binary, logical)
	case *spec.DateType:
		return typeIf(c.physical == spec.Int32, vector.Date, logical)
	case *spec.TimestampType:
		c.unit = logical.Unit.Value.Duration()
		if !logical.IsAdjustedToUTC {
			return typeIf(c.physical == spec.Int64, vector.TimestampNTZ, logical)
		}
		return typeIf(c.physical == spec.Int64, vector.Timestamp, logical)
	case *spec.IntType:
		c.unsigned = !logical.IsSigned
		return typeIf(isInteger, integerType(int(logical.BitWidth), c.unsigned), logical)
	case *spec.DecimalType:
		precision, scale := int(logical.Precision), int(logical.Scale)
		valid := precision >= 1 && precision <= vector.MaxPrecision && scale >= 0 && scale <= precision
		return typeIf(valid && (isInteger || isBytes), vector.Decimal(precision, scale), logical)
	default:
		return typeIf(false, vector.Null, logical)
	}
}

func typeIf(supported bool, t vector.Type, logical spec.LogicalTypeValue) vector.Type {
	if supported {
		return t
	}
	return vector.Unsupported(strings.ToLower(logical.String()))
}

func plainType(physical spec.Type) vector.Type {
	return [...]vector.Type{
		spec.Boolean: vector.Bool, spec.Int32: vector.Int32, spec.Int64: vector.Int64, spec.Int96: vector.Timestamp,
		spec.Float: vector.Float, spec.Double: vector.Double, spec.ByteArray: vector.Binary, spec.FixedLenByteArray: vector.Binary,
	}[physical]
}

// integerType follows Spark, in which an unsigned integer is of the next larger type.
func integerType(bits int, unsigned bool) vector.Type {
	switch bits << vector.Bit(unsigned) {
	case 8:
		return vector.Int8
	case 16:
		return vector.Int16
	case 32:
		return vector.Int32
	case 64:
		return vector.Int64
	default:
		return vector.Decimal(20, 0)
	}
}

// interval has a converted type only.
type interval struct{ spec.NullType }

func (*interval) String() string { return "interval" }

// logicalType is an element's annotation, in today's form even if the file has only the older one.
func logicalType(element *spec.SchemaElement) spec.LogicalTypeValue {
	converted, ok := element.ConvertedType.Get()
	if element.LogicalType.Value != nil || !ok {
		return element.LogicalType.Value
	}
	switch converted {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &spec.StringType{}
	case deprecated.Map, deprecated.MapKeyValue:
		return &spec.MapType{}
	case deprecated.List:
		return &spec.ListType{}
	case deprecated.Decimal:
		return &spec.DecimalType{Precision: element.Precision.V, Scale: element.Scale.V}
	case deprecated.Date:
		return &spec.DateType{}
	case deprecated.TimeMillis, deprecated.TimeMicros:
		return &spec.TimeType{Unit: spec.TimeUnit{Value: &spec.MicroSeconds{}}}
	case deprecated.TimestampMillis:
		return &spec.TimestampType{IsAdjustedToUTC: true, Unit: spec.TimeUnit{Value: &spec.MilliSeconds{}}}
	case deprecated.TimestampMicros:
		return &spec.TimestampType{IsAdjustedToUTC: true, Unit: spec.TimeUnit{Value: &spec.MicroSeconds{}}}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &spec.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &spec.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	case deprecated.Bson:
		return &spec.BsonType{}
	default:
		return &interval{}
	}
}

// find returns the field of a struct that has a name, or nil.
func (c *column) find(name string, usual int) *column {
	if i := indexOf(c.Type.Fields(), name, usual); i >= 0 {
		return c.children[i]
	}
	return nil
}

// indexOf finds the field with exactly that name, else the first with it in another case, or returns -1. Looking
// first at its usual position keeps a wide table from costing the square of its columns.
func indexOf(schema vector.Schema, name string, usual int) int {
	if usual < len(schema) && schema[usual].Name == name {
		return usual
	}
	if i := slices.IndexFunc(schema, func(field vector.Field) bool { return field.Name == name }); i >= 0 {
		return i
	}
	return schema.Index(name)
}
