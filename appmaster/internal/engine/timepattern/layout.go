package timepattern

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// layout is the short cut for a pattern in which each digit has its place, such as yyyy-MM-dd HH:mm:ss. It is several
// times quicker than going step by step, which remains for what it can't write or read.
type layout struct {
	template string // with a zero for each digit
	marks    []int  // the places of all else
	// The place of each field, or -1. The year has four digits, the fraction so many, and the others two.
	year, month, day, hour, minute, second, fraction int
	fractionDigits                                   int
}

// layoutOf returns nil if the steps have none.
func layoutOf(steps []step) *layout {
	l := &layout{year: -1, month: -1, day: -1, hour: -1, minute: -1, second: -1, fraction: -1}
	places := map[field]*int{year: &l.year, month: &l.month, dayOfMonth: &l.day, hour: &l.hour, minute: &l.minute, second: &l.second, nano: &l.fraction}
	for i, s := range steps {
		place := places[s.field]
		switch {
		case s.field == literal && !strings.ContainsAny(s.text, "0123456789"):
			for k := range len(s.text) {
				l.marks = append(l.marks, len(l.template)+k)
			}
			l.template += s.text
			continue
		case place == nil || *place >= 0:
			return nil
		case s.field == nano && s.count <= 6 && i > 0 && steps[i-1].field == literal:
			l.fractionDigits = s.count
		case s.field == nano, s.count != 2+2*vector.Bit(s.field == year), s.field == year && i > 0 && steps[i-1].field != literal:
			return nil
		}
		*place, l.template = len(l.template), l.template+strings.Repeat("0", s.count)
	}
	return l
}

// append takes a year from 0 to 9999.
func (l *layout) append(dst []byte, y, m, d, micros int64) []byte {
	start, seconds := len(dst), uint32(micros/1e6)
	dst = append(dst, l.template...)
	text := dst[start:]
	put := func(at int, x uint32) {
		if at >= 0 {
			text[at], text[at+1] = byte('0'+x/10), byte('0'+x%10)
		}
	}
	if l.year >= 0 {
		put(l.year, uint32(y)/100)
		put(l.year+2, uint32(y)%100)
	}
	put(l.month, uint32(m))
	put(l.day, uint32(d))
	put(l.hour, seconds/3600)
	put(l.minute, seconds/60%60)
	put(l.second, seconds%60)
	for k, rest := 0, uint32(micros%1e6); k < l.fractionDigits; k, rest = k+1, rest%1e5*10 {
		text[l.fraction+k] = byte('0' + rest/1e5)
	}
	return dst
}

// read may fail on a text that fits the pattern all the same.
func (l *layout) read(text []byte) (days, micros int64, ok bool) {
	if l == nil || len(text) != len(l.template) {
		return 0, 0, false
	}
	var wrong byte // not zero after a byte that doesn't fit
	for _, at := range l.marks {
		wrong |= text[at] ^ l.template[at]
	}
	digit := func(at int) int64 {
		wrong |= byte(vector.Bit(text[at]-'0' > 9))
		return int64(text[at] - '0')
	}
	pair := func(at int, otherwise int64) int64 {
		if at < 0 {
			return otherwise
		}
		return 10*digit(at) + digit(at+1)
	}
	y, h, m, s := int64(1970), pair(l.hour, 0), pair(l.minute, 0), pair(l.second, 0)
	if l.year >= 0 {
		y = 100*pair(l.year, 0) + pair(l.year+2, 0)
	}
	for k := range l.fractionDigits {
		micros += digit(l.fraction+k) * powersOfTen[5-k]
	}
	days, ok = vector.DateOf(y, pair(l.month, 1), pair(l.day, 1))
	return days, (h*3600+m*60+s)*1e6 + micros, ok && wrong == 0 && h < 24 && m < 60 && s < 60
}
