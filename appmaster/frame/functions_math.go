package frame

import "math/rand/v2"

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
func Pow(base, exponent any) Column { return call("pow", col(base), col(exponent)) }

// Sin is the sine of an angle in radians.
func Sin(c any) Column { return call("sin", col(c)) }

// Cos is the cosine of an angle in radians.
func Cos(c any) Column { return call("cos", col(c)) }

// Tan is the tangent of an angle in radians.
func Tan(c any) Column { return call("tan", col(c)) }

// IsNaN reports whether a double is NaN. A null isn't.
func IsNaN(c any) Column { return call("isnan", col(c)) }

// Least is the least of the values that aren't null.
func Least(cs ...any) Column { return call("least", cols(cs)...) }

// Greatest is the greatest of the values that aren't null.
func Greatest(cs ...any) Column { return call("greatest", cols(cs)...) }

// NullIf is null where the column equals value, and otherwise the column.
func NullIf(c, value any) Column { return call("nullif", col(c), Lit(value)) }

// NaNvl is c, or other where c is NaN.
func NaNvl(c, other any) Column { return call("nanvl", col(c), col(other)) }

// Signum is -1.0, 0.0 or 1.0.
func Signum(c any) Column { return call("signum", col(c)) }

// Pmod is the remainder of a / b, which for a positive b is never negative.
func Pmod(a, b any) Column { return call("pmod", col(a), col(b)) }

// Asin is the arc sine, in radians.
func Asin(c any) Column { return call("asin", col(c)) }

// Acos is the arc cosine, in radians.
func Acos(c any) Column { return call("acos", col(c)) }

// Atan is the arc tangent, in radians.
func Atan(c any) Column { return call("atan", col(c)) }

// Atan2 is the angle of the point (x, y), in radians.
func Atan2(y, x any) Column { return call("atan2", col(y), col(x)) }

// Radians converts from degrees.
func Radians(c any) Column { return call("radians", col(c)) }

// Degrees converts from radians.
func Degrees(c any) Column { return call("degrees", col(c)) }

// Rand is a random number from 0 up to 1. For a seed, each partition's rows get the numbers that they get in Spark.
// Without one, a seed is drawn here, so that every action sees the same numbers.
func Rand(seed ...int64) Column { return random("rand", seed) }

// Randn is [Rand] from the standard normal distribution.
func Randn(seed ...int64) Column { return random("randn", seed) }

func random(name string, seed []int64) Column {
	if len(seed) == 0 {
		return call(name, Lit(rand.Int64()))
	}
	return call(name, literals([]any{seed})...)
}

// MonotonicallyIncreasingID is unique, and increases with gaps: the partition's number times 2^33, plus the row's.
func MonotonicallyIncreasingID() Column { return call("monotonically_increasing_id") }

// SparkPartitionID is the number of the row's partition.
func SparkPartitionID() Column { return callAs("SPARK_PARTITION_ID()", "spark_partition_id") }
