package expr

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// As in Spark, positions and lengths count characters, or the bytes of a binary, and the first is 1.
func init() {
	text, integer := vector.String, vector.Int32
	registerTotal("trim", takesAll(text, text), trim(true, true))
	registerTotal("ltrim", takesAll(text, text), trim(true, false))
	registerTotal("rtrim", takesAll(text, text), trim(false, true))
	registerTotal("substring", func(m Mode, args []*Expr) (vector.Type, error) {
		t := textOrBinary(args[0])
		return takes(t, t, integer, integer)(m, args)
	}, cutsText(substring))
	registerTotal("right", takes(text, text, integer), cutsText(func(text []byte, args []*vector.Vector, i int) (from, to int) {
		return characters.after(text, characters.count(text)-args[1].Ints[i]), len(text)
	}))
	measures := func(m Mode, args []*Expr) (vector.Type, error) { return takes(integer, textOrBinary(args...))(m, args) }
	registerTotal("length", measures, computesInt(func(args []*vector.Vector, i int) int64 { return unitsOf(args[0]).count(args[0].BytesAt(i)) }))
	registerTotal("octet_length", measures, computesInt(func(args []*vector.Vector, i int) int64 { return int64(args[0].Spans[i].Len()) }))
	registerTotal("locate", takes(integer, text, text, integer), computesInt(locate))
	registerTotal("find_in_set", takes(integer, text, text), computesInt(findInSet))
	registerTotal("concat", func(m Mode, args []*Expr) (vector.Type, error) {
		t := textOrBinary(args...)
		return takes(t, slices.Repeat([]vector.Type{t}, len(args))...)(m, args)
	}, buildsText(concat))
	registerTotal("replace", takes(text, text, text, text), buildsText(replace))
	registerTotal("reverse", takes(text, text), buildsText(reverse))
	register("translate", function{bind: takes(text, text, text, text), kernel: translate, total: true})
	registerTotal("substring_index", takes(text, text, text, integer), cutsText(substringIndex))
	register("split_part", function{bind: takes(text, text, text, integer), kernel: stateless(splitPart), totalIf: func(call *Expr) bool {
		return call.Args[2].IsConstant() && call.Args[2].Value.Ints[0] != 0
	}})
	register("repeat", function{bind: takes(text, text, integer), kernel: stateless(buildsText(repeat))})
	pads := func(m Mode, args []*Expr) (vector.Type, error) {
		t := textOrBinary(args[0], args[len(args)-1])
		return takes(t, t, integer, t)(m, args)
	}
	register("lpad", function{bind: pads, kernel: stateless(pad(true))})
	register("rpad", function{bind: pads, kernel: stateless(pad(false))})
	register("concat_ws", function{bind: bindConcatWS, kernel: stateless(concatWS), total: true, seesNulls: true})
	register("elt", function{bind: bindElt, lazy: elt})
}

// textOrBinary is the type that a function of both takes its arguments as: binary only if all are.
func textOrBinary(args ...*Expr) vector.Type {
	if len(args) == 0 || slices.ContainsFunc(args, func(arg *Expr) bool { return arg.Type.Kind != vector.KindBinary }) {
		return vector.String
	}
	return vector.Binary
}

// units are what a position counts.
type units bool

const characters, octets units = true, false

func unitsOf(v *vector.Vector) units { return v.Type.Kind == vector.KindString }

// width goes by a character's first byte alone, as Spark does where text isn't valid.
func width(first byte) int {
	if first < 0xc2 || first > 0xf4 {
		return 1
	}
	return bits.LeadingZeros8(^first)
}

// walk passes up to n units, and returns their bytes and their number.
func (u units) walk(text []byte, n int64) (offset int, passed int64) {
	if u == octets {
		passed = max(0, min(n, int64(len(text))))
		return int(passed), passed
	}
	for passed < n && offset < len(text) {
		if offset+8 <= len(text) && binary.LittleEndian.Uint64(text[offset:])&topBits == 0 {
			step := min(8, n-passed)
			offset, passed = offset+int(step), passed+step
		} else {
			offset, passed = offset+width(text[offset]), passed+1
		}
	}
	return min(offset, len(text)), passed
}

// after is the offset that many units into text, or its end.
func (u units) after(text []byte, n int64) int {
	offset, _ := u.walk(text, n)
	return offset
}

func (u units) count(text []byte) int64 {
	_, n := u.walk(text, math.MaxInt64)
	return n
}

// trim takes off spaces, or the characters of a second argument.
func trim(left, right bool) Kernel {
	return cutsText(func(text []byte, args []*vector.Vector, i int) (from, to int) {
		if to = len(text); len(args) > 1 {
			if right {
				to = len(bytes.TrimRight(text, args[1].StringAt(i)))
			}
			if left {
				from = to - len(bytes.TrimLeft(text[:to], args[1].StringAt(i)))
			}
			return from, to
		}
		for right && to > 0 && text[to-1] == ' ' {
			to--
		}
		for left && from < to && text[from] == ' ' {
			from++
		}
		return from, to
	})
}

func substring(text []byte, args []*vector.Vector, i int) (from, to int) {
	u, start, n := unitsOf(args[0]), args[1].Ints[i], max(args[2].Ints[i], 0)
	if start > 0 {
		start--
	} else if start < 0 {
		start += u.count(text)
		n += min(start, 0)
	}
	if from = u.after(text, start); n >= int64(len(text)) {
		return from, len(text)
	}
	return from, from + u.after(text[from:], n)
}

// locate takes the part, the text, and where to start. An empty part is at 1 wherever that is.
func locate(args []*vector.Vector, i int) int64 {
	part, text, start := args[0].BytesAt(i), args[1].BytesAt(i), args[2].Ints[i]
	if start < 1 || len(part) == 0 {
		return int64(vector.Bit(start >= 1))
	}
	text = text[characters.after(text, start-1):]
	at := indexOf(text, part)
	if at < 0 {
		return 0
	}
	return start + characters.count(text[:at])
}

func findInSet(args []*vector.Vector, i int) (n int64) {
	for member := range strings.SplitSeq(args[1].StringAt(i), ",") {
		if n++; member == args[0].StringAt(i) {
			return n
		}
	}
	return 0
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

// splitPart counts from the end if the number is negative, though it finds the delimiters from the start.
func splitPart(out *vector.Vector, args []*vector.Vector) error {
	for i, n := range args[2].Ints {
		if n == 0 && !out.IsNull(i) {
			return errors.New("the first part is 1 and the last is -1; there is no 0 (INVALID_INDEX_OF_ZERO)")
		}
	}
	return cutsText(func(text []byte, args []*vector.Vector, i int) (from, to int) {
		delimiter, n := args[1].BytesAt(i), args[2].Ints[i]
		if len(delimiter) == 0 {
			return 0, len(text) * vector.Bit(n == 1 || n == -1)
		} else if n < 0 {
			n += int64(bytes.Count(text, delimiter)) + 2
		}
		for ; n > 0; n-- {
			at := indexOf(text[from:], delimiter)
			if at < 0 {
				return from, max(from, len(text)*vector.Bit(n == 1))
			} else if n == 1 {
				return from, from + at
			}
			from += at + len(delimiter)
		}
		return 0, 0
	})(out, args)
}
