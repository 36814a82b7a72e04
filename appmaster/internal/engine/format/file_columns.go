package format

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/internal/storage"
)

// column finds a column of a request. One of source.FileColumns is made like a key=value folder's.
func (t *table) column(position int) scanColumn {
	if position < len(t.columns) {
		return t.columns[position]
	}
	field := source.FileColumns[position-len(t.columns)]
	values := vector.New(field.Type)
	for _, file := range t.input.Files {
		switch field.Name {
		case "input_file_name":
			values.AppendString(uriOf(file))
		case "file_path":
			values.AppendString(strings.Replace(uriOf(file), "file://", "file:", 1))
		case "file_name":
			values.AppendString(escapeURI(storage.Base(file.Location)))
		case "file_size":
			values.AppendInt(file.Size)
		default:
			values.AppendInt(file.Modified / 1e6 * 1e3)
		}
	}
	return scanColumn{Folder: values}
}
