package csv

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// absent is the field of a column that a file lacks.
const absent = -1

func (r *reader) isKey(name string) bool {
	return slices.ContainsFunc(r.Keys, func(key string) bool { return strings.EqualFold(key, name) })
}

// fieldsIn finds each of the table's columns in a file: by name if the header has them all, else by position.
// Only a schema that the user gave may rename columns, and never so that a name would move.
func (r *reader) fieldsIn(f *file) ([]int, error) {
	inOrder, width := r.fieldsInOrder(f.width)
	if f.names == nil {
		f.width = width
		return inOrder, nil
	}
	positions := map[string]int{}
	for i, name := range slices.Backward(f.names) {
		positions[strings.ToLower(name)] = i
	}
	fields, missing, moved := make([]int, len(r.Columns)), "", false
	for i, column := range r.Columns {
		if field, ok := positions[strings.ToLower(column.Name)]; ok {
			fields[i], moved = field, moved || field != inOrder[i]
		} else if fields[i] = absent; !r.isKey(column.Name) && !r.Format.MergeSchema {
			missing = column.Name
		}
	}
	given := r.Format.Schema != nil
	switch {
	case missing != "" && given && !moved && f.width == width:
		return inOrder, nil
	case missing != "":
		return nil, f.text.Invalid(f.data-1, "the header has no column %q; it has %s. %s", missing, format.Excerpt([]byte(strings.Join(f.names, ", "))), r.whyWanted())
	case !given && (f.width > len(r.Columns) || slices.Contains(fields, absent) && !r.Format.MergeSchema):
		for field, name := range f.names {
			if !slices.Contains(fields, field) && !r.isKey(name) {
				return nil, f.text.Invalid(f.data-1, "the header has the column %q, which the first file lacks; "+
					"add frame.MergeSchema to read it, or name the columns with frame.Schema", name)
			}
		}
	}
	return fields, nil
}

// fieldsInOrder takes a schema to name the columns of key=value folders too, unless the file is as wide as all of it.
func (r *reader) fieldsInOrder(fileWidth int) (fields []int, width int) {
	fields = make([]int, len(r.Columns))
	for i, column := range r.Columns {
		if fields[i] = absent; fileWidth >= len(r.Columns) || !r.isKey(column.Name) {
			fields[i] = width
		}
		width += vector.Bit(fields[i] != absent)
	}
	return fields, width
}

// whyWanted says where the table's columns came from, since the fault may lie there.
func (r *reader) whyWanted() string {
	if r.Format.Schema != nil {
		return "Mend the Schema, or add frame.MergeSchema to read what a file lacks as null"
	}
	return "That column is in " + r.First + "; leave out a file that isn't of the table, or if the files differ add frame.MergeSchema"
}
