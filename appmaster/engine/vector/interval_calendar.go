package vector

import (
	"bytes"
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// CalendarInterval is a value of the type Calendar. Its parts are apart, as a month has no fixed number of days, nor a
// day of hours. A vector holds it as 16 bytes, so what only moves values takes it for a binary.
type CalendarInterval struct {
	Months, Days int32
	Micros       int64
}

// CalendarAt is row i of a vector of calendar intervals.
func (v *Vector) CalendarAt(i int) CalendarInterval {
	data, order := v.BytesAt(i), binary.LittleEndian
	return CalendarInterval{int32(order.Uint32(data)), int32(order.Uint32(data[4:])), int64(order.Uint64(data[8:]))}
}

// SetCalendar sets row i.
func (v *Vector) SetCalendar(i int, x CalendarInterval) {
	start, order := len(v.Bytes), binary.LittleEndian
	v.Bytes = order.AppendUint64(order.AppendUint32(order.AppendUint32(v.Bytes, uint32(x.Months)), uint32(x.Days)), uint64(x.Micros))
	v.Spans[i] = Span{uint32(start), uint32(len(v.Bytes))}
}

// AppendCalendar adds a row.
func (v *Vector) AppendCalendar(x CalendarInterval) {
	v.EndValue(len(v.Bytes))
	v.SetCalendar(len(v.Spans)-1, x)
}

// Plus adds n times y. ok is false if a part overflows, and wraps around.
func (x CalendarInterval) Plus(n int64, y CalendarInterval) (sum CalendarInterval, ok bool) {
	ok = true
	part := func(a, b int64, unusedBits int) int64 {
		product, _ := Int128Of(n).Mul(Int128Of(b))
		total, _ := product.Add(Int128Of(a))
		low := int64(total.Lo)
		ok = ok && total.IsInt64() && low<<unusedBits>>unusedBits == low
		return low
	}
	sum = CalendarInterval{int32(part(int64(x.Months), int64(y.Months), 32)), int32(part(int64(x.Days), int64(y.Days), 32)), part(x.Micros, y.Micros, 0)}
	return sum, ok
}

// CalendarUnits has the size of each unit that a calendar interval may be written in.
var CalendarUnits = map[string]CalendarInterval{
	"year": {Months: 12}, "month": {Months: 1}, "week": {Days: 7}, "day": {Days: 1}, "hour": {Micros: 3600e6}, "minute": {Micros: 60e6},
	"second": {Micros: 1e6}, "millisecond": {Micros: 1e3}, "microsecond": {Micros: 1},
}

var calendarPart = regexp.MustCompile(`^([-+]?)\s*(\d*)(\.\d{0,9})?\s+([a-z]+?)s?(?:\s+|$)`)

// ParseCalendar reads counts with their units, as in "interval 1 year -2 days 3.5 seconds". The first word may be left out.
func ParseCalendar(text []byte) (x CalendarInterval, ok bool) {
	text = bytes.ToLower(TrimBlanks(text))
	if rest, ok := bytes.CutPrefix(text, []byte("interval")); ok && len(TrimBlanks(rest)) < len(rest) {
		text = TrimBlanks(rest)
	}
	for len(text) > 0 {
		match := calendarPart.FindSubmatch(text)
		if match == nil || len(match[2]) == 0 && len(match[3]) < 2-len(match[1]) {
			return x, false
		}
		sign, unit := int64(1-2*Bit(string(match[1]) == "-")), string(match[4])
		count, err := strconv.ParseInt("0"+string(match[2]), 10, 64)
		if size, known := CalendarUnits[unit]; err != nil || !known || len(match[3]) > 0 && unit != "second" {
			return x, false
		} else if x, ok = x.Plus(sign*count, size); !ok {
			return x, false
		}
		fraction := timeText{rest: match[3]}
		if x, ok = x.Plus(sign, CalendarInterval{Micros: int64(fraction.fraction(0, math.MaxInt))}); !ok {
			return x, false
		}
		text = text[len(match[0]):]
	}
	return x, ok
}

// String reads like "1 years 2 days 3.5 seconds".
func (x CalendarInterval) String() string {
	var parts []string
	for unit, count := range []int64{int64(x.Months / 12), int64(x.Months % 12), int64(x.Days), x.Micros / 3600e6, x.Micros / 60e6 % 60} {
		if count != 0 {
			parts = append(parts, strconv.FormatInt(count, 10)+" "+Unit(unit).String()+"s")
		}
	}
	if micros := x.Micros % 60e6; micros != 0 || parts == nil {
		seconds := bytes.TrimRight(appendDecimal(nil, Int128Of(micros), 6), "0")
		parts = append(parts, strings.TrimSuffix(string(seconds), ".")+" seconds")
	}
	return strings.Join(parts, " ")
}
