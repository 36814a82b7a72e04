package source

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// FileColumns say which file a row is from, by Spark's names for that. A Request to a table whose Stats say FromFiles may
// ask for them, as if they came after the table's own columns.
var FileColumns = vector.Schema{
	{Name: "input_file_name", Type: vector.String},
	{Name: "file_path", Type: vector.String},
	{Name: "file_name", Type: vector.String},
	{Name: "file_size", Type: vector.Int64},
	{Name: "file_modification_time", Type: vector.Timestamp},
}

// WithFileColumns is such a table with those in its schema.
type WithFileColumns struct{ Table }

// Schema implements Table.
func (t WithFileColumns) Schema() vector.Schema { return slices.Concat(t.Table.Schema(), FileColumns) }

// Stats implements Table.
func (t WithFileColumns) Stats() Stats {
	stats := t.Table.Stats()
	if len(stats.Columns) > 0 {
		stats.Columns = slices.Concat(stats.Columns, make([]ColumnStats, len(FileColumns)))
	}
	return stats
}
