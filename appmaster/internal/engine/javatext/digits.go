package javatext

import (
	"bytes"
	"math"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Digits is a finite number in decimal. Setting it again reuses its buffer.
type Digits struct {
	Negative bool
	digits   []byte // with no zero first or last
	point    int    // how many of them are before the point; it may lie outside them
}

// SetFloat takes the digits that Java prints for x.
func (d *Digits) SetFloat(x float64) *Digits {
	var buffer [32]byte
	return d.SetText(vector.AppendDigits(buffer[:0], x, 64))
}

// SetText takes a number as strconv writes one.
func (d *Digits) SetText(text []byte) *Digits {
	text, d.Negative = bytes.CutPrefix(text, []byte("-"))
	text, exponent, _ := bytes.Cut(text, []byte("e"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	d.digits, d.point = append(append(d.digits[:0], whole...), fraction...), len(whole)
	if len(exponent) > 0 {
		power, _ := strconv.Atoi(string(exponent))
		d.point += power
	}
	significant := bytes.TrimLeft(d.digits, "0")
	d.point -= len(d.digits) - len(significant)
	d.keep(copy(d.digits, significant))
	return d
}

// keep cuts the digits after the first n.
func (d *Digits) keep(n int) {
	for n > 0 && d.digits[n-1] == '0' {
		n--
	}
	if d.digits = d.digits[:n]; n == 0 {
		d.point = 0
	}
}

// at is the digit at an index, which may be outside those that are held.
func (d *Digits) at(i int) byte {
	if i < 0 || i >= len(d.digits) {
		return '0'
	}
	return d.digits[i]
}

// Places is the number of digits after the point.
func (d *Digits) Places() int { return max(len(d.digits)-d.point, 0) }

// Whole is the number of digits before the point, which is 0 below 1.
func (d *Digits) Whole() int { return max(d.point, 0) }

// IsZero ignores the sign.
func (d *Digits) IsZero() bool { return len(d.digits) == 0 }

// Round keeps that many places. A half goes away from zero, or with toEven to the even neighbour.
func (d *Digits) Round(places int, toEven bool) *Digits {
	n := d.point + places
	if n >= len(d.digits) {
		return d
	}
	if isHalf := d.at(n) == '5' && n == len(d.digits)-1; d.at(n) < '5' || toEven && isHalf && d.at(n-1)%2 == 0 {
		d.keep(max(n, 0))
		return d
	}
	for n > 0 && d.digits[n-1] == '9' {
		n--
	}
	if d.digits = d.digits[:n]; n == 0 {
		d.digits, d.point = append(d.digits, '1'), d.point+1
	} else {
		d.digits[n-1]++
	}
	return d
}

// Float is the nearest double. A zero has no sign, as in Java's BigDecimal.
func (d *Digits) Float() float64 {
	var buffer [48]byte
	text := append(append(append(buffer[:0], "0."...), d.digits...), 'e')
	x, _ := strconv.ParseFloat(string(strconv.AppendInt(text, int64(d.point), 10)), 64)
	if d.Negative && !d.IsZero() {
		return math.Copysign(x, -1)
	}
	return x
}

// AppendWhole appends at least so many digits before the point, with commas between groups unless their size is 0.
func (d *Digits) AppendWhole(dst []byte, least, group int) []byte {
	for left := max(d.point, least) - 1; left >= 0; left-- {
		if dst = append(dst, d.at(d.point-1-left)); group > 0 && left > 0 && left%group == 0 {
			dst = append(dst, ',')
		}
	}
	return dst
}

// AppendFraction appends just so many digits after the point.
func (d *Digits) AppendFraction(dst []byte, places int) []byte {
	for i := range places {
		dst = append(dst, d.at(d.point+i))
	}
	return dst
}
