package vector

import (
	"fmt"
	"slices"
)

// Lists, maps and structs are held alike: each row is a span of rows in child vectors. A list has one child, a map has
// its keys and its values, and a struct has its fields and spans of one row. So taking rows never touches the children.

// IsNested reports whether t is a list, struct or map.
func (t Type) IsNested() bool { return t.Kind.isNested() }

func (k Kind) isNested() bool { return k >= KindList && k <= KindMap }

// Children lists the types directly inside t: of a list's elements, a map's keys and values, or a struct's fields.
func (t Type) Children() []Type {
	if t.Kind == KindList {
		return []Type{*t.Elem}
	}
	return t.Fields().Types()
}

// WithChildren is t with others in place of Children.
func (t Type) WithChildren(children []Type) Type {
	if t.Kind == KindList {
		return List(children[0])
	}
	fields := slices.Clone(t.Fields())
	for i, child := range children {
		fields[i].Type = child
	}
	if t.IsNested() {
		t.Members = &fields
	}
	return t
}

// Has reports whether t, or a type at any depth inside it, is of that kind.
func (t Type) Has(kind Kind) bool {
	return t.Kind == kind || t.Elem != nil && t.Elem.Has(kind) ||
		slices.ContainsFunc(t.Fields(), func(f Field) bool { return f.Type.Has(kind) })
}

// ErrTooDeep refuses a type that is nested deeper than MaxDepth.
var ErrTooDeep = fmt.Errorf("lists, structs and maps may be nested at most %d deep", MaxDepth)

// MaxFields is how many fields, elements, keys and values a type may have, at all depths together.
const MaxFields = 100_000

// Check refuses a type that passes MaxDepth or MaxFields.
func (t Type) Check() error {
	room := MaxFields
	return t.check(0, &room)
}

func (t Type) check(depth int, room *int) error {
	switch {
	case *room < 0:
		return fmt.Errorf("a type may have at most %d nested fields", MaxFields)
	case !t.IsNested():
		return nil
	case depth == MaxDepth:
		return ErrTooDeep
	}
	for _, child := range t.Children() {
		*room--
		if err := child.check(depth+1, room); err != nil {
			return err
		}
	}
	return nil
}

// Depth is 0 for a flat type, 1 for a list, struct or map of flat types, and so on.
func (t Type) Depth() (depth int) {
	for _, child := range t.Children() {
		depth = max(depth, child.Depth())
	}
	return depth + Bit(t.IsNested())
}

// Children lists the vectors that the spans of a list, struct or map refer to. It must only be read.
func (v *Vector) Children() []*Vector {
	if v.Elems != nil {
		return []*Vector{v.Elems}
	}
	return v.Fields
}

// ChildLen is the number of rows in each of Children: where the next value starts.
func (v *Vector) ChildLen() int {
	if children := v.Children(); len(children) > 0 {
		return children[0].Len()
	}
	return 0
}

// BorrowChildren makes v's spans refer to children, which v will never write to. See Borrow.
func (v *Vector) BorrowChildren(children ...*Vector) {
	if v.borrowed = true; v.Type.Kind == KindList {
		v.Elems = children[0]
	} else {
		v.Fields = children
	}
}

func (v *Vector) resetChildren() {
	for _, child := range v.Children() {
		child.Reset()
	}
	if v.Type.Kind == KindList && v.Elems == nil {
		v.Elems = New(*v.Type.Elem)
	}
	for _, field := range v.Type.Fields()[len(v.Fields):] {
		v.Fields = append(v.Fields, New(field.Type))
	}
}

// EndStruct adds a struct made of the row that the caller appended to each of Fields.
func (v *Vector) EndStruct() { v.EndValue(max(v.ChildLen()-1, 0)) }

// AppendEntries adds copies of a span of src's children to v's children.
func (v *Vector) AppendEntries(src *Vector, span Span) {
	const few = 8 // up to here, row by row is quicker than making a view
	for k, child := range v.Children() {
		from := src.Children()[k]
		if span.Len() > few {
			child.Append(from.Slice(int(span.Start), int(span.End)), nil)
			continue
		}
		for row := span.Start; row < span.End; row++ {
			child.AppendRow(from, int(row))
		}
	}
}

// TakeOrNull is Take, where a negative row number gives a null. It overwrites those numbers.
func (v *Vector) TakeOrNull(src *Vector, rows []int32) {
	if src.Len() == 0 {
		v.SetAllNull(len(rows))
		return
	}
	var missing []int32
	for i, row := range rows {
		if row < 0 {
			missing, rows[i] = append(missing, int32(i)), 0
		}
	}
	v.Take(src, rows)
	for _, i := range missing {
		v.SetNull(int(i))
	}
}

// TakeField makes v field k of each row of a struct vector, and null where the struct is. It shares as Take does, and
// returns buffer for the next call.
func (v *Vector) TakeField(structs *Vector, k int, buffer []int32) []int32 {
	buffer = Sized(buffer, structs.Len())
	for i, span := range structs.Spans {
		buffer[i] = int32(span.Start) | -int32(Bit(structs.IsNull(i)))
	}
	v.TakeOrNull(structs.Fields[k], buffer)
	return buffer
}
