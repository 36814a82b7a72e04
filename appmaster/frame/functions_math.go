package frame

// operand takes a string as a column's name, and anything else as a Column or a constant.
func operand(x any) Column {
	if name, ok := x.(string); ok {
		return Col(name)
	}
	return Lit(x)
}

// Abs is the absolute value.
func Abs(c any) Column { return call("abs", col(c)) }

// Round rounds to that many places after the point, or if negative before it. Halves go away from zero.
func Round(c any, places int) Column { return call("round", col(c), Lit(places)) }

// Floor is the greatest whole number that is no greater.
func Floor(c any) Column { return call("floor", col(c)) }

// Ceil is the least whole number that is no less.
func Ceil(c any) Column { return call("ceil", col(c)) }

// Sqrt is the square root, or NaN for a negative number.
func Sqrt(c any) Column { return call("sqrt", col(c)) }

// Exp is e to the power of a number.
func Exp(c any) Column { return call("exp", col(c)) }

// Log is the natural logarithm, or null unless the number is positive.
func Log(c any) Column { return call("ln", col(c)) }

// Log2 is [Log] in base 2.
func Log2(c any) Column { return call("log2", col(c)) }

// Log10 is [Log] in base 10.
func Log10(c any) Column { return call("log10", col(c)) }

// Pow raises base to a power. Each is a number, a Column or a column's name.
func Pow(base, exponent any) Column { return call("pow", operand(base), operand(exponent)) }

// Sin is the sine of an angle in radians.
func Sin(c any) Column { return call("sin", col(c)) }

// Cos is the cosine of an angle in radians.
func Cos(c any) Column { return call("cos", col(c)) }

// Tan is the tangent of an angle in radians.
func Tan(c any) Column { return call("tan", col(c)) }

// IsNaN reports whether a double is NaN. A null isn't.
func IsNaN(c any) Column { return call("isnan", col(c)) }

// Least is the least of the values that aren't null.
func Least(cs ...any) Column { return callOn("least", nil, cs) }

// Greatest is the greatest of the values that aren't null.
func Greatest(cs ...any) Column { return callOn("greatest", nil, cs) }

// NullIf is null where the column equals value, and otherwise the column.
func NullIf(c, value any) Column { return When(col(c).Eq(value), nil).Otherwise(col(c)) }
