package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

const (
	// opNarrow is a cast whose failure is an overflow of the engine's own sum, not a fault of the job's conversion.
	opNarrow = "narrow"
	// opReorder is a cast that only picks the fields of structs by name.
	opReorder = "reorder"
)

func init() {
	for _, op := range []string{OpCast, OpTryCast, opReorder} {
		register(op, function{total: op != OpCast, kernel: func(call *Expr) Kernel {
			return caster{call.Mode, op}.kernel(call.Args[0].Type, call.Type)
		}})
	}
	register(opNarrow, function{kernel: func(call *Expr) Kernel {
		return convertRows(rescale, func(out, in *vector.Vector, i int) error { return call.Mode.setExact(out, i, in.DecimalAt(i), true) })
	}})
}

// Cast converts e to t. In ANSI mode, a value that t can't hold is an error when it is met.
func (m Mode) Cast(e *Expr, t vector.Type) (*Expr, error) { return m.cast(OpCast, e, t) }

// TryCast converts e to t as in ANSI mode, but a value that t can't hold becomes null.
func (m Mode) TryCast(e *Expr, t vector.Type) (*Expr, error) {
	return m.Strict().cast(OpTryCast, e, t)
}

// Narrow checks that a sum, which is kept in 128 bits, fits t, which is exact or an interval.
func (m Mode) Narrow(sum *Expr, t vector.Type) *Expr { return m.castOf(opNarrow, sum, t) }

func (m Mode) cast(op string, e *Expr, t vector.Type) (*Expr, error) {
	switch e = m.SpecialTime(e, t); {
	case e.Type.Equal(t):
		return e, nil
	case t.Kind == vector.KindDecimal && (t.Precision < 1 || t.Precision > vector.MaxPrecision || t.Scale < 0 || t.Scale > t.Precision):
		return nil, fmt.Errorf("%v is not a type: a decimal has 1 to 38 digits, and no more than that after the point", t)
	case op == OpTryCast && t.IsNested() && (caster{m, op}).kernel(e.Type, t) == nil && (caster{Mode{Legacy: true}, OpCast}).kernel(e.Type, t) != nil:
		return nil, ast.Unsupportedf("try_cast from %v to %v", e.Type, t)
	case caster{m, op}.kernel(e.Type, t) == nil:
		return nil, fmt.Errorf("%v has type %v, which can't be cast to %v (DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION)", e, e.Type, t)
	}
	return fold(m.castOf(op, e, t)), nil
}

func (m Mode) castOf(op string, e *Expr, t vector.Type) *Expr {
	return &Expr{Op: op, Type: t, Args: []*Expr{e}, Mode: m}
}

// IsSafeCast reports whether every value can be cast.
func IsSafeCast(from, to vector.Type) bool {
	switch {
	case from.Kind == vector.KindNull, to.Kind == vector.KindString, from.IsNumeric() && isFloat(to), from.Equal(to),
		from.IsTimestamp() && to.IsTimestamp(), from.IsInterval() && from.Kind == to.Kind:
		return true
	case from.IsNested():
		return slices.EqualFunc(from.Children(), to.Children(), IsSafeCast)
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

func invalidCast(out, in *vector.Vector, i int) error {
	problem, class := "doesn't fit", "CAST_OVERFLOW"
	if _, isNumber := vector.ParseFloat(textvalue.Trim(in.AppendText(nil, i))); out.Type.Kind == vector.KindDecimal && (isNumber || in.Type.Kind != vector.KindString) {
		class = "NUMERIC_VALUE_OUT_OF_RANGE"
	} else if in.Type.Kind == vector.KindString && out.Type.IsInterval() {
		problem, class = "is not a valid", "INVALID_INTERVAL_FORMAT"
	} else if in.Type.Kind == vector.KindString || isFloat(in.Type) && !isFinite(in.Floats[i]) && !out.Type.IsNumeric() {
		problem, class = "is not a valid", "CAST_INVALID_INPUT"
	}
	return fmt.Errorf("%s %s %v (%s); try_cast makes such values null", describe(in, i), problem, out.Type, class)
}

// caster makes the kernels of one kind of cast.
type caster struct {
	Mode
	op string
}

// kernel returns nil if there is no such cast.
func (c caster) kernel(from, to vector.Type) Kernel {
	switch {
	case from.Kind == vector.KindNull:
		return func(out *vector.Vector, _ []*vector.Vector) error {
			out.SetAllNull(out.Len())
			return nil
		}
	case from.IsNested() && from.Kind == to.Kind:
		return c.nested(from, to)
	}
	convert := c.conversion(from, to)
	if c.Legacy {
		convert = legacyConversion(from, to, convert)
	}
	switch {
	case convert == nil:
		return nil
	case c.op == OpTryCast, to.Kind == vector.KindCalendar, c.Legacy && !from.IsInterval() && !to.IsInterval():
		return convertRows(convert, makeNull)
	}
	return convertRows(convert, invalidCast)
}

func convertRows(convert conversion, refuse refusal) Kernel {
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

// longDigits is how many digits always fit 64 bits.
const longDigits = 18

// exactFloats is the magnitude up to which a double holds every integer, and exactPowers the same for powers of ten.
const exactFloats, exactPowers = 1 << 53, 22

// castAtOnce does the common casts of numbers in one tight loop, and reports whether the results are right.
func castAtOnce(out, in *vector.Vector) bool {
	if len(in.Floats) > 0 && out.Type.IsInteger() {
		limit, outside := safeMagnitude(out.Type), 0
		for i, x := range in.Floats {
			out.Ints[i], outside = int64(x), outside|vector.Bit(!(math.Abs(x) < limit))
		}
		return outside == 0
	} else if !isExact(in.Type) || in.IsWide() {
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
	case isExact(out.Type) && -up < longDigits:
		divisor := int64(vector.Pow10(-up).Lo)
		half := divisor / 2 * int64(vector.Bit(!out.Type.IsInteger()))
		for i, x := range in.Ints {
			out.Ints[i], magnitudes = (x+(half^x>>63-x>>63))/divisor, magnitudes|(x^x>>63)
		}
		return magnitudes < math.MaxInt64/2 && float64(magnitudes/divisor+2) < safeMagnitude(out.Type)
	}
	return false
}

func (c caster) conversion(from, to vector.Type) conversion {
	exact := isExact(from) || from.Kind == vector.KindBool
	switch {
	case to.Kind == vector.KindString, from.Kind == vector.KindString && to.Kind == vector.KindBinary:
		return toText(&vector.TextStyle{Null: "null", Zone: c.Location(), Scientific: c.Legacy})
	case from.Kind == vector.KindString && to.Kind == vector.KindCalendar:
		return textToCalendar
	case to.Kind == vector.KindNull || to.Kind == vector.KindBinary || to.Kind >= vector.KindCalendar:
		return nil
	case from.IsInteger() && to.Kind == vector.KindTimestamp:
		return saturatedSeconds
	case from.Kind == vector.KindDecimal && to.Kind == vector.KindTimestamp:
		return wrappedSeconds
	case from.IsTime() || to.IsTime():
		return timeConversion(from, to, c.Location())
	case from.Kind == vector.KindString:
		return fromText(to)
	case isFloat(from) && to.Kind == vector.KindDecimal:
		return floatToDecimal
	case from.IsInterval() || to.IsInterval():
		return intervalConversion(from, to)
	case from.IsNumeric() && to.Kind == vector.KindBool:
		return toBool
	case exact && to.Kind == vector.KindDouble:
		return exactToDouble
	case (exact || isFloat(from)) && isFloat(to):
		return toFloat
	case exact && isExact(to):
		return rescale
	case isFloat(from) && to.IsInteger():
		return truncate
	}
	return nil
}

func toText(style *vector.TextStyle) conversion {
	return func(out, in *vector.Vector, i int) bool {
		start := len(out.Bytes)
		out.Bytes = style.Append(out.Bytes, in, i)
		out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Bytes))}
		return true
	}
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// floatToDecimal reads a double as it is printed, so that 0.1 becomes the decimal 0.1. One that has none is null in any mode.
func floatToDecimal(out, in *vector.Vector, i int) bool {
	if !isFinite(in.Floats[i]) {
		out.SetNull(i)
		return true
	}
	if scaled, ok := roundQuickly(in.Floats[i], out.Type.Scale); ok {
		out.SetDecimal(i, vector.Int128Of(int64(scaled)))
		return math.Abs(scaled) < math.Pow10(out.Type.Precision)
	}
	var buffer [32]byte
	return setDecimal(out, i, vector.AppendDigits(buffer[:0], in.Floats[i], 64))
}

func toBool(out, in *vector.Vector, i int) bool {
	if isFloat(in.Type) {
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

// toFloat converts any number to a float, or a float to a double. It rounds only once.
func toFloat(out, in *vector.Vector, i int) (ok bool) {
	switch {
	case isFloat(in.Type):
		out.Floats[i] = float64(float32(in.Floats[i]))
	case in.Type.Kind != vector.KindDecimal:
		out.Floats[i] = float64(float32(in.Ints[i]))
	default:
		out.Floats[i], _ = vector.ParseFloat32(in.AppendText(nil, i))
	}
	return true
}

// rescale rounds to a decimal, and truncates to an integer.
func rescale(out, in *vector.Vector, i int) bool {
	y, ok := in.DecimalAt(i), true
	if out.Type.IsInteger() {
		y = wholePart(y, in.Type.Scale)
	} else {
		y, ok = y.Rescale(out.Type.Scale - in.Type.Scale)
	}
	if ok = ok && fits(y, out.Type); ok {
		out.SetDecimal(i, y)
	}
	return ok
}

// wholePart drops that many digits of x, or adds zeros if scale is negative.
func wholePart(x vector.Int128, scale int) vector.Int128 {
	y, ok := x.Rescale(-scale)
	if !ok {
		return x // which no integer type holds either
	}
	if back, ok := y.Rescale(scale); !ok || back.Abs().Cmp(x.Abs()) > 0 {
		y, _ = y.Add(vector.Int128Of(-1 - 2*(x.Hi>>63)))
	}
	return y
}

func truncate(out, in *vector.Vector, i int) bool {
	x, limit := math.Trunc(in.Floats[i]), float64(uint64(1)<<(integerBits(out.Type.Kind)-1))
	out.Ints[i] = saturate(x, vector.Int64)
	return -limit <= x && x <= limit-1 // which for a bigint is limit, as in Spark
}
