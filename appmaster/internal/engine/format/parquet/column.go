package parquet

import (
	"bytes"

	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// columnReader reads one column of a row group after another, going forward only.
type columnReader struct {
	column *column // a leaf
	pages  pageReader

	// The current page has the positions from pageStart to pageEnd, which are rows unless the column is in a list.
	pageStart, pageEnd int
	loaded             bool
	page               page
	codes              hybrid
	plain              plainValues
	present            int     // how many of the page's values aren't null
	ranks              []int32 // if some are: for each position and the end, how many before it aren't

	dictionaryAt int64          // the offset of its page, or 0
	dictionary   *vector.Vector // once a page needs it
	numbers      vector.Vector  // its buffers, unless it has strings

	out, part              vector.Vector
	pickedCodes, dense     []int32
	nulls                  []bool
	body, converted, extra []byte
	levels                 levelReader
}

func (r *columnReader) open(piece *format.Piece, stored *column, wanted vector.Type) {
	r.column, r.pages = stored, pageReader{piece: piece, buffer: r.pages.buffer[:0]}
	for _, v := range []*vector.Vector{&r.out, &r.part, &r.numbers, &r.levels.values} {
		v.Type = wanted
		v.Reset()
	}
}

func (r *columnReader) start(group *rowGroup) {
	r.pages.chunk = group.chunks[r.column.index]
	r.pages.offset, r.pageStart, r.pageEnd = r.pages.chunk.start, 0, 0
	r.dictionaryAt, r.dictionary, r.levels.position, r.levels.rows = 0, nil, 0, 0
}

// nextPage moves to the next data page without reading its body, and reports whether there is one.
func (r *columnReader) nextPage() (bool, error) {
	for r.pages.chunk.values == 0 || r.pageEnd < r.pages.chunk.values {
		offset := r.pages.offset
		if more, err := r.pages.next(); !more {
			return false, err
		}
		if r.pages.header.Type == spec.DictionaryPage {
			r.dictionaryAt = offset
		} else if n := r.pages.values(); n > 0 {
			r.pageStart, r.pageEnd, r.loaded = r.pageEnd, r.pageEnd+n, false
			return true, nil
		}
	}
	return false, nil
}

// seek loads the page that has a row.
func (r *columnReader) seek(row int) error {
	for r.pageEnd <= row {
		if more, err := r.nextPage(); err != nil {
			return err
		} else if !more {
			return damage("a column has fewer rows than its row group")
		}
	}
	if r.loaded {
		return nil
	}
	return r.load()
}

func (r *columnReader) load() error {
	body, err := r.pages.body(r.body)
	if err != nil {
		return err
	}
	r.body, r.loaded = body, true
	if err := r.pages.split(body, r.column, &r.page); err != nil {
		return err
	}
	if err := r.rankValues(); err != nil || r.present == 0 {
		return err
	}
	values := r.page.values
	if r.page.isCoded() {
		if values[0] > 32 {
			return damaged("codes of %d bits", values[0])
		}
		r.codes.reset(values[1:], int32(1<<values[0]-1))
		return r.loadDictionary()
	}
	if r.page.encoding != spec.Plain {
		r.converted, err = toPlain(r.converted, r.column.leaf, r.page.encoding, values, r.present)
		values = r.converted
	}
	r.plain.reset(r.column.leaf, values)
	return err
}

// rankValues finds where the page's values are, since nulls take no room among them.
func (r *columnReader) rankValues() error {
	n, defined := r.pageEnd-r.pageStart, r.column.defined
	if r.present = n; r.page.definitions.all(n, defined) {
		r.levels.pageDefinitions = nil
		return nil
	}
	levels, err := r.page.definitions.values(0, n)
	if err != nil {
		return err
	}
	r.ranks, r.levels.pageDefinitions = vector.Sized(r.ranks, n+1), levels
	rank, after := int32(0), r.ranks[1:]
	for i, level := range levels {
		rank += int32(vector.Bit(level == defined))
		after[i] = rank
	}
	r.ranks[0], r.present = 0, int(rank)
	return nil
}

func (r *columnReader) loadDictionary() error {
	if r.dictionary != nil {
		return nil
	}
	if r.dictionaryAt == 0 {
		return damage("a column has codes but no dictionary")
	}
	// The data page's body is in hand, so the reader may look back.
	defer func(offset int64) { r.pages.offset = offset }(r.pages.offset)
	r.pages.offset = r.dictionaryAt
	if _, err := r.pages.next(); err != nil {
		return err
	}
	body, err := r.pages.body(r.extra)
	if err != nil {
		return err
	}
	r.extra, r.dictionary = body, &r.numbers
	if r.part.Type.Layout() == vector.LayoutBytes {
		// Operators know a dictionary of strings by its address, and may keep it.
		body, r.dictionary = bytes.Clone(body), vector.New(r.part.Type)
	}
	n := r.pages.values()
	if n == 0 || n > 8*len(body) {
		return damaged("a dictionary of %d values in %d bytes", n, len(body))
	}
	entries := plainValues{leaf: r.column.leaf, data: body}
	return entries.decode(r.dictionary, picks{n: n})
}

// read returns the values at the picked positions.
func (r *columnReader) read(wanted picks) (*vector.Vector, error) {
	r.out.Reset()
	r.pickedCodes, r.nulls = r.pickedCodes[:0], r.nulls[:0]
	total, done := wanted.count(), 0
	for done < total {
		from, _ := wanted.span()
		if err := r.seek(from); err != nil {
			return nil, err
		}
		var inPage picks
		inPage, wanted = wanted.cut(r.pageEnd)
		inPage.first -= r.pageStart
		if r.levels.kept && r.column.depth == 0 {
			r.keepDefinitions(inPage)
		}
		if err := r.readInPage(r.skipNulls(inPage, done, total), total); err != nil {
			return nil, err
		}
		done += inPage.count()
	}
	if len(r.pickedCodes) == total {
		r.out.SetCodes(r.dictionary, r.pickedCodes)
	} else {
		r.appendCoded()
	}
	r.out.Nulls = append(r.out.Nulls[:0], r.nulls...)
	return &r.out, nil
}

// skipNulls turns a page's positions into those among its values, and notes the nulls. A null gets a neighbour's value.
func (r *columnReader) skipNulls(wanted picks, done, total int) picks {
	if r.present == r.pageEnd-r.pageStart {
		return wanted
	}
	r.nulls, r.dense = vector.Extended(r.nulls, total), vector.Sized(r.dense, wanted.count())
	for i := range r.dense {
		at := wanted.at(i)
		r.nulls[done+i], r.dense[i] = r.ranks[at] == r.ranks[at+1], min(r.ranks[at], int32(r.present-1))
	}
	return picks{rows: r.dense}
}

// readInPage adds values to the result. Codes wait in pickedCodes, so that a result made only of codes keeps them.
func (r *columnReader) readInPage(values picks, total int) (err error) {
	switch {
	case r.present > 0 && r.page.isCoded():
		r.pickedCodes, err = r.codes.pick(r.pickedCodes, values)
		return err
	case r.present > 0 && values.count() == total:
		return r.plain.decode(&r.out, values)
	}
	r.appendCoded()
	if r.present == 0 {
		r.part.SetAllNull(values.count())
	} else if err := r.plain.decode(&r.part, values); err != nil {
		return err
	}
	r.out.Append(&r.part, nil)
	return nil
}

func (r *columnReader) appendCoded() {
	if len(r.pickedCodes) > 0 {
		r.out.Append(r.dictionary, r.pickedCodes)
		r.pickedCodes = r.pickedCodes[:0]
	}
}
