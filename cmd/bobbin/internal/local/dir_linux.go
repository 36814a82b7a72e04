package local

import (
	"os"
	"path/filepath"
)

// ChooseDir returns a cluster's folder: a new one for a throwaway cluster, else given, else the usual one.
func ChooseDir(given string, throwaway bool) (string, error) {
	dir := given
	var err error
	if throwaway {
		dir, err = os.MkdirTemp("", "bobbin-throwaway-")
	} else if dir == "" {
		dir, err = os.UserHomeDir()
		dir = filepath.Join(dir, ".local", "state", "bobbin", "local")
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// RemoveDir also removes the read-only folders that jobs and the file cache leave.
func RemoveDir(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error { // RemoveAll says what is wrong.
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
