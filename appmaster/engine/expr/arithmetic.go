package expr

import (
	"errors"
	"fmt"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

var errDivideByZero = errors.New("division by zero (DIVIDE_BY_ZERO); guard the divisor with When")

func overflow(t vector.Type) error {
	return fmt.Errorf("the result doesn't fit %v (ARITHMETIC_OVERFLOW); Cast to a wider type first", t)
}

func init() {
	for _, op := range []string{"+", "-", "*", "/", "%"} {
		register(op, function{bind: bindArithmetic(op), kernel: arithmetic, infix: true})
	}
	register("negative", function{bind: bindNegative, kernel: stateless(negative)})
}

func bindNegative(args []*Expr) (vector.Type, error) {
	if isExact(args[0].Type) {
		return args[0].Type, nil
	}
	return takes(vector.Double, vector.Double)(args)
}

func negative(out *vector.Vector, args []*vector.Vector) error {
	for i, x := range args[0].Floats {
		out.Floats[i] = -x
	}
	for i := range args[0].Ints {
		x := args[0].DecimalAt(i).Neg()
		if !fits(x, out.Type) && !out.IsNull(i) {
			return overflow(out.Type)
		}
		out.SetDecimal(i, x)
	}
	return nil
}

func bindArithmetic(op string) binder {
	return func(args []*Expr) (vector.Type, error) {
		common, err := CommonType(args[0].Type, args[1].Type)
		switch {
		case err != nil:
			return common, err
		case common.Kind == vector.KindDecimal:
			return decimalResult(op, operandType(args[0]), operandType(args[1])), nil
		case common.IsInteger() && op != "/":
			return takes(common, common, common)(args)
		}
		return takes(vector.Double, vector.Double, vector.Double)(args)
	}
}

// operandType is the decimal type of an exact operand. A constant integer has just the digits that it needs.
func operandType(e *Expr) vector.Type {
	if e.IsConstant() && e.Type.IsInteger() {
		digits := 1
		for !e.Value.DecimalAt(0).Fits(digits) {
			digits++
		}
		return vector.Decimal(digits, 0)
	}
	return asDecimal(e.Type)
}

// decimalResult is Spark's result type. Past 38 digits it gives up digits after the point, but keeps six.
func decimalResult(op string, a, b vector.Type) vector.Type {
	aWhole, bWhole := a.Precision-a.Scale, b.Precision-b.Scale
	whole, scale := max(aWhole, bWhole)+1, max(a.Scale, b.Scale)
	switch op {
	case "*":
		whole, scale = aWhole+bWhole+1, a.Scale+b.Scale
	case "/":
		whole, scale = aWhole+b.Scale, max(6, a.Scale+b.Precision+1)
	case "%":
		whole = min(aWhole, bWhole)
	}
	if whole+scale <= vector.MaxPrecision {
		return vector.Decimal(max(1, whole+scale), scale)
	}
	return vector.Decimal(vector.MaxPrecision, max(vector.MaxPrecision-whole, min(scale, 6)))
}

// Quotient divides two exact numbers and rounds the result to the decimal type t.
func Quotient(a, b *Expr, t vector.Type) *Expr { return &Expr{Op: "/", Type: t, Args: []*Expr{a, b}} }

func arithmetic(call *Expr) Kernel {
	if call.Type.Kind != vector.KindDouble {
		return newExactOperation(call).run
	}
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
			return divideFloats(out, xs, ys, call.Op == "%")
		}
		return nil
	}
}

func divideFloats(out *vector.Vector, xs, ys []float64, remainder bool) error {
	for i, x := range xs {
		switch {
		case ys[i] == 0 && !out.IsNull(i):
			return errDivideByZero
		case remainder:
			out.Floats[i] = math.Mod(x, ys[i])
		default:
			out.Floats[i] = x / ys[i]
		}
	}
	return nil
}
