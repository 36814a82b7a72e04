package expr

import (
	"math"

	"github.com/holiman/uint256"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// exactOperation is arithmetic on integers and decimals: (x·10^left op y·10^right) / 10^drop.
//
// A batch is first computed in 64 bits, along with a bound on its operands. Only if the bound allows an overflow is
// it computed again row by row, in 128 bits or 256.
type exactOperation struct {
	mode              Mode
	op                string
	left, right, drop int
	ofDecimals        bool
	limit             float64 // below this, a result fits both int64 and its type
}

func newExactOperation(call *Expr) *exactOperation {
	a, b, result := call.Args[0].Type.Scale, call.Args[1].Type.Scale, call.Type.Scale
	o := &exactOperation{mode: call.Mode, op: call.Op, limit: safeMagnitude(call.Type)}
	o.ofDecimals = call.Args[0].Type.Kind == vector.KindDecimal || call.Args[1].Type.Kind == vector.KindDecimal
	switch call.Op {
	case "*":
		o.drop = a + b - result
	case "/", "div":
		o.left, o.right = max(0, result+b-a), max(0, a-b-result)
	default:
		o.left, o.right, o.drop = max(0, b-a), max(0, a-b), max(a, b)-result
	}
	return o
}

// safeMagnitude is a bound below which any unscaled value fits both int64 and the exact type t. It leaves room for
// the rounding of the floats that it is compared with.
func safeMagnitude(t vector.Type) float64 {
	const margin = 0.999
	if t.Kind != vector.KindDecimal {
		return margin * math.Ldexp(1, integerBits(t.Kind)-1)
	}
	return margin * min(math.MaxInt64, math.Pow10(t.Precision))
}

// integerBits is the size of an integer or an interval.
func integerBits(k vector.Kind) int {
	if k == vector.KindYearMonth || k == vector.KindDayTime {
		return 32 << (k - vector.KindYearMonth)
	}
	return 8 << (k - vector.KindInt8)
}

// wrap drops the bits of x that an integer type has no room for.
func wrap(x int64, t vector.Type) int64 {
	unused := 64 - integerBits(t.Kind)
	return x << unused >> unused
}

// fits reports whether the exact type t holds the unscaled value x.
func fits(x vector.Int128, t vector.Type) bool {
	if t.Kind == vector.KindDecimal {
		return x.Fits(t.Precision)
	}
	return x.IsInt64() && wrap(int64(x.Lo), t) == int64(x.Lo)
}

func (o *exactOperation) run(out *vector.Vector, args []*vector.Vector) error {
	a, b := args[0], args[1]
	if o.drop == 0 && !a.IsWide() && !b.IsWide() && o.narrow(out.Ints, a.Ints, b.Ints) {
		return nil
	}
	for i := range out.Ints {
		if out.IsNull(i) {
			continue
		}
		x, y := a.DecimalAt(i), b.DecimalAt(i)
		if y == (vector.Int128{}) && divides(o.op) {
			if err := o.mode.divideByZero(o.op, out, i); err != nil {
				return err
			}
			continue
		}
		result, ok := o.wide(x, y)
		if !ok {
			result, ok = o.widest(x, y)
		}
		if err := o.set(out, i, result, ok, y); err != nil {
			return err
		}
	}
	return nil
}

// set stores a result, with the overflows that Spark doesn't check.
func (o *exactOperation) set(out *vector.Vector, i int, result vector.Int128, ok bool, divisor vector.Int128) error {
	switch kind := out.Type.Kind; {
	case o.op == "pmod" && result.Hi < 0 && (kind == vector.KindInt32 || kind == vector.KindInt64):
		result = vector.Int128Of(wrap(int64(result.Lo+divisor.Lo), out.Type) % int64(divisor.Lo))
	case o.op == "div" && o.ofDecimals && ok && result.Fits(vector.MaxPrecision):
		result = vector.Int128Of(int64(result.Lo))
	case o.op == "div" && o.ofDecimals && o.mode.Legacy:
		out.SetNull(i)
	}
	err := o.mode.setExact(out, i, result, ok)
	if err != nil && (out.Type.Kind == vector.KindInt8 || out.Type.Kind == vector.KindInt16) {
		return overflowOfClass(out.Type, "BINARY_ARITHMETIC_OVERFLOW")
	}
	return err
}

// narrow computes results in 64 bits, and reports whether they are right.
func (o *exactOperation) narrow(results, xs, ys []int64) bool {
	results, ys = results[:len(xs)], ys[:len(xs)]
	var xBits, yBits int64 // the OR of the magnitudes, less one if negative
	switch o.op {
	case "*":
		for i, x := range xs {
			y := ys[i]
			results[i], xBits, yBits = x*y, xBits|(x^x>>63), yBits|(y^y>>63)
		}
		return (float64(xBits)+1)*(float64(yBits)+1) < o.limit
	case "+", "-":
		xFactor, yFactor := int64(vector.Pow10(o.left).Lo), int64(vector.Pow10(o.right).Lo)
		if o.op == "-" {
			yFactor = -yFactor
		}
		for i, x := range xs {
			y := ys[i]
			results[i], xBits, yBits = x*xFactor+y*yFactor, xBits|(x^x>>63), yBits|(y^y>>63)
		}
		return (float64(xBits)+1)*math.Pow10(o.left)+(float64(yBits)+1)*math.Pow10(o.right) < o.limit
	case "%", "pmod":
		for i, x := range xs {
			if ys[i] <= 0 {
				return false
			}
			results[i] = x % ys[i]
		}
		for i := 0; o.op == "pmod" && i < len(results); i++ {
			results[i] += ys[i] & (results[i] >> 63)
			xBits |= results[i]
		}
		return o.left == 0 && o.right == 0 && float64(xBits) < o.limit
	case "div":
		for i, x := range xs {
			if ys[i] == 0 || ys[i] == -1 {
				return false
			}
			results[i] = x / ys[i]
		}
		return o.left == 0 && o.right == 0
	}
	return false
}

// wide computes one result, unless a step needs more than 128 bits.
func (o *exactOperation) wide(x, y vector.Int128) (result vector.Int128, ok bool) {
	x, xOK := x.Rescale(o.left)
	y, yOK := y.Rescale(o.right)
	if !xOK || !yOK {
		return result, false
	}
	switch o.op {
	case "+":
		result, ok = x.Add(y)
	case "-":
		result, ok = x.Add(y.Neg())
	case "*":
		result, ok = x.Mul(y)
	case "/":
		result, ok = x.DivRound(y), true
	}
	if !ok {
		return result, false
	}
	return result.Rescale(-o.drop)
}

var widePowers = func() (powers [2*vector.MaxPrecision + 1]uint256.Int) {
	powers[0].SetOne()
	for i := 1; i < len(powers); i++ {
		powers[i].Mul(&powers[i-1], uint256.NewInt(10))
	}
	return powers
}()

// widest computes one result from magnitudes. Only a dividend can pass 256 bits, and its quotient then fits no type.
func (o *exactOperation) widest(a, b vector.Int128) (vector.Int128, bool) {
	x, y := a.Magnitude(), b.Magnitude()
	if _, overflows := x.MulOverflow(&x, &widePowers[o.left]); overflows {
		return vector.Int128{}, false
	}
	y.Mul(&y, &widePowers[o.right])
	negative, signsDiffer := a.Hi < 0, a.Hi^b.Hi < 0
	switch {
	case o.op == "/":
		return vector.Quotient(&x, &y, signsDiffer)
	case o.op == "*":
		x.Mul(&x, &y)
		negative = signsDiffer
	case o.op == "div":
		x.Div(&x, &y)
		negative = signsDiffer
	case isRemainder(o.op):
		if x.Mod(&x, &y); o.op == "pmod" && negative && signsDiffer && !x.IsZero() {
			x.Sub(&y, &x)
			negative = false
		}
	case signsDiffer == (o.op == "-"):
		x.Add(&x, &y)
	case x.Lt(&y):
		x.Sub(&y, &x)
		negative = !negative
	default:
		x.Sub(&x, &y)
	}
	return vector.Quotient(&x, &widePowers[o.drop], negative)
}
