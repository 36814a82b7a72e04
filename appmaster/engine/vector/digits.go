package vector

import (
	"math"
	"math/big"
	"strconv"
)

// AppendDigits is strconv.AppendFloat with 'e' and the digits that Java 17 gives a finite x. Those are the fewest that tell
// x from its neighbours, except for large numbers, tiny ones and powers of two, where Java may give more.
func AppendDigits(dst []byte, x float64, bits int) []byte {
	fraction, power := math.Frexp(math.Abs(x))
	precision, leastPower := 53, -1021
	if bits == 32 {
		precision, leastPower = 24, -125
	}
	if x == 0 || fraction != 0.5 && power >= leastPower && power <= precision {
		return strconv.AppendFloat(dst, x, 'e', -1, bits)
	}
	var digits uint64
	if size := math.Abs(x); power >= 1 && power < 64 {
		// A whole number loses only the digits that are all within a quarter of the gap to the next.
		unit := Pow10(int(float64(max(power-precision-2, 0)) * math.Log10(2))).Lo
		digits, power = (uint64(size)+unit/2)/unit*unit, 0
	} else {
		digits, power = generateDigits(size, max(power, leastPower)-precision-1-Bit(fraction == 0.5))
	}
	for ; digits%10 == 0; digits /= 10 {
		power++
	}
	var buffer [20]byte
	text := strconv.AppendUint(buffer[:0], digits, 10)
	dst = append(append(dst, "-"[:Bit(x < 0)]...), text[0])
	dst = append(append(dst, "."[:Bit(len(text) > 1)]...), text[1:]...)
	return strconv.AppendInt(append(dst, 'e'), int64(power+len(text)-1), 10)
}

// generateDigits finds digits, at least two, until digits·10^power is less than 2^marginPower from x.
func generateDigits(x float64, marginPower int) (digits uint64, power int) {
	// All three are whole numbers when scaled alike.
	whole := func(x float64, shift int) *big.Int {
		n, _ := new(big.Float).SetMantExp(big.NewFloat(x), shift-min(marginPower, 0)).Int(nil)
		return n
	}
	rest, margin, unit, ten := whole(x, 0), whole(1, marginPower), whole(1, 0), big.NewInt(10)
	_, binary := math.Frexp(x)
	power = int(math.Ceil(float64(binary) * math.Log10(2)))
	if scale := new(big.Int).Exp(ten, big.NewInt(int64(max(power, -power))), nil); power > 0 {
		unit.Mul(unit, scale)
	} else {
		rest.Mul(rest, scale)
		margin.Mul(margin, scale)
	}
	for digit, above := new(big.Int), new(big.Int); ; power-- {
		digit.QuoRem(rest, unit, rest)
		digits = 10*digits + digit.Uint64()
		low, high := rest.Cmp(margin) < 0, above.Sub(unit, rest).Cmp(margin) < 0
		if side := rest.Cmp(above); (low || high) && digits >= 10 {
			return digits + uint64(Bit(high && (!low || side > 0 || side == 0 && digits%2 == 1))), power
		}
		rest.Mul(rest, ten)
		margin.Mul(margin, ten)
	}
}
