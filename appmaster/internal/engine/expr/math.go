package expr

import (
	"cmp"
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javamath"
)

func init() {
	double, log := vector.Double, javamath.Log
	for name, f := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "cbrt": javamath.Cbrt, "exp": javamath.Exp, "expm1": math.Expm1, "rint": math.RoundToEven, "signum": signum,
		"sin": javamath.Sin, "cos": javamath.Cos, "tan": javamath.Tan, "asin": javamath.Asin, "acos": javamath.Acos, "atan": javamath.Atan,
		"csc": reciprocal(javamath.Sin), "sec": reciprocal(javamath.Cos), "cot": reciprocal(javamath.Tan),
		"sinh": javamath.Sinh, "cosh": javamath.Cosh, "tanh": javamath.Tanh, "asinh": asinh, "acosh": acosh,
		"atanh":   func(x float64) float64 { return 0.5 * (math.Log1p(x) - math.Log1p(-x)) },
		"radians": func(x float64) float64 { return x * (math.Pi / 180) }, "degrees": func(x float64) float64 { return x * (180 / math.Pi) },
	} {
		registerTotal(name, takes(double, double), ofDoubles(f))
	}
	registerTotal("ln", takes(double, double), nullUpTo(0, ofDoubles(log)))
	registerTotal("log2", takes(double, double), nullUpTo(0, ofDoubles(func(x float64) float64 { return log(x) / math.Ln2 })))
	registerTotal("log10", takes(double, double), nullUpTo(0, ofDoubles(javamath.Log10)))
	registerTotal("log1p", takes(double, double), nullUpTo(-1, ofDoubles(math.Log1p)))
	registerTotal("log", takes(double, double, double), nullUpTo(0, ofPairs(func(base, x float64) float64 { return log(x) / log(base) })))
	registerTotal("pow", takes(double, double, double), ofPairs(javamath.Pow))
	registerTotal("hypot", takes(double, double, double), ofPairs(javamath.Hypot))
	registerTotal("atan2", takes(double, double, double), ofPairs(func(y, x float64) float64 { return javamath.Atan2(y+0, x+0) })) // no -0
	registerTotal("factorial", takes(vector.Int64, vector.Int32), perRow(factorial))
	registerTotal("width_bucket", bindWidthBucket, perRow(widthBucket))
	register("isnan", function{bind: takes(vector.Bool, double), total: true, seesNulls: true, kernel: stateless(computesInt(isNaN))})
	register("least", function{bind: bindExtreme, kernel: extreme(-1), total: true, seesNulls: true})
	register("greatest", function{bind: bindExtreme, kernel: extreme(1), total: true, seesNulls: true})
}

func ofDoubles(f func(float64) float64) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i, x := range args[0].Floats {
			out.Floats[i] = f(x)
		}
		return nil
	}
}

func ofPairs(f func(x, y float64) float64) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i, x := range args[0].Floats {
			out.Floats[i] = f(x, args[1].Floats[i])
		}
		return nil
	}
}

// nullUpTo has a logarithm give null for an argument that isn't above a limit.
func nullUpTo(limit float64, kernel Kernel) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for _, arg := range args {
			for i, x := range arg.Floats {
				if x <= limit {
					out.SetNull(i)
				}
			}
		}
		return kernel(out, args)
	}
}

func reciprocal(f func(float64) float64) func(float64) float64 {
	return func(x float64) float64 { return 1 / f(x) }
}

// hugeRoot is the least number whose square is infinite. Spark's formulas, which these are, lose digits near zero.
var hugeRoot = math.Sqrt(math.MaxFloat64)

func asinh(x float64) float64 {
	if math.Abs(x) >= hugeRoot {
		return math.Copysign(math.Ln2+javamath.Log(math.Abs(x)), x)
	}
	return javamath.Log(x + math.Sqrt(float64(x*x)+1))
}

func acosh(x float64) float64 {
	if x >= hugeRoot {
		return asinh(x)
	} else if x < 1 {
		return math.NaN()
	}
	return javamath.Log(x + math.Sqrt(float64(x*x)-1))
}

func factorial(out *vector.Vector, args []*vector.Vector, i int) error {
	const largest = 20
	n := args[0].Ints[i]
	if out.Ints[i] = 1; n < 0 || n > largest {
		out.SetNull(i)
		return nil
	}
	for ; n > 1; n-- {
		out.Ints[i] *= n
	}
	return nil
}

func bindWidthBucket(m Mode, args []*Expr) (vector.Type, error) {
	if kind := args[0].Type.Kind; args[0].Type.IsInterval() && args[1].Type.Kind == kind && args[2].Type.Kind == kind {
		return takes(vector.Int64, vector.Int64)(m, args[3:])
	}
	return takes(vector.Int64, vector.Double, vector.Double, vector.Double, vector.Int64)(m, args)
}

// widthBucket takes a value, the two ends, which may be in either order, and the number of buckets.
func widthBucket(out *vector.Vector, args []*vector.Vector, i int) error {
	at := func(k int) float64 {
		if len(args[k].Floats) == 0 {
			return float64(args[k].Ints[i])
		}
		return args[k].Floats[i]
	}
	x, from, to, n := at(0), at(1), at(2), args[3].Ints[i]
	if from > to {
		x, from, to = -x, -from, -to
	}
	switch {
	case n <= 0 || n == math.MaxInt64 || math.IsNaN(x) || !(from < to) || math.IsInf(from, 0) || math.IsInf(to, 0):
		out.SetNull(i)
	case x < from:
		out.Ints[i] = 0
	case x >= to:
		out.Ints[i] = n + 1
	default:
		out.Ints[i] = saturate(float64(n)*(x-from)/(to-from), vector.Int64) + 1
	}
	return nil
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

func bindExtreme(m Mode, args []*Expr) (vector.Type, error) {
	common, err := m.unifyBy(m.commonWithoutStrings, args)
	return common, cmp.Or(err, CheckOrdered(common))
}

// extreme picks the least of the values that aren't null if direction is -1, and the greatest if it is 1.
func extreme(direction int) func(*Expr) Kernel {
	return stateless(func(out *vector.Vector, args []*vector.Vector) error {
		if len(out.Ints) > 0 && !slices.ContainsFunc(args, func(v *vector.Vector) bool { return v.HasNulls() || v.IsWide() }) {
			flips := int64(direction) >> 63 // inverting the bits reverses the order
			copy(out.Ints, args[0].Ints)
			for _, arg := range args[1:] {
				for i, x := range arg.Ints {
					out.Ints[i] = max(x^flips, out.Ints[i]^flips) ^ flips
				}
			}
			return nil
		}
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
