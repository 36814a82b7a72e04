package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// The functions here and in csv.go take Spark's options last, as a constant map of strings. Those that read take
// a null of their result's type before that.

func init() {
	registerWithOptions("from_json", bindFromJSON, fromJSON)
	registerWithOptions("to_json", bindToJSON, toJSON)
}

// Options reads a constant map of strings.
func Options(constant *Expr) *option.Set {
	given, v := map[string]string{}, constant.Value
	for entry := int(v.Spans[0].Start); entry < int(v.Spans[0].End); entry++ {
		given[strings.Clone(v.Fields[0].StringAt(entry))] = strings.Clone(v.Fields[1].StringAt(entry))
	}
	return option.New(given)
}

// registerWithOptions also runs prepare when the call is made, so that a wrong option is an error then.
func registerWithOptions(name string, bind binder, prepare func(call *Expr, o *option.Set) (Kernel, error)) {
	kernel := func(call *Expr) (Kernel, error) {
		o := Options(call.Args[len(call.Args)-1])
		kernel, err := prepare(call, o)
		return kernel, cmp.Or(o.Done(), err)
	}
	register(name, function{
		bind: func(m Mode, args []*Expr) (vector.Type, error) {
			t, err := bind(m, args)
			if err == nil {
				_, err = kernel(&Expr{Type: t, Args: args, Mode: m})
			}
			return t, err
		},
		kernel: func(call *Expr) Kernel {
			prepared, _ := kernel(call)
			return prepared
		},
		seesNulls: strings.HasPrefix(name, "from_"),
	})
}

func bindFromJSON(m Mode, args []*Expr) (t vector.Type, err error) {
	switch t = args[1].Type; {
	case !t.IsNested():
		return t, fmt.Errorf("JSON is read as a struct, an array or a map, not as %v (DATATYPE_MISMATCH.INVALID_JSON_SCHEMA)", t)
	case hasPart(t, func(t vector.Type) bool {
		return len(slices.Compact(slices.Sorted(slices.Values(t.Fields().Names())))) < len(t.Fields())
	}):
		return t, ast.Unsupportedf("reading JSON as a struct that has a name twice")
	case hasPart(t, func(t vector.Type) bool {
		return t.Kind == vector.KindMap && t.Fields()[0].Type.Kind != vector.KindString
	}):
		return t, fmt.Errorf("the keys of JSON are strings, so it can't be read as %v (DATATYPE_MISMATCH.INVALID_JSON_MAP_KEY_TYPE)", t)
	}
	args[0], err = m.Coerce(args[0], vector.String)
	return t, err
}

func hasPart(t vector.Type, test func(vector.Type) bool) bool {
	return test(t) || slices.ContainsFunc(t.Children(), func(child vector.Type) bool { return hasPart(child, test) })
}

// readsRecords makes a kernel of a function that appends the value of a text, and reports whether that is well formed.
// It leaves a struct's field for malformed records null.
func readsRecords(t vector.Type, rules textvalue.Rules, read func(out *vector.Vector, text []byte) bool) (Kernel, error) {
	if rules.Mode == textvalue.DropMalformed {
		return nil, errors.New("a function can't drop a row (PARSE_MODE_UNSUPPORTED); use the mode PERMISSIVE or FAILFAST")
	}
	corrupt := rules.CorruptIn(t.Fields())
	return func(out *vector.Vector, args []*vector.Vector) error {
		out.Reset()
		for i := range args[0].Len() {
			switch text := args[0].BytesAt(i); {
			case args[0].IsNull(i):
				out.AppendNull()
			case read(out, text):
			case rules.Mode == textvalue.FailFast:
				return textvalue.Malformed(text)
			case t.Kind == vector.KindStruct && corrupt >= 0:
				field := out.Fields[corrupt]
				last, start := field.Len()-1, len(field.Bytes)
				field.Bytes = append(field.Bytes, text...)
				field.Nulls[last], field.Spans[last] = false, vector.Span{Start: uint32(start), End: uint32(len(field.Bytes))}
			}
		}
		return nil
	}, rules.Check(t.Fields())
}

// fromJSON makes a struct of nulls of text that is no object, but a null of blank text. An object where a list of structs
// is wanted is a list of one.
func fromJSON(call *Expr, o *option.Set) (Kernel, error) {
	rules, t := jsonvalue.RulesOf(o, call.Mode.Zone), call.Type
	decoder, err := rules.NewDecoder()
	if err != nil {
		return nil, err
	}
	d := &jsonvalue.Document{Syntax: rules.Syntax}
	if at := rules.CorruptIn(t.Fields()); at >= 0 && t.Kind == vector.KindStruct {
		fields := slices.Clone(t.Fields())
		fields[at].Name = "\xff" // which no key is
		t = vector.Struct(fields...)
	}
	return readsRecords(call.Type, rules.Rules, func(out *vector.Vector, text []byte) bool {
		defer func(own vector.Type) { out.Type = own }(out.Type)
		out.Type = t
		valid, into := d.Read(text), out
		first, blank := d.Text[d.Start], !valid && d.IsBlank()
		if first == '{' && t.Kind == vector.KindList && t.Elem.Kind == vector.KindStruct {
			into = out.Elems
		}
		switch {
		case (first == '{' || first == '[' && t.Kind == vector.KindList) && (valid || d.Salvage(text, into.Type, false)):
			if into != out {
				defer out.EndValue(into.Len())
			}
			return decoder.AppendChecked(into, d.Text, d.Start, d.End) == nil && valid
		case blank || t.Kind != vector.KindStruct:
			out.AppendNull()
			return blank
		}
		for _, field := range out.Fields {
			field.AppendNull()
		}
		out.EndStruct()
		return false
	})
}

func bindToJSON(_ Mode, args []*Expr) (vector.Type, error) {
	if !args[0].Type.IsNested() {
		return vector.String, errors.New("it takes a struct, an array or a map (DATATYPE_MISMATCH.INVALID_JSON_SCHEMA)")
	}
	return vector.String, nil
}

func toJSON(call *Expr, o *option.Set) (Kernel, error) {
	encoder, err := jsonvalue.RulesOf(o, call.Mode.Zone).NewEncoder(call.Args[0].Type)
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte { return encoder.Append(dst, args[0], i) }), err
}
