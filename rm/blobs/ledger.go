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
	// damaged says that its last check failed.
	damaged bool
	// inherited says that it was there when the store was opened.
	inherited bool
}

// usage is bytes on disk, by need. Those that are still arriving are needed.
type usage [needed + 1]int64

func (u usage) total() int64 { return u[spare] + u[fresh] + u[needed] }

// held is what counts against a quota.
func (u usage) held() int64 { return u[fresh] + u[needed] }

// droppable is what may go.
func (u usage) droppable() int64 { return u[spare] + u[fresh] }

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

// eviction says which files to choose. Needed ones never are.
type eviction struct {
	// bytes is how much is wanted.
	bytes int64
	// Of the applications' files used after recent, each user keeps this many bytes.
	recent time.Time
	keep   int64
	// only, unless nil, narrows the choice. total is what the file's owner has by then.
	only func(e *entry, total int64) bool
}

// rank puts first the files that nobody owns.
func (v eviction) rank(e *entry) int {
	switch {
	case e.owner.user == "":
		return 0
	case e.size > smallFile || e.used.Before(v.recent):
		return 1
	default:
		return 2
	}
}

func (v eviction) keepable(e *entry) int64 {
	if e.owner.user == "" || e.name.application() == "" || e.used.Before(v.recent) {
		return 0
	}
	return e.size
}

// choose returns files that come to at least bytes, or as near as it can, and their size.
// Each is the least recently used of the account that then has most.
func (v eviction) choose(accounts ...*account) (chosen []*entry, freed int64) {
	type queue struct {
		files           []*entry
		total, keepable int64
	}
	var queues []*queue
	for i := 0; v.bytes > 0 && i < len(accounts); i++ {
		q := &queue{total: accounts[i].total()}
		for _, e := range accounts[i].files {
			if e.need != needed && e.size > 0 {
				q.files, q.keepable = append(q.files, e), q.keepable+v.keepable(e)
			}
		}
		slices.SortFunc(q.files, func(a, b *entry) int { return cmp.Or(cmp.Compare(v.rank(a), v.rank(b)), a.used.Compare(b.used)) })
		queues = append(queues, q)
	}
	for freed < v.bytes {
		if queues = slices.DeleteFunc(queues, func(q *queue) bool { return len(q.files) == 0 }); len(queues) == 0 {
			break
		}
		q := slices.MinFunc(queues, func(a, b *queue) int {
			return cmp.Or(cmp.Compare(v.rank(a.files[0]), v.rank(b.files[0])), cmp.Compare(b.total, a.total))
		})
		e := q.files[0]
		if q.files = q.files[1:]; (v.keepable(e) == 0 || q.keepable > v.keep) && (v.only == nil || v.only(e, q.total)) {
			chosen, freed = append(chosen, e), freed+e.size
			q.total, q.keepable = q.total-e.size, q.keepable-v.keepable(e)
		}
	}
	return chosen, freed
}

func (l *ledger) everyone() []*account { return slices.Collect(maps.Values(l.accounts)) }

// heaviest returns the account that has most.
func (l *ledger) heaviest() *account {
	return slices.MaxFunc(append(l.everyone(), new(account)), func(a, b *account) int { return cmp.Compare(a.total(), b.total()) })
}
