// Package swarm decides where each node fetches a large file from, so that the managers send it only a few times.
//
// The first nodes get it from the managers. Each that has it then serves a few others at a time, so their number triples
// with each round. Nothing here is stored or trusted: a node checks what it gets by its hash, and one that fails to
// serve is dropped.
package swarm

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// uploadsEach is how many copies one node sends at a time, and the managers together while no node has it.
	uploadsEach = 2
	// Nodes that have been waiting get one more copy from the managers this often, in case those that have it are slow.
	stallTimeout = 30 * time.Second
	// A file that nobody has fetched for this long is forgotten.
	idleTimeout = 10 * time.Minute
)

// Peer is a node, and its agent's address. The zero value stands for the managers.
type Peer struct{ Node, Address string }

// Tracker knows who has which files. The zero value is ready, and any goroutine may use it.
type Tracker struct {
	mu    sync.Mutex
	files map[string]*file
}

type file struct {
	// holders have the file. free has each once for each copy that it could be sending, and may have former holders too.
	holders map[Peer]bool
	free    []Peer
	// fromManagers counts the turns that fetch from the managers, and turns all that wait or fetch.
	fromManagers, turns int
	waiting             []*Turn
	// timer follows the last change.
	timer *time.Timer
}

// Turn is one node's try at one source.
type Turn struct {
	Source  Peer
	tracker *Tracker
	file    *file
	fetcher Peer
	begun   chan struct{}
}

// Await returns once there is a source for the fetcher. The caller must End the turn.
func (t *Tracker) Await(ctx context.Context, name string, fetcher Peer) (*Turn, error) {
	t.mu.Lock()
	turn := &Turn{tracker: t, file: t.find(name), fetcher: fetcher, begun: make(chan struct{})}
	f := turn.file
	delete(f.holders, fetcher)
	f.turns, f.waiting = f.turns+1, append(f.waiting, turn)
	f.assign()
	t.mu.Unlock()
	select {
	case <-turn.begun:
		return turn, nil
	case <-ctx.Done():
		turn.End(Abandoned)
		return nil, context.Cause(ctx)
	}
}

func (t *Tracker) find(name string) *file {
	if t.files == nil {
		t.files = map[string]*file{}
	}
	if t.files[name] == nil {
		f := &file{holders: map[Peer]bool{}}
		t.files[name], f.timer = f, time.AfterFunc(stallTimeout, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			if len(f.waiting) > 0 {
				f.begin(Peer{})
			} else if f.turns == 0 && t.files[name] == f {
				delete(t.files, name)
			}
		})
	}
	return t.files[name]
}

func (f *file) assign() {
	for len(f.waiting) > 0 && len(f.free) > 0 {
		source := f.free[0]
		if f.free = f.free[1:]; f.holders[source] {
			f.begin(source)
		}
	}
	for len(f.waiting) > 0 && len(f.holders) == 0 && f.fromManagers < uploadsEach {
		f.begin(Peer{})
	}
	if f.turns == 0 {
		f.timer.Reset(idleTimeout)
	} else if len(f.waiting) == 1 {
		f.timer.Reset(stallTimeout)
	}
}

func (f *file) begin(source Peer) {
	turn := f.waiting[0]
	if f.waiting, turn.Source = f.waiting[1:], source; source == (Peer{}) {
		f.fromManagers++
	}
	f.timer.Reset(stallTimeout)
	close(turn.begun)
}

// Outcome is how a turn ended.
type Outcome int

// The outcomes. Only Failed says anything against the source.
const (
	Fetched Outcome = iota
	Failed
	Abandoned
)

// End frees the source for others.
func (turn *Turn) End(outcome Outcome) {
	turn.tracker.mu.Lock()
	defer turn.tracker.mu.Unlock()
	f := turn.file
	switch at := slices.Index(f.waiting, turn); {
	case at >= 0:
		f.waiting = slices.Delete(f.waiting, at, at+1)
	case turn.Source == Peer{}:
		f.fromManagers--
	case outcome == Failed:
		delete(f.holders, turn.Source)
	default:
		f.free = append(f.free, turn.Source)
	}
	if f.turns--; outcome == Fetched && !f.holders[turn.fetcher] {
		f.holders[turn.fetcher], f.free = true, append(f.free, slices.Repeat([]Peer{turn.fetcher}, uploadsEach)...)
	}
	f.assign()
}
