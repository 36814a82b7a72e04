package renewer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/bobbin/bobbin/rm/internal/abridge"
)

const (
	// margin is how much of its life a token has left, at least, when it is renewed: time for a failover and for retries.
	margin = 10 * time.Minute
	// The pause after a failure doubles from the first to the second. Nothing is renewed more often than the first.
	shortestPause, longestPause = 500 * time.Millisecond, time.Minute
	// cancelFor is how long a cancellation is tried. A token that nobody renews soon expires anyway.
	cancelFor = time.Hour
	// userCalls is how many of one user's calls may be out at once. Users share no other limit, so none waits for another.
	userCalls = 4

	maxCause = 512
)

// schedule decides when each token is renewed and cancelled. It has no I/O, clock or lock.
type schedule struct {
	entries      map[tokenKey]*entry
	applications map[string]*application
	queues       map[string]*queue
	lastNumber   int

	// warned has the applications whose warning may have changed, and settled the ended ones that need no record any more.
	warned  map[string]bool
	settled []string
}

// entry is a token that some application holds.
type entry struct {
	token
	number int
	// queue is that of the user who brought it first. It is in there unless a call is out, or it is never to have another.
	queue *queue
	due   time.Time
	// calling is the call that is out, if one is.
	calling *call
	// live and ended are its holders. It is renewed while it has live ones, and then cancelled at cancelAt.
	// It has ended ones only if it has no live ones, whose records do as well.
	live, ended map[*application]bool
	cancelAt    time.Time
	// renewAt is zero, which is at once, until a call has been answered. spent says that none can do any more good.
	renewAt  time.Time
	spent    bool
	failures int
	warning  string
}

type application struct {
	id string
	// entries are those that it holds. An ended application holds only those that are yet to be cancelled for it.
	entries []*entry
}

// queue is one user's entries, in the order that they are due.
type queue struct {
	waiting *btree.BTreeG[*entry]
	calls   int
}

// call is one to make of a name node.
type call struct {
	token
	// first says that it doesn't follow a failure.
	cancel, first bool
	entry         *entry
}

func newSchedule() *schedule {
	return &schedule{
		entries: map[tokenKey]*entry{}, applications: map[string]*application{}, queues: map[string]*queue{}, warned: map[string]bool{},
	}
}

// start has a live application's tokens renewed, the new ones at once.
func (s *schedule) start(id, user string, tokens []token) {
	a := &application{id: id}
	s.applications[id], s.warned[id] = a, true
	for _, t := range tokens {
		e := s.entry(user, t)
		s.release(e)
		a.entries, e.live[a] = append(a.entries, e), true
		s.place(e)
	}
}

// end has an application's tokens cancelled at a time, but for those that a live one shares. It needn't have been started.
func (s *schedule) end(at time.Time, id, user string, tokens []token) {
	started, a := s.applications[id], &application{id: id}
	delete(s.applications, id)
	for _, t := range tokens {
		e := s.entry(user, t)
		if delete(e.live, started); len(e.live) > 0 {
			continue
		}
		if e.keep {
			s.forget(e)
			continue
		}
		a.entries, e.ended[a], e.failures = append(a.entries, e), true, 0
		s.putOff(e, at)
	}
	if len(a.entries) == 0 {
		s.settled = append(s.settled, id)
	}
}

// expect is for the tokens of a submission that is being checked. It puts off their cancellation until a time, and gives
// each the choice that its first application made, as YARN does. It returns one that is being cancelled, if any is.
func (s *schedule) expect(until time.Time, tokens []token) *token {
	for i, t := range tokens {
		e := s.entries[t.key()]
		if e == nil {
			continue
		}
		if e.calling != nil && e.calling.cancel {
			return &t
		}
		if tokens[i].keep = e.keep; len(e.live) == 0 {
			s.putOff(e, until)
		}
	}
	return nil
}

func (s *schedule) putOff(e *entry, until time.Time) {
	if until.After(e.cancelAt) {
		e.cancelAt = until
	}
	s.place(e)
}

func (s *schedule) entry(user string, t token) *entry {
	e := s.entries[t.key()]
	if e == nil {
		if s.queues[user] == nil {
			s.queues[user] = &queue{waiting: btree.NewBTreeGOptions(func(a, b *entry) bool {
				return cmp.Or(a.due.Compare(b.due), a.number-b.number) < 0
			}, btree.Options{NoLocks: true})}
		}
		s.lastNumber++
		e = &entry{token: t, number: s.lastNumber, queue: s.queues[user], live: map[*application]bool{}, ended: map[*application]bool{}}
		s.entries[t.key()] = e
	}
	return e
}

// place follows any change to when e is due.
func (s *schedule) place(e *entry) {
	e.queue.waiting.Delete(e)
	switch {
	case e.calling != nil, e.spent && len(e.live) > 0:
		return
	case len(e.live) > 0:
		e.due = e.renewAt
	case e.failures > 0 && e.renewAt.After(e.cancelAt):
		e.due = e.renewAt
	default:
		e.due = e.cancelAt
	}
	e.queue.waiting.Set(e)
}

// release lets go of e's ended holders.
func (s *schedule) release(e *entry) {
	for a := range e.ended {
		if a.entries = slices.DeleteFunc(a.entries, func(held *entry) bool { return held == e }); len(a.entries) == 0 {
			s.settled = append(s.settled, a.id)
		}
	}
	clear(e.ended)
}

func (s *schedule) forget(e *entry) {
	s.release(e)
	e.queue.waiting.Delete(e)
	delete(s.entries, e.key())
}

// next returns the calls to make now, each of which must be answered, and when to ask again.
func (s *schedule) next(now time.Time) (calls []*call, wake time.Time) {
	wake = now.Add(time.Hour)
	for _, q := range s.queues {
		for e, ok := q.waiting.Min(); ok && q.calls < userCalls; e, ok = q.waiting.Min() {
			if e.due.After(now) {
				if e.due.Before(wake) {
					wake = e.due
				}
				break
			}
			q.waiting.Delete(e)
			q.calls++
			e.calling = &call{e.token, len(e.live) == 0, e.failures == 0, e}
			calls = append(calls, e.calling)
		}
	}
	return calls, wake
}

// answer takes the outcome of a call. expiry is that of a renewal that succeeded.
func (s *schedule) answer(now time.Time, c *call, expiry time.Time, err error) {
	e, cancel, warning := c.entry, c.cancel, ""
	e.calling = nil
	e.queue.calls--
	if s.entries[e.key()] != e {
		return
	}
	if cancel && len(e.live) == 0 && (err == nil || refused(err) || errors.Is(err, errNotOurs) || now.Sub(e.cancelAt) > cancelFor) {
		s.forget(e)
		return
	}
	switch {
	case err != nil:
		e.spent, warning = refused(err), fmt.Sprintf("its %v can't be renewed: %s", e.token, abridge.Text(err.Error(), maxCause))
		e.renewAt = now.Add(min(shortestPause<<min(e.failures, 16), longestPause))
		e.failures++
	case cancel:
		e.spent, warning = true, fmt.Sprintf("its %v was cancelled as it was submitted, since the last application that had it had ended", e.token)
	case expiry.Before(e.MaxLife):
		left := expiry.Sub(now)
		e.renewAt, e.failures = now.Add(max(min(left*9/10, left-margin), left/3, shortestPause)), 0
	default:
		e.spent, warning = true, fmt.Sprintf("its %v can't be renewed past %s, the end of its maximum life; a job that runs longer needs a keytab of its own", e.token, formatTime(e.MaxLife))
	}
	if e.warning != warning {
		e.warning = warning
		for a := range e.live {
			s.warned[a.id] = true
		}
	}
	s.place(e)
}

// takeNews returns the warnings that may have changed, by application, and the applications that have been settled.
func (s *schedule) takeNews() (warnings map[string]string, settled []string) {
	warnings = map[string]string{}
	for id := range s.warned {
		if a := s.applications[id]; a != nil {
			var lines []string
			for _, e := range a.entries {
				if e.warning != "" {
					lines = append(lines, e.warning)
				}
			}
			warnings[id] = strings.Join(abridge.Lines(lines, "more tokens can't be renewed"), "\n")
		}
	}
	clear(s.warned)
	settled, s.settled = s.settled, nil
	return warnings, settled
}
