package expr

import (
	"fmt"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	for _, op := range []string{"+", "-", "*", "/", "%"} {
		register(op, function{bind: bindArithmetic(op), kernel: arithmetic, infix: true})
	}
	register("pmod", function{bind: bindArithmetic("pmod"), kernel: arithmetic})
	register("div", function{bind: bindDiv, kernel: arithmetic, infix: true})
	register("negative", function{bind: bindSigned, kernel: signed(true)})
	register("abs", function{bind: bindSigned, kernel: signed(false)})
	register("positive", function{bind: bindSigned, lazy: func(_ *Expr, args []evaluator) evaluator { return args[0] }, total: true})
}

// bindSigned keeps the type of a number or an interval, and takes anything else as a double.
func bindSigned(m Mode, args []*Expr) (vector.Type, error) {
	if args[0].Type.IsInterval() {
		return args[0].Type, nil
	}
	return bindNumber(m, args)
}

// signed changes the sign of every number, or of just those below zero.
func signed(all bool) func(*Expr) Kernel {
	always := -int64(vector.Bit(all))
	return func(call *Expr) Kernel {
		return func(out *vector.Vector, args []*vector.Vector) error {
			in := args[0]
			for i, x := range in.Floats {
				if out.Floats[i] = -x; !all {
					out.Floats[i] = math.Abs(x)
				}
			}
			var magnitudes int64
			for i, x := range in.Ints {
				flips := always | x>>63
				out.Ints[i], magnitudes = x^flips-flips, magnitudes|(x^x>>63)
			}
			if len(in.Ints) == 0 || !in.IsWide() && float64(magnitudes)+1 < safeMagnitude(out.Type) {
				return nil
			}
			for i := range in.Ints {
				x := in.DecimalAt(i)
				if all || x.Hi < 0 {
					x = x.Neg()
				}
				if err := call.Mode.setExact(out, i, x, true); err != nil && !out.IsNull(i) {
					return err
				}
			}
			return nil
		}
	}
}

// remainder is math.Mod, which is slow, but by one exact step where the quotient allows.
func remainder(x, y float64) float64 {
	if q := math.Trunc(x / y); math.Abs(q) < exactFloats/2 && isFinite(y) {
		if rest := math.FMA(-q, y, x); rest == 0 || (rest < 0) == (x < 0) {
			return math.Copysign(rest, x)
		}
	}
	return math.Mod(x, y)
}

func isRemainder(op string) bool { return op == "%" || op == "pmod" }

func divides(op string) bool { return op == "/" || op == "div" || isRemainder(op) }

func wrongOperands(t vector.Type) error {
	return fmt.Errorf("it doesn't take the type %v (DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE); convert with cast", t)
}

// operandsType is the common type of an operator's two arguments. It casts a string to the number that it is taken for.
func (m Mode) operandsType(args []*Expr) (common vector.Type, err error) {
	for i, arg := range args {
		if t := vector.Double; arg.Type.Kind == vector.KindString && (m.Legacy || args[1-i].Type.IsNumeric()) {
			if !m.Legacy && args[1-i].Type.IsInteger() {
				t = vector.Int64
			}
			if args[i], err = m.Cast(arg, t); err != nil {
				return common, err
			}
		}
	}
	if common, err = m.CommonType(args[0].Type, args[1].Type); err == nil && !common.IsNumeric() && common.Kind != vector.KindNull {
		err = wrongOperands(common)
	}
	return common, err
}

func bindArithmetic(op string) binder {
	return func(m Mode, args []*Expr) (vector.Type, error) {
		a, b := args[0].Type, args[1].Type
		if a.IsInterval() || b.IsInterval() {
			return bindIntervalArithmetic(m, op, args)
		}
		common, err := m.operandsType(args)
		switch {
		case err != nil:
			return common, err
		case common.Kind == vector.KindDecimal && (a.Kind == vector.KindNull || b.Kind == vector.KindNull):
			return takes(m.decimalResult(op, common, common), common, common)(m, args)
		case common.Kind == vector.KindDecimal:
			return m.decimalResult(op, OperandType(args[0]), OperandType(args[1])), nil
		case (common.IsInteger() || common.Kind == vector.KindFloat) && op != "/":
			return takes(common, common, common)(m, args)
		}
		return takes(vector.Double, vector.Double, vector.Double)(m, args)
	}
}

// bindDiv takes exact numbers, or intervals of one kind.
func bindDiv(m Mode, args []*Expr) (vector.Type, error) {
	if a, b := args[0].Type, args[1].Type; (a.IsInterval() || b.IsInterval()) && (a.Kind == b.Kind || min(a.Kind, b.Kind) == vector.KindNull) {
		_, err := m.unify(args)
		return vector.Int64, err
	}
	common, err := m.operandsType(args)
	if isFloat(common) {
		err = wrongOperands(common)
	}
	return vector.Int64, err
}

// OperandType is the decimal type of an exact operand. A literal integer, but for a tinyint, has just the digits that it needs.
func OperandType(e *Expr) vector.Type {
	if e.IsConstant() && !e.Computed && e.Type.IsInteger() && e.Type.Kind != vector.KindInt8 {
		digits := 1
		for !e.Value.DecimalAt(0).Fits(digits) {
			digits++
		}
		return vector.Decimal(digits, 0)
	}
	return asDecimal(e.Type)
}

// decimalResult is Spark's result type. Past 38 digits it gives up digits after the point, but keeps six.
func (m Mode) decimalResult(op string, a, b vector.Type) vector.Type {
	aWhole, bWhole := a.Precision-a.Scale, b.Precision-b.Scale
	whole, scale := max(aWhole, bWhole)+1, max(a.Scale, b.Scale)
	switch op {
	case "*":
		whole, scale = aWhole+bWhole+1, a.Scale+b.Scale
	case "/":
		whole, scale = aWhole+b.Scale, max(6, a.Scale+b.Precision+1)
	case "%", "pmod":
		whole = min(aWhole, bWhole)
	}
	if whole+scale <= vector.MaxPrecision {
		return vector.Decimal(max(1, whole+scale), scale)
	}
	if m.KeepsScale {
		if whole, scale = min(whole, vector.MaxPrecision), min(scale, vector.MaxPrecision); op == "/" && whole+scale > vector.MaxPrecision {
			scale -= (whole+scale-vector.MaxPrecision)/2 + 1
		}
		return vector.Decimal(vector.MaxPrecision, scale)
	}
	return vector.Decimal(vector.MaxPrecision, max(vector.MaxPrecision-whole, min(scale, 6)))
}

// Quotient divides two exact numbers and rounds the result to t, a decimal or an interval.
func (m Mode) Quotient(a, b *Expr, t vector.Type) *Expr {
	return &Expr{Op: "/", Type: t, Args: []*Expr{a, b}, Mode: m}
}

func arithmetic(call *Expr) Kernel {
	switch {
	case call.Type.Kind == vector.KindDouble:
		return doubleArithmetic(call)
	case call.Type.Kind == vector.KindFloat:
		// A double has so many more digits that rounding twice gives what rounding once would.
		inDoubles := doubleArithmetic(call)
		return func(out *vector.Vector, args []*vector.Vector) error {
			err := inDoubles(out, args)
			for i, x := range out.Floats {
				out.Floats[i] = float64(float32(x))
			}
			return err
		}
	case isFloat(call.Args[1].Type):
		return scaleInterval(call.Op == "/")
	}
	return newExactOperation(call).run
}

func doubleArithmetic(call *Expr) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		xs := args[0].Floats
		ys, results := args[1].Floats[:len(xs)], out.Floats[:len(xs)]
		switch call.Op {
		case "+":
			for i, x := range xs {
				results[i] = x + ys[i]
			}
		case "-":
			for i, x := range xs {
				results[i] = x - ys[i]
			}
		case "*":
			for i, x := range xs {
				results[i] = x * ys[i]
			}
		default:
			return call.Mode.divideFloats(out, xs, ys, call.Op)
		}
		return nil
	}
}

func (m Mode) divideFloats(out *vector.Vector, xs, ys []float64, op string) error {
	for i, x := range xs {
		switch {
		case ys[i] == 0 && !out.IsNull(i):
			if err := m.divideByZero(op, out, i); err != nil {
				return err
			}
		case op != "/":
			rest := remainder(x, ys[i])
			if sum := rest + ys[i]; op == "pmod" && rest < 0 {
				if out.Type.Kind == vector.KindFloat {
					sum = float64(float32(sum))
				}
				rest = remainder(sum, ys[i])
			}
			out.Floats[i] = rest
		default:
			out.Floats[i] = x / ys[i]
		}
	}
	return nil
}
