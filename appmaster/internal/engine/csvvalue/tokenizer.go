package csvvalue

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// Fields are the fields of some records, without their quotes. Field i is Text[Ends[i]+1:Ends[i+1]]. A null has the
// text Rules.Null.
type Fields struct {
	Text []byte
	Ends []int32
}

// Len is the number of fields.
func (f *Fields) Len() int { return len(f.Ends) - 1 }

// At is field i.
func (f *Fields) At(i int) []byte { return f.Text[f.Ends[i]+1 : f.Ends[i+1]] }

// Truncate keeps the first n fields. Truncate(0) readies new Fields.
func (f *Fields) Truncate(n int) {
	if len(f.Ends) == 0 {
		f.Ends = append(f.Ends, -1)
	}
	f.Ends = f.Ends[:n+1]
	f.Text = f.Text[:f.Ends[n]+1]
}

// End ends a field, after adding some text to it.
func (f *Fields) End(text string) {
	f.Text = append(f.Text, text...)
	f.Ends, f.Text = append(f.Ends, int32(len(f.Text))), append(f.Text, ',')
}

// Tokenizer cuts records into fields.
//
// What Spark makes of a stray quote depends on the two characters that its parser read last, so this keeps the same two.
type Tokenizer struct {
	*Rules
	Fields
	Newline byte // ends a record outside quotes
	// These are set, and never cleared, by a doubled quote that is no escape, and by a text that ends within quotes.
	Doubled, Unclosed bool

	text        []byte
	at          int // of c
	c, previous byte
	ended       bool // the text has run out; c is then the last that was looked at
	start       int  // of the field, in Text
	stray, trim bool // the field has a stray quote; it is to lose its trailing space
	spanning    bool
}

// NewTokenizer makes one for records that end with lineSep, if that isn't empty. Newline is an LF unless that is one byte.
func (r *Rules) NewTokenizer(lineSep string) *Tokenizer {
	t := &Tokenizer{Rules: r, Newline: '\n'}
	if t.Truncate(0); len(lineSep) == 1 {
		t.Newline = lineSep[0]
	}
	return t
}

// NoLineSep is for a text that is one record whatever it holds.
const NoLineSep = "\xff"

// Line adds the fields of a line, which has no line ending.
func (t *Tokenizer) Line(line []byte) {
	t.spanning = false
	t.record(line)
}

// Record adds the fields of the record that a text starts with, which ends at a Newline. It returns the
// record's length with that, and whether the text ran out before one.
func (t *Tokenizer) Record(text []byte) (size int, ranOut bool) {
	t.spanning = true
	t.record(text)
	return min(t.at+1, len(text)), t.ended
}

func (t *Tokenizer) next() bool {
	if t.at++; t.at >= len(t.text) {
		t.ended = true
		return false
	}
	t.c = t.text[t.at]
	return true
}

func (t *Tokenizer) atDelimiter() bool {
	end := t.at + len(t.Delimiter)
	return t.c == t.Delimiter[0] && end <= len(t.text) && string(t.text[t.at:end]) == t.Delimiter
}

func (t *Tokenizer) hasOneCharacter() bool { return utf8.RuneCountInString(t.Delimiter) == 1 }

func (t *Tokenizer) atEnd() bool { return t.c == t.Newline || t.atDelimiter() }

func (t *Tokenizer) add(c ...byte) { t.Text = append(t.Text, c...) }

func (t *Tokenizer) record(text []byte) {
	t.text, t.at, t.ended, t.previous = text, -1, false, 0
	if t.start = len(t.Text); !t.next() || t.skipSpace() && t.c == t.Newline {
		return
	}
	for !t.ended {
		if t.skipSpace() {
			t.field()
		}
		if t.ended || t.c == t.Newline {
			break
		}
		if t.at += len(t.Delimiter) - 1; t.next() && t.c == t.Newline {
			t.End(t.Null)
			return
		}
	}
	if t.ended {
		t.lastField()
	}
}

func (t *Tokenizer) skipSpace() bool {
	for t.TrimLeading && t.c <= ' ' && t.c != t.Quote && !t.atEnd() && t.next() {
	}
	return !t.ended
}

// field reads up to the delimiter or the line ending after a field, and ends it unless the text has run out.
func (t *Tokenizer) field() {
	blank := t.Null
	switch {
	case t.atEnd():
	case t.c != t.Quote:
		t.stray, t.previous = false, 0
		t.unquoted(!t.spanning)
		t.trim = t.trim && (!t.ended || t.hasOneCharacter())
	default:
		t.stray, t.previous, t.trim, blank = false, 0, false, t.Empty
		if !t.plainlyQuoted() {
			t.quoted()
			t.Unclosed = t.Unclosed || t.ended && t.previous != t.Quote && !t.stray
		}
	}
	if !t.ended {
		t.endField(blank)
	}
}

func (t *Tokenizer) endField(blank string) {
	if t.trim {
		t.Text = t.Text[:t.start+len(textvalue.TrimRight(t.Text[t.start:]))]
	}
	if len(t.Text) > t.start {
		blank = ""
	}
	t.End(blank)
	t.start = len(t.Text)
}

// lastField ends the field in which the text ran out.
func (t *Tokenizer) lastField() {
	if t.c == t.Quote && t.previous != t.Quote && !t.stray {
		t.add(t.Quote)
	}
	if afterDelimiter := t.hasOneCharacter() && t.c == t.Delimiter[0]; t.previous == 0 || afterDelimiter {
		t.endField(t.Null)
	} else {
		t.endField(t.Empty)
	}
}

// unquoted takes the text up to the next delimiter as it is. Within a line, that may be past a Newline.
func (t *Tokenizer) unquoted(pastNewlines bool) {
	rest, end := t.text[t.at:], 0
	for ; end < len(rest) && rest[end] != t.Newline; end++ {
		if rest[end] == t.Delimiter[0] && (len(t.Delimiter) == 1 || bytes.HasPrefix(rest[end:], []byte(t.Delimiter))) {
			break
		}
	}
	if pastNewlines && end < len(rest) && rest[end] == t.Newline && t.hasOneCharacter() {
		end += max(bytes.Index(rest[end:], []byte(t.Delimiter)), 0)
	}
	if t.add(rest[:end]...); end == len(rest) && end > 0 && !t.hasOneCharacter() {
		t.c = rest[end-1]
	}
	t.trim, t.at = t.TrimTrailing, t.at+end-1
	t.next()
}

// plainlyQuoted takes a field that has no escapes, and a delimiter or a line ending right after its closing quote.
func (t *Tokenizer) plainlyQuoted() bool {
	rest := t.text[t.at+1:]
	end := bytes.IndexByte(rest, t.Quote)
	if end < 0 || end+1 == len(rest) || len(t.Delimiter) > 1 || rest[end+1] != t.Delimiter[0] && rest[end+1] != t.Newline ||
		t.Escape != t.Quote && bytes.IndexByte(rest[:end], t.Escape) >= 0 {
		return false
	}
	t.add(rest[:end]...)
	t.at += end + 1
	return t.next()
}

// quoted starts at the opening quote.
func (t *Tokenizer) quoted() {
	for special := false; t.next(); {
		closed, mayEnd := t.previous == t.Quote, t.stray && special
		switch special = t.c == t.Quote || t.c == t.Escape; {
		case (closed || mayEnd) && t.atEnd():
			return
		case closed && t.c <= ' ':
			if !t.afterSpace() {
				return
			}
		case special:
			if t.escaped(); t.ended {
				return
			}
			t.previous = t.c
		case closed:
			t.add(t.Quote, t.c)
			if t.stray = true; !t.goesOn() {
				return
			}
		default:
			if t.previous == t.Escape && t.Escape != 0 {
				t.add(t.Escape)
			}
			t.run()
		}
		if t.ended {
			return
		}
	}
}

// run takes text up to the next quote or escape.
func (t *Tokenizer) run() {
	from := t.at
	for t.at < len(t.text) && t.text[t.at] != t.Quote && t.text[t.at] != t.Escape && t.text[t.at] != t.EscapeEscape {
		t.at++
	}
	t.add(t.text[from:t.at]...)
	if t.at--; t.next() {
		t.previous = t.c
	}
}

// afterSpace drops the space after a closing quote, unless more text follows. It reports whether the quotes go on.
func (t *Tokenizer) afterSpace() bool {
	from := t.at
	for t.c <= ' ' && !t.atEnd() && t.next() {
	}
	if t.ended || t.atEnd() {
		return false
	}
	t.add(t.Quote)
	if t.add(t.text[from:t.at]...); !t.UntilClosingQuote || t.c != t.Quote && t.c != t.Escape {
		t.add(t.c)
	}
	return t.goesOn()
}

// goesOn follows a stray quote. By default the field turns out not to be quoted, and so gets its first quote back.
func (t *Tokenizer) goesOn() bool {
	if t.previous = t.c; t.UntilClosingQuote {
		return true
	}
	if t.Text = slices.Insert(t.Text, t.start, t.Quote); t.next() {
		t.unquoted(false)
	}
	return false
}

// escaped deals with a quote or an escape. It clears c if that has been used up.
func (t *Tokenizer) escaped() {
	switch {
	case t.c == t.Escape && t.previous == t.EscapeEscape && t.EscapeEscape != 0, t.previous == t.Escape && t.c == t.Quote:
		t.add(t.c)
		t.c = 0
	case t.previous == t.Escape:
		t.add(t.previous)
	case t.previous == t.Quote && t.c == t.Quote:
		t.add(t.Quote)
		t.Doubled = true
	case t.previous == t.Quote:
		t.escapedAfterQuote()
	}
}

// escapedAfterQuote reads on, still following escapes, to a delimiter, which is then lost.
func (t *Tokenizer) escapedAfterQuote() {
	t.add(t.Quote)
	for t.previous = t.c; !t.atEnd(); {
		switch {
		case t.c != t.Quote && t.previous == t.Quote:
			t.add(t.Quote)
			t.previous = t.c
			continue
		case t.c == t.Quote || t.c == t.Escape:
			t.escaped()
		default:
			t.add(t.c)
		}
		if t.previous = t.c; !t.next() {
			return
		}
	}
	if t.c != t.Newline && t.hasOneCharacter() {
		t.at += len(t.Delimiter) - 1
	}
}
