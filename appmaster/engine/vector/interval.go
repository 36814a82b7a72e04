package vector

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode"
)

// Unit is a field of an interval.
type Unit uint8

// The units. Year and Month make year-month intervals, and the others day-time intervals.
const (
	Year Unit = iota
	Month
	Day
	Hour
	Minute
	Second
)

var (
	unitNames = [...]string{"year", "month", "day", "hour", "minute", "second"}
	unitSizes = [...]int64{12, 1, secondsPerDay * 1e6, 3600e6, 60e6, 1e6}
	// unitDigits has the most digits of each unit where it is the first.
	unitDigits = [...]int{18, 18, 9, 10, 12, 13}
	// unitMarks has what is written before each unit that is not the first.
	unitMarks = [...]byte{Month: '-', Hour: ' ', Minute: ':', Second: ':'}
)

func (u Unit) String() string { return unitNames[u] }

// Size is the months or microseconds in one u.
func (u Unit) Size() int64 { return unitSizes[u] }

// Interval is the type of intervals with the units from from down to to, which must be of one family.
func Interval(from, to Unit) Type {
	if from <= Month {
		return Type{Kind: KindYearMonth, From: from, To: to}
	}
	return Type{Kind: KindDayTime, From: from, To: to}
}

// The widest interval of each family.
var (
	YearMonth = Interval(Year, Month)
	DayTime   = Interval(Day, Second)
)

// Widest is the widest interval of t's family.
func (t Type) Widest() Type {
	if t.Kind == KindYearMonth {
		return YearMonth
	}
	return DayTime
}

// Truncate drops what is less than the last unit of an interval. Seconds keep their fraction.
func (t Type) Truncate(x int64) int64 {
	if t.To == Second {
		return x
	}
	return x - x%t.To.Size()
}

func (t Type) units() string {
	if t.From == t.To {
		return t.From.String()
	}
	return t.From.String() + " to " + t.To.String()
}

// appendInterval writes as in INTERVAL '-1 02:03:04.5' DAY TO SECOND.
func appendInterval(dst []byte, x int64, t Type) []byte {
	dst = append(dst, "INTERVAL '"...)
	rest := uint64(x)
	if x < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	for unit := t.From; unit <= t.To; unit++ {
		if unit > t.From {
			dst = append(dst, unitMarks[unit])
		}
		count := rest / uint64(unit.Size())
		if rest %= uint64(unit.Size()); unit > Day && count < 10 {
			dst = append(dst, '0')
		}
		dst = strconv.AppendUint(dst, count, 10)
	}
	if t.To == Second {
		dst = appendFraction(dst, int64(rest))
	}
	return append(append(dst, "' "...), strings.ToUpper(t.units())...)
}

// ParseInterval reads an interval of type t, whole as in INTERVAL '1 02' DAY TO HOUR, or only what is in the quotes.
func ParseInterval(text []byte, t Type) (int64, bool) {
	negative, text := false, TrimBlanks(text)
	if before, rest, whole := bytes.Cut(text, []byte("'")); whole {
		const word = "interval"
		var units []byte
		text, units, _ = bytes.Cut(rest, []byte("'"))
		if len(before) <= len(word) || before[len(word)] > ' ' || len(units) == 0 || units[0] > ' ' || !bytes.EqualFold(before[:len(word)], []byte(word)) ||
			!strings.EqualFold(strings.Join(strings.Fields(string(units)), " "), t.units()) {
			return 0, false
		}
		if before, negative = cutSign(bytes.TrimLeftFunc(before[len(word):], unicode.IsSpace)); len(before) > 0 {
			return 0, false
		}
	}
	text, minus := cutSign(text)
	size, ok := intervalSize(text, t)
	limit := uint64(math.MaxInt64)
	if t.Kind == KindYearMonth {
		limit = math.MaxInt32
	}
	// Spark loses the sign of less than a second, where seconds are the only unit.
	if negative != minus && (t.From != Second || size >= 1e6) {
		return -int64(size), ok && size <= limit+1
	}
	return int64(size), ok && size <= limit
}

func intervalSize(text []byte, t Type) (size uint64, ok bool) {
	in := timeText{rest: text}
	over, size := bits.Mul64(uint64(in.number(1, unitDigits[t.From], math.MaxInt)), uint64(t.From.Size()))
	in.bad = in.bad || over != 0 || size > 1<<63
	for unit := t.From + 1; unit <= t.To; unit++ {
		in.bad = !in.skip(unitMarks[unit]) || in.bad
		size += uint64(in.number(1, 2+16*Bit(unit == Month), int((unit-1).Size()/unit.Size())-1)) * uint64(unit.Size())
	}
	if t.To == Second {
		size += uint64(in.fraction(1, 9))
	}
	return size, !in.bad && len(in.rest) == 0
}
