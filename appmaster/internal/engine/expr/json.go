package expr

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
)

// OpJSONMember is one column of json_tuple.
const OpJSONMember = "json_member"

func init() {
	text := vector.String
	register("get_json_object", function{bind: takes(text, text, text), kernel: getJSONObject, total: true})
	register(OpJSONMember, function{bind: takes(text, text, text), kernel: readsJSON('{', jsonMember), total: true})
	register("json_array_length", function{bind: takes(vector.Int32, text), kernel: readsJSON('[', jsonArrayLength), total: true})
	register("json_object_keys", function{bind: takes(vector.List(text), text), kernel: readsJSON('{', jsonObjectKeys), total: true})
}

// readsJSON makes a kernel of a function that sets a row from the JSON in its first argument, or returns false for a null.
// The JSON must start with opening, unless that is 0.
func readsJSON(opening byte, set func(out *vector.Vector, d *jsonvalue.Document, args []*vector.Vector, i int) bool) func(*Expr) Kernel {
	return func(*Expr) Kernel {
		d := &jsonvalue.Document{Syntax: jsonvalue.Syntax{SingleQuotes: true, Controls: true, Finite: true}}
		return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
			if !d.Read(args[0].BytesAt(i)) || opening != 0 && d.Text[d.Start] != opening || !set(out, d, args, i) {
				out.SetNull(i)
			} else if len(out.Bytes) > maxBatchText {
				return errTextTooLong
			}
			return nil
		})
	}
}

func getJSONObject(call *Expr) Kernel {
	var text string
	var path jsonvalue.Path
	var valid bool
	return readsJSON(0, func(out *vector.Vector, d *jsonvalue.Document, args []*vector.Vector, i int) (found bool) {
		if args[1].StringAt(i) != text {
			text = strings.Clone(args[1].StringAt(i))
			path, valid = jsonvalue.ParsePath(text)
		}
		if start := len(out.Bytes); valid {
			out.Bytes, found = path.Append(out.Bytes, d)
			out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Bytes))}
		}
		return found
	})(call)
}

// jsonMember takes the last value of a key that isn't null.
func jsonMember(out *vector.Vector, d *jsonvalue.Document, args []*vector.Vector, i int) bool {
	found, start := -1, len(out.Bytes)
	jsonvalue.EachMember(d.Text, d.Start, func(key []byte, value int) bool {
		if d.Text[value] != 'n' && jsonvalue.IsKey(key, args[1].StringAt(i)) {
			found = value
		}
		return true
	})
	if found >= 0 {
		out.Bytes = jsonvalue.AppendBare(out.Bytes, d.Text, found)
		out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Bytes))}
	}
	return found >= 0
}

func jsonArrayLength(out *vector.Vector, d *jsonvalue.Document, _ []*vector.Vector, i int) bool {
	out.Ints[i] = 0
	jsonvalue.EachItem(d.Text, d.Start, func(at int) int {
		out.Ints[i]++
		return jsonvalue.SkipValue(d.Text, at, 0)
	})
	return true
}

func jsonObjectKeys(out *vector.Vector, d *jsonvalue.Document, _ []*vector.Vector, i int) bool {
	keys, first := out.Elems, out.Elems.Len()
	jsonvalue.EachMember(d.Text, d.Start, func(key []byte, _ int) bool {
		start := len(keys.Bytes)
		keys.Bytes = jsonvalue.AppendUnescaped(keys.Bytes, key)
		keys.EndValue(start)
		return true
	})
	out.Spans[i] = vector.Span{Start: uint32(first), End: uint32(keys.Len())}
	return true
}
