package csv

import (
	"bytes"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

const firstLookBack = 16 << 10

// firstRecord finds the first record that starts in the text's piece, or after it.
//
// A line starts either a record or within a quoted field, and its own text can't always tell which. So this reads
// from some way before the piece under both assumptions. It is certain once the two agree, or one would make a record
// too long (if that one is true, an earlier piece reports it). Failing that it looks further back, at worst to the header.
func (f *file) firstRecord() (int64, error) {
	if f.text.Start <= f.data {
		return f.data, nil
	}
	for back := int64(firstLookBack); ; back = max(4*back, int64(f.text.MaxRecord)*9/8) {
		offset, certain, err := f.lookBack(max(f.data, f.text.Start-back))
		if certain || err != nil {
			return offset, err
		}
	}
}

// reading is where one assumption leads.
type reading struct {
	quoted bool
	since  int64 // the quote opened at this offset or before
}

func (f *file) lookBack(from int64) (offset int64, certain bool, err error) {
	lines, err := f.text.Lines(from)
	if err != nil {
		return 0, false, err
	}
	defer lines.Close()
	more, err := lines.Next(0)
	readings := [2]reading{}
	if more && from > f.data {
		readings[1] = reading{quoted: true, since: from}
		more, err = lines.Next(bytes.IndexByte(lines.Block, f.newline) + 1)
	}
	for err == nil && (more || len(lines.Block) > 0) && lines.Offset < f.text.Start {
		before := lines.Before(f.text.Start)
		end := lines.Offset + int64(len(before))
		for i := range readings {
			f.follow(&readings[i], before, lines.Offset)
		}
		for i, r := range readings {
			if r.quoted && end-r.since > int64(f.text.MaxRecord) {
				readings[i] = readings[1-i]
			}
		}
		more, err = lines.Next(len(before))
	}
	if err != nil || readings[0].quoted != readings[1].quoted {
		return 0, false, err
	}
	offset, err = f.endOfRecord(lines, readings[0])
	return offset, true, err
}

// endOfRecord reads on until a line ends outside quotes, or the piece ends.
func (f *file) endOfRecord(lines *format.Lines, r reading) (int64, error) {
	at := 0
	for r.quoted && lines.Offset+int64(at) < f.text.End {
		if at == len(lines.Block) {
			if more, err := lines.Next(at); !more {
				return f.text.End, err
			}
			at = 0
		}
		end := at + bytes.IndexByte(lines.Block[at:], f.newline) + 1
		f.follow(&r, lines.Block[at:end], 0)
		at = end
	}
	return lines.Offset + int64(at), nil
}

// follow moves a reading over whole lines, from quote to quote. It takes them as parseRecord does.
func (d *dialect) follow(r *reading, lines []byte, offset int64) {
	for at := 0; ; at++ {
		if r.quoted {
			if at, _ = d.closingQuote(lines, at); at < 0 {
				return
			}
			r.quoted = false
			continue
		}
		skip := bytes.IndexByte(lines[at:], quote)
		if skip < 0 {
			return
		}
		at += skip
		before := lines[:at]
		if d.padded {
			before = bytes.TrimRight(before, " ")
		}
		if n := len(before); n == 0 || before[n-1] == d.delimiter || before[n-1] == d.newline {
			*r = reading{quoted: true, since: offset + int64(at)}
		}
	}
}
