package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// OpField takes a struct, and the name of one of its fields as a constant.
const OpField = "field"

const opStruct, opZip, opZipAlike = "struct", "zip", "zip_alike"

func init() {
	register(OpField, function{bind: on(vector.KindStruct, bindField), kernel: field, total: true, seesNulls: true})
	register(opStruct, function{kernel: stateless(makeStruct), total: true, seesNulls: true})
	register(opZip, function{kernel: zip})
	register(opZipAlike, function{kernel: zip})
}

// FieldIndex finds the one field of a struct that has a name, in any case.
func FieldIndex(t vector.Type, name string) (int, error) {
	fields := t.Fields()
	at := fields.Index(name)
	if at < 0 {
		return at, fmt.Errorf("there is no field %q (FIELD_NOT_FOUND); the fields are %.2000s", name, fmt.Sprintf("%q", fields.Names()))
	} else if fields[at+1:].Index(name) >= 0 {
		return at, fmt.Errorf("several fields are named %q (AMBIGUOUS_REFERENCE_TO_FIELDS); cast the struct to one with other names", strings.ToLower(name))
	}
	return at, nil
}

func bindField(_ Mode, t vector.Type, args []*Expr) (vector.Type, error) {
	if !args[1].IsConstant() || args[1].Type.Kind != vector.KindString {
		return t, fmt.Errorf("the name of a field must be a constant string, not %v (INVALID_EXTRACT_FIELD_TYPE)", args[1])
	}
	at, err := FieldIndex(t, args[1].Value.StringAt(0))
	if err != nil {
		return t, err
	}
	return t.Fields()[at].Type, nil
}

func field(call *Expr) Kernel {
	var rows []int32
	at := call.Args[0].Type.Fields().Index(call.Args[1].Value.StringAt(0))
	return func(out *vector.Vector, args []*vector.Vector) error {
		rows = out.TakeField(args[0], at, rows)
		return nil
	}
}

func structOf(names []string, types []vector.Type) vector.Type {
	fields := make(vector.Schema, len(names))
	for i, name := range names {
		fields[i] = vector.Field{Name: name, Type: types[i]}
	}
	return vector.Struct(fields...)
}

// typed is Call for a kernel whose type doesn't follow from its arguments alone.
func typed(call *Expr) (*Expr, error) {
	if err := call.Type.Check(); err != nil {
		return nil, err
	}
	return fold(call), nil
}

// Struct makes a struct with a field for each name and value.
func Struct(names []string, values []*Expr) (*Expr, error) {
	return typed(&Expr{Op: opStruct, Type: structOf(names, Types(values)), Args: values})
}

func makeStruct(out *vector.Vector, args []*vector.Vector) error {
	out.BorrowChildren(args...)
	numberStructs(out)
	return nil
}

// numberStructs makes each struct of the row of its own number in the fields.
func numberStructs(structs *vector.Vector) {
	for i := range structs.Spans {
		structs.Spans[i] = vector.Span{Start: uint32(i), End: uint32(i + 1)}
	}
}

// Zip makes a list of structs with a field for each name and list. Lists that are shorter than the others are filled up
// with nulls, or with alike are an error.
func Zip(names []string, lists []*Expr, alike bool) (*Expr, error) {
	call, types := &Expr{Op: opZip, Args: slices.Clone(lists)}, make([]vector.Type, len(lists))
	for i, list := range lists {
		list = OrEmpty(list, vector.KindList)
		call.Args[i] = list
		if err := CheckKind(list, vector.KindList); err != nil {
			return nil, err
		}
		types[i] = *list.Type.Elem
	}
	if call.Type = vector.List(structOf(names, types)); alike {
		call.Op = opZipAlike
	}
	return typed(call)
}

func zip(call *Expr) Kernel {
	var rows []int32
	return func(out *vector.Vector, args []*vector.Vector) (err error) {
		clear(out.Spans) // for a call with no lists
		for k, list := range args {
			rows, err = arrange(rows, out, args, func(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
				span, longest := list.Spans[i], 0
				for _, other := range args {
					longest = max(longest, other.Spans[i].Len())
				}
				if span.Len() < longest && call.Op == opZipAlike {
					return rows, fmt.Errorf("the arrays have %d and %d elements, but must be of one length", span.Len(), longest)
				}
				rows = appendSpan(rows, span)
				for range longest - span.Len() {
					rows = append(rows, none)
				}
				return rows, nil
			})
			if err != nil {
				return err
			}
			out.Elems.Fields[k].TakeOrNull(list.Elems, rows)
		}
		out.Elems.Spans = vector.Sized(out.Elems.Spans, len(rows))
		numberStructs(out.Elems)
		return nil
	}
}
