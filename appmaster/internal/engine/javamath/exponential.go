package javamath

import (
	"math"
	"slices"
)

// Java's standard fixes these functions' formulas, and so their rounding errors, which are not those of the nearest double.
// Each product is converted so that no machine fuses it with the sum that follows.

// cothSeries has the coefficients of r², r⁴ and so on in the best fit to r·coth(r/2) for |r| up to ln(2)/2.
var cothSeries = [...]float64{0x1.555555555553ep-3, -0x1.6c16c16bebd93p-9, 0x1.1566aaf25de2cp-14, -0x1.bbd41c5d26bf1p-20, 0x1.6376972bea4d0p-25}

// These have few enough digits that their whole multiples are exact.
const ln2Short, log10Of2Short = 0x1.62e42feep-1, 0x1.34413509f6p-2

// Exp is e to the power x.
func Exp(x float64) float64 {
	if size := math.Abs(x); size < 0x1p-28 {
		return 1 + x
	} else if !(size < 750) {
		return math.Exp(x)
	}
	halvings := math.Round(x * math.Log2E)
	whole, excess := x-halvings*ln2Short, float64(halvings*(math.Ln2-ln2Short))
	r, series := whole-excess, 0.0
	for _, coefficient := range slices.Backward(cothSeries[:]) {
		series = float64(r * r * (coefficient + series))
	}
	c := r - series
	return math.Ldexp(1-(excess-r*c/(2-c)-whole), int(halvings))
}

// Log10 is the decimal logarithm.
func Log10(x float64) float64 {
	if !isOrdinary(x) {
		return math.Log(x)
	}
	rest, power := math.Frexp(x)
	if x >= 1 {
		rest, power = 2*rest, power-1
	}
	twos := float64(power)
	return float64(twos*(math.Ln2/math.Ln10-log10Of2Short)) + float64(math.Log10E*math.Log(rest)) + twos*log10Of2Short
}

// Past negligible, e to the power -x is lost in e to the power x.
const negligible = 22

// halfExp overflows only if its result does.
func halfExp(x float64) float64 {
	if whole := Exp(x); !math.IsInf(whole, 0) {
		return whole / 2
	}
	root := Exp(x / 2)
	return root / 2 * root
}

// Sinh is the hyperbolic sine.
func Sinh(x float64) float64 {
	size := math.Abs(x)
	switch m := math.Expm1(size); {
	case size < 1:
		return math.Copysign((2*m-m*m/(m+1))/2, x)
	case size < negligible:
		return math.Copysign((m+m/(m+1))/2, x)
	}
	return math.Copysign(halfExp(size), x)
}

// Cosh is the hyperbolic cosine.
func Cosh(x float64) float64 {
	switch size := math.Abs(x); {
	case size < math.Ln2/2:
		m := math.Expm1(size)
		return 1 + m*m/(2*(1+m))
	case size < negligible:
		power := Exp(size)
		return power/2 + 0.5/power
	default:
		return halfExp(size)
	}
}

// Tanh is the hyperbolic tangent.
func Tanh(x float64) float64 {
	size := math.Abs(x)
	if size >= 1 {
		return math.Copysign(1-2/(math.Expm1(2*size)+2), x)
	}
	m := math.Expm1(-2 * size)
	return math.Copysign(m/(m+2), x)
}
