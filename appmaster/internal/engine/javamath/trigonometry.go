package javamath

import (
	"math"
	"math/big"
	"sync"
)

// steps is how many angles around the circle have their sines in a table.
const steps = 256

// exactBits is enough to find the remainder of the largest double.
const exactBits = 1200

type circle struct {
	step  *big.Float // the angle from one entry to the next
	parts [3]float64 // of step
	sines [steps]pair
}

func exact(x float64) *big.Float { return big.NewFloat(x).SetPrec(exactBits) }

// takeDouble subtracts from x the double nearest to it.
func takeDouble(x *big.Float) float64 {
	nearest, _ := x.Float64()
	x.Sub(x, big.NewFloat(nearest))
	return nearest
}

var table = sync.OnceValue(func() *circle {
	// Two pi is 4(1 + 1/3 + (1·2)/(3·5) + ...).
	c := &circle{step: exact(0)}
	for term, n := exact(4.0/steps), 1.0; n <= exactBits; n++ {
		c.step.Add(c.step, term)
		term.Quo(term.Mul(term, big.NewFloat(n)), big.NewFloat(2*n+1))
	}
	rest := exact(0).Set(c.step)
	c.parts = [3]float64{takeDouble(rest), takeDouble(rest), takeDouble(rest)}
	for k := 1; k <= steps/4; k++ {
		angle, sine := new(big.Float).SetPrec(128).Mul(c.step, big.NewFloat(float64(k))), new(big.Float).SetPrec(128)
		for term, n := new(big.Float).Set(angle), 2.0; n < 40; n += 2 {
			sine.Add(sine, term)
			term.Quo(term.Mul(term.Mul(term, angle), angle), big.NewFloat(-n*(n+1)))
		}
		p := pair{takeDouble(sine), takeDouble(sine)}
		c.sines[k], c.sines[steps/2-k], c.sines[steps/2+k], c.sines[steps-k] = p, p, p.negated(), p.negated()
	}
	return c
})

// reduce writes a finite x as k steps and a small rest.
func (c *circle) reduce(x float64) (k int, rest pair) {
	if math.Abs(x) > 0x1p40 {
		turns := exact(x)
		whole, _ := turns.Add(turns.Quo(turns, c.step), big.NewFloat(math.Copysign(0.5, x))).Int(nil)
		left := turns.Sub(exact(x), turns.Mul(turns.SetInt(whole), c.step))
		return int(whole.Mod(whole, big.NewInt(steps)).Int64()), pair{takeDouble(left), takeDouble(left)}
	}
	n := math.RoundToEven(x * (steps / (2 * math.Pi)))
	first, second := product(n, c.parts[0]), product(n, c.parts[1])
	a := sum(x-first.hi, -first.lo)
	b := sum(a.hi, -second.hi)
	return int(n), sum(b.hi, a.lo+b.lo-second.lo-n*c.parts[2])
}

// sine is that of k steps and r.
func (c *circle) sine(k int, r pair) pair {
	sin, cos, z := c.sines[k&(steps-1)], c.sines[(k+steps/4)&(steps-1)], r.hi*r.hi
	sinRest := r.lo + r.hi*z*(-1.0/6+z*(1.0/120+z*(-1.0/5040)))           // sin r - r.hi
	cosRest := z*(-0.5+z*(1.0/24+z*(-1.0/720+z*(1.0/40320)))) - r.hi*r.lo // cos r - 1
	main := product(cos.hi, r.hi)
	total := sum(sin.hi, main.hi)
	return sum(total.hi, total.lo+main.lo+sin.lo+cos.lo*r.hi+cos.hi*sinRest+sin.hi*cosRest)
}

// Sin is the sine.
func Sin(x float64) float64 {
	if !isOrdinary(math.Abs(x)) {
		return math.Sin(x)
	}
	c := table()
	return c.sine(c.reduce(x)).hi
}

// Cos is the cosine.
func Cos(x float64) float64 {
	if !isOrdinary(math.Abs(x)) {
		return math.Cos(x)
	}
	c := table()
	k, rest := c.reduce(x)
	return c.sine(k+steps/4, rest).hi
}

// Tan is the tangent.
func Tan(x float64) float64 {
	if !isOrdinary(math.Abs(x)) {
		return math.Tan(x)
	}
	c := table()
	k, rest := c.reduce(x)
	return c.sine(k, rest).over(c.sine(k+steps/4, rest))
}

// angle is that of the vector (x, y): package math's, turned by what is left between the two.
func angle(y, x pair) float64 {
	guess := math.Atan2(y.hi, x.hi)
	if size := math.Abs(x.hi) + math.Abs(y.hi); !(size > 0x1p-450 && size < 0x1p450 && math.Abs(guess) > 0x1p-450) {
		return guess
	}
	c := table()
	k, rest := c.reduce(guess)
	sin, cos := c.sine(k, rest), c.sine(k+steps/4, rest)
	return guess + y.times(cos).plus(x.times(sin).negated()).hi/(x.hi*cos.hi+y.hi*sin.hi)
}

// otherSide is the root of 1 - x².
func otherSide(x float64) pair {
	square := sum(1, -x).times(sum(1, x))
	root := math.Sqrt(square.hi)
	if root == 0 {
		return pair{}
	}
	return pair{root, square.plus(product(root, -root)).hi / (2 * root)}
}

// Atan2 is the angle of the vector (x, y).
func Atan2(y, x float64) float64 { return angle(pair{hi: y}, pair{hi: x}) }

// Atan is the inverse tangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// Asin is the inverse sine.
func Asin(x float64) float64 { return angle(pair{hi: x}, otherSide(x)) }

// Acos is the inverse cosine.
func Acos(x float64) float64 { return angle(otherSide(x), pair{hi: x}) }
