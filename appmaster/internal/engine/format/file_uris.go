package format

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/internal/storage"
)

// FileURIs lists an opened table's files as Spark's inputFiles does.
func FileURIs(opened source.Table) (uris []string) {
	if t, ok := opened.(*table); ok {
		for _, file := range t.input.Files {
			uris = append(uris, uriOf(file))
		}
	}
	return uris
}

func uriOf(file File) string {
	if storage.IsLocal(file.Location) {
		return "file://" + escapeURI(file.Location)
	}
	return escapeURI(file.Location)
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
