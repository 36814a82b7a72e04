package jsonl

import (
	"bytes"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/jsonvalue"
)

// objects walks the lines of a piece.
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

	line     int64   // counts from 1
	lastLine []int64 // for each column, the last that had its key
}

type usualKey struct {
	prefix string // as written, from the opening quote up to the value
	column int
}

// eachBlock sets block to each run of lines that start in the piece.
func (o *objects) eachBlock(piece *format.Piece, use func() error) (err error) {
	if o.text, err = format.OpenText(piece, o.TextOptions); err != nil || o.text.Start >= o.text.End {
		return err
	}
	lines, err := o.text.Lines(max(o.text.First, o.text.Start-1))
	if err != nil {
		return err
	}
	defer lines.Close()
	more, err := lines.Next(0)
	if more && o.text.Start > o.text.First {
		more, err = lines.Next(bytes.IndexByte(lines.Block, o.text.Newline) + 1)
	}
	for err == nil && (more || len(lines.Block) > 0) && lines.Offset < o.text.End {
		o.block, o.offset = lines.Before(o.text.End), lines.Offset
		if err := o.checkEncoding(); err != nil {
			return err
		}
		if err := use(); err != nil {
			return err
		}
		more, err = lines.Next(len(o.block))
	}
	o.text.Done()
	return err
}

func (o *objects) checkEncoding() error {
	if utf8.Valid(o.block) {
		return nil
	}
	offset := o.offset
	for line := range bytes.SplitAfterSeq(o.block, []byte{o.text.Newline}) {
		if err := o.text.CheckUTF8(offset, line); err != nil {
			return err
		}
		offset += int64(len(line))
	}
	return nil
}

// lineKind is what a line turned out to be.
type lineKind uint8

const (
	objectLine lineKind = iota
	blankLine
	malformedLine // only if lenient
)

// readLine calls value for the numbered keys of the line at an offset in the block, and returns where the next line starts.
func (o *objects) readLine(start int, value func(column, start, end int)) (next int, kind lineKind, err error) {
	next = start + bytes.IndexByte(o.block[start:], o.text.Newline) + 1
	line := o.block[:next]
	at := jsonvalue.SkipSpace(line, start)
	if at == next-1 {
		return next, blankLine, nil
	}
	if line[at] == '{' {
		member, repeated := 0, -1
		o.line++
		at = jsonvalue.EachItem(line, at, func(key int) int {
			column, at := o.readKey(line, key, member)
			if member++; at < 0 {
				return -1
			}
			end := jsonvalue.SkipValue(line, at, 1)
			if column >= 0 && end >= 0 {
				if o.lastLine[column] == o.line {
					repeated = key
				}
				o.lastLine[column] = o.line
				value(column, at, end)
			}
			return end
		})
		if repeated >= 0 && !o.Lenient {
			key, _ := jsonvalue.SkipKey(line, repeated)
			return 0, malformedLine, o.text.Invalid(o.offset+int64(start), "the object has the key %s twice, in this or another case; "+
				"rename one, or add frame.Lenient to take the last", format.Excerpt(key))
		}
		if at >= 0 && jsonvalue.SkipSpace(line, at) == next-1 {
			return next, objectLine, nil
		}
	}
	if o.Lenient {
		return next, malformedLine, nil
	}
	return 0, malformedLine, o.text.Invalid(o.offset+int64(start), "%s is not one whole JSON object. Each row must be on a line of its own, "+
		"as `jq -c '.[]'` makes of an array; frame.Lenient reads other lines as nulls", format.Excerpt(bytes.TrimSpace(line[start:])))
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
