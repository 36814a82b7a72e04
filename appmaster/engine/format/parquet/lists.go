package parquet

import "github.com/bobbin/bobbin/appmaster/engine/vector"

// listCursor is how far a column of lists has been read. Each of a page's positions has a repetition level, which
// says in which of the nested lists it starts a new entry, and a definition level, which says how deep that entry goes.
type listCursor struct {
	repetitions, definitions []int32
	position                 int // in the page
	rows                     int // started so far
}

// readLists returns the picked rows of a column of lists. The page's values are in r.part.
func (r *columnReader) readLists(wanted picks) (*vector.Vector, error) {
	r.out.Reset()
	nested := []*vector.Vector{&r.out}
	for v := r.out.Elems; v != nil; v = v.Elems {
		nested = append(nested, v)
	}
	cursor, keep := &r.lists, false
	for {
		if cursor.position == len(cursor.repetitions) {
			if more, err := r.loadLists(); err != nil {
				return nil, err
			} else if !more {
				break
			}
		}
		repetition := int(cursor.repetitions[cursor.position])
		if repetition == 0 {
			if r.out.Len() == wanted.count() {
				break
			}
			keep = cursor.rows == wanted.at(r.out.Len())
			cursor.rows++
		}
		if keep {
			r.addEntry(nested, repetition, cursor.definitions[cursor.position])
		}
		cursor.position++
	}
	if r.out.Len() < wanted.count() {
		return nil, damage("a column has fewer rows than its row group")
	}
	return &r.out, nil
}

func (r *columnReader) addEntry(nested []*vector.Vector, depth int, definition int32) {
	for lists := r.column.lists; ; depth++ {
		v := nested[depth]
		if depth > 0 {
			spans := nested[depth-1].Spans
			spans[len(spans)-1].End++
		}
		switch {
		case depth == len(lists) && definition == r.column.defined:
			v.AppendRow(&r.part, int(r.ranks[r.lists.position]))
		case depth == len(lists) || definition < lists[depth].present:
			v.AppendNull()
		default:
			v.EndValue(v.Elems.Len())
			if definition >= lists[depth].filled {
				continue
			}
		}
		return
	}
}

func (r *columnReader) loadLists() (bool, error) {
	more, err := r.nextPage()
	if !more {
		return false, err
	}
	if err := r.load(); err != nil {
		return false, err
	}
	r.lists.position = 0
	if r.lists.repetitions, err = r.page.repetitions.values(0, r.pageEnd-r.pageStart); err != nil || r.present == 0 {
		return true, err
	}
	if !r.page.isCoded() {
		return true, r.plain.decode(&r.part, picks{n: r.present})
	}
	codes, err := r.codes.values(0, r.present)
	r.part.Take(r.dictionary, codes)
	return true, err
}
