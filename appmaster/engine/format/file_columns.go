package format

import (
	"fmt"
	"strings"
	"unicode"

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
		scheme := ""
		if storage.IsLocal(file.Location) {
			scheme = "file:"
		}
		switch field.Name {
		case "input_file_name":
			values.AppendString(strings.Replace(scheme, ":", "://", 1) + escapeURI(file.Location))
		case "file_path":
			values.AppendString(scheme + escapeURI(file.Location))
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

// escapeURI escapes what Java does in a URI's path, which leaves the letters of other scripts as they are.
func escapeURI(path string) string {
	var escaped strings.Builder
	for _, r := range path {
		if !unicode.IsControl(r) && !unicode.IsSpace(r) && !strings.ContainsRune("\"#%<>?[\\]^`{|}", r) {
			escaped.WriteRune(r)
			continue
		}
		for _, c := range []byte(string(r)) {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}
