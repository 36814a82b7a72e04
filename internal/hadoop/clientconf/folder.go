package clientconf

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// originFile marks a folder that this package wrote, and lists the user's folders that it was made from.
const originFile = "bobbin-origin"

// Folder is the files of a configuration folder, by name.
type Folder map[string][]byte

// ReadFolders reads the user's folders, where the first to have a file wins.
// In place of one of ours it reads those that it was made from.
func ReadFolders(dirs ...string) (Folder, error) {
	var origins []string
	for _, dir := range dirs {
		if recorded, err := os.ReadFile(filepath.Join(dir, originFile)); err == nil && dir != "" {
			origins = append(origins, strings.FieldsFunc(string(recorded), func(c rune) bool { return c == '\n' })...)
		} else if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
			origins = append(origins, absolute)
		}
	}
	origins = slices.Compact(origins)
	files := Folder{}
	for _, dir := range slices.Backward(origins) {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			// As in Spark, subfolders and files that the user can't read are left out.
			if text, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil {
				files[entry.Name()] = text
			}
		}
	}
	files[originFile] = []byte(strings.Join(origins, "\n"))
	return files, nil
}

// Write replaces files one by one, since other shells may be submitting with them.
func (f Folder) Write(dir string, mode fs.FileMode) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	old, err := os.ReadDir(dir)
	errs := []error{err}
	for _, entry := range old {
		if _, wanted := f[entry.Name()]; !wanted && !strings.HasPrefix(entry.Name(), ".") {
			errs = append(errs, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		errs = append(errs, renameio.WriteFile(filepath.Join(dir, name), f[name], mode))
	}
	return errors.Join(errs...)
}

// Origins lists the user's folders that f was read from, one on a line.
func (f Folder) Origins() string { return string(f[originFile]) }
