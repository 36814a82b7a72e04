package csv

import (
	"bytes"
	"cmp"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// cutter cuts a piece's text into blocks, and those into records.
type cutter struct {
	*csvvalue.Tokenizer
	text      *format.Text
	multiLine bool
	sep       []byte // with multiLine, the line ending
	last      bool   // no block follows
}

func newCutter(f Format, text *format.Text) *cutter {
	c := &cutter{Tokenizer: f.Rules.NewTokenizer(f.LineSep), text: text, multiLine: f.MultiLine}
	if !f.MultiLine {
		text.ByLines()
	}
	return c
}

// eachBlock shows use the blocks, which end with a line unless they are the last. With multiLine their line endings are Newlines,
// offsets count those, and what use doesn't use is in the next block too.
func (c *cutter) eachBlock(use func(block []byte, offset int64) (int, error)) error {
	if !c.multiLine {
		return c.text.EachBlock(func(block []byte, offset int64) error {
			_, err := use(block, offset)
			return err
		})
	}
	c.sep = []byte(cmp.Or(c.text.LineSep, firstLineEnding(c.text.Head)))
	var pending []byte
	var offset int64
	return c.text.EachRun(func(run []byte, at int64, ended bool) (int, error) {
		if end := bytes.LastIndex(run, c.sep); !ended {
			run = run[:(end+len(c.sep))*vector.Bit(end >= 0)]
		}
		for line := range bytes.SplitAfterSeq(run, c.sep) {
			if line, whole := bytes.CutSuffix(line, c.sep); whole {
				pending = append(append(pending, line...), c.Newline)
			} else {
				pending = append(pending, line...)
			}
		}
		if c.last = ended; len(pending) > c.text.MaxRecord {
			return 0, c.text.TooLong(at)
		}
		used, err := use(pending, offset)
		pending, offset = pending[:copy(pending, pending[used:])], offset+int64(used)
		return len(run), err
	})
}

func firstLineEnding(text []byte) string {
	switch at := bytes.IndexAny(text, "\r\n"); {
	case at < 0 || text[at] == '\n':
		return "\n"
	case bytes.HasPrefix(text[at:], []byte("\r\n")):
		return "\r\n"
	}
	return "\r"
}

// eachRecord adds the fields of each record in a block, and calls found with where it is and where the next starts.
func (c *cutter) eachRecord(block []byte, found func(record vector.Span, next int) error) (used int, err error) {
	for returns := bytes.IndexByte(block, '\r') >= 0; used < len(block) && err == nil; {
		start, end, before := used, 0, c.Len()
		switch comment := c.IsComment(block[start:]); {
		case !c.multiLine:
			if end, used = c.text.CutLine(block, start, returns); !comment && len(textvalue.TrimLeft(block[start:end])) > 0 {
				c.Line(block[start:end])
			}
		case comment:
			line, _, _ := bytes.Cut(block[start:], []byte{c.Newline})
			used = min(start+len(line)+1, len(block))
		default:
			size, ranOut := c.Record(block[start:])
			if ranOut && !c.last {
				c.Truncate(before)
				return start, nil
			}
			used, end = start+size, start+size-vector.Bit(!ranOut)
		}
		if c.Len() > before {
			err = found(vector.Span{Start: uint32(start), End: uint32(end)}, used)
		}
	}
	return used, err
}
