package expr

import (
	"fmt"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

// A rounding picks between the two neighbours of a number.
type rounding int

// Down and up are the sign of the move.
const (
	down rounding = iota - 1
	halfUp
	up
	halfEven
)

func init() {
	register("floor", function{bind: bindWhole, kernel: toWhole(down, math.Floor), total: true})
	register("ceil", function{bind: bindWhole, kernel: toWhole(up, math.Ceil), total: true})
	// These take a constant number of places.
	for name, r := range map[string]rounding{"round": halfUp, "bround": halfEven, "floor_to": down, "ceil_to": up} {
		register(name, function{bind: bindRound, kernel: r.kernel})
	}
}

// drop takes that many digits off x.
func (r rounding) drop(x vector.Int128, digits int) vector.Int128 {
	nearest, _ := x.Rescale(-digits)
	if r == halfUp {
		return nearest
	}
	back, _ := nearest.Rescale(digits)
	rest, _ := x.Add(back.Neg())
	step := rest.Cmp(vector.Int128{})
	if twice, _ := rest.Abs().Add(rest.Abs()); step == int(r) || r == halfEven && nearest.Lo&1 == 1 && twice == vector.Pow10(digits) {
		nearest, _ = nearest.Add(vector.Int128Of(int64(step)))
	}
	return nearest
}

func bindWhole(m Mode, args []*Expr) (vector.Type, error) {
	t, err := bindNumber(m, args)
	if t.Kind != vector.KindDecimal {
		return vector.Int64, err
	}
	return vector.Decimal(min(t.Precision-t.Scale+min(t.Scale, 1), vector.MaxPrecision), 0), err
}

// toWhole gives a double that is too large the nearest bigint, even in ANSI mode.
func toWhole(r rounding, ofDouble func(float64) float64) func(*Expr) Kernel {
	return stateless(func(out *vector.Vector, args []*vector.Vector) error {
		for i, x := range args[0].Floats {
			out.Ints[i] = saturate(ofDouble(x), vector.Int64)
		}
		for i := range args[0].Ints {
			out.SetDecimal(i, r.drop(args[0].DecimalAt(i), args[0].Type.Scale))
		}
		return nil
	})
}

func bindRound(m Mode, args []*Expr) (t vector.Type, err error) {
	if args[1], err = m.Coerce(args[1], vector.Int32); err != nil {
		return t, err
	} else if args[1].Op != OpLiteral {
		return t, fmt.Errorf("the number of places must be a constant, unlike %v (DATATYPE_MISMATCH.NON_FOLDABLE_INPUT)", args[1])
	}
	if t, err = bindNumber(m, args[:1]); t.Kind != vector.KindDecimal {
		return t, err
	}
	places := int(args[1].Value.Ints[0]) * vector.Bit(args[1].IsConstant())
	whole, scale := max(t.Precision-t.Scale, -places)+1, max(0, min(t.Scale, places))
	return vector.Decimal(min(whole+scale, vector.MaxPrecision), scale), err
}

// kernel rounds a double as it is printed, as Spark does, so 2.675 becomes 2.68. A decimal that overflows fails in any mode.
func (r rounding) kernel(call *Expr) Kernel {
	var digits javatext.Digits
	mode := Mode{Legacy: call.Mode.Legacy && call.Type.Kind != vector.KindDecimal}
	byRows := perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		in, places := args[0], int(args[1].Ints[i])
		if len(in.Floats) > 0 {
			if out.Floats[i] = r.ofDouble(in.Floats[i], places, &digits); in.Type.Kind == vector.KindFloat {
				out.Floats[i] = float64(float32(out.Floats[i]))
			}
			return nil
		}
		places = min(places, in.Type.Scale)
		x, ok := r.drop(in.DecimalAt(i), in.Type.Scale-places).Rescale(out.Type.Scale - places)
		return mode.setExact(out, i, x, ok)
	})
	return func(out *vector.Vector, args []*vector.Vector) error {
		if r == halfUp && call.Type.Kind == vector.KindDecimal && args[1].Ints[0] >= 0 && castAtOnce(out, args[0]) {
			return nil
		}
		return byRows(out, args)
	}
}

// ofDouble is for halfUp and halfEven.
func (r rounding) ofDouble(x float64, places int, digits *javatext.Digits) float64 {
	if !isFinite(x) {
		return x
	} else if scaled, ok := roundQuickly(x, places); ok {
		return scaled/math.Pow10(places) + 0
	}
	return digits.SetFloat(x).Round(places, r == halfEven).Float()
}

// roundQuickly gives the whole number nearest to x·10^places, unless that is near a half or large, and so needs x's digits.
func roundQuickly(x float64, places int) (nearest float64, ok bool) {
	scaled := x * math.Pow10(places)
	nearest = math.RoundToEven(scaled)
	return nearest, places >= 0 && places <= exactPowers && math.Abs(scaled) < 1e12 && math.Abs(scaled-nearest) < 0.499
}
