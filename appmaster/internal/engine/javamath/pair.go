// Package javamath has the functions for which package math is further from Java than the last binary digit, or often
// differs in that. Java's are within one such digit of the true value and usually the double nearest to it, so most of
// these work with pairs of doubles and aim at the nearest.
package javamath

import "math"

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

func isOrdinary(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

func (p pair) negated() pair { return pair{-p.hi, -p.lo} }

func (p pair) plus(q pair) pair {
	main := sum(p.hi, q.hi)
	return sum(main.hi, main.lo+p.lo+q.lo)
}

func (p pair) over(q pair) float64 {
	guess := p.hi / q.hi
	return guess + (math.FMA(-guess, q.hi, p.hi)+p.lo-guess*q.lo)/q.hi
}

func (p pair) times(q pair) pair {
	main := product(p.hi, q.hi)
	return sum(main.hi, main.lo+p.hi*q.lo+p.lo*q.hi)
}
