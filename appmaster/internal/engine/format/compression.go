package format

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Compression names how a text file is to be compressed: none (or empty), gzip, zstd, deflate, snappy or lz4.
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
	case "deflate", "snappy", "lz4":
		return "." + strings.ToLower(string(c)), nil
	default:
		return "", fmt.Errorf("%q is not a compression for text files; use none, gzip, zstd, deflate, snappy or lz4", string(c))
	}
}

// TextOutput has the options for writing that all formats of lines have.
type TextOutput struct {
	Compression Compression
	LineSep     string // empty means LF
	Latin1      bool   // in place of UTF-8. As in Java, a character that it lacks becomes a question mark
}

// LineEnding is what ends each line.
func (o TextOutput) LineEnding() string { return cmp.Or(o.LineSep, "\n") }

// textEncoder writes a format of lines.
type textEncoder struct {
	out        io.Writer
	compressor io.WriteCloser
	pending    []byte
	latin1     bool
	appendRow  func(dst []byte, batch *vector.Batch, row int) []byte
}

// NewTextEncoder returns an Encoder that writes a header, then what appendRow makes of each row.
func (o TextOutput) NewTextEncoder(w io.Writer, header []byte, appendRow func(dst []byte, batch *vector.Batch, row int) []byte) (Encoder, error) {
	e := &textEncoder{out: w, pending: header, appendRow: appendRow, latin1: o.Latin1}
	extension, err := o.Compression.Extension()
	switch extension {
	case ".gz":
		e.compressor = gzip.NewWriter(w)
	case ".deflate":
		e.compressor = zlib.NewWriter(w)
	case ".snappy":
		e.compressor = hadoopWriter{w, func(plain []byte) []byte { return s2.EncodeSnappy(nil, plain) }}
	case ".lz4":
		e.compressor = hadoopWriter{w, encodeLZ4}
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
	if e.latin1 {
		text := string(e.pending)
		e.pending = e.pending[:0]
		for _, r := range text {
			if r > unicode.MaxLatin1 {
				r = '?'
			}
			e.pending = append(e.pending, byte(r))
		}
	}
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

// hadoopWriter writes what hadoopBlocks reads, in blocks that fit Hadoop's buffer.
type hadoopWriter struct {
	out    io.Writer
	encode func(plain []byte) []byte
}

func encodeLZ4(plain []byte) []byte {
	block := make([]byte, lz4.CompressBlockBound(len(plain)))
	n, _ := lz4.CompressBlock(plain, block, nil) // It has room enough.
	return block[:n]
}

func (h hadoopWriter) Write(plain []byte) (int, error) {
	for part := range slices.Chunk(plain, 128<<10) {
		block := h.encode(part)
		sizes := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(part))), uint32(len(block)))
		if _, err := h.out.Write(append(sizes, block...)); err != nil {
			return 0, err
		}
	}
	return len(plain), nil
}

func (hadoopWriter) Close() error { return nil }
