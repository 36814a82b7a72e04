package blobs

import (
	"errors"
	"fmt"
	"math"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
)

// Limits bound a store. With none it takes all that it is given.
type Limits struct {
	Catalog Catalog
	// Manager is this one's name, for messages.
	Manager string
	// Room measures the disk. It is called for each write.
	Room func() Room
	// Spare is how much to keep of what no live application needs, and UserSpace, unless 0, caps each user's quota.
	Spare, UserSpace int64
	// Grace is how long a file counts as recent.
	Grace time.Duration
	// Warn tells the operator of a user who has had to pay.
	Warn func(user, what string)
}

// Room is the state of the disk, in bytes.
type Room struct {
	Free int64
	// Reserve is kept free for etcd. A user who holds little may still write while Least is, which is less.
	Reserve, Least int64
}

// Refusal is the error for a write that there is no room for.
type Refusal struct {
	// OverQuota says that the file's owner is the cause.
	OverQuota bool
	message   string
}

func (r *Refusal) Error() string { return r.message }

// GRPCStatus gives callers the same words.
func (r *Refusal) GRPCStatus() *status.Status { return status.New(codes.ResourceExhausted, r.message) }

func overQuota(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && refusal.OverQuota
}

// DiskFull is the error for a disk that is short through no fault of the writer's.
func (s *Store) DiskFull() error {
	return &Refusal{message: fmt.Sprintf("the disk of manager %s is full; `bobbin admin status` says of what", s.Limits.Manager)}
}

// room, like the rest of this file's helpers, needs mu.
func (s *Store) room() Room {
	if s.Limits.Room == nil {
		return Room{Free: math.MaxInt64 / 4}
	}
	room := s.Limits.Room()
	room.Free -= s.unwritten
	return room
}

// light is what a user may hold however little room is left, and without being blamed for that.
func (r Room) light() int64 { return r.Reserve / 4 }

// slack is too little to matter to the disk.
func (r Room) slack() int64 { return r.Reserve / 16 }

func (s *Store) quota(a *account, room Room) int64 {
	quota := max(s.ledger.quota(a, s.ledger.total()+room.Free-room.Reserve), room.light())
	if s.Limits.UserSpace > 0 {
		return min(quota, s.Limits.UserSpace)
	}
	return quota
}

// Quota returns how much the owner of a file may hold.
func (s *Store) Quota(name Name) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.quota(s.knownOwner(name), s.room())
}

// admit runs write, of so many bytes, if there is room or room can be made. They stay charged until release.
// A write that shrinks what its owner has is outside the quota.
func (s *Store) admit(a *account, bytes int64, shrinks bool, write func()) error {
	s.mu.Lock()
	var err error
	if room := s.room(); room.Free-bytes < room.Reserve || !shrinks && a.held()+bytes > s.quota(a, room) {
		s.mu.Unlock()
		s.reviewIfDue()
		s.mu.Lock()
		if !shrinks {
			err = s.fitQuota(a, bytes)
		}
		if err == nil {
			err = s.fitDisk(a, bytes, shrinks)
		}
	}
	if err == nil {
		s.ledger.charge(a, needed, bytes)
		s.unwritten += bytes
		s.mu.Unlock()
		write()
		s.mu.Lock()
		s.unwritten -= bytes
	}
	s.mu.Unlock()
	return err
}

// release undoes admit's charge, as the files that the bytes have gone to, if any, take it over.
func (s *Store) release(a *account, bytes int64, into ...Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger.charge(a, needed, -bytes)
	for _, name := range into {
		s.look(name)
	}
}

// fitQuota drops the user's own unused uploads, if that is enough.
func (s *Store) fitQuota(a *account, bytes int64) error {
	room := s.room()
	quota := s.quota(a, room)
	if a.usage[needed]+bytes > quota {
		// Quotas leave room, so it is another program that has taken it, and may give it back.
		if s.short(room) && quota != s.Limits.UserSpace {
			return s.DiskFull()
		}
		s.warn(a, fmt.Sprintf("has reached their quota of %v on the disk of manager %s, so their uploads are refused and their logs trimmed", conf.Size(quota), s.Limits.Manager))
		return &Refusal{OverQuota: true, message: fmt.Sprintf(
			"%s is at their quota of %v on the disk of manager %s, for new uploads and for live applications' files and logs; "+
				"end some applications and wait a minute, or keep large files in shared storage", a.user, conf.Size(quota), s.Limits.Manager)}
	}
	if excess := a.held() + bytes - quota; excess > 0 {
		chosen, _ := eviction{bytes: excess, recent: s.recent(), only: func(e *entry, _ int64) bool { return e.need == fresh }}.choose(a)
		s.drop(chosen)
	}
	return nil
}

// fitDisk drops the heaviest users' files, if that is enough. It takes nothing recent from a user who has less than the writer.
func (s *Store) fitDisk(a *account, bytes int64, shrinks bool) error {
	room, recent := s.room(), s.recent()
	short := room.Reserve + bytes - room.Free
	if short <= 0 {
		return nil
	}
	var chosen []*entry
	var freed int64
	if !s.short(room) {
		// A little more goes than must, so that the next writes needn't look again.
		chosen, freed = eviction{bytes: short + room.slack(), recent: recent, keep: room.slack(), only: func(e *entry, total int64) bool {
			return e.used.Before(recent) || e.owner.user == "" || e.owner == a || total > a.total()
		}}.choose(s.ledger.everyone()...)
	}
	if freed >= short {
		s.drop(chosen)
		room = s.room() // A file that is being read frees nothing yet.
	}
	if left := room.Free - bytes; left >= room.Reserve || left >= room.Least && (shrinks || freed >= short || a.held()+bytes <= room.light()) {
		return nil
	}
	return s.DiskFull()
}

// fitSpare keeps one user's ended applications from taking more than all may, between sweeps. It spares the one that
// has just written, and leaves to the sweep what the last process kept, which may have had other rules.
func (s *Store) fitSpare(a *account, written Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.usage[spare] <= s.Limits.Spare || s.Limits.Room == nil {
		return
	}
	recent, excess := s.recent(), -s.Limits.Spare
	counts := func(e *entry) bool { return e.need == spare && (!e.inherited || e.used.Before(recent)) }
	for _, e := range a.files {
		if counts(e) {
			excess += e.size
		}
	}
	if excess > 0 {
		chosen, _ := eviction{bytes: excess + s.Limits.Spare/64, recent: recent, only: func(e *entry, _ int64) bool {
			return counts(e) && e.name.folder() != written.folder()
		}}.choose(a)
		s.drop(chosen)
	}
}

// Guard gives etcd back its least room when it, or another program, has grown into that.
// If dropping files can't do so it drops none, since the logs would be lost for nothing.
func (s *Store) Guard() {
	if room := s.Limits.Room(); room.Free >= room.Least {
		return
	}
	s.reviewIfDue()
	s.mu.Lock()
	defer s.mu.Unlock()
	room := s.room()
	if chosen, freed := (eviction{bytes: room.Least - room.Free, recent: s.recent(), keep: room.slack()}).choose(s.ledger.everyone()...); freed >= room.Least-room.Free {
		s.drop(chosen)
	}
}

// Shortage says what fills the disk, if it is so full that writes are refused.
func (s *Store) Shortage() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := s.room()
	if !s.short(room) {
		return ""
	}
	text := fmt.Sprintf("the disk of manager %s has %v free, and %v is kept for etcd; programs and logs take %v",
		s.Limits.Manager, conf.Size(max(room.Free, 0)), conf.Size(room.Reserve), conf.Size(s.ledger.total()))
	if a := s.ledger.heaviest(); a.user != "" && a.total() > room.light() {
		text += fmt.Sprintf(", of which %v is %s's", conf.Size(a.total()), a.user)
	}
	return text
}

// short reports whether etcd would lack its reserve even if all were dropped that may be.
func (s *Store) short(room Room) bool {
	return room.Free+s.ledger.droppable() < room.Reserve
}

func (s *Store) recent() time.Time { return time.Now().Add(-s.Limits.Grace) }

func (s *Store) warn(a *account, what string) {
	if s.Limits.Warn != nil && a.user != "" {
		s.Limits.Warn(a.user, what)
	}
}

// drop removes files for lack of room. One that can't be removed stays in the ledger, and the sweep reports it.
func (s *Store) drop(files []*entry) {
	recent := s.recent()
	for _, e := range files {
		if s.remove(e.name) != nil || e.name.application() == "" {
			continue
		}
		s.mark(e.name, dropped)
		if e.used.After(recent) && s.Archive == nil {
			s.warn(e.owner, fmt.Sprintf("has most on the disk of manager %s, so logs of their ended applications are dropped early", s.Limits.Manager))
		}
	}
}
