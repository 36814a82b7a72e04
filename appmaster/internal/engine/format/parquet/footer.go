package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	maxFooterBytes = 256 << 20
)

var protocol thrift.CompactProtocol

// damage is what is wrong with a file's bytes, as opposed to a failure to read them.
type damage string

func (d damage) Error() string { return string(d) }

func damaged(text string, args ...any) error { return damage(fmt.Sprintf(text, args...)) }

// explain, when deferred, names the file in a damage error. Decoding leaves it to Go's bounds checks to catch an
// offset or a dictionary code that is out of range, so it turns such a panic into an error too.
func explain(file format.File, column string, err *error) {
	if failure := recover(); failure != nil {
		if _, ok := failure.(runtime.Error); !ok {
			panic(failure)
		}
		*err = damaged("%v", failure)
	}
	if *err == nil {
		return
	}
	if column != "" {
		column = fmt.Sprintf(" in the column %q", column)
	}
	if cause, ok := errors.AsType[damage](*err); ok {
		*err = file.Invalid("is damaged%s (%w); restore it or write it again", column, cause)
	}
}

// boundedReader keeps a damaged length from making the decoder allocate gigabytes.
type boundedReader struct {
	thrift.BytesReader
	size int
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	list, err := r.BytesReader.ReadList()
	if err == nil && int(list.Size) > r.size-r.BytesRead() {
		err = damage("a list is longer than what holds it")
	}
	return list, err
}

// Discard is how the decoder passes over a string that isn't wanted. If it found no such method it would lose its place.
func (r *boundedReader) Discard(n int) (int, error) {
	return r.BytesReader.(interface{ Discard(n int) (int, error) }).Discard(n) //nolint:forcetypeassert // a reader of bytes has it
}

// decodeThrift returns how many bytes the value took. Its strings and byte slices point into data.
func decodeThrift(data []byte, value any) (int, error) {
	r := &boundedReader{protocol.NewReaderFromBytes(data), len(data)}
	if err := thrift.NewDecoder(r).Decode(value); err != nil {
		return 0, damaged("%v", err)
	}
	return r.BytesRead(), nil
}

// footer is what reading needs of a file's metadata.
type footer struct {
	root   *column // a struct of the columns
	leaves int
	groups []rowGroup
}

// fileMetadata is the part of spec.FileMetaData that is used. Unlike that, it takes a key that has no value.
type fileMetadata struct {
	Schema    []spec.SchemaElement `thrift:"2,required"`
	NumRows   int64                `thrift:"3,required"`
	RowGroups []struct {
		Columns []struct {
			FilePath string        `thrift:"1,optional"`
			MetaData chunkMetadata `thrift:"3,optional"`
		} `thrift:"1,required"`
		NumRows int64 `thrift:"3,required"`
	} `thrift:"4,required"`
	Properties []struct {
		Key   string `thrift:"1,required"`
		Value string `thrift:"2,optional"`
	} `thrift:"5,optional"`
	CreatedBy           string                   `thrift:"6,optional"`
	EncryptionAlgorithm spec.EncryptionAlgorithm `thrift:"8,optional"`
}

type chunkMetadata struct {
	Codec                 spec.CompressionCodec `thrift:"4,required"`
	NumValues             int64                 `thrift:"5,required"`
	TotalUncompressedSize int64                 `thrift:"6,required"`
	TotalCompressedSize   int64                 `thrift:"7,required"`
	DataPageOffset        int64                 `thrift:"9,required"`
	DictionaryPageOffset  int64                 `thrift:"11,optional"`
	Statistics            spec.Statistics       `thrift:"12,optional"`
}

type rowGroup struct {
	rows   int
	middle int64         // the offset that decides which piece the group belongs to
	chunks []columnChunk // one for each leaf of the schema
}

type columnChunk struct {
	start, end      int64
	values          int // if not 0, the pages end after so many, which may be before end
	codec           spec.CompressionCodec
	nulls           int64 // 0 if unknown
	plainSize       int64
	least, greatest []byte // nil if unknown
}

func readAt(piece *format.Piece, buffer []byte, offset int64) error {
	piece.BytesRead += int64(len(buffer))
	if n, err := piece.Data.ReadAt(buffer, offset); n < len(buffer) {
		return fmt.Errorf("read %s: %w", piece.Location, err)
	}
	return nil
}

// locateFooter returns where a file's metadata is.
func locateFooter(piece *format.Piece) (start, size int64, err error) {
	var tail [8]byte
	if piece.Size >= int64(len(magic)+len(tail)) {
		if err := readAt(piece, tail[:], piece.Size-int64(len(tail))); err != nil {
			return 0, 0, err
		}
	}
	size = int64(binary.LittleEndian.Uint32(tail[:]))
	start = piece.Size - int64(len(tail)) - size
	switch {
	case string(tail[4:]) == encryptedMagic:
		err = piece.Invalid("is encrypted, which bobbin doesn't support")
	case string(tail[4:]) != magic:
		err = piece.Invalid("doesn't end as a Parquet file does; it is in another format, or was cut short")
	case start < int64(len(magic)) || size > maxFooterBytes:
		err = damaged("a footer of %d bytes", size)
	}
	return start, size, err
}

// readFooter also returns the footer's bytes.
func readFooter(piece *format.Piece) (f *footer, data []byte, err error) {
	defer explain(piece.File, "", &err)
	start, size, err := locateFooter(piece)
	if err != nil {
		return nil, nil, err
	}
	data = make([]byte, size)
	if err := readAt(piece, data, start); err != nil {
		return nil, nil, err
	}
	var metadata fileMetadata
	if _, err := decodeThrift(data, &metadata); err != nil {
		return nil, nil, err
	}
	if metadata.EncryptionAlgorithm.Value != nil {
		return nil, nil, piece.Invalid("is encrypted, which bobbin doesn't support")
	}
	writer, err := provenanceOf(&metadata)
	tree := schemaTree{elements: metadata.Schema, writer: writer}
	f = new(footer)
	if err == nil {
		f.root, err = tree.root()
	}
	if err != nil {
		return nil, nil, piece.Invalid("%w", err)
	}
	f.leaves = tree.leaves
	f.root.markIntervals(writer.sparkType)
	return f, data, f.addGroups(&metadata, writer, start)
}

func (f *footer) addGroups(metadata *fileMetadata, writer *provenance, dataEnd int64) error {
	rows := int64(0)
	for _, stored := range metadata.RowGroups {
		if rows += stored.NumRows; stored.NumRows == 0 {
			continue
		}
		if len(stored.Columns) != f.leaves || stored.NumRows < 0 {
			return damaged("a row group of %d columns and %d rows", len(stored.Columns), stored.NumRows)
		}
		group := rowGroup{rows: int(stored.NumRows), chunks: make([]columnChunk, f.leaves)}
		for i := range group.chunks {
			m := &stored.Columns[i].MetaData
			chunk := newColumnChunk(m)
			if chunk.start < int64(len(magic)) || chunk.end <= chunk.start || chunk.end > dataEnd || stored.Columns[i].FilePath != "" {
				return damage("a column's pages are outside the file")
			}
			if writer.shortChunks {
				chunk.end, chunk.values = min(chunk.end+headerBytes, dataEnd), int(m.NumValues)
			}
			group.chunks[i] = chunk
		}
		group.middle = (group.chunks[0].start + group.chunks[f.leaves-1].end) / 2
		f.groups = append(f.groups, group)
	}
	if rows != metadata.NumRows && metadata.NumRows != 0 { // which some writers leave it at
		return damaged("%d rows in its row groups and %d in all", rows, metadata.NumRows)
	}
	return nil
}

func newColumnChunk(m *chunkMetadata) columnChunk {
	start := m.DataPageOffset
	if m.DictionaryPageOffset > 0 && m.DictionaryPageOffset < start {
		start = m.DictionaryPageOffset
	}
	// The older Min and Max are left alone: writers disagreed on their order.
	return columnChunk{
		start: start, end: start + m.TotalCompressedSize, codec: m.Codec, plainSize: m.TotalUncompressedSize,
		nulls: m.Statistics.NullCount, least: m.Statistics.MinValue, greatest: m.Statistics.MaxValue,
	}
}

// footers saves an executor's tasks from each parsing the same footer, which for a large file costs more than some scans.
var footers footerCache

type footerCache struct {
	mu     sync.Mutex
	byFile map[[3]string]*footer
	chunks int
}

// get returns a piece's footer. The table is part of the key so that a file that is opened anew is read anew,
// even where versions are too coarse to tell.
func (c *footerCache) get(table string, piece *format.Piece) (*footer, error) {
	const maxChunks = 100_000 // some 25 MiB
	key := [3]string{table, piece.Location, piece.Data.Version()}
	c.mu.Lock()
	f := c.byFile[key]
	c.mu.Unlock()
	if f != nil {
		return f, nil
	}
	f, _, err := readFooter(piece)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byFile == nil || c.chunks > maxChunks {
		c.byFile, c.chunks = map[[3]string]*footer{}, 0
	}
	c.byFile[key], c.chunks = f, c.chunks+f.leaves*(len(f.groups)+1)
	return f, nil
}
