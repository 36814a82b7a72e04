package csv

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const quote = '"'

// dialect is how one file is written.
type dialect struct {
	delimiter, newline byte
	escape             byte // or 0
	padded             bool // spaces follow each delimiter
	lenient, keepEmpty bool
	controls           bool   // any control character is space
	header             []byte // see watchForHeader
	skipHeaders        bool
}

// records is a block of records of one width. Field i, counted across rows, is text[ends[i]+1:ends[i+1]].
type records struct {
	text     []byte
	ends     []int32
	starts   []int32 // each row's offset in the block; empty if text is the block itself
	returns  bool    // a row's last field may still end in \r
	quotes   bool    // a field may still be in quotes
	spelled  bool    // a null is spelled out, so an empty field may be none
	unquoted []byte  // the buffer for a text that isn't the block
	skipped  int     // the offset of the first line that was skipped though it is as wide as a row, or -1

	checked, valid bool // as UTF-8
}

// isUTF8 looks at the text once, however many columns ask.
func (r *records) isUTF8() bool {
	if !r.checked {
		r.checked, r.valid = true, utf8.Valid(r.text)
	}
	return r.valid
}

func (r *records) reset() {
	*r = records{ends: append(r.ends[:0], -1), starts: r.starts[:0], unquoted: r.unquoted[:0], skipped: -1}
}

func (r *records) endField() {
	r.ends = append(r.ends, int32(len(r.unquoted)))
	r.unquoted = append(r.unquoted, ',')
}

// truncate keeps that many of the fields that parseRecord added.
func (r *records) truncate(fields int) {
	r.ends = r.ends[:fields+1]
	r.unquoted = r.unquoted[:r.ends[fields]+1]
}

func (r *records) strings() []string {
	fields := make([]string, len(r.ends)-1)
	for i := range fields {
		fields[i] = string(r.unquoted[r.ends[i]+1 : r.ends[i+1]])
	}
	return fields
}

var (
	errUnclosed   = errors.New(`a quote opens here and never closes; close it, or if the file has \" add frame.Escape('\\')`)
	errAfterQuote = errors.New(`text follows a closing quote; write a quote within quotes as "", or if the file has \" add frame.Escape('\\')`)
)

// tokenize reads the records that start in block[:limit], and returns where they end. It stops before a record that
// the block doesn't hold all of, or that is wrong.
func (d *dialect) tokenize(r *records, block []byte, limit, width int) (used int, err error) {
	r.reset()
	if d.index(r, block[:limit], width) {
		return limit, nil
	}
	r.reset()
	for used < limit {
		before := len(r.ends) - 1
		next, blank, err := d.parseRecord(r, block, used)
		fields := len(r.ends) - 1 - before
		if err == nil && blank && (!d.keepEmpty || fields != width) {
			if fields == width && r.skipped < 0 {
				r.skipped = used
			}
			r.truncate(before)
			used = next
			continue
		}
		if err == nil && d.isHeader(block[used:next-1]) {
			if err = errRepeatedHeader; d.skipHeaders {
				r.truncate(before)
				used = next
				continue
			}
		}
		if err == nil && fields != width && !d.lenient {
			err = widthError{fields, width}
		}
		if err != nil {
			r.truncate(before)
			r.text = r.unquoted
			return used, err
		}
		for ; fields < width; fields++ {
			r.endField()
		}
		r.truncate(before + width)
		r.starts, used = append(r.starts, int32(used)), next
	}
	r.text = r.unquoted
	return used, nil
}

type widthError struct{ found, wanted int }

func (e widthError) Error() string {
	return fmt.Sprintf("the row has %d %s, not %d", e.found, [...]string{"fields", "field"}[vector.Bit(e.found == 1)], e.wanted)
}

// parseRecord adds the fields of the record at an offset, and returns where the next starts. A record is blank if it
// has only delimiters, or only space. A quote means something only at the start of a field.
func (d *dialect) parseRecord(r *records, block []byte, at int) (next int, blank bool, err error) {
	start := at
	for {
		for d.padded && block[at] == ' ' {
			at++
		}
		quoted := block[at] == quote
		if quoted {
			if at, err = d.unquote(r, block, at+1); err != nil {
				return 0, false, err
			}
		}
		end := at
		for block[end] != d.delimiter && block[end] != d.newline {
			end++
		}
		text, last := block[at:end], block[end] == d.newline
		if last {
			text = trimReturns(text)
		}
		if quoted && len(text) > 0 {
			if len(bytes.TrimSpace(text)) == 0 {
				text = nil
			} else if !d.lenient {
				return 0, false, errAfterQuote
			}
		}
		r.unquoted = append(r.unquoted, text...)
		r.endField()
		if last {
			return end + 1, d.isBlank(block[start:end]), nil
		}
		at = end + 1
	}
}

func trimReturns(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] == '\r' {
		text = text[:len(text)-1]
	}
	return text
}

func (d *dialect) isBlank(line []byte) bool {
	const endOfFile = 0x1a // as DOS marks it
	for _, c := range line {
		if c != d.delimiter && c != ' ' && c != '\t' && c != '\r' && c != endOfFile && (c > ' ' || !d.controls) {
			return false
		}
	}
	return true
}

// unquote adds the text of a quoted field, from after its opening quote, and returns the offset after the closing one.
func (d *dialect) unquote(r *records, block []byte, at int) (int, error) {
	end, escapes := d.closingQuote(block, at)
	if end < 0 {
		return 0, errUnclosed
	}
	text := block[at:end]
	if !escapes {
		r.unquoted = append(r.unquoted, text...)
		return end + 1, nil
	}
	for i := 0; i < len(text); i++ {
		if i+1 < len(text) && d.isEscape(text[i], text[i+1]) {
			i++
		}
		r.unquoted = append(r.unquoted, text[i])
	}
	return end + 1, nil
}

// isEscape reports whether two characters within quotes stand for the second.
func (d *dialect) isEscape(c, next byte) bool {
	return c == quote && next == quote || c == d.escape && c != 0 && (next == quote || next == c)
}

// closingQuote finds the end of the quoted text that at is in, or returns -1. The block ends in a newline.
func (d *dialect) closingQuote(block []byte, at int) (end int, escapes bool) {
	for ; at < len(block); at++ {
		if d.escape == 0 {
			skip := bytes.IndexByte(block[at:], quote)
			if skip < 0 {
				break
			}
			at += skip
		}
		if at+1 < len(block) && d.isEscape(block[at], block[at+1]) {
			at, escapes = at+1, true
		} else if block[at] == quote {
			return at, escapes
		}
	}
	return -1, false
}
