package format

import (
	"bytes"
	"io"
	"sync"
	"unicode/utf8"
)

// padding is how far past its lines a block may be read, by parsers that take many bytes a step.
const padding = 64

var blocks = sync.Pool{New: func() any { return new([blockSize + padding]byte) }}

// Lines reads a Text in blocks of whole lines.
type Lines struct {
	// Block ends in the text's Newline, and has spare capacity after that.
	Block  []byte
	Offset int64 // of Block

	text   *Text
	stream io.ReadCloser
	pooled *[blockSize + padding]byte
	buffer []byte // Block, then the start of the next line
	ended  bool
}

// Lines starts to read at an offset. Call Next for the first block, and Close at the end.
func (t *Text) Lines(offset int64) (*Lines, error) {
	stream, err := t.from(offset)
	if err != nil {
		return nil, err
	}
	pooled, _ := blocks.Get().(*[blockSize + padding]byte)
	return &Lines{Offset: offset, text: t, stream: stream, pooled: pooled, buffer: pooled[:0]}, nil
}

// Next drops the first used bytes of Block and adds lines after the rest. It returns false if there are none to add.
func (l *Lines) Next(used int) (bool, error) {
	kept := len(l.Block) - used
	l.buffer = l.buffer[:copy(l.buffer, l.buffer[used:])]
	l.Block, l.Offset = l.buffer[:kept], l.Offset+int64(used)
	for !l.ended {
		if len(l.buffer) > l.text.MaxRecord {
			if used > 0 && kept > 0 {
				return true, nil // the caller is getting on with what it has
			}
			return false, l.text.TooLong(l.Offset)
		}
		if len(l.buffer) > (cap(l.buffer)-padding)/2 {
			l.buffer = append(make([]byte, 0, 2*cap(l.buffer)), l.buffer...)
		}
		room := l.buffer[len(l.buffer):min(cap(l.buffer)-padding, max(blockSize, l.text.MaxRecord+1))]
		n, ended, err := l.text.fill(l.stream, room)
		if err != nil {
			return false, err
		}
		l.buffer, l.ended = l.buffer[:len(l.buffer)+n], ended
		if ended && l.text.Newline == '\r' && l.text.LineSep == "" && len(l.buffer) > kept {
			l.buffer = bytes.TrimSuffix(l.buffer, []byte("\n"))
		}
		if ended && len(l.buffer) > 0 && l.buffer[len(l.buffer)-1] != l.text.Newline {
			l.buffer = append(l.buffer, l.text.Newline)
		}
		if end := bytes.LastIndexByte(l.buffer[kept:], l.text.Newline); end >= 0 {
			l.Block = l.buffer[:kept+end+1]
			return true, nil
		}
	}
	return false, nil
}

// Before returns the lines of Block that start before an offset.
func (l *Lines) Before(offset int64) []byte {
	switch n := offset - l.Offset; {
	case n <= 0:
		return l.Block[:0]
	case n >= int64(len(l.Block)):
		return l.Block
	default:
		return l.Block[:int(n)+bytes.IndexByte(l.Block[n-1:], l.text.Newline)]
	}
}

// EndsAfter reports whether only some filler, such as empty lines, follows the first used bytes of Block.
func (l *Lines) EndsAfter(used int, filler string) (bool, error) {
	if len(bytes.TrimLeft(l.buffer[used:], filler)) > 0 {
		return false, nil
	} else if l.ended {
		return true, nil
	}
	ahead := make([]byte, headSize)
	n, ended, err := l.text.fill(l.stream, ahead)
	l.stream = decoded{io.MultiReader(bytes.NewReader(ahead[:n]), l.stream), []io.Closer{l.stream}}
	return ended && len(bytes.TrimLeft(ahead[:n], filler)) == 0, err
}

// Close ends the reading, and gives up Block.
func (l *Lines) Close() {
	_ = l.stream.Close()
	blocks.Put(l.pooled)
}

// EachBlock hands use each run of whole lines that start in the piece, with its offset.
func (t *Text) EachBlock(use func(block []byte, offset int64) error) error {
	if len(t.LineSep) > 1 {
		return t.eachBlockBySep(use)
	} else if t.Start >= t.End {
		return nil
	}
	lines, err := t.Lines(max(t.First, t.Start-1))
	if err != nil {
		return err
	}
	defer lines.Close()
	more, err := lines.Next(0)
	if more && t.Start > t.First {
		more, err = lines.Next(bytes.IndexByte(lines.Block, t.Newline) + 1)
	}
	for err == nil && (more || len(lines.Block) > 0) && lines.Offset < t.End {
		block := lines.Before(t.End)
		if err := use(block, lines.Offset); err != nil {
			return err
		}
		more, err = lines.Next(len(block))
	}
	t.Done()
	return err
}

// CheckLines is CheckUTF8 for a block of lines.
func (t *Text) CheckLines(block []byte, offset int64) error {
	if utf8.Valid(block) {
		return nil
	}
	for line := range bytes.SplitAfterSeq(block, []byte{t.Newline}) {
		if err := t.CheckUTF8(offset, line); err != nil {
			return err
		}
		offset += int64(len(line))
	}
	return nil
}

// Done records that the text's piece has been read.
func (t *Text) Done() { t.piece.BytesRead = t.piece.End - t.piece.Start }
