package format

import (
	"bytes"
	"math"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// numeral is a number as it is written, such as -12.50e3.
type numeral struct {
	text               []byte
	whole, fraction    []byte
	digits             uint64 // of both, if there are few enough
	exponent           int
	point, hasExponent bool
	signedExponent     bool
}

func endOfDigits(text []byte, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

func (n *numeral) takeDigits(text []byte) (digits, rest []byte) {
	at, x := 0, n.digits
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		x = x*10 + uint64(text[at]-'0')
	}
	n.digits = x
	return text[:at], text[at:]
}

// scan reports whether a text is a numeral.
func (n *numeral) scan(text []byte) bool {
	if n.text = text; len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	if n.whole, text = n.takeDigits(text); len(text) > 0 && text[0] == '.' {
		n.point = true
		n.fraction, text = n.takeDigits(text[1:])
	}
	if len(text) > 1 && text[0]|0x20 == 'e' {
		const beyondAny = 1 << 20
		exponent, ok := vector.ParseInt(text[1:])
		if !ok {
			return false
		}
		n.exponent, n.hasExponent, n.signedExponent, text = int(max(-beyondAny, min(exponent, beyondAny))), true, text[1] < '0', nil
	}
	return len(text) == 0 && len(n.whole)+len(n.fraction) > 0
}

// isCode reports whether the spelling says more than the number: 01220, +4930123, or 2310009E13, which no program
// would write for a quantity.
func (n *numeral) isCode() bool {
	return n.text[0] == '+' || len(n.whole) > 1 && n.whole[0] == '0' ||
		n.hasExponent && !n.point && !n.signedExponent && len(n.whole) > 1
}

func (n *numeral) mayBeThousands() bool {
	return len(n.fraction) == 3 && len(n.whole) >= 1 && len(n.whole) <= 3 && n.whole[0] != '0' && !n.hasExponent
}

// size returns the digits that a decimal needs before its point and after it.
func (n *numeral) size() (whole, scale int) {
	significant := n.whole
	for len(significant) > 0 && significant[0] == '0' {
		significant = significant[1:]
	}
	return max(len(significant)+n.exponent, 0), max(len(n.fraction)-n.exponent, 0)
}

// fitsDouble reports whether the nearest double, written with as many digits, is the same number.
func (n *numeral) fitsDouble() bool {
	const alwaysKept, exactPowers = 15, 22
	count, places := len(n.whole)+len(n.fraction), len(n.fraction)-n.exponent
	if count <= alwaysKept && n.exponent > -290 && n.exponent < 290 {
		return true
	}
	// Files of computed doubles have little else, so this avoids parsing and printing each. Leading zeros add no digits.
	if count > 18 && len(n.whole) == 1 && n.whole[0] == '0' {
		count = len(bytes.TrimLeft(n.fraction, "0"))
	}
	if count <= 18 && places >= 0 && places <= exactPowers {
		high, power := float64(int64(n.digits)), math.Pow10(places)
		low := float64(int64(n.digits) - int64(high))
		x := high / power
		x -= (math.FMA(x, power, -high) - low) / power
		if math.Abs(math.FMA(x, power, -high)-low) < 0.5 {
			return true
		}
	}
	return n.printsAlike()
}

func (n *numeral) printsAlike() bool {
	var buffers [2][48]byte
	written := bytes.Trim(append(append(buffers[0][:0], n.whole...), n.fraction...), "0")
	x, ok := vector.ParseFloat(n.text)
	for _, precision := range [...]int{len(written) - 1, -1} {
		printed, _, _ := bytes.Cut(strconv.AppendFloat(buffers[1][:0], math.Abs(x), 'e', precision, 64), []byte("e"))
		if len(printed) > 1 {
			printed = append(printed[:1], printed[2:]...)
		}
		if ok && bytes.Equal(bytes.TrimRight(printed, "0"), written) {
			return true
		}
	}
	return false
}
