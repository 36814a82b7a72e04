package parquet

import (
	"slices"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// reader reads the files of one table. A column that a file lacks is null in its rows.
type reader struct {
	Columns vector.Schema
	Table   string // unique to this opening of the files
	Sampled bool   // Columns are those of only some files

	IgnoreChecksums bool
	// KeepsClocks refuses a timestamp without zone where the table has instants, since the session would print another time.
	KeepsClocks bool
}

// columnReaders keeps page buffers from one task to the next.
var columnReaders = sync.Pool{New: func() any { return new(columnReader) }}

// chunk is some rows of a row group.
type chunk struct {
	*reader
	piece    *format.Piece
	columns  []*assembler
	leaves   []*columnReader
	first, n int
}

func (r *reader) Read(piece *format.Piece, request source.Request, emit func(source.Chunk) error) error {
	f, err := footers.get(r.Table, piece)
	if err != nil {
		return err
	}
	if r.Sampled && leavesOf(vector.Struct(merged(r.Columns, f.root.Type.Fields())...)) > leavesOf(vector.Struct(r.Columns...)) {
		return piece.Invalid("has columns that the files looked at for the table's lack: %v; add frame.MergeSchema to look at all, "+
			"or name the columns with frame.Schema", f.root.Type.Fields())
	}
	groups, err := r.groupsOf(f, piece, request.Predicates)
	if err != nil {
		return err
	}
	c := &chunk{reader: r, piece: piece}
	defer func() {
		for _, leaf := range c.leaves {
			columnReaders.Put(leaf)
		}
	}()
	for i, position := range request.Columns {
		name := r.Columns[position].Name
		column, err := c.assemblerFor(f.root.find(name, position), request.Type(r.Columns, i), name, false)
		if err != nil {
			return err
		}
		c.columns = append(c.columns, column)
	}
	for _, group := range groups {
		for _, leaf := range c.leaves {
			leaf.start(&group)
		}
		for c.first = 0; c.first < group.rows; c.first += c.n {
			c.n = min(group.rows-c.first, vector.BatchRows)
			if err := emit(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// groupsOf returns the row groups of a piece that can hold a wanted row.
func (r *reader) groupsOf(f *footer, piece *format.Piece, predicates []source.Predicate) (groups []rowGroup, err error) {
	defer explain(piece.File, "", &err)
	groups = slices.DeleteFunc(slices.Clone(f.groups), func(g rowGroup) bool { return g.middle < piece.Start || g.middle >= piece.End })
	for _, predicate := range predicates {
		wanted := r.Columns[predicate.Column]
		if c := f.root.find(wanted.Name, predicate.Column); c != nil && c.prunes(f.groups, wanted.Type) {
			groups = slices.DeleteFunc(groups, func(g rowGroup) bool { return !c.mayMatch(&g, wanted.Type, predicate) })
		}
	}
	return groups, nil
}

func (c *chunk) Len() int { return c.n }

func (c *chunk) Column(i int, rows []int32) (v *vector.Vector, err error) {
	wanted := picks{first: c.first, n: c.n}
	if rows != nil && len(rows) < c.n {
		wanted.rows = rows
	}
	defer explain(c.piece.File, c.columns[i].path, &err)
	return c.columns[i].read(wanted, wanted.count())
}

// picks are ascending positions: first plus each of rows, or if rows is nil the n from first on.
type picks struct {
	first, n int
	rows     []int32
}

func (p picks) count() int {
	if p.rows == nil {
		return p.n
	}
	return len(p.rows)
}

// span returns the lowest position and one past the highest. There must be some.
func (p picks) span() (from, to int) {
	if p.rows == nil {
		return p.first, p.first + p.n
	}
	return p.first + int(p.rows[0]), p.first + int(p.rows[len(p.rows)-1]) + 1
}

func (p picks) at(i int) int {
	if p.rows == nil {
		return p.first + i
	}
	return p.first + int(p.rows[i])
}

// cut divides the picks at a position.
func (p picks) cut(position int) (before, rest picks) {
	if _, to := p.span(); to <= position {
		return p, picks{}
	}
	if p.rows == nil {
		return picks{first: p.first, n: position - p.first}, picks{first: position, n: p.first + p.n - position}
	}
	at, _ := slices.BinarySearch(p.rows, int32(position-p.first))
	return picks{first: p.first, rows: p.rows[:at]}, picks{first: p.first, rows: p.rows[at:]}
}
