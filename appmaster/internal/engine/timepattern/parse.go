package timepattern

import (
	"strings"
	"time"
	"unsafe"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Parser reads texts that fit a pattern from their first byte to their last. What the pattern lacks is as in
// 1970-01-01 00:00:00.
type Parser struct {
	steps  []step
	layout *layout
}

// NewParser compiles a pattern for reading.
func NewParser(pattern string) (*Parser, error) {
	steps, err := compile(pattern, true)
	return &Parser{steps, layoutOf(steps)}, err
}

// Timestamp reads an instant. zone, of which nil is UTC, is for a text that has none of its own.
func (p *Parser) Timestamp(text []byte, zone *time.Location) (instant int64, ok bool) {
	var r reading
	days, micros, ok := r.resolve(p, text)
	switch {
	case !ok:
		return 0, false
	case r.zone != nil:
		zone = r.zone
	case r.has(zoneID):
		return vector.JoinClock(days, micros-r.values[zoneID]*1e6)
	case r.has(offset):
		return vector.JoinClock(days, micros-r.values[offset]*1e6)
	}
	return vector.OffsetsOf(zone).Join(days, micros)
}

// Clock reads a timestamp_ntz. zoned says whether the text has a zone or an offset, which is ignored.
func (p *Parser) Clock(text []byte) (clock int64, zoned, ok bool) {
	var r reading
	days, micros, ok := r.resolve(p, text)
	clock, fits := vector.JoinClock(days, micros)
	return clock, r.zone != nil || r.has(zoneID) || r.has(offset), ok && fits
}

// Date reads a date as days since 1970, whatever the text's time and zone.
func (p *Parser) Date(text []byte) (days int64, ok bool) {
	var r reading
	days, _, ok = r.resolve(p, text)
	return days, ok
}

// reading is what has been read of a text.
type reading struct {
	rest   string
	seen   uint32        // a bit for each field
	values [fields]int64 // that of zoneID is the offset of a zone that is written as one
	zone   *time.Location
}

func (r *reading) has(f field) bool { return r.seen&(1<<f) != 0 }

// set fails if the field already has another value.
func (r *reading) set(f field, x int64) bool {
	ok := !r.has(f) || r.values[f] == x
	r.seen, r.values[f] = r.seen|1<<f, x
	return ok
}

func (r *reading) read(steps []step) (ok bool) {
	for i := range steps {
		switch s := &steps[i]; {
		case s.most > 0:
			ok = r.number(s)
		case s.field == literal:
			ok = r.skip(s.text)
		case s.names != nil:
			ok = r.name(s)
		case s.field == optional:
			if before := *r; !r.read(s.inside) {
				*r = before
			}
			ok = true
		default:
			ok = r.readZone(s)
		}
		if !ok {
			return false
		}
	}
	return true
}

// skip reads a text in any case.
func (r *reading) skip(text string) bool {
	n := len(text)
	ok := n <= len(r.rest) && (n == 1 && r.rest[0] == text[0] || strings.EqualFold(r.rest[:n], text))
	if ok {
		r.rest = r.rest[n:]
	}
	return ok
}

func (r *reading) name(s *step) bool {
	for value, name := range s.names {
		if name != "" && r.skip(name) {
			return r.set(s.field, int64(value))
		}
	}
	return false
}

// sign reads a plus or a minus as 1 or -1, and gives 0 if there is neither.
func (r *reading) sign() int64 {
	if r.rest == "" || r.rest[0] != '+' && r.rest[0] != '-' {
		return 0
	}
	sign := int64(',') - int64(r.rest[0])
	r.rest = r.rest[1:]
	return sign
}

// digits reads from least to most digits, but leaves those reserved if it can. n is 0 if there are too few.
func (r *reading) digits(least, most, reserved int) (x int64, n int) {
	text := r.rest[:min(len(r.rest), most+reserved)]
	for ; n < len(text) && text[n]-'0' <= 9; n++ {
		x = min(x, 1e17)*10 + int64(text[n]-'0') // no field is that large
	}
	if n < least {
		return 0, 0
	} else if reserved > 0 {
		return r.digits(least, max(least, n-reserved), 0)
	}
	r.rest = r.rest[n:]
	return x, n
}

func (r *reading) number(s *step) bool {
	var sign int64
	if s.signs != unsigned {
		sign = r.sign()
	}
	x, n := r.digits(s.least, s.most, s.reserved)
	switch {
	case n == 0, sign < 0 && x == 0, sign >= 0 && (sign > 0) != (s.signs == ifTooWide && n > s.least):
		return false
	case sign < 0:
		x = -x
	case s.field == nano:
		x *= powersOfTen[9-n]
	case s.count == 2 && (s.field == year || s.field == yearOfEra):
		x += 2000
	}
	return r.set(s.field, x)
}

func (r *reading) resolve(p *Parser, text []byte) (days, micros int64, ok bool) {
	if days, micros, ok = p.layout.read(text); ok {
		return days, micros, true
	} else if r.rest = unsafe.String(unsafe.SliceData(text), len(text)); !r.read(p.steps) || r.rest != "" {
		return 0, 0, false
	}
	days, isDate := r.date()
	micros, isTime := r.timeOfDay()
	return days, micros, isDate && isTime && r.within(offset, -vector.MaxOffset, vector.MaxOffset)
}

func (r *reading) within(f field, least, most int64) bool {
	return !r.has(f) || least <= r.values[f] && r.values[f] <= most
}

func (r *reading) or(f field, otherwise int64) int64 {
	if r.has(f) {
		return r.values[f]
	}
	return otherwise
}

func (r *reading) date() (days int64, ok bool) {
	y := r.or(year, 1970)
	if r.has(yearOfEra) && r.has(era) { // without its era, the year is ignored
		if y = r.values[yearOfEra]; r.values[era] == 0 {
			y = 1 - y
		}
	}
	if !r.within(yearOfEra, 1, 999_999_999) {
		return 0, false
	} else if !r.has(dayOfYear) {
		return vector.DateOf(y, r.or(month, 1), r.or(dayOfMonth, 1))
	}
	if days, ok = vector.DateOf(y, 1, 1); !ok || !r.within(dayOfYear, 1, 366) {
		return 0, false
	}
	days += r.values[dayOfYear] - 1
	inYear, m, d := vector.SplitDate(days)
	return days, inYear == y && r.set(month, m) && r.set(dayOfMonth, d)
}

func (r *reading) timeOfDay() (micros int64, ok bool) {
	ok = r.within(minute, 0, 59) && r.within(second, 0, 59)
	if r.seen&(1<<halfOfDay|1<<clockHour|1<<hourOfHalf|1<<clockHourOfHalf) != 0 {
		ok = ok && r.settleHour()
	}
	return (r.values[hour]*3600+r.values[minute]*60+r.values[second])*1e6 + r.values[nano]/1000, ok && r.within(hour, 0, 23)
}

// settleHour works out the hour of the day from the other ways to write it, which must agree.
func (r *reading) settleHour() bool {
	if !r.within(clockHour, 1, 24) || r.has(clockHour) && !r.set(hour, r.values[clockHour]%24) ||
		!r.within(clockHourOfHalf, 1, 12) || r.has(clockHourOfHalf) && !r.set(hourOfHalf, r.values[clockHourOfHalf]%12) {
		return false
	}
	switch {
	case !r.has(hour), r.has(halfOfDay) && r.has(hourOfHalf):
		return r.within(hourOfHalf, 0, 11) && r.set(hour, 12*r.values[halfOfDay]+r.values[hourOfHalf])
	case r.has(second) && !r.has(minute), r.has(nano) && !r.has(second):
		return true // Java compares the fields only of a time that has no gaps
	}
	return r.set(halfOfDay, r.values[hour]/12) && r.set(hourOfHalf, r.values[hour]%12)
}
