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

// Guess infers a column's type from its values as text. The order of the values doesn't matter.
//
// The types are Spark's, but it chooses none by which a value would lose something: 01220 and +4930123
// stay strings, and numbers with more digits than a double keeps are decimals.
type Guess struct {
	// Measured has Observe take in every value, and not only those that could change the kind of type. See NeedsMeasuring.
	Measured bool

	Seen         forms
	Numerals     bool // there are numbers other than Nan and Inf, which alone are more likely names
	Inexact      bool // a double would change some number
	SurePoint    bool // some number has a point that can't be one between thousands
	Whole, Scale int  // the most digits before and after a point
}

// Merge adds what another Guess has seen.
func (g *Guess) Merge(other Guess) {
	g.Seen, g.Inexact = g.Seen|other.Seen, g.Inexact || other.Inexact
	g.SurePoint, g.Numerals = g.SurePoint || other.SurePoint, g.Numerals || other.Numerals
	g.Whole, g.Scale = max(g.Whole, other.Whole), max(g.Scale, other.Scale)
}

func (g *Guess) only(allowed forms) bool { return g.Seen != 0 && g.Seen&^allowed == 0 }

// Type is the narrowest type that holds all values seen.
func (g *Guess) Type() vector.Type {
	switch {
	case g.only(formInt):
		return vector.Int32
	case g.only(formInt | formBigint):
		return vector.Int64
	case g.only(integerForms):
		return vector.Decimal(g.Whole, 0)
	case g.only(formDouble) && !g.Numerals:
		return vector.String
	case g.only(integerForms|formDouble) && !g.Inexact:
		return vector.Double
	case g.only(integerForms|formDouble) && g.Whole+g.Scale <= vector.MaxPrecision:
		return vector.Decimal(g.Whole+g.Scale, g.Scale)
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

// NeedsMeasuring reports whether Type depends on the digits of values that were passed over. If so, guess again with Measured.
func (g *Guess) NeedsMeasuring() bool {
	return !g.Measured && g.Seen&formDouble != 0 && g.Type().Kind == vector.KindDecimal
}

// Confirms reports whether some fields plainly hold only short numbers that can't change the guess, as they usually do.
// Field i lies between ends[i*step] and the next of ends.
func (g *Guess) Confirms(text []byte, ends []int32, step, rows int) bool {
	if g.Measured || !g.Numerals || !g.only(integerForms|formDouble) || !vector.AllShortNumbers(text, ends, step, rows, g.Seen&formDouble != 0) {
		return false
	}
	ends = ends[:(rows-1)*step+2]
	for at := 0; at < len(ends)-1; at += step {
		if start := int(ends[at]) + 1; text[start] == '0' && int(ends[at+1]) > start+1 && text[start+1] != '.' { // such as 01
			return false
		}
	}
	return true
}

// DecimalComma reports whether the values are doubles whose commas can only be decimal points. Type calls those strings.
func (g *Guess) DecimalComma() bool {
	return g.only(integerForms|commaForms) && g.Seen&formDecimalComma != 0 && !g.Inexact
}

// EitherPoint reports whether the values are numbers such as 1.234, whose points could all be between thousands.
// Unless the guess is Measured, a value that was passed over may say otherwise.
func (g *Guess) EitherPoint() bool {
	return g.only(integerForms|formDouble) && g.Scale == len("000") && !g.SurePoint
}

// Settled reports whether no further value can change the result.
func (g *Guess) Settled() bool {
	return g.Seen != 0 && !g.only(integerForms|commaForms) && !g.only(integerForms|formDouble) && !g.only(formDate|formTimestamp) && !g.only(formBool)
}

// Observe takes in a string vector's values.
func (g *Guess) Observe(texts *vector.Vector) {
	for row, span := range texts.Spans {
		if texts.IsNull(row) || span.Len() <= 8 && g.Confirms(texts.Bytes, []int32{int32(span.Start) - 1, int32(span.End)}, 1, 1) {
			continue
		}
		seen := g.Seen
		if seen == formDate {
			if _, ok := vector.ParseDate(texts.BytesAt(row)); ok {
				continue
			}
		}
		if g.Add(texts.BytesAt(row)); g.Seen != seen && g.Settled() {
			return
		}
	}
}

// Add takes in one value.
func (g *Guess) Add(text []byte) {
	text = bytes.TrimSpace(text)
	var n numeral
	switch {
	case !n.scan(text):
		g.Seen |= g.classify(text)
	case n.isCode():
		g.Seen |= formText
	default:
		g.Seen |= g.measure(&n)
	}
}

// AddLiteral takes in a value of a format that has its own numbers and booleans, so that their spelling means nothing.
func (g *Guess) AddLiteral(text []byte) {
	var n numeral
	if n.scan(text) {
		g.Seen |= g.measure(&n)
	} else {
		g.Seen |= g.classify(text)
	}
}

func (g *Guess) measure(n *numeral) forms {
	whole, scale := n.size()
	g.Whole, g.Scale, g.Numerals = max(g.Whole, whole), max(g.Scale, scale), true
	g.Inexact = g.Inexact || !n.fitsDouble()
	g.SurePoint = g.SurePoint || n.point && !n.mayBeThousands()
	switch {
	case n.point || n.hasExponent || whole > vector.MaxPrecision || whole == 0 && n.text[0] == '-':
		if whole > 300 {
			if _, ok := vector.ParseFloat(n.text); !ok {
				return formText
			}
		}
		return formDouble
	case whole < 10:
		return formInt
	case whole > 10 && whole < 19:
		return formBigint
	}
	if x, ok := vector.ParseInt(n.text); !ok {
		return formLongInteger
	} else if x != int64(int32(x)) {
		return formBigint
	}
	return formInt
}

var (
	eitherComma  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
	thousands    = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+$`)
	decimalComma = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+$`)
)

// classify sorts what isn't a numeral.
func (g *Guess) classify(text []byte) forms {
	if len(text) <= len("2006-01-02") {
		if _, ok := vector.ParseDate(text); ok {
			return formDate
		}
	} else if _, ok := vector.ParseTimestamp(text); ok && !hasNanoseconds(text) {
		return formTimestamp
	}
	if bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")) {
		return formBool
	}
	if bytes.IndexByte(text, ',') >= 0 {
		return g.classifyComma(text)
	}
	if _, ok := vector.ParseFloat(text); ok { // NaN or an infinity, which no decimal holds
		g.Whole = max(g.Whole, vector.MaxPrecision+1)
		g.Numerals = g.Numerals || string(text) == "NaN" || bytes.HasSuffix(text, []byte("Infinity")) // as programs write them
		return formDouble
	}
	return formText
}

func (g *Guess) classifyComma(text []byte) forms {
	form := formDecimalComma
	if len(text) > 4 && text[len(text)-4] == ',' && eitherComma.Match(text) {
		form = formEitherComma
	} else if !decimalComma.Match(text) {
		return formText
	}
	var n numeral
	if n.scan(AppendWithPoint(make([]byte, 0, 32), text)); n.isCode() {
		return formText
	}
	g.Inexact = g.Inexact || !n.fitsDouble()
	return form
}

func hasNanoseconds(timestamp []byte) bool {
	const micros = len(".000000")
	point := bytes.IndexByte(timestamp, '.')
	if point < 0 {
		return false
	}
	end := endOfDigits(timestamp, point+1)
	return end > point+micros && len(bytes.TrimRight(timestamp[point+micros:end], "0")) > 0
}

// AppendWithPoint appends a number that has a decimal comma, such as 1.234,5 or 1.234, as 1234.5 or 1234. Other text stays as it is.
func AppendWithPoint(dst, text []byte) []byte {
	whole, fraction, ok := bytes.Cut(text, []byte(","))
	if bytes.IndexByte(whole, '.') >= 0 && !thousands.Match(bytes.TrimSpace(whole)) {
		return append(dst, text...)
	}
	for group := range bytes.SplitSeq(whole, []byte(".")) {
		dst = append(dst, group...)
	}
	if !ok {
		return dst
	}
	return append(append(dst, '.'), fraction...)
}
