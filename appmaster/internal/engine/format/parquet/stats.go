package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// bounds returns the least and the greatest value of a row group as two rows, or nil if the file doesn't tell.
func (c *column) bounds(group *rowGroup) *vector.Vector {
	if !c.ordered {
		return nil
	}
	chunk := &group.chunks[c.index]
	var data []byte
	for _, value := range [][]byte{chunk.least, chunk.greatest} {
		if c.physical == spec.ByteArray && value != nil {
			data = binary.LittleEndian.AppendUint32(data, uint32(len(value)))
		} else if len(value) != c.width || c.width == 0 {
			return nil
		}
		data = append(data, value...)
	}
	bounds, values := vector.New(c.Type), plainValues{leaf: c.leaf, data: data}
	if values.decode(bounds, picks{n: 2}) != nil || slices.ContainsFunc(bounds.Floats, math.IsNaN) {
		return nil
	}
	if c.julian != nil && c.Type.Kind == vector.KindTimestamp && bounds.Ints[0] < year1900 {
		return nil // since changing the calendar can change the order
	}
	return bounds
}

// prunes reports whether the statistics can rule out row groups. If they contradict themselves in one, whatever
// wrote them can't be believed in the others either.
func (c *column) prunes(groups []rowGroup, wanted vector.Type) bool {
	if c.Type.IsNested() || !readable(wanted, c.Type) {
		return false
	}
	return !slices.ContainsFunc(groups, func(g rowGroup) bool {
		bounds := c.bounds(&g)
		return bounds != nil && vector.Compare(bounds, 0, bounds, 1) > 0
	})
}

// mayMatch reports whether a row group can hold a row that passes a predicate on this column, read as the wanted type.
func (c *column) mayMatch(group *rowGroup, wanted vector.Type, predicate source.Predicate) bool {
	chunk := &group.chunks[c.index]
	if predicate.Op == source.IsNull {
		return true
	}
	if chunk.nulls == int64(group.rows) {
		return len(chunk.greatest) > 0 // which would say that not all are null
	}
	bounds := c.bounds(group)
	if bounds != nil && !holds(wanted, c.Type) {
		wide := vector.New(wanted)
		if bounds, _ = widen(wide, bounds); bounds == nil {
			return true
		}
	}
	if bounds != nil && c.Type.Layout() == vector.LayoutFloats {
		bounds.Floats[1] = math.NaN() // which writers leave out, and is greater than all else
	}
	return bounds == nil || format.Admits(predicate, bounds, 0, 1)
}

// summary is what the driver learns from one file.
type summary struct {
	size, rows      int64
	schema, inSpark vector.Schema
	opening         []byte // the start of the footer, which has the schema
	columns         []source.ColumnStats
}

func summarize(piece *format.Piece) (s *summary, err error) {
	f, data, err := readFooter(piece)
	if err != nil {
		return nil, err
	}
	defer explain(piece.File, "", &err)
	s = &summary{size: piece.Size, schema: f.root.Type.Fields(), inSpark: f.root.inSpark().Fields(), opening: openingOf(data), columns: make([]source.ColumnStats, len(f.root.children))}
	for _, group := range f.groups {
		s.rows += int64(group.rows)
	}
	for i, c := range f.root.children {
		for g := range f.groups {
			if bounds := c.bounds(&f.groups[g]); bounds != nil && vector.Compare(bounds, 0, bounds, 1) <= 0 {
				s.columns[i].Bounds = widened(s.columns[i].Bounds, bounds)
			}
		}
		if len(f.groups) > 0 && !c.Type.IsNested() && c.Type.Kind != vector.KindUnsupported {
			c.sample(piece, &f.groups[0], &s.columns[i])
		}
	}
	return s, nil
}

func widened(bounds, other *vector.Vector) *vector.Vector {
	if bounds == nil {
		return other
	}
	if other == nil || !other.Type.Equal(bounds.Type) {
		return bounds
	}
	wide := vector.New(bounds.Type)
	for row, outwards := range []int{-1, 1} {
		if vector.Compare(other, row, bounds, row)*outwards > 0 {
			wide.AppendRow(other, row)
		} else {
			wide.AppendRow(bounds, row)
		}
	}
	return wide
}

// sample estimates from a row group. A dictionary much smaller than its group probably has all of a column's values.
func (c *column) sample(piece *format.Piece, group *rowGroup, stats *source.ColumnStats) {
	const lengthPrefix, repeats = 4, 8
	chunk := &group.chunks[c.index]
	width := int(chunk.plainSize) / group.rows
	if storageIsNear(piece) {
		pages := pageReader{piece: piece, chunk: *chunk, offset: chunk.start}
		if _, err := pages.next(); err == nil && pages.header.DictionaryPageHeader.V.NumValues > 0 {
			entries := int(pages.header.DictionaryPageHeader.V.NumValues)
			width = int(pages.header.UncompressedPageSize) / entries
			if entries*repeats <= group.rows && chunk.plainSize < int64(pages.header.UncompressedPageSize)+3*int64(group.rows) {
				stats.Distinct = int64(entries)
			}
		}
	}
	if c.physical == spec.ByteArray {
		stats.Width = max(1, width-lengthPrefix)
	}
}

// estimate scales what some files show to the size of all.
func estimate(schema vector.Schema, summaries []*summary, size int64) format.Layout {
	layout, sampled := format.Layout{Schema: schema, Columns: make([]source.ColumnStats, len(schema))}, int64(0)
	for _, s := range summaries {
		layout.Rows, sampled = layout.Rows+s.rows, sampled+s.size
		for i, field := range s.schema {
			if at := indexOf(schema, field.Name, i); at >= 0 && schema[at].Type.Equal(field.Type) {
				all, one := &layout.Columns[at], s.columns[i]
				*all = source.ColumnStats{Bounds: widened(all.Bounds, one.Bounds), Distinct: max(all.Distinct, one.Distinct), Width: max(all.Width, one.Width)}
			}
		}
	}
	layout.Rows = int64(math.Round(float64(layout.Rows) * float64(size) / float64(max(sampled, 1))))
	return layout
}
