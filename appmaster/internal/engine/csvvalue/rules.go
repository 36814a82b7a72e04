// Package csvvalue turns CSV records into values and back exactly as Spark does, stray quotes included. Files that are
// read or written with Spark's options share it with the functions over CSV text.
package csvvalue

import (
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// Rules are Spark's options for CSV.
type Rules struct {
	textvalue.Rules
	Delimiter string
	// These are 0 for none. EscapeEscape makes the Escape after it plain.
	Quote, Escape, EscapeEscape, Comment byte
	TrimLeading, TrimTrailing            bool
	Null, Empty                          string // Empty is what "" is read as, or how an empty string is written
	NaN, Infinity, NegativeInfinity      string
	PreferDate                           bool
	UntilClosingQuote                    bool // after a stray quote, a field doesn't end at the next delimiter
	QuoteAll, QuoteQuotes                bool // the second quotes each field that has a quote
}

// RulesOf reads the options, for a session in a zone. Some defaults differ for writing.
func RulesOf(o *option.Set, zone string, writing bool) *Rules {
	r := &Rules{
		Rules: textvalue.RulesOf(o, zone), Delimiter: delimiter(o), Quote: character(o, "quote", '"'), Escape: character(o, "escape", '\\'),
		Comment: character(o, "comment", 0), TrimLeading: o.Flag("ignoreLeadingWhiteSpace", writing), TrimTrailing: o.Flag("ignoreTrailingWhiteSpace", writing),
		Null: o.Text("nullValue", ""), Empty: o.Text("emptyValue", ""), PreferDate: o.Flag("preferDate", true),
		NaN: o.Text("nanValue", "NaN"), Infinity: o.Text("positiveInf", "Inf"), NegativeInfinity: o.Text("negativeInf", "-Inf"),
		QuoteAll: o.Flag("quoteAll", false), QuoteQuotes: o.Flag("escapeQuotes", true),
	}
	if r.EscapeEscape = character(o, "charToEscapeQuoteEscaping", 0); r.EscapeEscape == 0 && r.Escape != r.Quote {
		r.EscapeEscape = r.Escape
	}
	if writing {
		r.Empty = o.Text("emptyValue", `""`)
	}
	if writing && r.TrimTrailing && !r.TrimLeading { // Spark then garbles a value that is all space.
		o.Refuse("ignoreLeadingWhiteSpace", "add ignoreTrailingWhiteSpace=False")
	}
	const untilClosing = "STOP_AT_CLOSING_QUOTE"
	o.Only("unescapedQuoteHandling", "STOP_AT_DELIMITER", untilClosing)
	r.UntilClosingQuote = strings.EqualFold(o.Text("unescapedQuoteHandling", ""), untilClosing)
	// These only make Spark fail on a longer record, or say how it buffers.
	o.Ignore("maxColumns", "maxCharsPerColumn", "inputBufferSize", "maxMalformedLogPerPartition")
	return r
}

// IsComment reports whether a text starts with a comment.
func (r *Rules) IsComment(text []byte) bool {
	return r.Comment != 0 && len(text) > 0 && text[0] == r.Comment
}

func character(o *option.Set, name string, usual byte) byte {
	switch text := o.Text(name, string(rune(usual))); {
	case len(text) <= 1:
		return (text + "\x00")[0]
	case utf8.RuneCountInString(text) == 1:
		o.Refuse(name, "use an ASCII character")
	default:
		o.Invalid(name, "give one character")
	}
	return usual
}

// delimiter reads the escapes that a delimiter may have, such as \t.
func delimiter(o *option.Set) string {
	name := "sep"
	if _, ok := o.Lookup(name); !ok {
		name = "delimiter"
	}
	o.Ignore("delimiter")
	var plain []byte
	for rest := o.Text(name, ","); rest != ""; rest = rest[1:] {
		if rest[0] != '\\' {
			plain = append(plain, rest[0])
		} else if at := strings.IndexAny(`trbf"'\`, rest[1:min(2, len(rest))]); at >= 0 {
			plain, rest = append(plain, "\t\r\b\f\"'\\"[at]), rest[1:]
		} else {
			o.Invalid(name, `a backslash must start \t, \r, \b, \f, \", \' or \\ (INVALID_DELIMITER_VALUE)`)
		}
	}
	if len(plain) == 0 {
		o.Invalid(name, "give at least one character")
		return ","
	}
	return string(plain)
}
