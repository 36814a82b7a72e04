package localize

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/storage"
)

const (
	maxEntries    = 2_000_000
	maxLinkTarget = 4096
	maxPattern    = 64 << 10
)

func unpack(file storage.File, name string, to *tree) error {
	suffix := path.Ext(strings.ToLower(name))
	switch suffix {
	case ".zip", ".jar", ".whl", ".egg":
		return unzip(file, to, func(string) bool { return true })
	case ".tar", ".tgz", ".gz":
	default:
		return errors.New("its name doesn't tell its format; it must end in .zip, .jar, .tar, .tar.gz or .tgz")
	}
	raw, err := file.From(0)
	if err != nil {
		return err
	}
	defer func() { _ = raw.Close() }()
	var stream io.Reader = bufio.NewReaderSize(raw, 256<<10)
	if suffix != ".tar" {
		if stream, err = gzip.NewReader(stream); err != nil {
			return err
		}
	}
	if err := untar(tar.NewReader(stream), to); err != nil {
		return err
	}
	// gzip checks its sum only at the end, which lies past tar's.
	_, err = io.Copy(io.Discard, io.LimitReader(stream, 1<<20))
	return err
}

func untar(archive *tar.Reader, to *tree) error {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			err = to.dir(header.Name)
		case tar.TypeReg, tar.TypeGNUSparse:
			err = to.file(header.Name, header.FileInfo().Mode(), header.ModTime, archive)
		case tar.TypeSymlink:
			err = to.add(header.Name, func(name string) error { return to.root.Symlink(header.Linkname, name) })
		case tar.TypeLink:
			err = to.add(header.Name, func(name string) error { return to.root.Link(header.Linkname, name) })
		case tar.TypeXGlobalHeader:
		default:
			err = fmt.Errorf("%q is a device or a pipe; pack only files, folders and links", header.Name)
		}
		if err != nil {
			return err
		}
	}
}

// unpackPart unpacks the entries of a jar whose whole names match pattern, and puts the jar beside them.
func unpackPart(file storage.File, name, pattern string, to *tree) error {
	if len(pattern) > maxPattern {
		return fmt.Errorf("the pattern of what to unpack has %d bytes, and the limit is %d", len(pattern), maxPattern)
	}
	wanted, err := regexp.Compile(`^(?:` + pattern + `)$`)
	if err != nil {
		return fmt.Errorf("the pattern of what to unpack must have no lookaround or back reference: %w", err)
	}
	if err := unzip(file, to, wanted.MatchString); err != nil {
		return err
	}
	return to.fileFrom(name, 0, time.Time{}, func() (io.ReadCloser, error) { return file.From(0) })
}

func unzip(file storage.File, to *tree, wanted func(name string) bool) error {
	archive, err := zip.NewReader(&readAhead{file: file}, file.Size())
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		// Some Windows tools write backslashes.
		name := strings.ReplaceAll(entry.Name, `\`, "/")
		switch {
		case !wanted(name):
		case entry.Mode().IsDir() || strings.HasSuffix(name, "/"):
			err = to.dir(name)
		case entry.Mode()&fs.ModeSymlink != 0:
			err = to.add(name, func(name string) error { return unzipLink(entry, to.root, name) })
		default:
			err = to.fileFrom(name, entry.Mode(), entry.Modified, entry.Open)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func unzipLink(entry *zip.File, root *os.Root, name string) error {
	content, err := entry.Open()
	if err != nil {
		return err
	}
	target, err := io.ReadAll(io.LimitReader(content, maxLinkTarget))
	if err = errors.Join(err, content.Close()); err != nil {
		return err
	}
	return root.Symlink(string(target), name)
}

// readAhead turns package zip's reads of 4 KiB, each a request on remote storage, into large ones.
type readAhead struct {
	file   io.ReaderAt
	start  int64
	buffer []byte
}

func (r *readAhead) ReadAt(p []byte, offset int64) (int, error) {
	if offset < r.start || offset+int64(len(p)) > r.start+int64(len(r.buffer)) {
		if size := max(len(p), 4<<20); cap(r.buffer) < size {
			r.buffer = make([]byte, size)
		}
		n, err := r.file.ReadAt(r.buffer[:cap(r.buffer)], offset)
		if r.start, r.buffer = offset, r.buffer[:n]; n < len(p) {
			return copy(p, r.buffer), err
		}
	}
	return copy(p, r.buffer[offset-r.start:]), nil
}

// tree writes beneath one folder, within limits. A link may point anywhere, as a Python environment's do,
// but nothing is written through one that leads outside.
type tree struct {
	root           *os.Root
	limit, written int64
	entries        int
	lastParent     string
}

func (t *tree) add(name string, create func(name string) error) error {
	if t.entries++; t.entries > maxEntries {
		return fmt.Errorf("it holds more than %d files, which is the limit", maxEntries)
	}
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%q would be outside its folder; pack it with relative paths and no ..", name)
	}
	name = filepath.Clean(name)
	if parent := filepath.Dir(name); parent != t.lastParent {
		if err := t.root.MkdirAll(parent, 0o750); err != nil {
			return err
		}
		t.lastParent = parent
	}
	err := create(name)
	// As with tar, a later entry of the same name replaces the earlier.
	if errors.Is(err, fs.ErrExist) && t.root.Remove(name) == nil {
		err = create(name)
	}
	return err
}

func (t *tree) dir(name string) error {
	return t.add(name, func(name string) error { return t.root.MkdirAll(name, 0o750) })
}

func (t *tree) fileFrom(name string, mode fs.FileMode, modified time.Time, open func() (io.ReadCloser, error)) error {
	content, err := open()
	if err != nil {
		return err
	}
	return errors.Join(t.file(name, mode, modified, content), content.Close())
}

// file makes a read-only file, since all the user's containers share it. Set-id bits are dropped.
func (t *tree) file(name string, mode fs.FileMode, modified time.Time, content io.Reader) error {
	permissions := fs.FileMode(0o440)
	if mode&0o111 != 0 {
		permissions = 0o550
	}
	return t.add(name, func(name string) error {
		file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
		if err != nil {
			return err
		}
		n, err := io.Copy(file, io.LimitReader(content, t.limit-t.written+1))
		if t.written += n; t.written > t.limit {
			err = fmt.Errorf("it takes more than %v, which is the node's cache.largestEntry", conf.Size(t.limit))
		}
		// Python checks its compiled files against their sources' times.
		return errors.Join(err, file.Close(), t.root.Chtimes(name, modified, modified))
	})
}
