// Package blocks writes map output to local disk, serves it and fetches it.
//
// A map task writes opaque bytes for each reduce partition:
//
//	w := store.Create(shuffle, output, 32<<20)
//	defer w.Abort()
//	err = w.Write(partition, batch) // any order, any amount
//	sizes, err := w.Commit()
//
// A reduce task names the outputs it wants and where each is, and gets their blocks in that order:
//
//	err := client.Fetch(ctx, Request{Shuffle: shuffle, Inputs: inputs, From: 3, To: 4}, func(b Block) error { ... })
//
// The files are served by a Server, in the node's shuffle service or in an executor. It keeps no state but the files.
package blocks

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/internal/filecache"
)

// Shuffle names one shuffle of an application. Each of the application's attempts numbers its shuffles afresh.
type Shuffle struct{ AppAttempt, ID uint32 }

// Output names what one attempt of one map task wrote. No two runs of a map task may share an Attempt,
// even in different attempts of their stage.
type Output struct{ Map, Attempt uint32 }

func (s Shuffle) filePrefix() string { return fmt.Sprintf("%d-%d-", s.AppAttempt, s.ID) }

func (s Shuffle) fileName(o Output) string {
	return fmt.Sprintf("%d-%d-%d-%d", s.AppAttempt, s.ID, o.Map, o.Attempt)
}

// folder holds all map output of an application on one disk. It has no subfolders, because the shuffle service
// must be able to delete from it, and a job's umask would keep the service out of any that the job made.
const folder = "shuffle"

// openFiles is shared by the process, so that its bound holds however many applications are served.
var openFiles = filecache.New[fileKey, *outputFile]()

type fileKey struct {
	store   string
	shuffle Shuffle
	output  Output
}

// Store is one application's map output on one node. It is safe for concurrent use.
type Store struct {
	// User pays for the connections that a server serves it on.
	User string

	roots []string
	path  string
	id    string
}

// NewStore returns the store in an application's local folders, of which there is one per disk, and at least one.
func NewStore(appDirs ...string) *Store { return NewStoreBeneath(appDirs, ".") }

// NewStoreBeneath returns the store of the application whose folder is appDir within each of disks.
// Reading and removing follow no symlink below the disks.
func NewStoreBeneath(disks []string, appDir string) *Store {
	return &Store{
		roots: disks,
		path:  filepath.Join(appDir, folder),
		id:    strings.Join(disks, "\x00") + "\x00" + appDir,
	}
}

// root returns the nth disk to try for an output.
func (s *Store) root(shuffle Shuffle, output Output, n int) string {
	return s.roots[(int(shuffle.ID)+int(output.Map)+n)%len(s.roots)]
}

// open looks on every disk, since the writer may have known fewer of them, or skipped a bad one.
func (s *Store) open(shuffle Shuffle, output Output) (*outputFile, error) {
	failure := fs.ErrNotExist
	for n := range s.roots {
		file, size, err := beneath.Open(s.root(shuffle, output, n), filepath.Join(s.path, shuffle.fileName(output)))
		if err == nil {
			return readOutputFile(file, size)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return nil, failure
}

// Remove deletes every output of the shuffles, whichever executor on the node wrote it.
func (s *Store) Remove(shuffles ...Shuffle) error {
	defer openFiles.ForgetAll(func(key fileKey) bool { return key.store == s.id && slices.Contains(shuffles, key.shuffle) })
	var errs []error
	for _, root := range s.roots {
		dir, err := beneath.OpenDir(root, s.path)
		if err == nil {
			err = errors.Join(removeFrom(dir, shuffles), dir.Close())
		} else if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func removeFrom(dir *os.File, shuffles []Shuffle) error {
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, shuffle := range shuffles {
		prefix := shuffle.filePrefix()
		for _, name := range names {
			if !strings.HasPrefix(name, prefix) {
				continue
			}
			if err := beneath.Unlink(dir, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
