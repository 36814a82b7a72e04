package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/sketch"
)

// number is a double in a formula of an aggregate's moments.
type number struct {
	b *builder
	*expr.Expr
}

func (x number) with(op string, y number) number { return number{x.b, x.b.call(op, x.Expr, y.Expr)} }
func (x number) minus(y number) number           { return x.with("-", y) }
func (x number) times(y number) number           { return x.with("*", y) }
func (x number) over(y number) number            { return x.with("/", y) }
func (x number) root() number                    { return number{x.b, x.b.call("sqrt", x.Expr)} }
func (x number) constant(y float64) number       { return number{x.b, expr.Float(y)} }

// unless is null where y is at most limit, and x elsewhere.
func (x number) unless(y number, limit float64) number {
	return number{x.b, x.b.choose(y.with(expr.OpLessEqual, y.constant(limit)).Expr, null, x.Expr)}
}

// moment returns a function that picks from what a basic aggregate gives.
func (b *builder) moment(f operator.Func, arg *expr.Expr) func(at int64) number {
	all := b.of(f, arg)
	return func(at int64) number { return number{b, b.call(expr.OpGet, all, integer(at))} }
}

// spread is the moments of one column: its count, and the sums of its deviations' powers.
type spread struct{ n, squares, cubes, fourths number }

func ofSpread(name string, f operator.Func, formula func(spread) number) {
	aggregate(name, one, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		at := b.moment(f, b.coerce(args[0], vector.Double))
		return formula(spread{at(0), at(2), at(3), at(4)}).Expr
	})
}

// pairs is the moments of two columns, in the rows that have both. A regression's y comes first.
type pairs struct{ n, meanY, meanX, yy, xx, xy number }

func ofPairs(name string, formula func(pairs) number) { ofPairsFrom(0, name, formula) }

// ofPairsFrom takes the argument at first before the other, which shows in the last digit of xy.
func ofPairsFrom(first int64, name string, formula func(pairs) number) {
	aggregate(name, two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		u, v := b.coerce(args[first], vector.Double), b.coerce(args[1-first], vector.Double)
		at := b.moment(operator.CoMoments, b.unlessNull(u, b.unlessNull(v, b.call("array", u, v))))
		return formula(pairs{at(0), at(1 + first), at(2 - first), at(3 + first), at(4 - first), at(5)}).unless(at(0), 0).Expr
	})
}

// per divides a sum by a count, less 1 for a sample or 0 for a population.
func per(sum, n number, lost float64) number {
	return sum.over(n.minus(n.constant(lost))).unless(n, lost)
}

func init() {
	for kind, lost := range map[string]float64{"samp": 1, "pop": 0} {
		ofSpread("var_"+kind, operator.Moments, func(s spread) number { return per(s.squares, s.n, lost) })
		ofSpread("stddev_"+kind, operator.Moments, func(s spread) number { return per(s.squares, s.n, lost).root() })
		ofPairs("covar_"+kind, func(p pairs) number { return per(p.xy, p.n, lost) })
	}
	alias("var_samp", "variance")
	alias("stddev_samp", "stddev", "std")
	ofSpread("skewness", operator.HigherMoments, func(s spread) number {
		return s.n.root().times(s.cubes).over(s.squares.times(s.squares).times(s.squares).root()).unless(s.squares, 0)
	})
	ofSpread("kurtosis", operator.HigherMoments, func(s spread) number {
		return s.n.times(s.fourths).over(s.squares.times(s.squares)).minus(s.n.constant(3)).unless(s.squares, 0)
	})

	correlation := func(p pairs) number { return p.xy.over(p.yy.times(p.xx).root()) }
	ofPairs("corr", func(p pairs) number { return correlation(p).unless(p.n, 1) })
	ofPairs("regr_r2", func(p pairs) number {
		b, r := p.n.b, correlation(p)
		return number{b, b.choose(b.call(expr.OpEqual, p.yy.Expr, expr.Float(0)), expr.Float(1), r.times(r).Expr)}.unless(p.xx, 0)
	})
	ofPairs("regr_sxx", func(p pairs) number { return p.xx })
	ofPairs("regr_syy", func(p pairs) number { return p.yy })
	ofPairs("regr_sxy", func(p pairs) number { return p.xy })
	ofPairsFrom(1, "regr_slope", func(p pairs) number { return p.xy.over(p.xx).unless(p.xx, 0) })
	ofPairsFrom(1, "regr_intercept", func(p pairs) number { return p.meanY.minus(p.xy.over(p.xx).times(p.meanX)).unless(p.xx, 0) })
	aggregate("regr_count", two, never, count)
	for at, name := range []string{"regr_avgy", "regr_avgx"} {
		aggregate(name, two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
			return summing(false, avg)(b, []*expr.Expr{b.unlessNull(args[1-at], args[at])})
		})
	}

	aggregate("approx_count_distinct", arity{1, 2}, never, approxCountDistinct)
}

func approxCountDistinct(b *builder, args []*expr.Expr) *expr.Expr {
	const mostBits = 18
	deviation := b.coerce(append(args, expr.Float(0.05))[1], vector.Double)
	if !deviation.IsConstant() || !(deviation.Value.Floats[0] > 0) {
		return b.failf("the deviation %v must be a constant above 0", deviation)
	}
	bits := sketch.DistinctBits(deviation.Value.Floats[0])
	if bits < sketch.LeastBits {
		return b.failf("the deviation %v must be at most 0.39", deviation)
	} else if bits > mostBits {
		return b.check(nil, ast.Unsupportedf("approx_count_distinct with a deviation of %v", deviation).Instead("use count(DISTINCT)"))
	}
	hash := b.unlessNull(args[0], b.call("xxhash64", args[0]))
	return b.call(expr.OpCoalesce, b.call(expr.OpDistinctCount, b.of(operator.DistinctSketch(bits), hash)), expr.Int(vector.Int64, 0))
}
