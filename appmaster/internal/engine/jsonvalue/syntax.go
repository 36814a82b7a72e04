package jsonvalue

import (
	"bytes"
	"fmt"
	"strings"
)

// Syntax says what a text may have that JSON lacks.
type Syntax struct {
	Comments, BareKeys, SingleQuotes, LeadingZeros bool
	AnyEscape                                      bool // a backslash may come before any character
	Controls                                       bool // strings may hold control characters as they are
	Finite                                         bool // NaN and Infinity, which the rest of this package takes, are no values
}

// Document finds the value that a text starts with. As in Spark, what follows that isn't looked at.
type Document struct {
	Syntax
	Text       []byte // is strict JSON from Start to End, and ends in a line ending
	Start, End int

	// Origins is empty if Text is the text as it was. Otherwise it has, for each byte, the offset that it came from.
	Origins []int32
	open    []byte // brackets
}

// Read reports whether a text starts with a value.
func (d *Document) Read(text []byte) bool {
	d.Text, d.Origins = append(append(d.Text[:0], text...), '\n'), d.Origins[:0]
	if (!d.Finite || !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity"))) && d.scan() {
		return true
	}
	d.Text, d.open = d.Text[:0], d.open[:0]
	for at := 0; at < len(text); {
		size := d.rewriteToken(text[at:])
		for len(d.Origins) < len(d.Text) {
			d.Origins = append(d.Origins, int32(at))
		}
		at += size
	}
	d.Text, d.Origins = append(d.Text, '\n'), append(d.Origins, int32(len(text)))
	return d.scan()
}

// IsBlank reports whether Read found nothing but space and comments.
func (d *Document) IsBlank() bool { return d.Start == len(d.Text)-1 }

func (d *Document) scan() bool {
	d.Start = SkipSpace(d.Text, 0)
	d.End = SkipValue(d.Text, d.Start, 0)
	return d.End >= 0 && (!inWord(d.Text[d.End-1]) || d.Text[d.End] <= ' ') // as 12abc is no number
}

// rewriteToken adds a token as strict JSON, and returns its length. What is wrong in any syntax stays wrong.
func (d *Document) rewriteToken(text []byte) int {
	switch c := text[0]; {
	case c == '"' || c == '\'' && d.SingleQuotes:
		return d.rewriteString(text)
	case d.Comments && bytes.HasPrefix(text, []byte("//")):
		d.Text = append(d.Text, ' ')
		return 1 + bytes.IndexAny(append(text[1:len(text):len(text)], '\n'), "\r\n")
	case d.Comments && bytes.HasPrefix(text, []byte("/*")) && bytes.Contains(text[2:], []byte("*/")):
		d.Text = append(d.Text, ' ')
		return bytes.Index(text[2:], []byte("*/")) + len("/**/")
	case c == '[' || c == '{':
		d.open = append(d.open, c)
	case c == ']' || c == '}':
		d.open = d.open[:max(len(d.open)-1, 0)]
	case inWord(c):
		size := 1
		for size < len(text) && (inWord(text[size]) || text[size] == '.') {
			size++
		}
		d.rewriteWord(text[:size])
		return size
	}
	d.Text = append(d.Text, text[0])
	return 1
}

func inWord(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' <= 9 || c >= 0x80 || strings.IndexByte("_$@#*+-", c) >= 0
}

var infinities = map[string]string{"+INF": "Infinity", "+Infinity": "Infinity", "-INF": "-Infinity"}

func (d *Document) rewriteWord(word []byte) {
	before := bytes.TrimRight(d.Text, " \t\r\n")
	isKey := bytes.HasSuffix(d.open, []byte("{")) && !bytes.HasSuffix(before, []byte(":"))
	switch {
	case isKey && d.BareKeys && !bytes.Contains(word, []byte(".")):
		d.Text = AppendString(d.Text, word)
		return
	case d.Finite && bytes.ContainsAny(word, "NI"):
		word = []byte("?")
	case infinities[string(word)] != "":
		word = []byte(infinities[string(word)])
	case d.LeadingZeros:
		if word[0] == '-' {
			d.Text, word = append(d.Text, '-'), word[1:]
		}
		for len(word) > 1 && word[0] == '0' && word[1]-'0' <= 9 {
			word = word[1:]
		}
	}
	d.Text = append(d.Text, word...)
}

func (d *Document) rewriteString(text []byte) int {
	d.Text = append(d.Text, '"')
	for i := 1; i < len(text); i++ {
		c := text[i]
		switch {
		case c == text[0]:
			d.Text = append(d.Text, '"')
			return i + 1
		case c == '\\' && i+1 < len(text):
			i++
			if c = text[i]; escapes[c] != 0 || c == 'u' || !d.AnyEscape && (c != '\'' || !d.SingleQuotes) {
				d.Text = append(d.Text, '\\', c)
				continue
			}
		case c < ' ' && !d.Controls:
			d.Text = append(d.Text, c)
			continue
		}
		if c < ' ' || c == '"' {
			d.Text = fmt.Appendf(d.Text, `\u%04x`, c)
		} else {
			d.Text = append(d.Text, c)
		}
	}
	return len(text)
}
