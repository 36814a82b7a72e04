package parquet

import (
	"hash/crc32"

	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/internal/storage"
)

const (
	maxPageBytes  = 1 << 30
	maxPageValues = 1 << 27
	// padding is spare capacity after a page's bytes, into which the library's bit unpacking reads.
	padding = 64

	headerBytes     = 1 << 10 // enough for a page's header, unless it has long statistics
	remoteReadAhead = 2 << 20 // since a request costs as much as megabytes do
)

func storageIsNear(piece *format.Piece) bool { return storage.IsLocal(piece.Location) }

// pageReader steps through the pages of a column chunk. It reads a page's body only when asked.
type pageReader struct {
	piece  *format.Piece
	chunk  columnChunk
	offset int64 // of the next header
	header spec.PageHeader

	unchecked bool // checksums are ignored

	buffer      []byte
	bufferStart int64
}

// window returns bytes of the chunk, valid until the next call.
func (p *pageReader) window(offset int64, n int) ([]byte, error) {
	if at := int(offset - p.bufferStart); at >= 0 && at+n <= len(p.buffer) {
		return p.buffer[at : at+n], nil
	}
	ahead := headerBytes
	if !storageIsNear(p.piece) {
		ahead = remoteReadAhead
	}
	p.buffer, p.bufferStart = padded(p.buffer, int(min(int64(n+ahead), p.chunk.end-offset))), offset
	if err := readAt(p.piece, p.buffer, offset); err != nil {
		p.buffer = p.buffer[:0]
		return nil, err
	}
	return p.buffer[:n], nil
}

func padded(buffer []byte, n int) []byte {
	if cap(buffer) < n+padding {
		buffer = make([]byte, n+n/8+padding)
	}
	return buffer[:n]
}

// next reads the next page's header, and reports whether there was one.
func (p *pageReader) next() (bool, error) {
	left := p.chunk.end - p.offset
	if left == 0 {
		return false, nil
	}
	for size := int64(headerBytes); ; size *= 16 {
		data, err := p.window(p.offset, int(min(size, left)))
		if err != nil {
			return false, err
		}
		p.header = spec.PageHeader{}
		used, err := decodeThrift(data, &p.header)
		if err != nil && size < min(left, maxFooterBytes) {
			continue
		} else if err != nil {
			return false, err
		}
		h := &p.header
		p.offset += int64(used) + int64(h.CompressedPageSize)
		if h.UncompressedPageSize > maxPageBytes {
			return false, p.piece.Invalid("has a page of %d bytes, and bobbin reads none above 1 GiB; write it with smaller pages or values", h.UncompressedPageSize)
		}
		if h.CompressedPageSize < 0 || p.offset > p.chunk.end || h.UncompressedPageSize < 0 || uint(p.values()) > maxPageValues {
			return false, damaged("a page of %d values in %d bytes", p.values(), h.UncompressedPageSize)
		}
		return true, nil
	}
}

// values counts what the page holds, nulls included.
func (p *pageReader) values() int {
	switch p.header.Type {
	case spec.DataPage:
		return int(p.header.DataPageHeader.V.NumValues)
	case spec.DataPageV2:
		return int(p.header.DataPageHeaderV2.V.NumValues)
	case spec.DictionaryPage:
		return int(p.header.DictionaryPageHeader.V.NumValues)
	default:
		return 0
	}
}

// body returns the page's bytes, decompressed, in buffer if that is large enough.
func (p *pageReader) body(buffer []byte) ([]byte, error) {
	h := &p.header
	stored, err := p.window(p.offset-int64(h.CompressedPageSize), int(h.CompressedPageSize))
	if err != nil {
		return nil, err
	}
	if h.CRC != 0 && !p.unchecked && crc32.ChecksumIEEE(stored) != uint32(h.CRC) {
		return nil, damage("a page's checksum is wrong")
	}
	buffer = padded(buffer, int(h.UncompressedPageSize))
	plain, codec := 0, p.chunk.codec
	if v2, ok := h.DataPageHeaderV2.Get(); ok {
		plain = copy(buffer, stored[:v2.RepetitionLevelsByteLength+v2.DefinitionLevelsByteLength])
		if v2.IsCompressed.Valid && !v2.IsCompressed.V {
			codec = spec.Uncompressed
		}
	}
	if codec == spec.LZO || codec > spec.Lz4Raw {
		return nil, p.piece.Invalid("is compressed with %v, which bobbin can't read; write it with snappy or zstd", codec)
	}
	return buffer, decompress(codec, buffer[plain:], stored[plain:])
}

// page is a data page, cut into its parts.
type page struct {
	repetitions, definitions hybrid
	encoding                 spec.Encoding
	values                   []byte
}

func (p *pageReader) split(body []byte, c *column, parts *page) error {
	if v2, ok := p.header.DataPageHeaderV2.Get(); ok {
		levels := v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength
		parts.repetitions.reset(body[:v2.RepetitionLevelsByteLength], c.depth)
		parts.definitions.reset(body[v2.RepetitionLevelsByteLength:levels], c.defined)
		parts.encoding, parts.values = v2.Encoding, body[levels:]
		return nil
	}
	v1 := &p.header.DataPageHeader.V
	if c.defined > 0 && v1.DefinitionLevelEncoding != spec.RLE {
		return p.piece.Invalid("has levels in the encoding %v, which bobbin can't read; write it with a newer tool", v1.DefinitionLevelEncoding)
	}
	var repetitions, definitions []byte
	if c.depth > 0 {
		repetitions, body = cutPrefixed(body)
	}
	if c.defined > 0 {
		definitions, body = cutPrefixed(body)
	}
	parts.repetitions.reset(repetitions, c.depth)
	parts.definitions.reset(definitions, c.defined)
	parts.encoding, parts.values = v1.Encoding, body
	return nil
}

func (p *page) isCoded() bool {
	return p.encoding == spec.RLEDictionary || p.encoding == spec.PlainDictionary //nolint:staticcheck // Spark still writes it
}
