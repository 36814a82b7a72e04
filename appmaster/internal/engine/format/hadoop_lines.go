package format

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// CutLine finds the end of the line at an offset in a block, and the start of the next. As in Hadoop, a line ends with
// LineSep, or else with LF, CRLF or CR. If the block has no CR, say so with returns.
func (t *Text) CutLine(block []byte, at int, returns bool) (end, next int) {
	if t.LineSep != "" {
		end = at + bytes.Index(block[at:], []byte(t.LineSep))
		return end, end + len(t.LineSep)
	}
	if end = at; !returns {
		end += bytes.IndexByte(block[at:], '\n')
	}
	for block[end] != '\n' && block[end] != '\r' {
		end++
	}
	if bytes.HasPrefix(block[end:], []byte("\r\n")) {
		return end, end + 2
	}
	return end, end + 1
}

// ByLines readies the text for a reader that uses CutLine.
func (t *Text) ByLines() {
	if mark := "ï»¿"; t.decoder != nil && bytes.HasPrefix(t.Head, []byte(mark)) { // UTF-8's as Latin-1, which Hadoop drops before any decoding
		t.First = int64(len(mark))
	}
	if t.LineSep != "" {
		t.Newline = t.LineSep[len(t.LineSep)-1]
	} else if bytes.Count(t.Head, []byte("\n")) >= bytes.Count(t.Head, []byte("\r")) {
		t.Newline = '\n' // even if the first line ends otherwise, as a progress bar's does
	}
}

// EachRun reads the whole text in the file's first piece. use gets what it has left so far with more after it, and returns
// how much of that it has used. The last call, with ended, must use all.
func (t *Text) EachRun(use func(run []byte, offset int64, ended bool) (int, error)) error {
	if t.ReadWhole(); t.Start >= t.End {
		return nil
	}
	stream, err := t.Stream()
	if err != nil {
		return err
	}
	defer stream.Close()
	var buffer []byte
	for offset, ended := t.First, false; !ended; {
		if len(buffer) > t.MaxRecord {
			return t.TooLong(offset)
		}
		more := min(max(len(buffer), 4*len(t.Head)+1), t.MaxRecord+1-len(buffer))
		if buffer, ended, err = stream.Append(buffer, more); err != nil {
			return err
		}
		used, err := use(buffer, offset, ended)
		if err != nil {
			return err
		}
		buffer, offset = buffer[:copy(buffer, buffer[used:])], offset+int64(used)
	}
	t.Done()
	return nil
}

// Whole hands use all of the text, in the file's first piece.
func (t *Text) Whole(use func(block []byte, offset int64) error) error {
	return t.EachRun(func(run []byte, offset int64, ended bool) (int, error) {
		if !ended {
			return 0, nil
		}
		return len(run), use(run, offset)
	})
}

// eachBlockBySep is EachBlock for a LineSep of several bytes, which can't be told from the middle of a file.
func (t *Text) eachBlockBySep(use func(block []byte, offset int64) error) error {
	sep := []byte(t.LineSep)
	return t.EachRun(func(run []byte, offset int64, ended bool) (used int, err error) {
		for line := range bytes.SplitAfterSeq(run, sep) {
			if bytes.HasSuffix(line, sep) {
				used += len(line)
			}
		}
		if used > 0 {
			err = use(run[:used], offset)
		}
		if rest := run[used:len(run):len(run)]; err == nil && ended && len(rest) > 0 {
			err = use(append(rest, sep...), offset+int64(used))
		}
		return used, err
	})
}

// Mended returns a block with U+FFFD for what isn't UTF-8, as Java decodes it.
func (t *Text) Mended(block []byte) []byte {
	if utf8.Valid(block) {
		return block
	}
	t.Notify("isn't UTF-8, so some characters were lost, as in Spark; name its encoding, as in encoding=%q", "ISO-8859-1")
	mended, _ := unicode.UTF8.NewDecoder().Bytes(block) // It takes any bytes.
	return mended
}

// Notify tells the user something about the file, unless there is something to tell already.
func (t *Text) Notify(format string, args ...any) {
	if t.piece.Notice == "" {
		t.piece.Notice = t.piece.Location + " " + fmt.Sprintf(format, args...)
	}
}
