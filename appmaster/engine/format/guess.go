package format

import (
	"bytes"
	"regexp"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// forms is a set of ways in which values were written.
type forms uint16

const (
	formInt forms = 1 << iota
	formBigint
	formLongInteger // too large for a bigint
	formDouble
	formDecimalComma // 12,5
	formEitherComma  // 1,234, which could be a thousand times more
	formDate
	formTimestamp
	formBool
	formText

	integerForms = formInt | formBigint | formLongInteger
	commaForms   = formDecimalComma | formEitherComma
)

// Guess infers a column's type from its values as text, by Spark's rules. The order of the values doesn't matter.
type Guess struct {
	Seen   forms
	Digits int // of the longest integer
}

// Merge adds what another Guess has seen.
func (g *Guess) Merge(other Guess) { g.Seen, g.Digits = g.Seen|other.Seen, max(g.Digits, other.Digits) }

func (g *Guess) only(allowed forms) bool { return g.Seen != 0 && g.Seen&^allowed == 0 }

// Type is the narrowest type that holds all values seen.
func (g *Guess) Type() vector.Type {
	switch {
	case g.only(formInt):
		return vector.Int32
	case g.only(formInt | formBigint):
		return vector.Int64
	case g.only(integerForms):
		return vector.Decimal(g.Digits, 0)
	case g.only(integerForms | formDouble):
		return vector.Double
	case g.only(formDate):
		return vector.Date
	case g.only(formDate | formTimestamp):
		return vector.Timestamp
	case g.only(formBool):
		return vector.Bool
	default:
		return vector.String
	}
}

// DecimalComma reports whether the values are numbers whose commas can only be decimal points. Type calls those strings.
func (g *Guess) DecimalComma() bool {
	return g.only(integerForms|commaForms) && g.Seen&formDecimalComma != 0
}

// Settled reports whether no further value can change the result.
func (g *Guess) Settled() bool {
	return g.Seen != 0 && g.Type().Kind == vector.KindString && !g.only(integerForms|commaForms)
}

// Observe takes in a string vector's values. It uses scratch for its own ends.
func (g *Guess) Observe(texts, scratch *vector.Vector) {
	for row := 0; row < texts.Len() && !g.Settled(); row++ {
		// What parses as the type so far can't change it, and parsing is much faster than classifying.
		if t := g.Type(); t.IsInteger() || t.Kind == vector.KindDouble || t.Kind == vector.KindTimestamp {
			scratch.Type = t
			scratch.Resize(texts.Len())
			if row = scratch.ParseFrom(texts, row); row < 0 {
				return
			}
		}
		for seen := g.Seen; row < texts.Len(); row++ {
			if !texts.IsNull(row) {
				g.Add(texts.BytesAt(row))
			}
			if g.Seen != seen {
				break
			}
		}
	}
}

// Add takes in one value.
func (g *Guess) Add(text []byte) {
	text = bytes.TrimSpace(text)
	form := classify(text)
	g.Seen |= form
	if form == formLongInteger {
		g.Digits = max(g.Digits, len(bytes.TrimLeft(text, "+-0")))
	}
}

var (
	longInteger  = regexp.MustCompile(`^[-+]?0*\d{1,38}$`)
	eitherComma  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
	decimalComma = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+$`)
)

func classify(text []byte) forms {
	if x, ok := vector.ParseInt(text); ok && x == int64(int32(x)) {
		return formInt
	} else if ok {
		return formBigint
	}
	if _, ok := vector.ParseDate(text); ok {
		return formDate
	}
	if bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")) {
		return formBool
	}
	switch {
	case len(text) > 18 && longInteger.Match(text):
		return formLongInteger
	case bytes.IndexByte(text, ',') < 0:
	case len(text) > 4 && text[len(text)-4] == ',' && eitherComma.Match(text):
		return formEitherComma
	case decimalComma.Match(text):
		return formDecimalComma
	}
	if _, ok := vector.ParseFloat(text); ok {
		return formDouble
	}
	if _, ok := vector.ParseTimestamp(text); ok {
		return formTimestamp
	}
	return formText
}

// AppendWithPoint appends a number that has a decimal comma, such as 1.234,5, as 1234.5. Other text stays as it is.
func AppendWithPoint(dst, text []byte) []byte {
	whole, fraction, ok := bytes.Cut(text, []byte(","))
	if !ok || bytes.IndexByte(whole, '.') >= 0 && !decimalComma.Match(bytes.TrimSpace(text)) {
		return append(dst, text...)
	}
	for group := range bytes.SplitSeq(whole, []byte(".")) {
		dst = append(dst, group...)
	}
	return append(append(dst, '.'), fraction...)
}
