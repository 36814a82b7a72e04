package commit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
)

// schedule lets one driver at a time take a step on storage, and changes driver at random.
type schedule struct {
	mu        sync.Mutex
	changed   *sync.Cond
	random    *rand.Rand
	switching float64 // the chance of a change after each step
	running   []*driver
	current   *driver
	trace     []string
}

func newSchedule(random *rand.Rand) *schedule {
	s := &schedule{random: random, switching: []float64{0.03, 0.1, 0.4, 1}[random.IntN(4)]}
	s.changed = sync.NewCond(&s.mu)
	return s
}

func (s *schedule) choose() {
	if s.current = nil; len(s.running) > 0 {
		s.current = s.running[s.random.IntN(len(s.running))]
	}
	s.changed.Broadcast()
}

// run has each driver do its work, and returns when all have.
func (s *schedule) run(drivers []*driver, work func(i int)) {
	s.running = slices.Clone(drivers)
	s.choose()
	var all sync.WaitGroup
	for i, d := range drivers {
		d.schedule = s
		all.Go(func() {
			work(i)
			s.mu.Lock()
			defer s.mu.Unlock()
			exited.Store(d.name, true)
			if s.running = slices.DeleteFunc(s.running, func(other *driver) bool { return other == d }); s.current == d {
				s.choose()
			}
		})
	}
	all.Wait()
}

var (
	errKilled    = errors.New("killed")
	errLostReply = errors.New("the reply was lost")
	exited       sync.Map // by driver's name
)

// useDrivers has the package ask this file which drivers have exited, and poll quickly.
func useDrivers(t *testing.T) {
	t.Helper()
	poll := longestPoll
	longestPoll, hasExited = time.Millisecond, func(name string) bool {
		_, ok := exited.Load(name)
		return ok
	}
	t.Cleanup(func() { longestPoll, hasExited = poll, hasExitedHere })
}

// driver is a Store that takes its steps by a schedule, if it has one, and may meet a mishap at one of them.
type driver struct {
	Store
	name     string
	schedule *schedule
	// mishap is asked before each step. errLostReply lets the step happen, and errKilled fails all that follow too.
	mishap func(step string) error
	killed bool
}

func newDriver(store Store, name string) *driver {
	return &driver{Store: store, name: fmt.Sprintf("%s/%x", name, rand.Uint64()), schedule: &schedule{}}
}

func (d *driver) step(what string, do func() error) (err error) {
	s := d.schedule
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.random != nil && s.current != d {
		s.changed.Wait()
	}
	if d.killed {
		return errKilled
	}
	if d.mishap != nil {
		err = d.mishap(what)
	}
	if d.killed = errors.Is(err, errKilled); d.killed {
		exited.Store(d.name, true)
	} else if done := do(); err == nil {
		err = done
	}
	s.trace = append(s.trace, fmt.Sprintf("%.2s %s: %v", d.name, what, err))
	if s.random != nil && s.random.Float64() < s.switching {
		s.choose()
	}
	return err
}

func stepFor[T any](d *driver, what string, do func() (T, error)) (result T, err error) {
	err = d.step(what, func() (err error) {
		result, err = do()
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

func (d *driver) Stat(ctx context.Context, location string) (storage.Entry, error) {
	return stepFor(d, "stat "+location, func() (storage.Entry, error) { return d.Store.Stat(ctx, location) })
}

func (d *driver) ListPrefixed(ctx context.Context, dir, prefix string) ([]storage.Entry, error) {
	return stepFor(d, "list "+dir+"/"+prefix, func() ([]storage.Entry, error) { return d.Store.ListPrefixed(ctx, dir, prefix) })
}

func (d *driver) Tree(ctx context.Context, dir string) ([]string, error) {
	return stepFor(d, "tree "+dir, func() ([]string, error) { return d.Store.Tree(ctx, dir) })
}

func (d *driver) ReadFile(ctx context.Context, location string) (data []byte, version string, err error) {
	data, err = stepFor(d, "read "+location, func() (data []byte, err error) {
		data, version, err = d.Store.ReadFile(ctx, location)
		return data, err
	})
	return data, version, err
}

func (d *driver) WriteFile(ctx context.Context, location string, data []byte) error {
	return d.step("write "+location, func() error { return d.Store.WriteFile(ctx, location, data) })
}

func (d *driver) WriteFileIf(ctx context.Context, location string, data []byte, version string) (string, error) {
	return stepFor(d, "put "+location, func() (string, error) { return d.Store.WriteFileIf(ctx, location, data, version) })
}

func (d *driver) Mkdir(ctx context.Context, dir string) error {
	return d.step("mkdir "+dir, func() error { return d.Store.Mkdir(ctx, dir) })
}

func (d *driver) Rename(ctx context.Context, from, to string) error {
	return d.step("rename "+from+" "+to, func() error { return d.Store.Rename(ctx, from, to) })
}

func (d *driver) Exchange(a, b string) error {
	return d.step("exchange "+a+" "+b, func() error { return d.Store.Exchange(a, b) })
}

func (d *driver) MoveInto(ctx context.Context, dir string, moves []storage.Move) error {
	for i, m := range moves {
		if err := d.step("move "+m.Path+" "+dir, func() error { return d.Store.MoveInto(ctx, dir, moves[i:i+1]) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) Remove(ctx context.Context, location string) error {
	return d.step("remove "+location, func() error { return d.Store.Remove(ctx, location) })
}

// RemoveAll takes a step for each file, as it does on a disk and on S3.
func (d *driver) RemoveAll(ctx context.Context, dir string) error {
	paths, err := d.Tree(ctx, dir)
	for _, path := range slices.Backward(paths) {
		if err == nil {
			err = d.Remove(ctx, storage.Join(dir, path))
		}
	}
	if err != nil {
		return err
	}
	return d.Remove(ctx, dir)
}

// job is one write. Its files are named for it, so that their names stand for its rows.
type job struct {
	label   string
	mode    Mode
	dynamic bool
	folders []string
	direct  bool // It writes to its one folder as if that were the table.
}

const filesPerFolder = 2

func (j job) write(ctx context.Context, d *driver, dir string, attempt *Attempt, permit func() error) error {
	folders := j.folders
	if j.direct {
		dir, folders = dir+"/"+folders[0], []string{"."}
	}
	w, err := Begin(ctx, Options{Store: d, Table: dir, Mode: j.mode, Dynamic: j.dynamic, Attempt: attempt, Permit: func(context.Context) error {
		return d.step("permit", permit)
	}})
	if w == nil {
		return err
	}
	w.process = d.name
	var moves []storage.Move
	for _, folder := range folders {
		for range filesPerFolder {
			name := fmt.Sprint(j.label, "_", w.ID, "_", len(moves))
			moves = append(moves, storage.Move{From: w.Staging + "/" + name, Path: strings.TrimPrefix(folder+"/"+name, "./"), Size: 1})
			if err == nil {
				err = d.WriteFile(ctx, w.Staging+"/"+name, []byte("x"))
			}
		}
	}
	if err == nil {
		err = w.Commit(ctx, moves, Rows{int64(len(moves)), uint64(j.label[0])})
	}
	if err != nil {
		_ = w.Abort(ctx)
	}
	return err
}

func permitted() error { return nil }

// rowsOf turns paths into sorted rows, such as "k=1/a".
func rowsOf(paths []string) (rows []string) {
	for _, path := range paths {
		if !strings.HasSuffix(path, "/") && !isReserved(path) && storage.Base(path) != manifestName {
			row, _, _ := strings.Cut(path, "_")
			rows = append(rows, row)
		}
	}
	slices.Sort(rows)
	return rows
}

// read lists a table as a reader does, and reports false where a reader would fail.
func read(ctx context.Context, store Store, dir string) (rows []string, ok bool) {
	if Restore(ctx, store, dir) != nil {
		return nil, false
	}
	var paths []string
	var walk func(folder string, hiddenAbove []string) bool
	walk = func(folder string, hiddenAbove []string) bool {
		entries, hidden, err := List(ctx, store, folder)
		hidden = append(hidden, hiddenAbove...)
		for _, entry := range entries {
			if IsBookkeeping(entry.Name()) || slices.Contains(hidden, entry.Location) {
				continue
			} else if !entry.Dir {
				paths = append(paths, strings.TrimPrefix(entry.Location, dir+"/"))
			} else if !walk(entry.Location, hidden) {
				return false
			}
		}
		return err == nil
	}
	for range MaxListings {
		paths = nil
		before, err := StateOf(ctx, store, dir)
		ok = err == nil && walk(dir, before.Hidden)
		if after, err := StateOf(ctx, store, dir); err == nil && after.Marks == before.Marks {
			for _, path := range paths {
				_, err := store.Stat(ctx, dir+"/"+path)
				ok = ok && err == nil
			}
			return rowsOf(paths), ok
		}
	}
	return nil, false
}
