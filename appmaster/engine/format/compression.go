package format

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Compression names how a text file is to be compressed: none (or empty), gzip or zstd.
type Compression string

// Extension is what the compression adds to a file's name.
func (c Compression) Extension() (string, error) {
	switch strings.ToLower(string(c)) {
	case "", "none", "uncompressed":
		return "", nil
	case "gzip":
		return ".gz", nil
	case "zstd":
		return ".zst", nil
	default:
		return "", fmt.Errorf("%q is not a compression for text files; use none, gzip or zstd", string(c))
	}
}

// textEncoder writes a format of lines.
type textEncoder struct {
	out        io.Writer
	compressor io.WriteCloser
	pending    []byte
	appendRow  func(dst []byte, batch *vector.Batch, row int) []byte
}

// NewTextEncoder returns an Encoder that writes a header, then what appendRow makes of each row.
func NewTextEncoder(w io.Writer, c Compression, header []byte, appendRow func(dst []byte, batch *vector.Batch, row int) []byte) (Encoder, error) {
	e := &textEncoder{out: w, pending: header, appendRow: appendRow}
	extension, err := c.Extension()
	switch extension {
	case ".gz":
		e.compressor = gzip.NewWriter(w)
	case ".zst":
		e.compressor, err = zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
	}
	if e.compressor != nil {
		e.out = e.compressor
	}
	return e, err
}

func (e *textEncoder) Write(batch *vector.Batch) error {
	for row := range batch.Len {
		if e.pending = e.appendRow(e.pending, batch, row); len(e.pending) >= blockSize {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *textEncoder) flush() error {
	_, err := e.out.Write(e.pending)
	e.pending = e.pending[:0]
	return err
}

func (e *textEncoder) Close() error {
	if e.compressor == nil {
		return e.flush()
	}
	return errors.Join(e.flush(), e.compressor.Close())
}
