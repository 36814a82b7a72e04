package translate

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

// The limits of a request, in messages. A step of a DataFrame or an operator of a Column is two deep.
const (
	MaxDepth    = 9_000 // a little less than protobuf's own limit, whose error has no advice
	MaxMessages = 10_000_000
)

// digest stands for a relation's content, with its plan id and all that is below it. An id alone would not do: each
// client's process counts them from 0.
type digest = xxh3.Uint128

// index is what one walk over a request finds.
type index struct {
	digests  map[*spark.Relation]digest
	byDigest map[digest]*spark.Relation
	byID     map[int64]*spark.Relation
	observed []*spark.Relation
	origin   *spark.PythonOrigin // of an expression in the latest step that has one

	originDepth, messages int
	path                  []protoreflect.FieldDescriptor
	content               []byte // of the relations along path
}

func indexOf(m proto.Message) *index {
	x := &index{digests: map[*spark.Relation]digest{}, byDigest: map[digest]*spark.Relation{}, byID: map[int64]*spark.Relation{}, originDepth: math.MaxInt}
	x.message(m.ProtoReflect())
	return x
}

func (x *index) message(m protoreflect.Message) {
	if x.messages++; x.messages > MaxMessages {
		check(ast.Unsupportedf("a plan of more than %d parts", MaxMessages).Instead("cut it short with localCheckpoint"))
	} else if len(x.path) > MaxDepth {
		check(ast.Unsupportedf("a plan more than %d steps deep", MaxDepth/2).Instead("cut it short with localCheckpoint"))
	} else if unknown := m.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		x.refuse(m, fmt.Sprint("the field ", number))
	}
	start := len(x.content)
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		x.path = append(x.path, field)
		x.field(m, field, value)
		x.path = x.path[:len(x.path)-1]
		return true
	})
	switch m := m.Interface().(type) {
	case *spark.Relation:
		x.add(m, x.condense(start))
	case *spark.PythonOrigin:
		if len(x.path) < x.originDepth && m.CallSite != "" {
			x.origin, x.originDepth = m, len(x.path)
		}
	}
	x.number(0) // which no field has
}

func (x *index) add(m *spark.Relation, d digest) {
	if x.digests[m] = d; x.byDigest[d] != nil {
		return
	}
	x.byDigest[d] = m
	if m.Common != nil && m.Common.PlanId != nil {
		x.byID[*m.Common.PlanId] = m
	}
	if m.GetObserve() != nil {
		x.observed = append(x.observed, m)
	}
}

func (x *index) number(n uint64) { x.content = binary.AppendUvarint(x.content, n) }

func (x *index) hash(d digest) {
	x.number(d.Hi)
	x.number(d.Lo)
}

// condense puts the content from start on in place of itself as a digest.
func (x *index) condense(start int) digest {
	d := xxh3.Hash128(x.content[start:])
	x.content = x.content[:start]
	x.hash(d)
	return d
}

func (x *index) field(m protoreflect.Message, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	x.number(uint64(field.Number()))
	switch {
	case field.IsList():
		list := value.List()
		x.number(uint64(list.Len()))
		for i := range list.Len() {
			x.value(m, field, list.Get(i))
		}
	case field.IsMap():
		entries, keys := value.Map(), []protoreflect.MapKey(nil)
		for key := range entries.Range {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
		x.number(uint64(len(keys)))
		for _, key := range keys {
			x.value(m, field.MapKey(), key.Value())
			x.value(m, field.MapValue(), entries.Get(key))
		}
	default:
		x.value(m, field, value)
	}
}

func (x *index) value(in protoreflect.Message, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch field.Kind() {
	case protoreflect.MessageKind:
		x.message(value.Message())
	case protoreflect.StringKind:
		x.hash(xxh3.HashString128(value.String()))
	case protoreflect.BytesKind:
		x.hash(xxh3.Hash128(value.Bytes()))
	case protoreflect.BoolKind:
		x.number(protowire.EncodeBool(value.Bool()))
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		x.number(math.Float64bits(value.Float()))
	case protoreflect.EnumKind:
		if field.Enum().Values().ByNumber(value.Enum()) == nil {
			x.refuse(in, fmt.Sprintf("the %s %d", field.Name(), value.Enum()))
		}
		x.number(uint64(value.Enum()))
	default:
		x.number(uint64(value.Int()))
	}
}

// The words for what a field of these messages is.
var nouns = map[protoreflect.Name]string{
	"Relation": "the DataFrame operation", "Expression": "the expression", "Command": "the command", "Catalog": "the catalog's call",
	"DataType": "the type", "Literal": "a constant of the type", "Write": "the writer's option",
}

// refuse names a message that is never served by the field that holds it, and any other by what is unknown in it.
func (x *index) refuse(m protoreflect.Message, unknown string) {
	switch m.Interface().(type) {
	case *spark.Opaque, *spark.MLCommand:
		field := x.path[len(x.path)-1]
		refuseIf(true, "%s %s", cmp.Or(nouns[field.ContainingMessage().Name()], "Spark Connect's"), field.Name())
	}
	refuseIf(true, "%s of Spark Connect's message %s", unknown, m.Descriptor().Name())
}
