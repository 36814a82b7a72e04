package parquet

import (
	"errors"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// An assembler makes vectors of one wanted type, at any depth, from the leaves that the type needs.
type assembler struct {
	file   format.File
	path   string
	stored *column // nil if the file has only nulls for it
	out    *vector.Vector

	// leaf has the values or, for a nested type, is any leaf below whose levels give the shape.
	leaf     *columnReader
	bare     bool // no child reads that leaf
	children []*assembler
	vectors  []*vector.Vector // the children's
}

// assemblerFor opens the leaves for a wanted type. If its levels are to be kept, it has a leaf unless it is all null.
func (c *chunk) assemblerFor(stored *column, wanted vector.Type, path string, keepLevels bool) (*assembler, error) {
	a := &assembler{file: c.piece.File, path: path, out: &vector.Vector{Type: wanted}}
	switch {
	case stored == nil || stored.Type.Kind == vector.KindNull:
		return a, nil
	case stored.Type.Kind == vector.KindUnsupported:
		return nil, c.piece.Invalid("the column %q is of type %v, which bobbin can't read; select only other columns", path, stored.Type)
	case !readable(wanted, stored.Type), c.KeepsClocks && stored.Type.IsTimestamp() && wanted.Kind != stored.Type.Kind:
		return nil, c.piece.Invalid("the column %q is of type %v here, but %v in the table; read such files separately and cast, "+
			"or give a schema with a type that holds both", path, stored.Type, wanted)
	case !wanted.IsNested() && holds(wanted, stored.Type):
		a.stored, a.out, a.leaf = stored, nil, c.openLeaf(stored, wanted, keepLevels)
		return a, nil
	case !wanted.IsNested():
		a.stored, a.leaf = stored, c.openLeaf(stored, stored.Type, keepLevels)
		return a, nil
	}
	a.stored = stored
	for i, t := range wanted.Children() {
		var part *column
		below := path
		if wanted.Kind == vector.KindStruct {
			part, below = stored.find(wanted.Fields()[i].Name, i), path+"."+wanted.Fields()[i].Name
		} else {
			part = stored.children[i]
		}
		child, err := c.assemblerFor(part, t, below, a.leaf == nil)
		if err != nil {
			return nil, err
		}
		if a.children = append(a.children, child); a.leaf == nil {
			a.leaf = child.leaf
		}
	}
	if a.vectors = make([]*vector.Vector, len(a.children)); a.leaf == nil {
		first := stored
		for len(first.children) > 0 {
			first = first.children[0]
		}
		if first.Type.Kind == vector.KindUnsupported && first.width == 0 {
			return c.assemblerFor(first, first.Type, path, false) // which refuses it
		}
		raw := *first
		raw.Type, raw.leaf = plainType(first.physical), leaf{physical: first.physical, width: first.width}
		a.leaf, a.bare = c.openLeaf(&raw, raw.Type, true), true
	}
	return a, nil
}

func (c *chunk) openLeaf(stored *column, wanted vector.Type, keepLevels bool) *columnReader {
	r, _ := columnReaders.Get().(*columnReader)
	r.open(c.piece, stored, wanted)
	r.levels.kept, r.pages.unchecked, c.leaves = keepLevels, c.IgnoreChecksums, append(c.leaves, r)
	return r
}

// read returns the values in the picked rows. Only if the file has none must it be told how many those are.
func (a *assembler) read(wanted picks, n int) (*vector.Vector, error) {
	switch {
	case a.stored == nil:
		a.out.SetAllNull(n)
		return a.out, nil
	case a.stored.Type.IsNested():
		return a.readNested(wanted)
	}
	values, err := a.leaf.readRows(wanted)
	if err != nil || a.out == nil {
		return values, err
	}
	wide, row := widen(a.out, values)
	if wide == nil {
		return nil, a.file.Invalid("the column %q has the value %s of type %v, which the table's %v can't hold; read such files separately and cast",
			a.path, values.AppendText(nil, row), values.Type, a.out.Type)
	}
	return wide, nil
}

func (a *assembler) readNested(wanted picks) (_ *vector.Vector, err error) {
	if a.bare {
		_, err = a.leaf.readRows(wanted)
	}
	for i, child := range a.children {
		if child.stored != nil && err == nil {
			a.vectors[i], err = child.read(wanted, 0)
		}
	}
	if err != nil {
		return nil, err
	}
	entries := a.shape()
	for i, child := range a.children {
		if child.stored == nil {
			a.vectors[i], _ = child.read(wanted, entries)
		} else if a.vectors[i].Len() != entries {
			return nil, damage("its parts have different numbers of values")
		}
	}
	if a.out.Type.Kind == vector.KindMap && slices.Contains(a.vectors[0].Nulls, true) {
		return nil, a.file.Invalid("the column %q %w", a.path, errNullKey)
	}
	a.out.BorrowChildren(a.vectors...)
	return a.out, nil
}

var errNullKey = errors.New("has a map with a null key, which no map can have; select only other columns")

// shape sets the spans and nulls from the leaf's levels, and returns how many rows each child must have.
func (a *assembler) shape() int {
	l, own := &a.leaf.levels, a.stored.levels
	spans, nulls, entries := a.out.Spans[:0], a.out.Nulls[:0], uint32(0)
	inner := own
	if a.out.Type.Kind != vector.KindStruct {
		inner = own.inList()
	}
	for i, definition := range l.definitions {
		var repetition int32
		if len(l.repetitions) > 0 {
			repetition = l.repetitions[i]
		}
		if repetition <= own.depth && definition >= own.placed {
			spans, nulls = append(spans, vector.Span{Start: entries, End: entries}), append(nulls, definition < own.defined)
		}
		if repetition <= inner.depth && definition >= inner.placed {
			entries++
			spans[len(spans)-1].End = entries
		}
	}
	a.out.Spans, a.out.Nulls = spans, nulls
	a.out.ForgetNullsIfNone()
	return int(entries)
}
