// Package storage reads and writes files on local or shared disks, S3 and HDFS.
//
// A location is an absolute path, or a URL that starts with s3://, s3a:// or hdfs://. [Resolve] makes one from what a
// user typed. A [Store] has only the credentials in its [Config]: it reads no environment and asks no metadata service
// unless that came from [Config.WithOwnKeys], so a daemon can act for a job without lending it any access to S3 or HDFS.
// Local files are opened as this process. On a Kerberized HDFS it logs in with a delegation token or a Kerberos login.
//
//	store := storage.New(storage.Config{Hadoop: hadoop, Env: env, User: owner})
//	defer store.Close()
//	r, err := store.Read(ctx, "s3a://bucket/env.tar.gz")
//
// The error for a missing file matches [fs.ErrNotExist].
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/kerberos"
)

// Config is what a Store knows of remote storage. The zero Config reads local files and public buckets.
type Config struct {
	// Hadoop has Hadoop's keys, without "spark.hadoop.": fs.s3a.endpoint, fs.s3a.access.key, dfs.nameservices and so on.
	Hadoop map[string]string
	// Env is the job's environment. AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_REGION and
	// AWS_ENDPOINT_URL count where Hadoop has no such key.
	Env map[string]string
	// Own counts where neither has keys.
	Own Keys
	// User is who an HDFS without Kerberos is told is calling.
	User string
	// Tokens are delegation tokens. Kerberos logs in to an HDFS for which there is none.
	Tokens   []yarnwire.Token
	Kerberos Login
	// Permissions are those of a new local folder, and without execution of a new file. Zero leaves them to the umask.
	Permissions fs.FileMode
}

// Login is a *kerberos.Login. As an interface it lets a Config that has none be encoded for executors.
type Login interface {
	Open(service, host, realm string) (kerberos.Session, error)
}

// Entry describes a file or folder.
type Entry struct {
	Location string
	Size     int64
	Modified time.Time
	Version  string // of a file, as File.Version has it
	Dir      bool
	Link     bool // set by List for a symbolic link; the rest describes its target
}

// Name is the last element of the location.
func (e Entry) Name() string { return Base(e.Location) }

// A File is open for reading, by any number of goroutines. Its reads end when the context of Open does.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
	// Version differs once the file has been written anew.
	Version() string
	// From reads on from an offset, which on remote storage is much cheaper than a series of ReadAt.
	From(offset int64) (io.ReadCloser, error)
}

// A Writer fills a new file.
type Writer interface {
	io.Writer
	// Close returns once the file is stored durably. On S3 the file appears only then.
	Close() error
	// Abort discards the file. It does nothing after a Close that succeeded.
	Abort()
}

// backend is one disk, bucket or HDFS cluster. Its paths start with a slash, and its entries hold paths, not locations.
type backend interface {
	stat(ctx context.Context, path string) (Entry, error)
	list(ctx context.Context, dir, prefix string) ([]Entry, error)
	open(ctx context.Context, path string) (File, error)
	create(ctx context.Context, path string) (Writer, error)
	writeFile(ctx context.Context, path string, data []byte) error
	mkdir(ctx context.Context, dir string) error
	mkdirAll(ctx context.Context, dir string) error
	rename(ctx context.Context, from, to string, size int64) error // size is 0 if it isn't known
	remove(ctx context.Context, path string) error
	removeAll(ctx context.Context, path string) error
	close() error
}

// A Store reaches every kind of storage. It connects on first use, and is safe for many goroutines.
type Store struct {
	config   Config
	mu       sync.Mutex
	backends map[string]backend
}

// New returns a Store. It does no I/O.
func New(config Config) *Store {
	return &Store{config: config, backends: map[string]backend{"": disk{config.Permissions}}}
}

// Close ends the Store's connections.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for _, b := range s.backends {
		err = errors.Join(err, b.close())
	}
	return err
}

func (s *Store) backend(root string) (b backend, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b, ok := s.backends[root]; ok {
		return b, nil
	}
	switch scheme, host, _ := strings.Cut(root, "://"); scheme {
	case "s3", "s3a":
		b, err = newBucket(host, s.config)
	case "hdfs":
		b, err = newNamespace(host, s.config)
	default:
		err = unknownScheme(scheme)
	}
	if err == nil {
		s.backends[root] = b
	}
	return b, err
}

// on runs one operation on a location's backend, and names the location in its error.
func on[T any](s *Store, location string, operation func(b backend, path string) (T, error)) (result T, err error) {
	root, path := split(location)
	b, err := s.backend(root)
	if err == nil {
		result, err = operation(b, path)
	}
	return result, locate(location, err)
}

func (s *Store) change(location string, operation func(b backend, path string) error) error {
	_, err := on(s, location, func(b backend, path string) (struct{}, error) { return struct{}{}, operation(b, path) })
	return err
}

func locate(location string, err error) error {
	if err == nil {
		return nil
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("%s: %w", location, err)
}

// Stat describes a file or folder. On S3 a folder exists if some key starts with its name.
func (s *Store) Stat(ctx context.Context, location string) (Entry, error) {
	entry, err := on(s, location, func(b backend, path string) (Entry, error) { return b.stat(ctx, path) })
	entry.Location = location
	return entry, err
}

// List returns what is directly in a folder, by name.
func (s *Store) List(ctx context.Context, dir string) ([]Entry, error) {
	return s.ListPrefixed(ctx, dir, "")
}

// ListPrefixed is List for the names that start with a prefix.
func (s *Store) ListPrefixed(ctx context.Context, dir, prefix string) ([]Entry, error) {
	entries, err := on(s, dir, func(b backend, path string) ([]Entry, error) { return b.list(ctx, path, prefix) })
	root, _ := split(dir)
	for i := range entries {
		entries[i].Location = root + entries[i].Location
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Location, b.Location) })
	return entries, err
}

// Open opens a file for reading at any offset.
func (s *Store) Open(ctx context.Context, location string) (File, error) {
	return on(s, location, func(b backend, path string) (File, error) { return b.open(ctx, path) })
}

// Read opens a file for reading from start to end.
func (s *Store) Read(ctx context.Context, location string) (io.ReadCloser, error) {
	file, err := s.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	stream, err := file.From(0)
	if err != nil {
		return nil, errors.Join(locate(location, err), file.Close())
	}
	return wholeFile{stream, file}, nil
}

type wholeFile struct {
	io.ReadCloser
	file File
}

func (w wholeFile) Close() error { return errors.Join(w.ReadCloser.Close(), w.file.Close()) }

// Create starts a file, replacing any of that name. Its folder must exist.
func (s *Store) Create(ctx context.Context, location string) (Writer, error) {
	return on(s, location, func(b backend, path string) (Writer, error) { return b.create(ctx, path) })
}

// ReadFile returns a small file, and its version.
func (s *Store) ReadFile(ctx context.Context, location string) (data []byte, version string, err error) {
	file, err := s.Open(ctx, location)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	if data = make([]byte, file.Size()); len(data) > 0 {
		if n, err := file.ReadAt(data, 0); err != nil && !errors.Is(err, io.EOF) {
			return nil, "", locate(location, err)
		} else if n < len(data) {
			data = data[:n] // It was cut short meanwhile.
		}
	}
	return data, file.Version(), nil
}

// WriteFile stores a small file.
func (s *Store) WriteFile(ctx context.Context, location string, data []byte) error {
	return s.change(location, func(b backend, path string) error { return b.writeFile(ctx, path, data) })
}

func writeThrough(w Writer, data []byte) error {
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}

// ErrChanged is the error of a conditional write whose file is not the version that it names.
var ErrChanged = errors.New("it has changed since it was read")

// WriteFileIf stores a small file on S3 in place of one version, or for the empty version only where there is none.
// It returns the new version.
func (s *Store) WriteFileIf(ctx context.Context, location string, data []byte, version string) (string, error) {
	return on(s, location, func(b backend, path string) (string, error) {
		if b, ok := b.(*bucket); ok {
			return b.writeFileIf(ctx, path, data, version)
		}
		return "", errors.ErrUnsupported
	})
}

// readFrom is File.From where sequential ReadAt calls cost nothing extra.
func readFrom(file File, offset int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(file, offset, max(file.Size()-offset, 0))), nil
}

var errIsFolder = errors.New("is a folder, not a file")
