package blobs

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// An upload is needed for this long after each use, since a submission that names it may be on its way to etcd.
	uploadPinned = time.Minute
	// A write waits no longer than this for etcd.
	catalogTimeout = 10 * time.Second
	// However short the disk is, reviews take no more than this part of the time.
	reviewShare = 10
)

// Catalog is what the cluster's records say of the files.
type Catalog interface {
	Wanted(ctx context.Context) (Wanted, error)
	// Owners returns the users of applications, leaving out those that are forgotten.
	Owners(ctx context.Context, applications []string) (map[string]string, error)
}

// Wanted says which files are still needed.
type Wanted struct {
	// At is a time before the records were read. They say nothing of a file that was used later.
	At time.Time
	// Applications has the ids of all that the rm remembers.
	Applications map[string]bool
	// Lost, unless nil, picks out others whose files don't expire, since a restore may have lost their records.
	Lost func(application string) bool
	// Live has the ids of those that have not ended, and InUse the files that they were submitted with.
	Live  map[string]bool
	InUse map[Name]bool
}

func (w Wanted) has(name Name) bool { return w.InUse[name] || w.Applications[name.application()] }

func (w Wanted) forgotten(application string) bool {
	return !w.Applications[application] && (w.Lost == nil || !w.Lost(application))
}

func (w Wanted) need(e *entry, grace time.Duration) need {
	switch application, idle := e.name.application(), w.At.Sub(e.used); {
	case w.InUse[e.name] || w.Live[application] || application == "" && idle < uploadPinned:
		return needed
	case idle < 0:
		return e.need
	case application == "" && idle < grace:
		return fresh
	default:
		return spare
	}
}

// owner returns the account that a file is charged to. It asks the catalog once for each application.
func (s *Store) owner(name Name) (*account, error) {
	if application := name.application(); application != "" {
		ctx, cancel := context.WithTimeout(context.Background(), catalogTimeout)
		defer cancel()
		if err := s.learnOwners(ctx, map[string]bool{application: true}); err != nil {
			return nil, status.Errorf(codes.Unavailable, "look up whose %s is: %v", application, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.knownOwner(name), nil
}

// knownOwner, like all that reads the ledger, needs mu.
func (s *Store) knownOwner(name Name) *account {
	if application := name.application(); application != "" {
		return s.ledger.account(s.owners[application])
	}
	return s.ledger.account(name.folder())
}

func (s *Store) learnOwners(ctx context.Context, applications map[string]bool) error {
	var unknown []string
	s.mu.Lock()
	for id := range applications {
		if s.owners[id] == "" {
			unknown = append(unknown, id)
		}
	}
	s.mu.Unlock()
	if len(unknown) == 0 || s.Limits.Catalog == nil {
		return nil
	}
	owners, err := s.Limits.Catalog.Owners(ctx, unknown)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.owners, owners)
	return err
}

// look brings the ledger up to date with one file, and returns its entry, or nil if there is no such file. It needs mu.
func (s *Store) look(name Name) *entry {
	info, err := os.Stat(s.path(name))
	if err != nil {
		s.ledger.remove(name)
		return nil
	}
	if e := s.ledger.files[name]; e == nil || !e.matches(info) {
		e := entry{name: name, owner: s.knownOwner(name), size: info.Size(), used: info.ModTime(), need: needed}
		if name.is(logsStart) {
			e.need = spare // Only an application that has ended has these.
		}
		s.ledger.put(e)
	}
	return s.ledger.files[name]
}

func (e *entry) matches(info fs.FileInfo) bool {
	return e.size == info.Size() && e.used.Equal(info.ModTime())
}

// note is look for files that have just been changed, and takes mu.
func (s *Store) note(names ...Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		s.look(name)
	}
}

// Touch reports whether this manager has the file, and marks it as just used.
func (s *Store) Touch(name Name) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.look(name)
	if e == nil || os.Chtimes(s.path(name), time.Time{}, time.Now()) != nil {
		return false
	}
	touched := *e
	if e = s.look(name); e != nil {
		if touched.used = e.used; name.application() == "" {
			touched.need = needed
		}
		s.ledger.put(touched)
	}
	return e != nil
}

// remove needs mu.
func (s *Store) remove(name Name) error {
	defer s.look(name)
	if err := os.Remove(s.path(name)); err != nil && !os.IsNotExist(err) {
		return err
	}
	return nil
}

// recount walks the disk, which only the start and the periodic sweep do, to find what was changed behind the store's back.
func (s *Store) recount() {
	names := map[Name]bool{}
	_ = fs.WalkDir(os.DirFS(s.dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if name, err := ParseName(path); err == nil {
			names[name] = true
		}
		return nil
	})
	for _, file := range s.inventory() {
		names[file.name] = true
	}
	for name := range names {
		s.note(name)
	}
}

func (s *Store) inventory() []entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	files := make([]entry, 0, len(s.ledger.files))
	for _, e := range s.ledger.files {
		files = append(files, *e)
	}
	return files
}

// review works out anew whose each file is, and how much it is needed.
func (s *Store) review(ctx context.Context, wanted Wanted) error {
	applications := map[string]bool{}
	for _, file := range s.inventory() {
		if id := file.name.application(); wanted.Applications[id] {
			applications[id] = true
		}
	}
	if err := s.learnOwners(ctx, applications); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// An application that is newer than wanted goes too, and is asked after again at its next write or review.
	maps.DeleteFunc(s.owners, func(id, _ string) bool { return !wanted.Applications[id] })
	for _, e := range s.ledger.files {
		if id := e.name.application(); id != "" && !wanted.Applications[id] && e.used.After(wanted.At) {
			continue
		}
		reviewed := *e
		if reviewed.owner, reviewed.need = s.knownOwner(e.name), wanted.need(e, s.Limits.Grace); reviewed != *e {
			s.ledger.put(reviewed)
		}
	}
	return nil
}

// reviewIfDue is for when room is short. If etcd doesn't answer, what was needed stays so.
func (s *Store) reviewIfDue() {
	s.reviewing.Lock()
	defer s.reviewing.Unlock()
	began := time.Now()
	if began.Before(s.nextReview) || s.Limits.Catalog == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), catalogTimeout)
	defer cancel()
	if wanted, err := s.Limits.Catalog.Wanted(ctx); err == nil {
		_ = s.review(ctx, wanted)
	}
	s.nextReview = time.Now().Add(min(reviewShare*time.Since(began), catalogTimeout))
}
