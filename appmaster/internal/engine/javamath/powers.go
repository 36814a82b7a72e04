package javamath

import (
	"math"
	"math/big"
	"sync"
)

const rootBits = 7

// roots has the powers of the 2^rootBits-th root of two.
var roots = sync.OnceValue(func() *[1 << rootBits]pair {
	powers := new([1 << rootBits]pair)
	root := big.NewFloat(2).SetPrec(160)
	for range rootBits {
		root.Sqrt(root)
	}
	power := big.NewFloat(1).SetPrec(160)
	for i := range powers {
		rest := new(big.Float).Set(power)
		powers[i] = pair{takeDouble(rest), takeDouble(rest)}
		power.Mul(power, root)
	}
	return powers
})

// The compiler's constants are exact, so lo is what the hi before it lacks.
const ln2Hi = 0x1.62e42fefa39efp-1

var ln2 = pair{ln2Hi, math.Ln2 - ln2Hi}

// exp returns e to the power x as a fraction near 1, and a power of two.
func exp(x pair) (fraction pair, power int) {
	n := math.RoundToEven(x.hi * (1 << rootBits / math.Ln2))
	whole := ln2.times(pair{hi: n / (1 << rootBits)})
	r := sum(x.hi-whole.hi, x.lo-whole.lo)
	higher := r.lo + r.hi*r.lo + r.hi*r.hi*(1.0/2+r.hi*(1.0/6+r.hi*(1.0/24+r.hi*(1.0/120+r.hi*(1.0/720+r.hi*(1.0/5040))))))
	series := sum(1, r.hi)
	return roots()[int(n)&(1<<rootBits-1)].times(sum(series.hi, series.lo+higher)), int(n) >> rootBits
}

func roundedExp(x pair) float64 {
	if !(math.Abs(x.hi) < 750) {
		return math.Exp(x.hi)
	}
	fraction, power := exp(x)
	return math.Ldexp(fraction.hi, power)
}

// Log is the natural logarithm. Package math's is Java's, except below the least normal double.
func Log(x float64) float64 {
	if x > 0 && x < 0x1p-1022 {
		return math.Log(x*0x1p60) - 60*math.Ln2
	}
	return math.Log(x)
}

// log mends Log with one of Newton's steps.
func log(x float64) pair {
	guess := Log(x)
	fraction, power := exp(pair{hi: guess})
	return sum(guess, (math.Ldexp(x, -power)-fraction.hi-fraction.lo)/fraction.hi)
}

// Pow is x to the power y.
func Pow(x, y float64) float64 {
	switch size := math.Abs(x); {
	case y == 2:
		return x * x
	case size == 1 && !isOrdinary(math.Abs(y)) && y != 0: // where Go has 1
		return math.NaN()
	case size == 1 || !isOrdinary(size) || !isOrdinary(math.Abs(y)) || math.Abs(y) == 1 || math.Abs(y) > 0x1p900 || y == 0.5 || x < 0 && y != math.Trunc(y):
		return math.Pow(x, y)
	case x < 0 && math.Mod(y, 2) != 0:
		return -Pow(size, y)
	default:
		return roundedExp(log(size).times(pair{hi: y}))
	}
}

// Cbrt is the cube root.
func Cbrt(x float64) float64 {
	guess := math.Cbrt(x)
	if size := math.Abs(x); !(size > 0x1p-900 && size < 0x1p900) {
		return guess
	}
	cube := product(guess, guess).times(pair{hi: guess})
	return guess - (cube.hi-x+cube.lo)/(3*guess*guess)
}

// Hypot is the length of the vector (x, y).
func Hypot(x, y float64) float64 {
	guess := math.Hypot(x, y)
	if !(guess > 0x1p-450 && guess < 0x1p450) {
		return guess
	}
	excess := product(x, x).plus(product(y, y)).plus(product(guess, -guess))
	return guess + excess.hi/(2*guess)
}
