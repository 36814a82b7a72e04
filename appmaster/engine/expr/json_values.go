package expr

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const opFromJSON = "from_json"

func init() {
	register(opFromJSON, function{kernel: fromJSON, total: true})
	register("to_json", function{bind: bindToJSON, kernel: toJSON, total: true})
}

// FromJSON reads strings as values of a nested type.
func (m Mode) FromJSON(text *Expr, t vector.Type) (*Expr, error) {
	switch {
	case !t.IsNested():
		return nil, fmt.Errorf("JSON is read as a struct, an array or a map, not as %v", t)
	case !hasTextKeys(t):
		return nil, fmt.Errorf("the keys of JSON are strings, so it can't be read as %v", t)
	case text.Type.Kind != vector.KindString && text.Type.Kind != vector.KindNull:
		return nil, fmt.Errorf("%v has type %v, but JSON is a string", text, text.Type)
	}
	text, _ = m.Cast(text, vector.String)
	return typed(&Expr{Op: opFromJSON, Type: t, Args: []*Expr{text}, Mode: m})
}

func hasTextKeys(t vector.Type) bool {
	for _, child := range t.Children() {
		if !hasTextKeys(child) {
			return false
		}
	}
	return t.Kind != vector.KindMap || t.Fields()[0].Type.Kind == vector.KindString
}

// fromJSON is Spark's permissive mode. Text that is no object makes a struct of nulls, but blank text makes a null.
func fromJSON(call *Expr) Kernel {
	r := &jsonReader{decoder: jsonvalue.Decoder{Zone: call.Mode.Location(), ByToken: true}}
	return func(out *vector.Vector, args []*vector.Vector) error {
		out.Reset()
		for i := range args[0].Len() {
			text := bytes.TrimLeft(args[0].BytesAt(i), " \t\r\n")
			if args[0].IsNull(i) || len(text) == 0 {
				out.AppendNull()
			} else if r.append(out, text); out.IsNull(i) && out.Type.Kind == vector.KindStruct {
				for _, field := range out.Fields {
					field.AppendNull()
				}
				end := uint32(out.ChildLen())
				out.Nulls[i], out.Spans[i] = false, vector.Span{Start: max(end, 1) - 1, End: end}
			}
		}
		return nil
	}
}

type jsonReader struct {
	decoder jsonvalue.Decoder
	line    []byte
}

// append adds the value that text starts with, or a null. An object where a list of structs is wanted is a list of one.
func (r *jsonReader) append(v *vector.Vector, text []byte) {
	r.line = append(append(append(r.line[:0], '['), text...), "\n\n"...)
	start, end := 1, jsonvalue.SkipValue(r.line, 1, 0)
	if end < 0 && bytes.IndexByte(text, '\'') >= 0 {
		r.line = append(appendDoubleQuoted(r.line[:1], text), "\n\n"...)
		end = jsonvalue.SkipValue(r.line, 1, 0)
	}
	if end < 0 {
		v.AppendNull()
		return
	} else if text[0] == '{' && v.Type.Kind == vector.KindList && v.Type.Elem.Kind == vector.KindStruct {
		r.line[end], start, end = ']', 0, end+1
	}
	_ = r.decoder.AppendChecked(v, r.line, start, end) // a mismatch has left its nulls, which is all that this mode does about it
}

// appendDoubleQuoted rewrites the strings in single quotes, which Spark allows.
func appendDoubleQuoted(dst, text []byte) []byte {
	var quote byte // of the string that is open
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			if i++; text[i] != '\'' {
				dst = append(dst, c)
			}
			dst = append(dst, text[i])
		case c == quote && c != 0, quote == 0 && (c == '"' || c == '\''):
			dst, quote = append(dst, '"'), quote^c
		case c == '"':
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func bindToJSON(_ Mode, args []*Expr) (vector.Type, error) {
	if !args[0].Type.IsNested() {
		return vector.String, errors.New("it takes a struct, an array or a map")
	}
	return vector.String, nil
}

func toJSON(call *Expr) Kernel {
	encoder := jsonvalue.Encoder{Zone: call.Mode.Location(), Millis: true}
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte { return encoder.Append(dst, args[0], i) })
}
