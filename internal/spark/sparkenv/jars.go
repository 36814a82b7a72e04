package sparkenv

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// jarsName is that of the archive of Spark's jars, as nodes see it.
const jarsName = "spark-jars.zip"

// jarsArchive returns the path of a zip file of the jars, which is the same file for the same jars.
func (h *Home) jarsArchive() (string, error) {
	path, err := h.cached("spark-jars")
	if err != nil || exists(path) {
		return path, err
	}
	removeOlder(path)
	return path, writeZip(path, h.jars)
}

// writeZip doesn't compress, and keeps the files' times, by which a JVM knows the jars of its class-data archive.
func writeZip(path string, files []string) error {
	out, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = out.Cleanup() }()
	archive := zip.NewWriter(out)
	for _, file := range files {
		if err := addFile(archive, file); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return out.CloseAtomicallyReplace()
}

func addFile(archive *zip.Writer, path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := archive.CreateHeader(&zip.FileHeader{Name: filepath.Base(path), Method: zip.Store, Modified: info.ModTime().UTC()})
	if err == nil {
		_, err = io.Copy(to, from)
	}
	return err
}

// writeClassPathJar writes a jar that holds nothing, and puts the given jars, which will lie beside it, on the class path.
func writeClassPathJar(path string, jars []string) error {
	manifest := "Manifest-Version: 1.0\nClass-Path:"
	for _, jar := range jars {
		manifest += " " + url.PathEscape(filepath.Base(jar)) + "\n " // A line that starts with a space continues the last.
	}
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	to, err := archive.Create("META-INF/MANIFEST.MF")
	if err == nil {
		_, err = io.WriteString(to, strings.TrimSuffix(manifest, " "))
	}
	return errors.Join(err, archive.Close(), os.WriteFile(path, jar.Bytes(), 0o600))
}
