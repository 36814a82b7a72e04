package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
)

func init() {
	registerWithOptions("from_csv", bindFromCSV, fromCSV)
	registerWithOptions("to_csv", bindToCSV, toCSV)
}

func bindFromCSV(m Mode, args []*Expr) (t vector.Type, err error) {
	if t = args[1].Type; t.Kind != vector.KindStruct {
		return t, fmt.Errorf("CSV is read as a struct, not as %v (INVALID_SCHEMA.NON_STRUCT_TYPE)", t)
	} else if slices.ContainsFunc(t.Children(), func(field vector.Type) bool { return field.IsNested() || field.Kind == vector.KindNull }) {
		return t, fmt.Errorf("CSV can't hold all fields of %v (UNSUPPORTED_DATATYPE)", t)
	}
	args[0], err = m.Coerce(args[0], vector.String)
	return t, err
}

func fromCSV(call *Expr, o *option.Set) (Kernel, error) {
	o.Ignore("header", "inferSchema", "multiLine", "lineSep")
	rules := csvvalue.RulesOf(o, call.Mode.Zone, false)
	converter, err := rules.NewConverter()
	if err != nil {
		return nil, err
	}
	fields, corrupt := rules.NewTokenizer(csvvalue.NoLineSep), rules.CorruptIn(call.Type.Fields())
	return readsRecords(call.Type, rules.Rules, func(out *vector.Vector, text []byte) bool {
		if fields.Truncate(0); !rules.IsComment(text) {
			fields.Line(text)
		}
		wellFormed, next := true, 0
		for i, field := range out.Fields {
			if i == corrupt || next >= fields.Len() {
				field.AppendNull()
			} else {
				wellFormed = converter.Append(field, fields.At(next)) && wellFormed
			}
			next += vector.Bit(i != corrupt)
		}
		out.EndStruct()
		return wellFormed && next == fields.Len()
	})
}

func bindToCSV(_ Mode, args []*Expr) (vector.Type, error) {
	if args[0].Type.Kind != vector.KindStruct {
		return vector.String, errors.New("it takes a struct (DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE)")
	}
	return vector.String, nil
}

func toCSV(call *Expr, o *option.Set) (Kernel, error) {
	o.Ignore("header")
	writer, err := csvvalue.RulesOf(o, call.Mode.Zone, true).NewWriter(call.Args[0].Type, "\n")
	build := buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		return writer.Append(dst, args[0].Fields, int(args[0].Spans[i].Start))
	})
	return func(out *vector.Vector, args []*vector.Vector) error {
		err := build(out, args)
		for i, span := range out.Spans {
			if span.Len() == 0 { // a lone null, which a file has no line for either
				out.SetNull(i)
			}
		}
		return err
	}, err
}
