package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	double := vector.Double
	for name, f := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "exp": math.Exp, "sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"radians": func(x float64) float64 { return x * (math.Pi / 180) }, "degrees": func(x float64) float64 { return x * (180 / math.Pi) }, "signum": signum,
	} {
		registerTotal(name, takes(double, double), func(out *vector.Vector, args []*vector.Vector) error {
			for i, x := range args[0].Floats {
				out.Floats[i] = f(x)
			}
			return nil
		})
	}
	for name, f := range map[string]func(float64) float64{"ln": math.Log, "log2": math.Log2, "log10": math.Log10} {
		registerTotal(name, takes(double, double), perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
			if out.Floats[i] = f(args[0].Floats[i]); args[0].Floats[i] <= 0 {
				out.SetNull(i)
			}
			return nil
		}))
	}
	for name, f := range map[string]func(x, y float64) float64{"pow": math.Pow, "atan2": math.Atan2} {
		registerTotal(name, takes(double, double, double), perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
			out.Floats[i] = f(args[0].Floats[i], args[1].Floats[i])
			return nil
		}))
	}
	register("isnan", function{bind: takes(vector.Bool, double), total: true, seesNulls: true, kernel: stateless(computesInt(isNaN))})
	register("abs", function{bind: bindSigned, kernel: abs})
	register("floor", function{bind: bindWhole, kernel: toWhole(-1, math.Floor)})
	register("ceil", function{bind: bindWhole, kernel: toWhole(1, math.Ceil)})
	register("round", function{bind: bindRound, kernel: round})
	register("least", function{bind: bindExtreme, kernel: extreme(-1), total: true, seesNulls: true})
	register("greatest", function{bind: bindExtreme, kernel: extreme(1), total: true, seesNulls: true})
}

func signum(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

func isNaN(args []*vector.Vector, i int) int64 {
	return int64(vector.Bit(!args[0].IsNull(i) && math.IsNaN(args[0].Floats[i])))
}

// bindNumber keeps the type of a number, and takes anything else as a double.
func bindNumber(m Mode, args []*Expr) (vector.Type, error) {
	t := vector.Double
	if len(args) > 0 && args[0].Type.IsNumeric() {
		t = args[0].Type
	}
	return takes(t, t)(m, args)
}

func abs(call *Expr) Kernel {
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		if isFloat(out.Type) {
			out.Floats[i] = math.Abs(args[0].Floats[i])
			return nil
		}
		return call.Mode.setExact(out, i, args[0].DecimalAt(i).Abs(), true)
	})
}

func bindWhole(m Mode, args []*Expr) (vector.Type, error) {
	t, err := bindNumber(m, args)
	if t.Kind != vector.KindDecimal {
		return vector.Int64, err
	}
	return vector.Decimal(min(t.Precision-t.Scale+min(t.Scale, 1), vector.MaxPrecision), 0), err
}

// toWhole rounds down if direction is -1, and up if it is 1.
func toWhole(direction int, ofDouble func(float64) float64) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
			in := args[0]
			if isFloat(in.Type) {
				x := ofDouble(in.Floats[i])
				return call.Mode.setExact(out, i, vector.Int128Of(saturate(x, vector.Int64)), x >= math.MinInt64 && x < math.MaxInt64)
			}
			whole, _ := in.DecimalAt(i).Rescale(-in.Type.Scale)
			if back, _ := whole.Rescale(in.Type.Scale); in.DecimalAt(i).Cmp(back) == direction {
				whole, _ = whole.Add(vector.Int128Of(int64(direction)))
			}
			return call.Mode.setExact(out, i, whole, true)
		})
	}
}

func bindRound(m Mode, args []*Expr) (vector.Type, error) {
	if len(args) != 2 || !args[1].IsConstant() || !args[1].Type.IsInteger() || max(args[1].Value.Ints[0], -args[1].Value.Ints[0]) > vector.MaxPrecision {
		return vector.Null, fmt.Errorf("it takes a number, and a constant count of places from -%d to %[1]d", vector.MaxPrecision)
	}
	t, err := bindNumber(m, args[:1])
	if t.Kind != vector.KindDecimal {
		return t, err
	}
	places := int(args[1].Value.Ints[0])
	whole, scale := max(t.Precision-t.Scale, -places)+1, max(0, min(t.Scale, places))
	return vector.Decimal(min(whole+scale, vector.MaxPrecision), scale), err
}

// round takes halves away from zero. As in Spark, a double is rounded as it is printed, so 2.675 becomes 2.68.
func round(call *Expr) Kernel {
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		in, places := args[0], int(args[1].Ints[i])
		if isFloat(in.Type) {
			if out.Floats[i] = roundDouble(in.Floats[i], places); in.Type.Kind == vector.KindFloat {
				out.Floats[i] = float64(float32(out.Floats[i]))
			}
			return nil
		}
		places = min(places, in.Type.Scale)
		x, _ := in.DecimalAt(i).Rescale(places - in.Type.Scale)
		x, ok := x.Rescale(out.Type.Scale - places)
		return call.Mode.setExact(out, i, x, ok)
	})
}

func roundDouble(x float64, places int) float64 {
	if places >= 0 && places <= exactPowers {
		power := math.Pow10(places)
		// Only a value near a half needs its digits.
		if scaled := x * power; math.Abs(scaled) < 1e12 && math.Abs(math.Abs(scaled-math.Round(scaled))-0.5) > 1e-3 {
			return math.Round(scaled)/power + 0
		}
	}
	digits, ok := vector.ParseDecimal(strconv.AppendFloat(nil, x, 'e', -1, 64), places)
	if !ok {
		return x // it is not finite, or has no digits at that place
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%de%d", digits.Big(), -places), 64)
	return rounded
}

func bindExtreme(m Mode, args []*Expr) (vector.Type, error) {
	if len(args) < 2 {
		return vector.Null, errors.New("it takes at least two arguments")
	}
	common, err := m.unify(args)
	return common, cmp.Or(err, CheckOrdered(common))
}

// extreme picks the least of the values that aren't null if direction is -1, and the greatest if it is 1.
func extreme(direction int) func(*Expr) Kernel {
	return stateless(func(out *vector.Vector, args []*vector.Vector) error {
		out.Reset()
		for i := range args[0].Len() {
			best := args[0]
			for _, arg := range args[1:] {
				if best.IsNull(i) || !arg.IsNull(i) && vector.Compare(arg, i, best, i)*direction > 0 {
					best = arg
				}
			}
			out.AppendRow(best, i)
		}
		return nil
	})
}
