package govalue

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Decimal is an exact number of up to 38 digits. The zero value is 0.
type Decimal struct {
	unscaled vector.Int128
	scale    int
}

// ParseDecimal reads a number such as -12.50, and keeps its digits after the point.
func ParseDecimal(text string) (Decimal, error) {
	_, fraction, _ := strings.Cut(text, ".")
	if len(fraction) <= vector.MaxPrecision && !strings.ContainsAny(text, "eE") {
		if unscaled, ok := vector.ParseDecimal([]byte(text), len(fraction)); ok && unscaled.Fits(vector.MaxPrecision) {
			return Decimal{unscaled, len(fraction)}, nil
		}
	}
	return Decimal{}, fmt.Errorf("%q is not a decimal; write up to 38 digits, as in -12.50", text)
}

// Vector returns d as the one row of a vector of the smallest type that holds it.
func (d Decimal) Vector() *vector.Vector {
	precision := max(1, d.scale)
	for !d.unscaled.Fits(precision) {
		precision++
	}
	v := vector.New(vector.Decimal(precision, d.scale))
	v.AppendDecimal(d.unscaled)
	return v
}

func (d Decimal) String() string { return string(d.Vector().AppendText(nil, 0)) }

// Rat returns d exactly.
func (d Decimal) Rat() *big.Rat {
	return new(big.Rat).SetFrac(d.unscaled.Big(), vector.Pow10(d.scale).Big())
}

// Float64 returns the nearest float.
func (d Decimal) Float64() float64 {
	x, _ := d.Rat().Float64()
	return x
}
