// Package timepattern writes and reads dates and times by Java's patterns, such as yyyy-MM-dd HH:mm:ss, as Spark 4 does:
// in English, in the proleptic Gregorian calendar, and strictly (its parser policy CORRECTED).
//
// A Formatter or a Parser is compiled once. It is then safe for several goroutines, and allocates nothing for a value.
package timepattern

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// field is what a step writes or reads.
type field uint8

// The fields of a date, then those of a time of day, then those of a zone.
const (
	literal field = iota
	optional
	era
	year
	yearOfEra
	quarter
	month
	dayOfYear
	dayOfMonth
	weekday
	alignedWeekday
	julianDay
	halfOfDay
	hour
	clockHour
	hourOfHalf
	clockHourOfHalf
	minute
	second
	nano
	offset
	localizedOffset
	zoneID
	zoneName
	fields
)

// signs says when a number has a sign.
type signs uint8

const (
	unsigned   signs = iota
	ifNegative       // a minus
	ifTooWide        // also a plus, if the number has more digits than the least
)

type step struct {
	field  field
	count  int      // of the letter
	text   string   // of a literal, or what stands for an offset of zero
	names  []string // of a field that is text, by its value
	inside []step   // of an optional section

	least, most int // digits of a number
	signs       signs
	// reserved is the digits that a number leaves for those of fixed width right after it, as in yyyyMMdd.
	reserved int
}

// English names, by value. Each has a short form and a full one.
var names = map[field][2][]string{
	era:       {{"BC", "AD"}, {"Before Christ", "Anno Domini"}},
	halfOfDay: {{"AM", "PM"}},
	quarter:   {{1: "Q1", "Q2", "Q3", "Q4"}, {1: "1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}},
	weekday:   {{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}, {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}},
	month: {
		{1: "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"},
		{1: "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"},
	},
}

// letters has the field of each letter, and how often it may be repeated.
var letters = map[byte]struct {
	field field
	most  int
}{
	'G': {era, 4}, 'y': {year, 6}, 'Q': {quarter, 4}, 'q': {quarter, 4}, 'M': {month, 4}, 'L': {month, 4}, 'D': {dayOfYear, 3},
	'd': {dayOfMonth, 2}, 'E': {weekday, 4}, 'F': {alignedWeekday, 1}, 'g': {julianDay, 19}, 'a': {halfOfDay, 1}, 'H': {hour, 2},
	'k': {clockHour, 2}, 'K': {hourOfHalf, 2}, 'h': {clockHourOfHalf, 2}, 'm': {minute, 2}, 's': {second, 2}, 'S': {nano, 9},
	'X': {offset, 5}, 'x': {offset, 5}, 'Z': {offset, 5}, 'O': {localizedOffset, 4}, 'V': {zoneID, 2}, 'z': {zoneName, 4},
}

// maxDepth bounds the nesting of optional sections, and so the recursion.
const maxDepth = 100

// compiler holds the sections that are open. The first is the whole pattern.
type compiler struct {
	pattern string
	parsing bool
	hasEra  bool
	open    []section
}

type section struct {
	steps []step
	base  int // 1 + the position of the number for which those of fixed width that follow are reserved, or 0
}

func compile(pattern string, parsing bool) ([]step, error) {
	c := &compiler{pattern: pattern, parsing: parsing, open: make([]section, 1)}
	parts := strings.Split(pattern, "'")
	for i := 0; i < len(parts); i += 2 {
		c.hasEra = c.hasEra || strings.Contains(parts[i], "G")
	}
	// To read fractions of any length, Spark cuts up the pattern itself, and is laxer about quotes than Java.
	cutUp := parsing && strings.Contains(pattern, "S")
	if cutUp {
		parts = strings.Split(strings.TrimRight(pattern, "'"), "'")
	} else if len(parts)%2 == 0 {
		return nil, c.invalid("a quote isn't closed")
	}
	for i, part := range parts {
		switch quoted := i%2 == 1; {
		case part != "" && quoted:
			c.add(step{text: part})
		case part != "":
			if err := c.addLetters(part); err != nil {
				return nil, err
			}
		case cutUp && i > 0, !quoted && i > 0 && i < len(parts)-1:
			c.add(step{text: "'"})
		case quoted && (i == 1 || parts[i-1] != "") && (i == len(parts)-2 || parts[i+1] != ""):
			c.add(step{text: "'"}) // two quotes that are not part of a longer quotation
		}
	}
	for len(c.open) > 1 {
		c.closeSection()
	}
	return c.open[0].steps, nil
}

func (c *compiler) invalid(format string, args ...any) error {
	return fmt.Errorf("%.100q is not a date pattern: %s (INVALID_DATETIME_PATTERN); write it like yyyy-MM-dd HH:mm:ss.SSS, with other letters in 'quotes'",
		c.pattern, fmt.Sprintf(format, args...))
}

func (c *compiler) addLetters(text string) error {
	for text != "" {
		first, count := text[0], 1
		switch {
		case first|0x20 >= 'a' && first|0x20 <= 'z':
			count = len(text) - len(strings.TrimLeft(text, text[:1]))
			s, err := c.stepOf(first, count)
			if err != nil {
				return err
			}
			c.add(s)
		case first == '[' && len(c.open) > maxDepth:
			return ast.Unsupportedf("a date pattern with over %d optional sections inside one another", maxDepth)
		case first == '[':
			c.open = append(c.open, section{})
		case first == ']' && len(c.open) > 1:
			c.closeSection()
		case strings.Contains("]{}#", text[:1]):
			return c.invalid("%c is out of place", first)
		default:
			c.add(step{text: text[:1]})
		}
		text = text[count:]
	}
	return nil
}

func (c *compiler) closeSection() {
	last := len(c.open) - 1
	inside := c.open[last].steps
	c.open = c.open[:last]
	c.add(step{field: optional, inside: inside})
}

func (c *compiler) add(s step) {
	in := &c.open[len(c.open)-1]
	last := len(in.steps) - 1
	switch fixed := s.least == s.most; {
	case s.field == literal && last >= 0 && in.steps[last].field == literal:
		in.steps[last].text += s.text
		return
	case s.most == 0 || s.field == nano && !fixed:
		in.base = 0
	case in.base > 0 && fixed:
		in.steps[in.base-1].reserved += s.most
	default:
		if in.base > 0 {
			in.steps[in.base-1].reserved = 0
		}
		in.base = len(in.steps) + 1
	}
	in.steps = append(in.steps, s)
}

func (c *compiler) stepOf(letter byte, count int) (step, error) {
	known, ok := letters[letter]
	s := step{field: known.field, count: count}
	switch {
	case strings.Contains("YWwuec", string(letter)):
		return s, fmt.Errorf("%.100q has %c, but date patterns have no fields that go by weeks (INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_WEEK_BASED_PATTERN); "+
			"write yyyy for the year, or use extract", c.pattern, letter)
	case letter == 'v' && (count == 1 || count == 4), letter == 'g' && c.parsing:
		return s, ast.Unsupportedf("the letter %c in a date pattern", letter)
	case !ok, c.parsing && slices.Contains([]field{weekday, alignedWeekday, quarter}, s.field):
		return s, c.invalid("the letter %c can't be used", letter)
	case count > known.most, letter == 'V' && count != 2, letter == 'O' && count != 1 && count != 4:
		return s, c.invalid("%c can't be written %d times", letter, count)
	}
	switch s.field {
	case era, weekday, halfOfDay:
		s.names = names[s.field][count/4]
	case year:
		if c.hasEra {
			s.field = yearOfEra
		}
		if s.least, s.most, s.signs = count, 19, ifNegative; count == 2 {
			s.most, s.signs = 2, unsigned
		} else if count >= 4 {
			s.signs = ifTooWide
		}
	case nano:
		if s.least, s.most = count, count; c.parsing {
			s.least = 1
		}
	case offset:
		return offsetStep(letter, count), nil
	case localizedOffset, zoneID, zoneName:
	default:
		switch {
		case count == 1 || s.field == julianDay:
			s.least, s.most, s.signs = count, 19, ifNegative
		case s.field == dayOfYear:
			s.least, s.most = count, 3
		case count == 2:
			s.least, s.most = 2, 2
		default:
			s.names = names[s.field][count/4]
		}
	}
	return s, nil
}

// offsetStep has the count that X would have for the same digits: +01, +0130, +01:30, +013015 or +01:30:15.
func offsetStep(letter byte, count int) step {
	switch {
	case letter == 'X' || letter == 'Z' && count == 5:
		return step{field: offset, count: count, text: "Z"}
	case letter == 'x':
		return step{field: offset, count: count, text: [...]string{1: "+00", "+0000", "+00:00", "+0000", "+00:00"}[count]}
	case count == 4:
		return step{field: localizedOffset, count: count}
	}
	return step{field: offset, count: 2, text: "+0000"}
}

func (s *step) hasColons() bool { return s.count == 3 || s.count == 5 }

var powersOfTen = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
