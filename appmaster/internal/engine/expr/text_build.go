package expr

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

// The functions that make new strings. text.go has those that find a part of one, and registers both.

func concat(dst []byte, args []*vector.Vector, i int) []byte {
	for _, arg := range args {
		dst = append(dst, arg.BytesAt(i)...)
	}
	return dst
}

func replace(dst []byte, args []*vector.Vector, i int) []byte {
	text, old := args[0].BytesAt(i), args[1].BytesAt(i)
	for len(old) > 0 && len(dst) <= maxBatchText {
		at := bytes.Index(text, old)
		if at < 0 {
			break
		}
		dst, text = append(append(dst, text[:at]...), args[2].BytesAt(i)...), text[at+len(old):]
	}
	return append(dst, text...)
}

func reverse(dst []byte, args []*vector.Vector, i int) []byte {
	text := args[0].BytesAt(i)
	dst = append(dst, text...)
	for end := len(dst); len(text) > 0; {
		size := min(width(text[0]), len(text))
		if end -= size; size == 1 {
			dst[end] = text[0]
		} else {
			copy(dst[end:], text[:size])
		}
		text = text[size:]
	}
	return dst
}

// translate has a table, which it makes again when the characters to change do.
func translate(*Expr) Kernel {
	const dropped = 0 // as in Spark, even if it was asked for
	var (
		from, to string
		ascii    [utf8.RuneSelf]rune
		table    map[rune]rune
	)
	return onValidText(buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		if table == nil || from != args[1].StringAt(i) || to != args[2].StringAt(i) {
			from, to, table = strings.Clone(args[1].StringAt(i)), strings.Clone(args[2].StringAt(i)), map[rune]rune{}
			sources := []rune(from)
			targets := vector.Extended([]rune(to), len(sources))
			for k, source := range slices.Backward(sources) {
				table[source] = targets[k]
			}
			for c := range ascii {
				if ascii[c] = -1; strings.ContainsRune(from, rune(c)) {
					ascii[c] = table[rune(c)]
				}
			}
		}
		for _, c := range args[0].StringAt(i) {
			changed := ascii[c%utf8.RuneSelf]
			found := changed >= 0
			if c >= utf8.RuneSelf {
				changed, found = table[c]
			}
			if !found {
				dst = utf8.AppendRune(dst, c)
			} else if changed != dropped {
				dst = utf8.AppendRune(dst, changed)
			}
		}
		return dst
	}))
}

func repeat(dst []byte, args []*vector.Vector, i int) []byte {
	for text, n := args[0].BytesAt(i), args[1].Ints[i]; n > 0 && len(text) > 0 && len(dst) <= maxBatchText; n-- {
		dst = append(dst, text...)
	}
	return dst
}

func pad(left bool) Kernel {
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		u, text, n, filler := unitsOf(args[0]), args[0].BytesAt(i), args[1].Ints[i], args[2].BytesAt(i)
		end, kept := u.walk(text, n)
		text = text[:end]
		if !left {
			dst = append(dst, text...)
		}
		step := u.count(filler)
		for n -= kept; n >= step && step > 0 && len(dst) <= maxBatchText; n -= step {
			dst = append(dst, filler...)
		}
		dst = append(dst, filler[:u.after(filler, n)]...)
		if left {
			dst = append(dst, text...)
		}
		return dst
	})
}

func bindConcatWS(m Mode, args []*Expr) (vector.Type, error) {
	params := []vector.Type{vector.String}
	for _, arg := range args[min(1, len(args)):] {
		if params = append(params, vector.String); arg.Type.Kind == vector.KindList {
			params[len(params)-1] = vector.List(vector.String)
		}
	}
	return takes(vector.String, params...)(m, args)
}

// concatWS joins strings and the elements of lists, leaving out nulls.
func concatWS(out *vector.Vector, args []*vector.Vector) error {
	addNulls(out, args[0])
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		var separator []byte
		for _, arg := range args[1:] {
			values, span := arg, vector.Span{Start: uint32(i), End: uint32(i + 1)}
			if arg.Type.Kind == vector.KindList && !arg.IsNull(i) {
				values, span = arg.Elems, arg.Spans[i]
			}
			for row := int(span.Start); row < int(span.End); row++ {
				if !values.IsNull(row) {
					dst, separator = append(append(dst, separator...), values.BytesAt(row)...), args[0].BytesAt(i)
				}
			}
		}
		return dst
	})(out, args)
}

func bindElt(m Mode, args []*Expr) (vector.Type, error) {
	t := textOrBinary(args[1:]...)
	return takes(t, append([]vector.Type{vector.Int32}, slices.Repeat([]vector.Type{t}, len(args)-1)...)...)(m, args)
}

// elt gives the argument at a position, and computes no other.
func elt(call *Expr, args []evaluator) evaluator {
	c, missing := newChooser(call.Type), Null(call.Type).Value
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		positions, err := args[0](b, rows)
		if err != nil {
			return nil, err
		}
		c.start(positions.Len())
		c.pieces.Append(missing, nil)
		clear(c.source)
		for i, position := range positions.Ints {
			if !call.Mode.Legacy && !positions.IsNull(i) && (position < 1 || position >= int64(len(args))) {
				return nil, task.Fatal(fmt.Errorf("%v: there is no value %d (INVALID_ARRAY_INDEX)", call, position))
			}
		}
		for k := 1; k < len(args); k++ {
			if chosen := DropNulls(positions, selectRange(c.chosen, positions.Ints, int64(k), int64(k))); len(chosen) > 0 {
				values, err := c.eval(args[k], b, rows, chosen)
				if err != nil {
					return nil, err
				}
				c.assign(chosen, values)
			}
		}
		return c.result(), nil
	}
}
