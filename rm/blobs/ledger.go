package blobs

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// need is how much a file is wanted. A write or a use raises it at once, and only a review lowers it, so it errs high.
type need int

const (
	// spare files may be dropped, and count against no quota: ended applications' logs, and uploads of some time ago.
	spare need = iota
	// fresh files count against their owner's quota, who may drop them for it: recent uploads that nothing live names.
	fresh
	// needed files are never dropped.
	needed
)

// A recent file of up to this size goes last, since it frees little and is most of what a quiet user has.
const smallFile = 64 << 10

type entry struct {
	name  Name
	owner *account
	size  int64
	need  need
	// used is the file's time of modification, which every read sets.
	used time.Time
	// checked is when its content was last known to be sound, or zero.
	checked time.Time
}

// usage is bytes on disk, by need. Those that are still arriving are needed.
type usage [needed + 1]int64

func (u usage) total() int64 { return u[spare] + u[fresh] + u[needed] }

// held is what counts against a quota.
func (u usage) held() int64 { return u[fresh] + u[needed] }

// account is one user's part of the disk. The user "" has the files of applications that are unknown or forgotten.
type account struct {
	user string
	usage
	files map[Name]*entry
}

// ledger knows whose every file is, and decides which go first. It does no I/O. Its usage is the sum of its accounts'.
type ledger struct {
	usage
	files    map[Name]*entry
	accounts map[string]*account
}

func newLedger() ledger { return ledger{files: map[Name]*entry{}, accounts: map[string]*account{}} }

func (l *ledger) account(user string) *account {
	if l.accounts[user] == nil {
		l.accounts[user] = &account{user: user, files: map[Name]*entry{}}
	}
	return l.accounts[user]
}

func (l *ledger) charge(a *account, n need, bytes int64) {
	a.usage[n] += bytes
	l.usage[n] += bytes
}

// put adds a file, in place of any of its name.
func (l *ledger) put(e entry) {
	l.remove(e.name)
	l.files[e.name], e.owner.files[e.name] = &e, &e
	l.charge(e.owner, e.need, e.size)
}

func (l *ledger) remove(name Name) {
	if e := l.files[name]; e != nil {
		delete(l.files, name)
		delete(e.owner.files, name)
		l.charge(e.owner, e.need, -e.size)
	}
}

// quota is half of what the other users' needs leave of room, so however many fill theirs, some is left for the next.
func (l *ledger) quota(a *account, room int64) int64 {
	return (room - (l.usage[needed] - a.usage[needed])) / 2
}

// victims chooses files that come to at least bytes, or as near as it can, and returns them with their size. Each is from
// the account that then has most, and is the least recently used of those that may allows, which is told the account's total.
// Files that nobody owns go first, and small ones that were used after recent go last.
func victims(accounts []*account, bytes int64, recent time.Time, may func(e *entry, total int64) bool) (chosen []*entry, freed int64) {
	type queue struct {
		files []*entry
		total int64
	}
	rank := func(e *entry) int {
		if e.owner.user == "" {
			return 0
		} else if e.size > smallFile || e.used.Before(recent) {
			return 1
		}
		return 2
	}
	var queues []*queue
	for _, a := range accounts {
		files := slices.DeleteFunc(slices.Collect(maps.Values(a.files)), func(e *entry) bool { return e.need == needed || e.size == 0 })
		slices.SortFunc(files, func(a, b *entry) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), a.used.Compare(b.used)) })
		queues = append(queues, &queue{files, a.total()})
	}
	for freed < bytes {
		if queues = slices.DeleteFunc(queues, func(q *queue) bool { return len(q.files) == 0 }); len(queues) == 0 {
			break
		}
		q := slices.MinFunc(queues, func(a, b *queue) int {
			return cmp.Or(cmp.Compare(rank(a.files[0]), rank(b.files[0])), cmp.Compare(b.total, a.total))
		})
		e := q.files[0]
		if q.files = q.files[1:]; may(e, q.total) {
			chosen, freed, q.total = append(chosen, e), freed+e.size, q.total-e.size
		}
	}
	return chosen, freed
}

func (l *ledger) everyone() []*account { return slices.Collect(maps.Values(l.accounts)) }

// heaviest returns the account that has most.
func (l *ledger) heaviest() *account {
	return slices.MaxFunc(append(l.everyone(), new(account)), func(a, b *account) int { return cmp.Compare(a.total(), b.total()) })
}
