// Package text reads files as they are, into one column named value: a row for each line, or for each file.
package text

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() { gob.Register(Format{}) }

// Format is plain text with a user's options for reading it. As in Hadoop, a line ends with LF, CRLF or CR.
type Format struct {
	format.TextOptions
	WholeFiles bool
	Lenient    bool // bytes that aren't UTF-8 are kept as they are
}

// Name implements format.Format.
func (Format) Name() string { return "text" }

// Splittable implements format.Format.
func (f Format) Splittable(location string) bool {
	return !f.WholeFiles && !format.IsCompressed(location)
}

// Inspect implements format.Format.
func (f Format) Inspect(ctx context.Context, input *format.Input) (format.Layout, error) {
	layout := format.Layout{Schema: vector.Schema{{Name: "value", Type: vector.String}}, Rows: int64(len(input.Files)), Reader: f}
	largest := slices.MaxFunc(input.Files, func(a, b format.File) int { return cmp.Compare(a.Size, b.Size) })
	estimates, err := format.Peek(ctx, input, []format.File{largest}, func(piece *format.Piece) (int64, error) {
		text, err := format.OpenText(piece, f.TextOptions)
		if err != nil || f.WholeFiles {
			return 0, err
		}
		return text.EstimateRows(text.Head, input.Bytes()), nil
	})
	layout.Rows = max(layout.Rows, estimates[0])
	return layout, err
}

// Read implements format.Reader.
func (f Format) Read(piece *format.Piece, _ source.Request, emit func(source.Chunk) error) error {
	text, err := format.OpenText(piece, f.TextOptions)
	if err != nil {
		return err
	}
	if bytes.Count(text.Head, []byte("\n")) >= bytes.Count(text.Head, []byte("\r")) {
		text.Newline = '\n' // even if the first line ends otherwise, as a progress bar's does
	}
	lines := vector.New(vector.String)
	chunk := &source.Decoded{Batch: &vector.Batch{Columns: []*vector.Vector{lines}}}
	use := func(block []byte, offset int64) error {
		if !f.Lenient {
			if err := text.CheckLines(block, offset); err != nil {
				return err
			}
		}
		// The line before may have ended with CRLF, of which only the CR was taken.
		at := vector.Bit(text.Newline == '\r' && offset > text.First && bytes.HasPrefix(block, []byte("\n")))
		for returns := bytes.IndexByte(block, '\r') >= 0; at < len(block); {
			lines.Reset()
			lines.Borrow(block)
			if f.WholeFiles {
				lines.Spans, at = append(lines.Spans, vector.Span{End: uint32(len(block))}), len(block)
			} else {
				lines.Spans, at = appendLines(lines.Spans, block, at, returns)
			}
			chunk.Batch.Len = lines.Len()
			if err := emit(chunk); err != nil {
				return err
			}
		}
		return nil
	}
	if f.WholeFiles {
		return readWhole(text, use)
	}
	return text.EachBlock(use)
}

// appendLines finds a batch of lines from an offset in a block, and returns the offset after them.
func appendLines(spans []vector.Span, block []byte, at int, returns bool) ([]vector.Span, int) {
	for at < len(block) && len(spans) < vector.BatchRows {
		end := at
		if !returns {
			end += bytes.IndexByte(block[at:], '\n')
		}
		for block[end] != '\n' && block[end] != '\r' {
			end++
		}
		spans = append(spans, vector.Span{Start: uint32(at), End: uint32(end)})
		at = end + 1 + vector.Bit(bytes.HasPrefix(block[end:], []byte("\r\n")))
	}
	return spans, at
}

func readWhole(text *format.Text, use func(block []byte, offset int64) error) error {
	stream, err := text.Stream()
	if err != nil {
		return err
	}
	defer stream.Close()
	var whole []byte
	for ended := false; !ended; {
		if whole, ended, err = stream.Append(whole, len(text.Head)+1); err != nil {
			return err
		} else if len(whole) > text.MaxRecord {
			return text.TooLong(0)
		}
	}
	text.Done()
	return use(whole, text.First)
}
