package javamath

import (
	"math"
	"math/big"
	"sync"
)

// Java doesn't fix the last digit of Math.sin, cos and tan, which Spark calls, and each processor has its own code for them.
// That for x86 nearly always gives the double nearest to the true value, so these aim at that.

// A pair is the exact sum of two doubles, of which lo is the rounding error of hi.
type pair struct{ hi, lo float64 }

func sum(a, b float64) pair {
	s := a + b
	part := s - a
	return pair{s, (a - (s - part)) + (b - part)}
}

func product(a, b float64) pair {
	p := float64(a * b)
	return pair{p, math.FMA(a, b, -p)}
}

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
		c.sines[k], c.sines[steps/2-k], c.sines[steps/2+k], c.sines[steps-k] = p, p, pair{-p.hi, -p.lo}, pair{-p.hi, -p.lo}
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
	sin, cos := c.sine(k, rest), c.sine(k+steps/4, rest)
	q := sin.hi / cos.hi
	return q + (math.FMA(-q, cos.hi, sin.hi)+sin.lo-q*cos.lo)/cos.hi
}
