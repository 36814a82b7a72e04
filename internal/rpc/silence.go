package rpc

import (
	"sync"
	"time"
)

// silenceWatch abandons a connection on which nothing comes for too long.
type silenceWatch struct {
	connection *connection

	mu      sync.Mutex
	limit   time.Duration
	timer   *time.Timer
	overdue bool
}

// allow sets the limit, or with 0 ends the watch.
func (w *silenceWatch) allow(limit time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch w.limit, w.overdue = limit, false; {
	case limit > 0 && w.timer == nil:
		w.timer = time.AfterFunc(limit, w.check)
	case limit > 0:
		w.timer.Reset(limit)
	case w.timer != nil:
		w.timer.Stop()
	}
}

func (w *silenceWatch) check() {
	// It may be this process that was paused, with a pulse waiting to be read.
	const secondLook = 200 * time.Millisecond
	w.mu.Lock()
	defer w.mu.Unlock()
	switch left := w.limit - w.connection.quietFor(); {
	case w.limit == 0:
	case left > 0 || !w.overdue:
		w.overdue = left <= 0
		w.timer.Reset(max(left, secondLook))
	default:
		w.connection.abandon()
	}
}
