package spark

import (
	"archive/zip"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// ErrNoSpark means that this machine has no Spark to be found.
var ErrNoSpark = errors.New("this machine has no Spark: put spark-submit on PATH, as `pip install pyspark` does, or set SPARK_HOME")

// Home is an installed Spark.
type Home struct {
	Dir  string
	jars []string
}

// FindHome finds the Spark that spark-submit would use.
func FindHome(ctx context.Context) (*Home, error) {
	dir := os.Getenv("SPARK_HOME")
	if submit, err := exec.LookPath("spark-submit"); dir == "" && err == nil {
		if submit, err = filepath.EvalSymlinks(submit); err != nil {
			return nil, err
		}
		dir = filepath.Dir(filepath.Dir(submit))
		// pip puts the commands apart from the rest, with this to find it.
		if found, err := exec.CommandContext(ctx, filepath.Join(dir, "bin", "find_spark_home.py")).Output(); err == nil {
			dir = strings.TrimSpace(string(found))
		}
	}
	if dir == "" {
		return nil, ErrNoSpark
	}
	dir, err := filepath.Abs(dir)
	entries, _ := os.ReadDir(filepath.Join(dir, "jars"))
	home := &Home{Dir: dir}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".jar") {
			home.jars = append(home.jars, filepath.Join(dir, "jars", entry.Name()))
		}
	}
	if err != nil || len(home.jars) == 0 {
		return nil, fmt.Errorf("%s is not a Spark, which has a folder of jars; set SPARK_HOME", dir)
	}
	return home, nil
}

// Submit is the path of spark-submit.
func (h *Home) Submit() string { return filepath.Join(h.Dir, "bin", "spark-submit") }

func (h *Home) userConf() (folder, error) {
	if h == nil {
		return readFolders(os.Getenv("SPARK_CONF_DIR"))
	}
	return readFolders(cmp.Or(os.Getenv("SPARK_CONF_DIR"), filepath.Join(h.Dir, "conf")))
}

// CacheDir returns a folder of the user's, named by what its contents depend on. It doesn't make it.
func CacheDir(kind string, inputs ...string) (string, error) {
	cache, err := os.UserCacheDir()
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	return filepath.Join(cache, "bobbin", kind+"-"+hex.EncodeToString(sum[:8])), err
}

// cached returns the path of a file that is made from the jars and from other files, and whose name changes with them.
func (h *Home) cached(kind string, others ...string) (string, error) {
	dir, err := CacheDir(kind, append([]string{h.Dir}, others...)...)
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
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name())) // It is only a cache.
		}
	}
}

// JarsArchive returns the path of a zip file of the jars, which is the same file for the same jars.
func (h *Home) JarsArchive() (string, error) {
	path, err := h.cached("spark-jars")
	if _, missing := os.Stat(path); err != nil || missing == nil {
		return path, err
	}
	removeOlder(path)
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Cleanup() }()
	archive := zip.NewWriter(file)
	for _, jar := range h.jars {
		if err := addJar(archive, jar); err != nil {
			return "", err
		}
	}
	if err := archive.Close(); err != nil {
		return "", err
	}
	return path, file.CloseAtomicallyReplace()
}

func addJar(archive *zip.Writer, path string) error {
	to, err := archive.CreateHeader(&zip.FileHeader{Name: filepath.Base(path), Method: zip.Store})
	if err != nil {
		return err
	}
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, from.Close())
}

// Origins names the user's own configuration and Spark, so that each mix of them can have its own Environment.
func (h *Home) Origins() []string {
	hadoop, _ := readFolders(os.Getenv("HADOOP_CONF_DIR"), os.Getenv("YARN_CONF_DIR")) // Write reports what is wrong.
	spark, _ := h.userConf()
	return []string{cmp.Or(h, &Home{}).Dir, string(hadoop[originFile]), string(spark[originFile])}
}
