package jsonl

import (
	"bytes"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
)

// objects walks the rows of a piece.
type objects struct {
	Format
	text   *format.Text
	block  []byte
	offset int64 // of the block

	// column numbers a key, or returns -1. Lines mostly have the same keys in the same order, so it is asked only
	// about one that differs from the key at its place in an earlier line.
	column func(name string) int
	known  map[string]int
	usual  []usualKey

	row     int64   // counts from 1
	lastRow []int64 // for each column, the last that had its key

	spanning bool // objects span lines, and the whole block has been checked
	checked  int  // up to here the block is known to be objects and separators
}

type usualKey struct {
	prefix string // as written, from the opening quote up to the value
	column int
}

// eachBlock sets block to each run of rows that start in the piece.
func (o *objects) eachBlock(piece *format.Piece, use func() error) (err error) {
	if o.text, err = format.OpenText(piece, o.TextOptions); err != nil {
		return err
	}
	take := func(block []byte, offset int64) error {
		o.block, o.offset, o.checked = block, offset, len(block)*vector.Bit(o.spanning)
		if err := o.text.CheckLines(block, offset); err != nil {
			return err
		}
		return use()
	}
	if o.spanning = o.MultiLine || spansLines(o.text); o.spanning {
		return eachRun(o.text, take)
	}
	return o.text.EachBlock(take)
}

// rowKind is what readRow found.
type rowKind uint8

const (
	objectRow rowKind = iota
	noRow
	malformedRow // only if lenient
)

// readRow calls value for the numbered keys of the object at an offset in the block, and returns where to go on.
func (o *objects) readRow(start int, value func(column, start, end int)) (next int, kind rowKind, err error) {
	if start < o.checked {
		if start = skipSeparators(o.block[:o.checked], start); start == o.checked {
			return start, noRow, nil
		}
		next, err = o.readObject(o.block, start, value)
		return next, objectRow, err
	}
	next = start + bytes.IndexByte(o.block[start:], o.text.Newline) + 1
	line := o.block[:next]
	at, end := jsonvalue.SkipSpace(line, start), start
	if line[at] == '{' {
		if end, err = o.readObject(line, at, value); err != nil || end >= 0 && jsonvalue.SkipSpace(line, end) == next-1 {
			return next, objectRow, err
		}
		kind = objectRow
	} else {
		kind = noRow
	}
	var rest sequence
	if end >= 0 && rest.scan(line, end) == next && !rest.inArray {
		o.checked = next
		return end, kind, nil
	}
	if o.Lenient {
		return next, malformedRow, nil
	}
	return 0, malformedRow, o.text.Invalid(o.offset+int64(start), "%s is not a whole JSON object; mend it, or add frame.MultiLine if objects span lines, "+
		"or frame.Lenient to read such lines as nulls", format.Excerpt(bytes.TrimSpace(line[start:])))
}

// readObject returns where the object ends, or -1 if it is not JSON.
func (o *objects) readObject(text []byte, start int, value func(column, start, end int)) (int, error) {
	member, repeated := 0, -1
	o.row++
	end := jsonvalue.EachItem(text, start, func(key int) int {
		column, at := o.readKey(text, key, member)
		if member++; at < 0 {
			return -1
		}
		end := jsonvalue.SkipValue(text, at, 1)
		if column >= 0 && end >= 0 {
			if o.lastRow[column] == o.row {
				repeated = key
			}
			o.lastRow[column] = o.row
			value(column, at, end)
		}
		return end
	})
	if repeated >= 0 && !o.Lenient {
		return 0, o.repeatedKey(repeated)
	}
	return end, nil
}

func (o *objects) repeatedKey(at int) error {
	key, _ := jsonvalue.SkipKey(o.block, at)
	return o.text.Invalid(o.offset+int64(at), "the object has the key %s twice, in this or another case; "+
		"rename one, or add frame.Lenient to take the last", format.Excerpt(key))
}

func (o *objects) readKey(line []byte, at, member int) (column, value int) {
	if member < len(o.usual) {
		usual := &o.usual[member]
		if end := at + len(usual.prefix); end < len(line) && string(line[at:end]) == usual.prefix {
			return usual.column, jsonvalue.SkipSpace(line, end)
		}
	}
	key, value := jsonvalue.SkipKey(line, at)
	if value < 0 {
		return -1, -1
	}
	column, ok := o.known[string(key)]
	if !ok {
		if o.known == nil || len(o.known) > maxColumns {
			o.known = map[string]int{}
		}
		column = o.column(string(jsonvalue.AppendUnescaped(nil, key)))
		o.known[string(key)] = column
	}
	if member == len(o.usual) {
		o.usual = append(o.usual, usualKey{string(line[at:value]), column})
	}
	return column, value
}
