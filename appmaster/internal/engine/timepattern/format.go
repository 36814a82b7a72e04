package timepattern

import (
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Formatter writes the values of one type.
type Formatter struct {
	steps   []step
	layout  *layout
	isDate  bool
	zone    *time.Location
	offsets *vector.Offsets
	names   [4]string // of the zone; see zoneNames.printed
}

// NewFormatter compiles a pattern for a date, a timestamp_ntz, or a timestamp that is shown in a zone (nil is UTC). A field
// that the type lacks is an error, unless it is in an optional section, which is then left out.
func NewFormatter(pattern string, t vector.Type, zone *time.Location) (*Formatter, error) {
	steps, err := compile(pattern, false)
	if err != nil {
		return nil, err
	}
	f, lacking := &Formatter{isDate: t.Kind == vector.KindDate, zone: time.UTC}, offset
	if f.isDate {
		lacking = halfOfDay
	} else if t.Kind == vector.KindTimestamp {
		if lacking = fields; zone != nil {
			f.zone = zone
		}
	}
	var ok bool
	if f.steps, ok = flatten(steps, lacking); !ok {
		return nil, fmt.Errorf("the date pattern %.100q has a field that a %v lacks; take it out", pattern, t)
	}
	f.layout, f.offsets = layoutOf(f.steps), vector.OffsetsOf(f.zone)
	if slices.ContainsFunc(f.steps, func(s step) bool { return s.field == zoneName }) {
		f.names, err = namesOf(f.zone)
	}
	return f, err
}

// flatten opens up the optional sections, and drops those that have a field from lacking on. ok is false if steps has one.
func flatten(steps []step, lacking field) (flat []step, ok bool) {
	for _, s := range steps {
		if s.field >= lacking {
			return nil, false
		} else if s.field != optional {
			flat = append(flat, s)
		} else if inside, ok := flatten(s.inside, lacking); ok {
			flat = append(flat, inside...)
		}
	}
	return flat, true
}

// Append appends a value, which is as a vector of the formatter's type holds it.
func (f *Formatter) Append(dst []byte, value int64) []byte {
	days, micros := value, int64(0)
	if !f.isDate {
		days, micros = f.offsets.Split(value)
	}
	y, m, d := vector.SplitDate(days)
	if f.layout != nil && uint64(y) <= 9999 {
		return f.layout.append(dst, y, m, d, micros)
	}
	seconds := micros / 1e6
	for i := range f.steps {
		var x int64
		s := &f.steps[i]
		switch s.field {
		case literal:
			if len(s.text) == 1 {
				dst = append(dst, s.text[0])
			} else {
				dst = append(dst, s.text...)
			}
			continue
		case era:
			x = int64(vector.Bit(y > 0))
		case year, yearOfEra:
			if x = y; s.field == yearOfEra && y <= 0 {
				x = 1 - y
			}
			if s.count == 2 {
				x = max(x, -x) % 100
			}
		case quarter:
			x = (m + 2) / 3
		case month:
			x = m
		case dayOfYear:
			x = days - vector.JoinDate(y, 1, 0)
		case dayOfMonth:
			x = d
		case weekday:
			x = vector.Weekday(days)
		case alignedWeekday:
			x = (d-1)%7 + 1
		case julianDay:
			x = days + 40587 // the modified one, which starts in 1858
		case halfOfDay:
			x = seconds / (12 * 3600)
		case hour:
			x = seconds / 3600
		case clockHour:
			x = (seconds/3600+23)%24 + 1
		case hourOfHalf:
			x = seconds / 3600 % 12
		case clockHourOfHalf:
			x = (seconds/3600+11)%12 + 1
		case minute:
			x = seconds / 60 % 60
		case second:
			x = seconds % 60
		case nano:
			x = micros % 1e6 * 1000 / powersOfTen[9-s.count]
		default:
			dst = f.appendZone(dst, s, value)
			continue
		}
		dst = s.appendValue(dst, x)
	}
	return dst
}

func (s *step) appendValue(dst []byte, x int64) []byte {
	switch {
	case s.names != nil:
		return append(dst, s.names[x]...)
	case x < 0:
		dst, x = append(dst, '-'), -x
	case s.signs == ifTooWide && x >= powersOfTen[s.least]:
		dst = append(dst, '+')
	}
	return vector.AppendPadded(dst, x, s.least)
}

func (f *Formatter) appendZone(dst []byte, s *step, instant int64) []byte {
	seconds := f.offsets.At(instant) / 1e6
	switch s.field {
	case zoneID:
		return append(dst, f.zone.String()...)
	case zoneName:
		return append(dst, f.names[s.count/4*2+vector.Bit(isSummer(instant, f.zone))]...)
	case localizedOffset:
		if dst = append(dst, "GMT"...); seconds == 0 {
			return dst
		}
		return appendOffset(dst, seconds, 1+s.count/4, s.count == 4 || seconds%3600 != 0, true)
	default:
		if s.count < 4 {
			seconds -= seconds % 60
		}
		if seconds == 0 {
			return append(dst, s.text...)
		}
		return appendOffset(dst, seconds, 2, s.count > 1 || seconds%3600 != 0, s.hasColons())
	}
}

func appendOffset(dst []byte, seconds int64, hourDigits int, withMinutes, colons bool) []byte {
	dst, seconds = append(dst, "+-"[vector.Bit(seconds < 0)]), max(seconds, -seconds)
	colon := ":"[:vector.Bit(colons)]
	if dst = vector.AppendPadded(dst, seconds/3600, hourDigits); withMinutes {
		dst = vector.AppendPadded(append(dst, colon...), seconds/60%60, 2)
	}
	if seconds%60 != 0 {
		dst = vector.AppendPadded(append(dst, colon...), seconds%60, 2)
	}
	return dst
}
