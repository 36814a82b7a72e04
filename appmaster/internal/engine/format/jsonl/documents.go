package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
)

// separators may come between objects. The last starts each text of RFC 7464.
const separators = " \t\r\n,[]\x1e"

func skipSeparators(text []byte, at int) int {
	return len(text) - len(bytes.TrimLeft(text[at:], separators))
}

// sequence checks objects that follow one another, within arrays or not.
type sequence struct{ inArray bool }

// scan returns where the first thing starts that is no whole object or separator, or the text's length. The text ends in a line ending.
func (s *sequence) scan(text []byte, at int) int {
	for ; at < len(text); at++ {
		switch c := text[at]; {
		case c == '{':
			end := jsonvalue.SkipValue(text, at, 0)
			if end < 0 {
				return at
			}
			at = end - 1
		case c == '[' || c == ']':
			if s.inArray == (c == '[') {
				return at
			}
			s.inArray = c == '['
		case skipSeparators(text[at:at+1], 0) == 0:
			return at
		}
	}
	return at
}

// syntaxError explains why a text doesn't start with an object. It is io.ErrUnexpectedEOF if more text could mend that.
func syntaxError(text []byte) error {
	if text[0] != '{' {
		return errors.New("a row must be a JSON object")
	}
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)); err != nil {
		return err
	}
	return errors.New("the object is nested too deep")
}

// spansLines tells from the start of a file that it isn't one whose lines can each be read alone.
func spansLines(text *format.Text) bool {
	head, plain := bytes.TrimSpace(text.Head[text.First:]), true
	lines := head
	if !text.HeadIsAll() {
		lines = head[:bytes.LastIndexByte(head, text.Newline)+1]
	}
	first := true
	for line := range bytes.SplitSeq(lines, []byte{text.Newline}) {
		if line = bytes.TrimSpace(line); first && (string(line) == "{" || string(line) == "[") {
			return true
		}
		first, plain = false, plain && (len(line) == 0 || line[0] == '{' && line[len(line)-1] == '}')
	}
	if plain && len(lines) > 0 {
		return false
	}
	// Lines that are merely damaged don't make a sequence.
	end := new(sequence).scan(append(head[:len(head):len(head)], '\n'), 0)
	return end > len(head) || !text.HeadIsAll() && end+len(lines) > 0 && errors.Is(syntaxError(head[end:]), io.ErrUnexpectedEOF)
}

// eachRun hands use each run of whole objects in a file, with a line ending after it.
func eachRun(text *format.Text, use func(block []byte, offset int64) error) error {
	var s sequence
	return text.EachRun(func(run []byte, offset int64, ended bool) (int, error) {
		closed := append(run, '\n') //nolint:gocritic // it is in the buffer's spare room
		end := min(s.scan(closed, 0), len(run))
		if rest := run[end:]; len(rest) > 0 && (ended || len(rest) > text.MaxRecord || rest[0] != '{') {
			return 0, explain(text, rest, offset+int64(end), ended)
		}
		next := closed[end]
		closed[end] = '\n'
		err := use(closed[:end+1], offset)
		if closed[end] = next; err == nil && ended && s.inArray {
			err = text.Invalid(offset+int64(end)-1, "the file ends within an array, so it was cut short")
		}
		return end, err
	})
}

func explain(text *format.Text, rest []byte, offset int64, ended bool) error {
	cause := syntaxError(rest)
	if syntax, ok := errors.AsType[*json.SyntaxError](cause); ok {
		return text.Invalid(offset+syntax.Offset-1, "this is not JSON: %w", cause)
	}
	switch {
	case !errors.Is(cause, io.ErrUnexpectedEOF):
		return text.Invalid(offset, "%s: %w", format.Excerpt(rest), cause)
	case ended:
		return text.Invalid(offset, "the file ends within the object that starts here, so it was cut short")
	default:
		return text.TooLong(offset)
	}
}
