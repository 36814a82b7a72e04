package csv

import (
	"bytes"
	"errors"
)

var errRepeatedHeader = errors.New("the row repeats the header, as where files were joined; " +
	"add frame.SkipRepeatedHeaders to leave such rows out, or frame.KeepRepeatedHeaders to read them as data")

var byteOrderMark = []byte("\ufeff")

// watchForHeader has the dialect know a header's line again, whatever its case, spaces and quotes.
func (d *dialect) watchForHeader(line []byte, skip bool) {
	d.skipHeaders = skip
	for _, c := range line {
		if !isDressing(c) {
			d.header = append(d.header, lower(c))
		}
	}
}

func isDressing(c byte) bool { return c == quote || c == ' ' || c == '\r' }

func lower(c byte) byte {
	if c-'A' <= 'Z'-'A' {
		return c | 0x20
	}
	return c
}

// mayStartHeader rules out most lines by their first byte.
func (d *dialect) mayStartHeader() (table [256]bool) {
	for c := range table {
		table[c] = len(d.header) > 0 && (isDressing(byte(c)) || lower(byte(c)) == d.header[0] || byte(c) == byteOrderMark[0])
	}
	return table
}

func (d *dialect) isHeader(line []byte) bool {
	if len(line) < len(d.header) || len(d.header) == 0 {
		return false
	}
	rest := d.header
	for _, c := range bytes.TrimPrefix(line, byteOrderMark) {
		if len(rest) > 0 && lower(c) == rest[0] {
			rest = rest[1:]
		} else if !isDressing(c) {
			return false
		}
	}
	return len(rest) == 0
}
