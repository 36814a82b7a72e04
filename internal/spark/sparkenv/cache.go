package sparkenv

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// cacheDir returns a folder of the user's, named by what its contents depend on. It doesn't make it.
func cacheDir(kind string, inputs ...string) (string, error) {
	cache, err := os.UserCacheDir()
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	return filepath.Join(cache, "bobbin", kind+"-"+hex.EncodeToString(sum[:8])), err
}

// cached returns the path of a file that is made from the jars and from other files, and whose name changes with them.
func (h *Home) cached(kind string, others ...string) (string, error) {
	dir, err := cacheDir(kind, append([]string{h.Dir}, others...)...)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, path := range append(others, h.jars...) {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		_, _ = fmt.Fprintln(hash, path, info.Size(), info.ModTime().UnixNano()) // A hash never fails.
	}
	return filepath.Join(dir, hex.EncodeToString(hash.Sum(nil)[:8])), os.MkdirAll(dir, 0o700)
}

// removeOlder removes the files that path takes the place of.
func removeOlder(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if !strings.Contains(entry.Name(), filepath.Base(path)) {
			_ = os.RemoveAll(filepath.Join(filepath.Dir(path), entry.Name())) // It is only a cache.
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
