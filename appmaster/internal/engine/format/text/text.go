// Package text reads and writes files as they are, as one column named value: a row for each line, or for each file.
package text

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

func init() {
	gob.Register(Format{})
	gob.Register(Encoding{})
}

// Format is plain text with a user's options for reading it. As in Hadoop, a line ends with LF, CRLF or CR.
type Format struct {
	format.TextOptions
	WholeFiles bool
	Schema     vector.Schema // may give the column another name
	Lenient    bool          // bytes that aren't UTF-8 are kept as they are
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
	if f.Schema != nil {
		layout.Schema = f.Schema
	}
	if err := checkOneString(layout.Schema); err != nil {
		return layout, err
	}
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
	if text.ByLines(); f.Literal && f.WholeFiles {
		text.First = 0 // Spark keeps a byte-order mark there.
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
		at := vector.Bit(f.LineSep == "" && text.Newline == '\r' && offset > text.First && bytes.HasPrefix(block, []byte("\n")))
		for returns := bytes.IndexByte(block, '\r') >= 0; at < len(block); {
			lines.Reset()
			lines.Borrow(block)
			if f.WholeFiles {
				lines.Spans, at = append(lines.Spans, vector.Span{End: uint32(len(block))}), len(block)
			} else {
				lines.Spans, at = appendLines(text, lines.Spans, block, at, returns)
			}
			chunk.Batch.Len = lines.Len()
			if err := emit(chunk); err != nil {
				return err
			}
		}
		return nil
	}
	if f.WholeFiles {
		return text.Whole(use)
	}
	return text.EachBlock(use)
}

// appendLines finds a batch of lines from an offset in a block, and returns the offset after them.
func appendLines(text *format.Text, spans []vector.Span, block []byte, at int, returns bool) ([]vector.Span, int) {
	for at < len(block) && len(spans) < vector.BatchRows {
		end, next := text.CutLine(block, at, returns)
		spans, at = append(spans, vector.Span{Start: uint32(at), End: uint32(end)}), next
	}
	return spans, at
}

// Encoding writes the one string column of each row as a line.
type Encoding struct{ format.TextOutput }

// Extension implements format.Encoding.
func (e Encoding) Extension(schema vector.Schema) (string, error) {
	extension, err := e.Compression.Extension()
	return ".txt" + extension, cmp.Or(err, checkOneString(schema))
}

func checkOneString(schema vector.Schema) error {
	if len(schema) != 1 || schema[0].Type.Kind != vector.KindString {
		return fmt.Errorf("a text file holds one column of strings, and not %v (UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE); select one, or use CSV", schema)
	}
	return nil
}

// NewEncoder implements format.Encoding.
func (e Encoding) NewEncoder(w io.Writer, _ vector.Schema) (format.Encoder, error) {
	end := e.LineEnding()
	return e.NewTextEncoder(w, nil, func(dst []byte, batch *vector.Batch, row int) []byte {
		if lines := batch.Columns[0]; !lines.IsNull(row) {
			dst = append(dst, lines.BytesAt(row)...)
		}
		return append(dst, end...)
	})
}
