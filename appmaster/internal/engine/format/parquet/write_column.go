package parquet

import (
	"hash/crc32"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// A page ends with the batch that reaches one of these. Small pages let a selective query skip more.
const (
	pageValues = 4 * vector.BatchRows
	pageBytes  = 512 << 10
)

// pageBuffers are shared by the columns of a file.
type pageBuffers struct {
	body, encoded, compressed []byte
	rows, codes               []int32
}

// leafPath is the way from a table's column down to one of its leaves.
type leafPath struct {
	levels // of the leaf
	column int
	steps  []step
	names  []string
}

// step goes into a list, struct or map.
type step struct {
	child   int
	present byte // the definition level at which that isn't null
	depth   byte // the repetition level of its entries
}

// columnWriter gathers one leaf's pages for a row group.
type columnWriter struct {
	*pageBuffers
	leafPath
	physical spec.Type

	// The open page.
	values                   *vector.Vector // without the nulls
	repetitions, definitions []byte

	dictionary dictionary
	bounds     *vector.Vector
	pages      []byte
	blank      spec.ColumnMetaData
	chunk      spec.ColumnMetaData
}

func newColumnWriter(path leafPath, physical spec.Type, t vector.Type, codec spec.CompressionCodec, buffers *pageBuffers) *columnWriter {
	w := &columnWriter{pageBuffers: buffers, leafPath: path, physical: physical, values: vector.New(t)}
	w.blank = spec.ColumnMetaData{Type: physical, Codec: codec, Encoding: []spec.Encoding{spec.Plain, spec.RLE}, PathInSchema: path.names}
	w.startChunk()
	return w
}

func (w *columnWriter) startChunk() {
	w.chunk, w.pages, w.bounds = w.blank, w.pages[:0], nil
	w.dictionary.reset(w.values.Type, w.physical != spec.Boolean && w.physical != spec.FixedLenByteArray)
}

// held is about how many bytes the row group has so far.
func (w *columnWriter) held() int {
	return int(w.chunk.TotalCompressedSize) + len(w.values.Bytes) + 8*w.values.Len() + len(w.dictionary.entries.Bytes)
}

func (w *columnWriter) add(v *vector.Vector) error {
	leaves := v
	for _, step := range w.steps {
		leaves = step.into(leaves)
	}
	if len(w.steps) == 0 && !v.HasNulls() && v.Type.Kind != vector.KindNull {
		w.values.Append(v, nil)
		for range v.Len() {
			w.definitions = append(w.definitions, 1)
		}
	} else {
		w.rows = w.rows[:0]
		for row := range v.Len() {
			w.addLevels(v, row, w.steps, 0)
		}
		if len(w.rows) > 0 {
			w.values.Append(leaves, w.rows)
		}
	}
	if len(w.definitions) >= pageValues || len(w.values.Bytes) >= pageBytes {
		return w.endPage()
	}
	return nil
}

func (s step) into(v *vector.Vector) *vector.Vector {
	if v.Elems != nil {
		return v.Elems
	}
	return v.Fields[s.child]
}

// addLevels adds a row of a vector that is some steps above the leaf, and notes the rows of the leaf's values.
func (w *columnWriter) addLevels(v *vector.Vector, row int, steps []step, repetition byte) {
	definition := byte(w.defined)
	if len(steps) > 0 {
		definition = steps[0].present
	}
	switch {
	case v.IsNull(row) || v.Type.Kind == vector.KindNull:
		definition--
	case len(steps) == 0:
		w.rows = append(w.rows, int32(row))
	case v.Spans[row].Len() > 0:
		for child, entry := steps[0].into(v), v.Spans[row].Start; entry < v.Spans[row].End; entry++ {
			w.addLevels(child, int(entry), steps[1:], repetition)
			repetition = steps[0].depth
		}
		return
	}
	w.repetitions, w.definitions = append(w.repetitions, repetition), append(w.definitions, definition)
}

func (w *columnWriter) appendLevels(levels []byte, greatest int32) (err error) {
	if greatest > 0 {
		w.encoded, err = (&rle.Encoding{BitWidth: bits.Len(uint(greatest))}).EncodeLevels(w.encoded, levels)
		w.body = appendPrefixed(w.body, w.encoded)
	}
	return err
}

func (w *columnWriter) endPage() (err error) {
	n := len(w.definitions)
	if n == 0 {
		return nil
	}
	w.body = w.body[:0]
	if err := w.appendLevels(w.repetitions, w.depth); err != nil {
		return err
	}
	if err := w.appendLevels(w.definitions, w.defined); err != nil {
		return err
	}
	header := spec.DataPageHeader{NumValues: int32(n), DefinitionLevelEncoding: spec.RLE, RepetitionLevelEncoding: spec.RLE}
	var coded bool
	if w.codes, coded = w.dictionary.encode(w.codes, w.values); coded {
		if w.encoded, err = new(rle.DictionaryEncoding).EncodeInt32(w.encoded, w.codes); err != nil {
			return err
		}
		header.Encoding, w.body = spec.RLEDictionary, append(w.body, w.encoded...)
	} else {
		w.body, w.bounds = appendPlain(w.body, w.physical, w.values), widened(w.bounds, boundsOf(w.values))
	}
	w.pages, err = w.seal(w.pages, spec.PageHeader{Type: spec.DataPage, DataPageHeader: thrift.New(header)})
	w.chunk.NumValues += int64(n)
	w.chunk.Statistics.NullCount += int64(n - w.values.Len())
	w.repetitions, w.definitions = w.repetitions[:0], w.definitions[:0]
	w.values.Reset()
	return err
}

// seal compresses the body, and appends it after its header.
func (w *columnWriter) seal(dst []byte, header spec.PageHeader) (_ []byte, err error) {
	if w.compressed, err = compress(w.chunk.Codec, w.compressed, w.body); err != nil {
		return nil, err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(w.body)), int32(len(w.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(w.compressed))
	head, err := thrift.Marshal(&protocol, &header)
	w.chunk.TotalUncompressedSize += int64(len(head) + len(w.body))
	w.chunk.TotalCompressedSize += int64(len(head) + len(w.compressed))
	return append(append(vector.Grown(dst, len(head)+len(w.compressed)), head...), w.compressed...), err
}

// endChunk writes the row group's pages to the file, and returns their description.
func (w *columnWriter) endChunk(file *encoder) (spec.ColumnMetaData, error) {
	if err := w.endPage(); err != nil {
		return w.chunk, err
	}
	if entries := w.dictionary.entries; entries.Len() > 0 {
		w.body, w.bounds = appendPlain(w.body[:0], w.physical, entries), widened(w.bounds, boundsOf(entries))
		w.chunk.DictionaryPageOffset, w.chunk.Encoding = file.offset, []spec.Encoding{spec.Plain, spec.RLE, spec.RLEDictionary}
		page, err := w.seal(nil, spec.PageHeader{
			Type: spec.DictionaryPage, DictionaryPageHeader: thrift.New(spec.DictionaryPageHeader{NumValues: int32(entries.Len())}),
		})
		if err == nil {
			err = file.write(page)
		}
		if err != nil {
			return w.chunk, err
		}
	}
	w.chunk.DataPageOffset = file.offset
	w.chunk.Statistics.MinValue, w.chunk.Statistics.MaxValue = statisticsOf(w.bounds, w.physical)
	defer w.startChunk()
	return w.chunk, file.write(w.pages)
}
