package commit

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/internal/storage"
)

// Rows identifies a write's rows, however they are ordered and divided among files.
type Rows struct {
	Count int64
	Hash  uint64 // the sum of theirs
}

func (r Rows) String() string { return fmt.Sprintf("%d:%x", r.Count, r.Hash) }

// Attempt is one run of an application's driver. The nil Attempt is that of a driver that can't run again.
//
// Its write ids name the application, so a later attempt finds the earlier ones' writes in a table's history. It must
// repeat each of those before it goes on to anything new there:
//
//   - An Append of the same rows is not written again. Its place in the program would be no proof, since a job may
//     write from several goroutines, or look at the table to see what is left to do.
//   - ErrorIfExists and Ignore succeed, and leave the table that they made.
//   - An Overwrite is written again, unless this driver has read the table, whose rows may then be counted twice. One of
//     the whole table starts it afresh.
//
// Any other write fails, because writing it might repeat rows and leaving it out might lose them.
type Attempt struct {
	tag    string // of the application
	number int
	ids    *regexp.Regexp

	mu      sync.Mutex
	read    []string           // prefixes of what it has read
	earlier map[string][]write // by table: what earlier attempts committed and this one has not repeated
}

const randomLength = 16

// NewAttempt returns an attempt, counted from 1, of an application whose name no other ever has.
func NewAttempt(application string, number int) *Attempt {
	sum := sha256.Sum256([]byte(application))
	tag := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:12])
	ids := regexp.MustCompile(fmt.Sprintf(`[a-z2-7]{%d}-%s-(\d+)`, randomLength, tag))
	return &Attempt{tag: tag, number: number, ids: ids, earlier: map[string][]write{}}
}

func (a *Attempt) isRetry() bool { return a != nil && a.number > 1 }

func (a *Attempt) newID() string {
	id := strings.ToLower(rand.Text()[:randomLength])
	if a == nil {
		return id
	}
	return fmt.Sprint(id, "-", a.tag, "-", a.number)
}

// earlierID returns the id of an earlier attempt's write, if a name has one.
func (a *Attempt) earlierID(name string) (string, bool) {
	match := a.ids.FindStringSubmatch(name)
	if match == nil {
		return "", false
	}
	number, _ := strconv.Atoi(match[1])
	return match[0], number < a.number
}

// Canonical spells a location in one way, ending in a slash.
func Canonical(location string) string {
	if resolved, err := filepath.EvalSymlinks(location); storage.IsLocal(location) && err == nil {
		location = resolved
	} else if rest, ok := strings.CutPrefix(location, "s3a://"); ok {
		location = "s3://" + rest
	}
	return storage.Below(location, "")
}

// PrefixOf is how the Canonical form of all that a file, folder or glob stands for starts.
func PrefixOf(location string) string {
	at := strings.IndexAny(location, "*?[{")
	if at < 0 {
		return Canonical(location)
	}
	slash := strings.LastIndexByte(location[:at], '/') + 1
	return Canonical(location[:slash]) + location[slash:at]
}

// Reads notes that the driver reads a file, folder or glob.
func (a *Attempt) Reads(location string) {
	if !a.isRetry() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.read = append(a.read, PrefixOf(location))
}

// recall stops what earlier attempts are still doing to a table, and then learns what they committed.
func (a *Attempt) recall(ctx context.Context, t table) error {
	if !a.isRetry() {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, ok := a.earlier[t.dir]; ok {
		return nil
	}
	var writes []write
	err := a.vetoEarlier(ctx, t)
	if err == nil {
		writes, err = a.committedEarlier(ctx, t)
	}
	if err != nil {
		return fmt.Errorf("find out what an earlier attempt wrote to %s: %w", t.dir, err)
	}
	a.earlier[t.dir] = writes
	return nil
}

func (a *Attempt) vetoEarlier(ctx context.Context, t table) error {
	names, err := t.annexed(ctx)
	for _, name := range names {
		if _, ok := a.earlierID(name); ok && err == nil {
			err = t.discard(ctx, name)
		}
	}
	if err != nil {
		return err
	}
	if exists, err := t.restore(ctx); !exists {
		return err
	}
	entries, err := t.list(ctx, t.dir, "_")
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry storage.Entry) bool {
		_, ok := a.earlierID(entry.Name())
		return !ok
	})
	journals, _, err := t.readJournals(ctx, entries)
	for _, j := range journals {
		if err == nil {
			j, err = t.veto(ctx, j)
			if err == nil && j.Committed {
				err = t.finish(ctx, j) // which puts it in the history
			} else if err == nil {
				_ = t.tidy(ctx, j)
			}
			err = ignoreMissing(err)
		}
	}
	for _, entry := range entries {
		if err == nil && strings.HasPrefix(entry.Name(), stagingPrefix) {
			_ = t.removeAll(ctx, entry.Location)
		}
	}
	return err
}

// committedEarlier also looks at the names of files, since the history is bounded, and Spark's appends erase it.
func (a *Attempt) committedEarlier(ctx context.Context, t table) (writes []write, err error) {
	var history []write
	var paths, hidden []string
	for {
		if exists, err := t.restore(ctx); !exists {
			return nil, err
		}
		if history, _, err = t.history(ctx); err != nil {
			return nil, err
		}
		if _, hidden, err = t.listCommitted(ctx, false); err == nil {
			paths, err = t.store.Tree(ctx, t.dir)
		}
		if err = ignoreMissing(err); err != nil {
			return nil, err
		}
		// An overwrite in two renames may have hidden the manifest for a moment.
		if again, _, err := t.history(ctx); err != nil {
			return nil, err
		} else if exists, _ := t.exists(ctx, t.dir); len(history) > 0 || len(again) == 0 && exists {
			break
		}
	}
	known := map[string]bool{}
	for _, w := range history {
		if _, ok := a.earlierID(w.ID); ok && (w.Mode != Append || w.Rows != "") {
			writes = append(writes, w)
		}
		known[w.ID] = true
	}
	slices.Sort(hidden)
	for _, path := range paths {
		_, isHidden := slices.BinarySearch(hidden, t.path(path))
		if id, ok := a.earlierID(path); ok && !known[id] && !isHidden && !isReserved(path) {
			writes, known[id] = append(writes, write{ID: id, Mode: Append}), true
		}
	}
	return writes, nil
}

// take strikes off the first of the earlier writes that matches.
func (a *Attempt) take(t table, matches func(write) bool) (taken write, ok bool) {
	writes := a.earlier[t.dir]
	at := slices.IndexFunc(writes, matches)
	if at < 0 {
		return taken, false
	}
	taken = writes[at]
	a.earlier[t.dir] = slices.Delete(writes, at, at+1)
	return taken, true
}

// admit applies the rules that need no rows.
func (a *Attempt) admit(w *Write, occupied bool) error {
	if !a.isRetry() {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t, mode := w.table, w.options.Mode
	if !occupied && w.needsEmptyTable() {
		a.earlier[t.dir] = nil // The job has removed what they wrote.
	}
	earlier, dir := a.earlier[t.dir], Canonical(t.dir)
	switch {
	case len(earlier) == 0 || mode == Append:
	case w.needsEmptyTable():
		if _, ok := a.take(t, func(e write) bool { return e.Mode == mode }); ok {
			return errUnwanted
		}
	case slices.ContainsFunc(a.read, func(read string) bool { return strings.HasPrefix(read, dir) || strings.HasPrefix(dir, read) }):
		return a.refuse(w, earlier[0], "this overwrite may be made from rows that it wrote, since the job has read the table")
	case w.options.Dynamic:
		if _, ok := a.take(t, func(e write) bool { return e.Mode == Overwrite }); ok {
			earlier = a.earlier[t.dir]
		}
		if at := slices.IndexFunc(earlier, func(e write) bool { return e.Mode == Append }); at >= 0 {
			return a.refuse(w, earlier[at], "this overwrite may replace only some of the rows that it appended")
		}
	}
	return nil
}

// admitRows applies the rule for an Append that has rows.
func (a *Attempt) admitRows(ctx context.Context, w *Write, entry write) error {
	if !a.isRetry() || entry.Rows == "" {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t := w.table
	same, ok := a.take(t, func(e write) bool { return e.Rows == entry.Rows })
	if !ok {
		if earlier := a.earlier[t.dir]; len(earlier) > 0 {
			return a.refuse(w, earlier[0], "this append is not known to have the same rows")
		}
		return nil
	}
	if same.File == "" {
		return errUnwanted
	}
	kept, err := t.exists(ctx, t.path(same.File))
	if !kept && err == nil {
		if _, err = t.restore(ctx); err == nil {
			var history []write
			history, _, err = t.history(ctx)
			now, known := find(history, same.ID)
			kept = known && now.File == "" // An overwrite has come after it.
		}
	}
	if kept {
		return errUnwanted
	}
	a.earlier[t.dir] = append(a.earlier[t.dir], same) // The job may try again.
	if err != nil {
		return err
	}
	return a.refuse(w, same, "its files have since been removed or rewritten by something else")
}

func (a *Attempt) committed(w *Write) {
	if a.isRetry() && w.replacesTable() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.earlier[w.table.dir] = nil
	}
}

func (a *Attempt) refuse(w *Write, earlier write, why string) error {
	return fmt.Errorf("an earlier attempt of this application committed a write to %s (files *%s*), and %s; "+
		"nothing more was written, so check the table before you submit the job again", w.options.Table, earlier.ID, why)
}
