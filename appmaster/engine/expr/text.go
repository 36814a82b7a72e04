package expr

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// As in Spark, positions and lengths count characters, and the first is 1.
func init() {
	text, integer := vector.String, vector.Int64
	registerTotal("trim", takes(text, text), trim(true, true))
	registerTotal("ltrim", takes(text, text), trim(true, false))
	registerTotal("rtrim", takes(text, text), trim(false, true))
	registerTotal("substring", takes(text, text, integer, integer), cutsText(substring))
	registerTotal("length", bindLength, computesInt(length))
	registerTotal("instr", takes(vector.Int32, text, text), computesInt(instr))
	registerTotal("concat", takesAll(text, text), buildsText(concat))
	registerTotal("replace", takes(text, text, text, text), buildsText(replace))
	registerTotal("reverse", takes(text, text), buildsText(reverse))
	registerTotal("translate", takes(text, text, text, text), buildsText(translate))
	registerTotal("substring_index", takes(text, text, text, integer), cutsText(substringIndex))
	register("repeat", function{bind: takes(text, text, vector.Int32), kernel: stateless(buildsText(repeat))})
	register("lpad", function{bind: takes(text, text, vector.Int32, text), kernel: stateless(pad(true))})
	register("rpad", function{bind: takes(text, text, vector.Int32, text), kernel: stateless(pad(false))})
	register("concat_ws", function{bind: bindConcatWS, kernel: stateless(concatWS), total: true, seesNulls: true})
}

func trim(left, right bool) Kernel {
	return cutsText(func(text []byte, _ []*vector.Vector, _ int) (from, to int) {
		for to = len(text); right && to > 0 && text[to-1] == ' '; {
			to--
		}
		for left && from < to && text[from] == ' ' {
			from++
		}
		return from, to
	})
}

// afterCharacters is the offset that many characters into text, or its end.
func afterCharacters(text []byte, n int64) (offset int) {
	for ; n > 0 && offset < len(text); n-- {
		for offset++; offset < len(text) && !utf8.RuneStart(text[offset]); {
			offset++
		}
	}
	return offset
}

func substring(text []byte, args []*vector.Vector, i int) (from, to int) {
	start, n := args[1].Ints[i], max(args[2].Ints[i], 0)
	if start > 0 {
		start--
	} else if start < 0 {
		start += int64(utf8.RuneCount(text))
		n += min(start, 0)
	}
	from = afterCharacters(text, start)
	return from, from + afterCharacters(text[from:], n)
}

func bindLength(m Mode, args []*Expr) (vector.Type, error) {
	if len(args) == 1 && args[0].Type.Kind == vector.KindBinary {
		return vector.Int32, nil
	}
	return takes(vector.Int32, vector.String)(m, args)
}

func length(args []*vector.Vector, i int) int64 {
	if args[0].Type.Kind == vector.KindBinary {
		return int64(args[0].Spans[i].Len())
	}
	return int64(utf8.RuneCountInString(args[0].StringAt(i)))
}

func instr(args []*vector.Vector, i int) int64 {
	at := bytes.Index(args[0].BytesAt(i), args[1].BytesAt(i))
	if at < 0 {
		return 0
	}
	return int64(utf8.RuneCount(args[0].BytesAt(i)[:at])) + 1
}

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
	for text := args[0].BytesAt(i); len(text) > 0; {
		_, size := utf8.DecodeLastRune(text)
		dst, text = append(dst, text[len(text)-size:]...), text[:len(text)-size]
	}
	return dst
}

func translate(dst []byte, args []*vector.Vector, i int) []byte {
	from, to := []rune(args[1].StringAt(i)), []rune(args[2].StringAt(i))
	for _, r := range args[0].StringAt(i) {
		if at := slices.Index(from, r); at < 0 {
			dst = utf8.AppendRune(dst, r)
		} else if at < len(to) {
			dst = utf8.AppendRune(dst, to[at])
		}
	}
	return dst
}

// substringIndex lets delimiters overlap, as Spark does.
func substringIndex(_ []byte, args []*vector.Vector, i int) (from, to int) {
	text, delimiter, n := args[0].StringAt(i), args[1].StringAt(i), args[2].Ints[i]
	if delimiter == "" || n == 0 {
		return 0, 0
	}
	if n > 0 {
		for to = -1; n > 0; n-- {
			at := strings.Index(text[to+1:], delimiter)
			if at < 0 {
				return 0, len(text)
			}
			to += 1 + at
		}
		return 0, to
	}
	for from = len(text) + 1; n < 0; n++ {
		at := strings.LastIndex(text[:from-1], delimiter)
		if at < 0 {
			return 0, len(text)
		}
		from = at + len(delimiter)
	}
	return from, len(text)
}

func repeat(dst []byte, args []*vector.Vector, i int) []byte {
	for text, n := args[0].BytesAt(i), args[1].Ints[i]; n > 0 && len(text) > 0 && len(dst) <= maxBatchText; n-- {
		dst = append(dst, text...)
	}
	return dst
}

func pad(left bool) Kernel {
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		text, n, filler := args[0].BytesAt(i), args[1].Ints[i], args[2].BytesAt(i)
		text = text[:afterCharacters(text, n)]
		if !left {
			dst = append(dst, text...)
		}
		step := int64(utf8.RuneCount(filler))
		for n -= int64(utf8.RuneCount(text)); n > 0 && step > 0 && len(dst) <= maxBatchText; n -= step {
			dst = append(dst, filler[:afterCharacters(filler, n)]...)
		}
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
