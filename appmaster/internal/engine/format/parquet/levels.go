package parquet

import "github.com/bobbin/bobbin/appmaster/engine/vector"

// levelReader is the part of a columnReader that follows the levels of a leaf within a list, struct or map.
type levelReader struct {
	kept bool // what is above the leaf is assembled from its levels
	// Of the rows last read. There are no repetitions unless the leaf is in a list.
	repetitions, definitions []int32

	pageRepetitions []int32
	pageDefinitions []int32 // nil if no value of the page is null
	position        int     // in the chunk
	rows            int     // started before that
	places          []int32
	values          vector.Vector
}

func (r *columnReader) definitionAt(position int) int32 {
	if r.levels.pageDefinitions == nil {
		return r.column.defined
	}
	return r.levels.pageDefinitions[position]
}

func (r *columnReader) keepDefinitions(inPage picks) {
	for i := range inPage.count() {
		r.levels.definitions = append(r.levels.definitions, r.definitionAt(inPage.at(i)))
	}
}

// readRows returns the leaf's values in the picked rows: one for each element of the innermost list above it, or if
// there is none for each row.
func (r *columnReader) readRows(wanted picks) (*vector.Vector, error) {
	l := &r.levels
	l.repetitions, l.definitions = l.repetitions[:0], l.definitions[:0]
	if r.column.depth == 0 {
		return r.read(wanted)
	}
	l.values.Reset()
	for found, keep := 0, false; ; {
		if l.position == r.pageEnd {
			if more, err := r.loadRepeated(); err != nil {
				return nil, err
			} else if !more && found < wanted.count() {
				return nil, damage("a column has fewer rows than its row group")
			} else if !more {
				return &l.values, nil
			}
		}
		if found, keep = r.placeRows(wanted, found, keep); len(l.places) > 0 {
			values, err := r.read(picks{first: r.pageStart, rows: l.places})
			if err != nil || l.position < r.pageEnd && l.values.Len() == 0 {
				return values, err // All are in one page, so they needn't be copied.
			}
			l.values.Append(values, nil)
		}
		if l.position < r.pageEnd {
			return &l.values, nil
		}
	}
}

// placeRows goes on through the page until the picked rows have ended, and sets places to their values' positions.
// It is told, and returns, how many of them have started, and whether the current row is one.
func (r *columnReader) placeRows(wanted picks, found int, keep bool) (int, bool) {
	l, at := &r.levels, r.levels.position-r.pageStart
	for l.places = l.places[:0]; at < len(l.pageRepetitions); at++ {
		repetition := l.pageRepetitions[at]
		if repetition == 0 {
			if found == wanted.count() {
				break
			}
			keep = l.rows == wanted.at(found)
			l.rows, found = l.rows+1, found+vector.Bit(keep)
		}
		if !keep {
			continue
		}
		definition := r.definitionAt(at)
		if definition >= r.column.placed {
			l.places = append(l.places, int32(at))
		}
		if l.kept {
			l.repetitions, l.definitions = append(l.repetitions, repetition), append(l.definitions, definition)
		}
	}
	l.position = r.pageStart + at
	return found, keep
}

func (r *columnReader) loadRepeated() (more bool, err error) {
	if more, err = r.nextPage(); !more {
		return false, err
	}
	if err := r.load(); err != nil {
		return false, err
	}
	r.levels.pageRepetitions, err = r.page.repetitions.values(0, r.pageEnd-r.pageStart)
	if err == nil && r.pageStart == 0 && r.levels.pageRepetitions[0] != 0 {
		err = damage("a column starts in the middle of a row")
	}
	return true, err
}
