package format

import (
	"bufio"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

type decompressor func(io.Reader) (io.ReadCloser, error)

var decompressors = map[string]decompressor{
	".gz": readGzip, ".gzip": readGzip, ".zst": readZstd, ".zstd": readZstd, ".bz2": readBzip2, ".deflate": zlib.NewReader,
	".snappy": readSnappy, ".sz": readSnappy, ".lz4": readLZ4, ".br": readBrotli,
}

const (
	lz4Magic    = "\x04\x22\x4d\x18"
	snappyMagic = "\xff\x06\x00\x00sNaPpY"
)

var bzip2Magic = regexp.MustCompile(`^BZh[1-9]1AY&SY`)

// decompressorByName goes by how a file's name ends, as Hadoop does.
func decompressorByName(location string) decompressor {
	return decompressors[strings.ToLower(path.Ext(location))]
}

// decompressorByContent knows the formats that start with a mark, since services such as Firehose give no extension.
func decompressorByContent(head []byte) decompressor {
	switch start := string(head[:min(len(head), len(snappyMagic))]); {
	case strings.HasPrefix(start, "\x1f\x8b\x08"):
		return readGzip
	case strings.HasPrefix(start, "\x28\xb5\x2f\xfd"):
		return readZstd
	case strings.HasPrefix(start, lz4Magic):
		return readLZ4
	case start == snappyMagic:
		return readSnappy
	case bzip2Magic.MatchString(start):
		return readBzip2
	default:
		return nil
	}
}

// IsCompressed reports whether a text file's name says that it is compressed, so that one task must read it all.
func IsCompressed(location string) bool { return decompressorByName(location) != nil }

func readGzip(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }

func readBzip2(r io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(bzip2.NewReader(bufio.NewReaderSize(r, headSize))), nil
}

func readBrotli(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(brotli.NewReader(r)), nil }

func readZstd(r io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// Hadoop puts Snappy's and LZ4's blocks in frames of its own, under the same extensions as their makers' frames.

func readSnappy(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(r)
	if start, _ := buffered.Peek(len(snappyMagic)); string(start) == snappyMagic {
		return io.NopCloser(s2.NewReader(buffered)), nil
	}
	return io.NopCloser(&hadoopBlocks{stored: buffered, decode: func(src, dst []byte) (int, error) {
		n, err := s2.DecodedLen(src)
		if err != nil || n > len(dst) {
			return 0, errBadBlock
		}
		_, err = s2.Decode(dst, src)
		return n, err
	}}), nil
}

func readLZ4(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(r)
	if start, _ := buffered.Peek(len(lz4Magic)); string(start) == lz4Magic {
		return io.NopCloser(lz4.NewReader(buffered)), nil
	}
	return io.NopCloser(&hadoopBlocks{stored: buffered, decode: lz4.UncompressBlock}), nil
}

const maxHadoopBlock = 128 << 20

var errBadBlock = errors.New("it is not compressed as its name says, or is damaged")

// hadoopBlocks reads runs of compressed blocks, each run after its plain size and each block after its own.
type hadoopBlocks struct {
	stored io.Reader
	decode func(src, dst []byte) (int, error)

	owed               int // of the run's plain bytes
	block, plain, left []byte
}

func (h *hadoopBlocks) Read(dst []byte) (n int, err error) {
	for len(h.left) == 0 && err == nil {
		if h.owed == 0 {
			h.owed, err = h.size()
		} else if err = h.next(); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	n = copy(dst, h.left)
	h.left = h.left[n:]
	return n, err
}

func (h *hadoopBlocks) size() (int, error) {
	var size int32
	if err := binary.Read(h.stored, binary.BigEndian, &size); err != nil || size >= 0 {
		return int(size), err
	}
	return 0, errBadBlock
}

func (h *hadoopBlocks) next() error {
	size, err := h.size()
	if err != nil {
		return err
	} else if size > maxHadoopBlock {
		return errBadBlock
	}
	const mostCompression = 256
	h.block, h.plain = vector.Sized(h.block, size), vector.Sized(h.plain, min(h.owed, mostCompression*size, maxHadoopBlock))
	if _, err := io.ReadFull(h.stored, h.block); err != nil {
		return err
	}
	n, err := h.decode(h.block, h.plain)
	if err != nil {
		return errBadBlock
	}
	h.left, h.owed = h.plain[:n], h.owed-n
	return nil
}

// otherFormats are files that are given to a reader of text by mistake.
var otherFormats = []struct {
	offset       int
	magic, cause string
}{
	{0, "PAR1\x15", "is Parquet; read it as that"},
	{0, "PK\x03\x04", "is a zip archive or an Excel workbook; unpack it, or save it as CSV"},
	{0, "\xd0\xcf\x11\xe0", "is an Excel workbook; save it as CSV"},
	{0, "\xfd7zXZ", "is compressed with xz, which bobbin can't read; use gzip or zstd"},
	{0, "\x89LZO", "is compressed with LZO, which bobbin can't read; use gzip or zstd"},
	{0, "Obj\x01", "is Avro, which bobbin can't read"},
	{0, "SEQ\x06", "is a Hadoop sequence file, which bobbin can't read"},
	{257, "ustar\x00", "is a tar archive; unpack it"},
	{257, "ustar  \x00", "is a tar archive; unpack it"},
}

// notText says why a file that starts so is no text, if it isn't.
func notText(head []byte) (cause string) {
	for _, other := range otherFormats {
		if end := other.offset + len(other.magic); end <= len(head) && string(head[other.offset:end]) == other.magic {
			return other.cause
		}
	}
	if slices.Contains(head[:min(len(head), 8)], 0) {
		return "is not text; save it as UTF-8 text, or if it is compressed end its name as Hadoop would, such as in .snappy"
	}
	return ""
}
