package expr

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// opNarrow is a cast whose failure is an overflow of the engine's own sum, not a fault of the job's conversion.
const opNarrow = "narrow"

func init() {
	register(OpCast, function{kernel: func(call *Expr) Kernel {
		return castKernel(call.Args[0].Type, call.Type, func(out, in *vector.Vector, i int) error {
			return fmt.Errorf("%s is not a valid %v (CAST_INVALID_INPUT); TryCast makes such values null", describe(in, i), out.Type)
		})
	}})
	register(OpTryCast, function{total: true, kernel: func(call *Expr) Kernel {
		return castKernel(call.Args[0].Type, call.Type, makeNull)
	}})
	register(opNarrow, function{kernel: func(call *Expr) Kernel {
		return castKernel(call.Args[0].Type, call.Type, func(out, _ *vector.Vector, _ int) error { return overflow(out.Type) })
	}})
}

// Cast converts e to t. A value that t can't hold is an error when it is met.
func Cast(e *Expr, t vector.Type) (*Expr, error) { return cast(OpCast, e, t) }

// TryCast converts e to t. A value that t can't hold becomes null.
func TryCast(e *Expr, t vector.Type) (*Expr, error) { return cast(OpTryCast, e, t) }

// Narrow checks that a sum, which is kept in 128 bits, fits the exact type t.
func Narrow(sum *Expr, t vector.Type) *Expr { return castOf(opNarrow, sum, t) }

func cast(op string, e *Expr, t vector.Type) (*Expr, error) {
	switch {
	case e.Type.Equal(t):
		return e, nil
	case t.Kind == vector.KindDecimal && (t.Precision < 1 || t.Precision > vector.MaxPrecision || t.Scale < 0 || t.Scale > t.Precision):
		return nil, fmt.Errorf("%v is not a type: a decimal has 1 to 38 digits, and no more than that after the point", t)
	case castKernel(e.Type, t, nil) == nil:
		return nil, fmt.Errorf("%v has type %v, which can't be cast to %v", e, e.Type, t)
	}
	return fold(castOf(op, e, t)), nil
}

func castOf(op string, e *Expr, t vector.Type) *Expr { return &Expr{Op: op, Type: t, Args: []*Expr{e}} }

// IsSafeCast reports whether every value can be cast.
func IsSafeCast(from, to vector.Type) bool {
	switch {
	case from.Kind == vector.KindNull, to.Kind == vector.KindString, from.IsNumeric() && to.Kind == vector.KindDouble:
		return true
	case from.IsInteger() && to.IsInteger():
		return to.Kind >= from.Kind
	case isExact(from) && to.Kind == vector.KindDecimal:
		from = asDecimal(from)
		return to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale
	}
	return false
}

// A refusal deals with row i, which can't be cast.
type refusal func(out, in *vector.Vector, i int) error

func makeNull(out, _ *vector.Vector, i int) error {
	out.SetNull(i)
	return nil
}

// A conversion sets row i of out, or reports that it can't.
type conversion func(out, in *vector.Vector, i int) bool

// castKernel returns nil if there is no such cast.
func castKernel(from, to vector.Type, refuse refusal) Kernel {
	switch {
	case from.Kind == vector.KindNull:
		return func(out *vector.Vector, _ []*vector.Vector) error {
			out.SetAllNull(out.Len())
			return nil
		}
	case from.Kind == vector.KindList && to.Kind == vector.KindList:
		return castList(from, to, refuse)
	}
	convert := conversionOf(from, to)
	if convert == nil {
		return nil
	}
	return func(out *vector.Vector, args []*vector.Vector) error {
		in := args[0]
		if castAtOnce(out, in) {
			return nil
		}
		clear(out.Spans)
		for i := range in.Len() {
			if !in.IsNull(i) && !convert(out, in, i) {
				if err := refuse(out, in, i); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// exactFloats is the magnitude up to which a double holds every integer, and exactPowers the same for powers of ten.
const exactFloats, exactPowers = 1 << 53, 22

// castAtOnce does the common casts of exact numbers in one tight loop, and reports whether the results are right.
func castAtOnce(out, in *vector.Vector) bool {
	if !isExact(in.Type) || in.IsWide() {
		return false
	}
	var magnitudes int64
	switch up := out.Type.Scale - in.Type.Scale; {
	case out.Type.Kind == vector.KindDouble:
		divisor := math.Pow10(in.Type.Scale)
		for i, x := range in.Ints {
			out.Floats[i], magnitudes = float64(x)/divisor, magnitudes|(x^x>>63)
		}
		return in.Type.Scale == 0 || magnitudes < exactFloats && in.Type.Scale <= exactPowers
	case isExact(out.Type) && up >= 0:
		factor := int64(vector.Pow10(up).Lo)
		for i, x := range in.Ints {
			out.Ints[i], magnitudes = x*factor, magnitudes|(x^x>>63)
		}
		return (float64(magnitudes)+1)*math.Pow10(up) < safeMagnitude(out.Type)
	}
	return false
}

func conversionOf(from, to vector.Type) conversion {
	exact := isExact(from) || from.Kind == vector.KindBool
	switch {
	case to.Kind == vector.KindString, from.Kind == vector.KindString && to.Kind == vector.KindBinary:
		return toText
	case to.Kind == vector.KindNull || to.Kind == vector.KindBinary || to.Kind >= vector.KindList:
		return nil
	case from.Kind == vector.KindString && to.Kind == vector.KindDate:
		return textToDate
	case from.Kind == vector.KindString && to.Kind == vector.KindTimestamp:
		return textToTimestamp()
	case from.Kind == vector.KindString, from.Kind == vector.KindDouble && to.Kind == vector.KindDecimal:
		return byParsing(to)
	case from.IsNumeric() && to.Kind == vector.KindBool:
		return toBool
	case exact && to.Kind == vector.KindDouble:
		return exactToDouble
	case exact && isExact(to):
		return rescale
	case from.Kind == vector.KindDouble && to.IsInteger():
		return truncate
	case isTime(from) && isTime(to), from.IsInteger() && to.Kind == vector.KindTimestamp,
		from.Kind == vector.KindTimestamp && to.IsInteger():
		return changeTimeUnit
	case from.IsNumeric() && to.Kind == vector.KindTimestamp:
		return secondsToTimestamp()
	case from.Kind == vector.KindTimestamp && to.IsNumeric():
		return timestampToSeconds(to)
	}
	return nil
}

func toText(out, in *vector.Vector, i int) bool {
	start := len(out.Bytes)
	out.Bytes = in.AppendCast(out.Bytes, i)
	out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Bytes))}
	return true
}

// byParsing reads a string, or a double's shortest digits, so that 0.1 becomes the decimal 0.1.
func byParsing(to vector.Type) conversion {
	var digits []byte
	parsed := vector.New(to)
	return func(out, in *vector.Vector, i int) bool {
		var text []byte
		if in.Type.Kind == vector.KindDouble {
			digits = strconv.AppendFloat(digits[:0], in.Floats[i], 'f', -1, 64)
			text = digits
		} else {
			text = bytes.TrimSpace(in.BytesAt(i))
			// Spark reads a double as Java does, which allows 1d and 1.0f.
			if n := len(text) - 1; to.Kind == vector.KindDouble && n > 0 && (text[n]|0x20 == 'd' || text[n]|0x20 == 'f') && (text[n-1]-'0' <= 9 || text[n-1] == '.') {
				text = text[:n]
			}
		}
		parsed.Reset()
		switch {
		case !parsed.AppendParsed(text):
			return false
		case to.Kind == vector.KindDouble:
			out.Floats[i] = parsed.Floats[0]
		default:
			out.SetDecimal(i, parsed.DecimalAt(0))
		}
		return true
	}
}

func textToDate(out, in *vector.Vector, i int) bool {
	days, ok := vector.CastDate(bytes.TrimSpace(in.BytesAt(i)))
	if ok {
		out.Ints[i] = days
	}
	return ok
}

func textToTimestamp() conversion {
	const mostZones = 1000
	zones := map[string]zone{}
	return func(out, in *vector.Vector, i int) bool {
		clock, name, ok := vector.CastTimestamp(bytes.TrimSpace(in.BytesAt(i)))
		if ok && len(name) > 0 {
			offsetAt, known := zones[string(name)]
			if !known {
				if len(zones) == mostZones {
					clear(zones)
				}
				offsetAt = zoneNamed(string(name))
				zones[string(name)] = offsetAt
			}
			if ok = offsetAt != nil; ok {
				clock = toUTC(clock, offsetAt)
			}
		}
		if ok {
			out.Ints[i] = clock
		}
		return ok
	}
}

func toBool(out, in *vector.Vector, i int) bool {
	if in.Type.Kind == vector.KindDouble {
		out.Ints[i] = int64(vector.Bit(in.Floats[i] != 0))
	} else {
		out.Ints[i] = int64(vector.Bit(in.DecimalAt(i) != vector.Int128{}))
	}
	return true
}

func exactToDouble(out, in *vector.Vector, i int) bool {
	x := in.DecimalAt(i)
	if n := int64(x.Lo); x.IsInt64() && -exactFloats < n && n < exactFloats && in.Type.Scale <= exactPowers {
		out.Floats[i] = float64(n) / math.Pow10(in.Type.Scale)
		return true
	}
	var err error
	out.Floats[i], err = strconv.ParseFloat(string(in.AppendText(nil, i)), 64)
	return err == nil
}

// rescale rounds to a decimal, and truncates to an integer.
func rescale(out, in *vector.Vector, i int) bool {
	x := in.DecimalAt(i)
	y, ok := x.Rescale(out.Type.Scale - in.Type.Scale)
	if out.Type.IsInteger() {
		if back, _ := y.Rescale(in.Type.Scale); back.Abs().Cmp(x.Abs()) > 0 {
			y, _ = y.Add(vector.Int128Of(-1 - 2*(x.Hi>>63)))
		}
	}
	if ok = ok && fits(y, out.Type); ok {
		out.SetDecimal(i, y)
	}
	return ok
}

func truncate(out, in *vector.Vector, i int) bool {
	x, limit := math.Trunc(in.Floats[i]), math.Ldexp(1, integerBits(out.Type)-1)
	out.Ints[i] = int64(x)
	return -limit <= x && x < limit
}

// changeTimeUnit converts between timestamps and either days or seconds.
func changeTimeUnit(out, in *vector.Vector, i int) bool {
	x, unit := in.Ints[i], int64(1e6)
	if isTime(in.Type) && isTime(out.Type) {
		unit *= 24 * 60 * 60
	}
	if out.Type.Kind == vector.KindTimestamp {
		out.Ints[i] = x * unit
		return out.Ints[i]/unit == x
	}
	out.Ints[i] = x/unit + (x%unit)>>63
	return out.Type.Kind == vector.KindDate || fits(vector.Int128Of(out.Ints[i]), out.Type)
}

// secondsToTimestamp drops what is less than a microsecond.
func secondsToTimestamp() conversion {
	micros := &vector.Vector{Type: vector.Int64, Ints: []int64{0}}
	return func(out, in *vector.Vector, i int) (ok bool) {
		scaled := in.Slice(i, i+1)
		if in.Type.Kind == vector.KindDouble {
			scaled.Floats = []float64{in.Floats[i] * 1e6}
			ok = truncate(micros, scaled, 0)
		} else {
			scaled.Type.Scale -= 6
			ok = rescale(micros, scaled, 0)
		}
		out.Ints[i] = micros.Ints[0]
		return ok
	}
}

func timestampToSeconds(to vector.Type) conversion {
	if to.Kind == vector.KindDouble {
		return func(out, in *vector.Vector, i int) bool {
			out.Floats[i] = float64(in.Ints[i]) / 1e6
			return true
		}
	}
	return func(out, in *vector.Vector, i int) bool {
		return rescale(out, &vector.Vector{Type: vector.Decimal(19, 6), Ints: in.Ints}, i)
	}
}

func castList(from, to vector.Type, refuse refusal) Kernel {
	castElems := castKernel(*from.Elem, *to.Elem, refuse)
	if castElems == nil {
		return nil
	}
	compact := vector.New(from) // without the elements that no row refers to, which must not fail the cast
	return func(out *vector.Vector, args []*vector.Vector) error {
		compact.Reset()
		for i := range args[0].Len() {
			compact.AppendRow(args[0], i)
		}
		copy(out.Spans, compact.Spans)
		out.Elems.Resize(compact.Elems.Len())
		addNulls(out.Elems, compact.Elems)
		return castElems(out.Elems, []*vector.Vector{compact.Elems})
	}
}
