package cluster

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

// Zip returns the path of a new archive with one entry.
func Zip(t testing.TB, name, entry string, content []byte) string {
	t.Helper()
	file := must.Get(os.Create(filepath.Join(t.TempDir(), name)))
	archive := zip.NewWriter(file)
	must.Get(must.Get(archive.Create(entry)).Write(content))
	if err := errors.Join(archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}
