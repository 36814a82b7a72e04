package format

import (
	"net/url"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
)

// FileURIs lists an opened table's files as Spark's inputFiles does.
func FileURIs(opened source.Table) (uris []string) {
	if t, ok := opened.(*table); ok {
		for _, file := range t.input.Files {
			uri := url.URL{Scheme: "file", Path: file.Location}
			if scheme, rest, remote := strings.Cut(file.Location, "://"); remote {
				host, path, _ := strings.Cut(rest, "/")
				uri = url.URL{Scheme: scheme, Host: host, Path: "/" + path}
			}
			uris = append(uris, uri.String())
		}
	}
	return uris
}
