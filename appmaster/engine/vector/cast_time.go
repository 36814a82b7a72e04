package vector

import (
	"bytes"
	"math"
	"time"
)

// A cast takes more spellings than a file's reader does: to a reader, 2024 is a number and 2024-03 is text.

// TrimBlanks cuts off spaces and control characters.
func TrimBlanks(text []byte) []byte {
	isBlank := func(c byte) bool { return c <= ' ' || c == 0x7f }
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// CastDate reads a date as Spark's cast does. The day, or the month and day, may be left out. After a whole date,
// whatever follows a space or a T is ignored.
func CastDate(text []byte) (days int64, ok bool) {
	t := timeText{rest: TrimBlanks(text)}
	days = t.partialDate(7)
	return days, !t.bad && (len(t.rest) == 0 || t.skip(' ') || t.skip('T'))
}

func (t *timeText) partialDate(yearDigits int) (days int64) {
	sign := 1
	if !t.skip('+') && t.skip('-') {
		sign = -1
	}
	year, month, day, whole := sign*t.number(4, yearDigits, math.MaxInt), 1, 1, false
	if t.skip('-') {
		month = t.number(1, 2, 12)
		if whole = t.skip('-'); whole {
			day = t.number(1, 2, 31)
		}
	}
	days, exists := DateOf(int64(year), int64(month), int64(day))
	t.bad = t.bad || !exists || !whole && len(t.rest) > 0
	return days
}

// TimestampReader reads timestamps as Spark's cast does: one may end after any field, and a zone may follow the seconds.
// It is for one goroutine.
type TimestampReader struct {
	Zone  *time.Location      // of a text that names none; nil is UTC
	zones map[string]*Offsets // by name, and nil for one that is none
}

// Timestamp reads an instant. A time of day alone is today's.
func (r *TimestampReader) Timestamp(text []byte) (instant int64, ok bool) {
	days, micros, zone, dated, ok := r.read(text)
	if !ok {
		return 0, false
	} else if zone == nil {
		zone = OffsetsOf(r.Zone)
	}
	if !dated {
		days, _ = zone.Split(time.Now().UnixMicro())
	}
	return zone.Join(days, micros)
}

// Clock reads a timestamp_ntz. zoned says whether the text names a zone, which is ignored.
func (r *TimestampReader) Clock(text []byte) (clock int64, zoned, ok bool) {
	days, micros, zone, dated, ok := r.read(text)
	clock, fits := JoinClock(days, micros)
	return clock, zone != nil, ok && dated && fits
}

func (r *TimestampReader) read(text []byte) (days, micros int64, zone *Offsets, dated, ok bool) {
	t := timeText{rest: TrimBlanks(text)}
	timeFirst := len(t.rest) > 2 && (t.rest[1] == ':' || t.rest[2] == ':')
	if dated = !(len(text) > 0 && text[0] == 'T' && t.skip('T')) && !timeFirst; dated {
		if days = t.partialDate(6); !t.skip(' ') && !t.skip('T') {
			return days, 0, nil, true, !t.bad && len(t.rest) == 0
		}
	}
	micros = 3600e6 * int64(t.number(1, 2, 23))
	if t.skip(':') {
		micros += 60e6 * int64(t.number(1, 2, 59))
		if t.skip(':') {
			micros += 1e6*int64(t.number(1, 2, 59)) + int64(t.fraction(0, math.MaxInt))
			if len(t.rest) > 0 && !t.bad {
				zone = r.zone(TrimBlanks(t.rest))
			}
		}
	}
	return days, micros, zone, dated, !t.bad && (len(t.rest) == 0 || zone != nil)
}

func (r *TimestampReader) zone(name []byte) *Offsets {
	const mostZones = 1000
	offsets, known := r.zones[string(name)]
	if known {
		return offsets
	} else if r.zones == nil || len(r.zones) == mostZones {
		r.zones = map[string]*Offsets{}
	}
	if zone, err := LoadZone(string(name)); err == nil {
		offsets = OffsetsOf(zone)
	}
	r.zones[string(name)] = offsets
	return offsets
}

// SpecialTime reads epoch, now, today, yesterday or tomorrow as a date or a timestamp of type t. Spark takes these only
// in constants. All but now may be followed by a zone, which is ignored.
func SpecialTime(text []byte, t Type, zone *time.Location, now time.Time) (value int64, ok bool) {
	text = TrimBlanks(text)
	rest := bytes.TrimLeftFunc(text, func(c rune) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' })
	word := string(bytes.ToLower(text[:len(text)-len(rest)]))
	shift, ok := map[string]int64{"epoch": 0, "now": 0, "today": 0, "yesterday": -1, "tomorrow": 1}[word]
	if ok && len(rest) > 0 {
		_, err := LoadZone(string(bytes.TrimLeft(rest, " \t")))
		ok = err == nil && word != "now"
	}
	days, micros := OffsetsOf(zone).Split(now.UnixMicro())
	switch {
	case !ok || word == "epoch":
		return 0, ok
	case t.Kind == KindDate:
		return days + shift, true
	case word == "now" && t.Kind == KindTimestamp:
		return now.UnixMicro(), true
	case word == "now":
		return JoinClock(days, micros)
	case t.Kind == KindTimestamp:
		return OffsetsOf(zone).Join(days+shift, 0)
	}
	return JoinClock(days+shift, 0)
}
