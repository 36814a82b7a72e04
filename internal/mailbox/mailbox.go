// Package mailbox lets a loop that must never wait on a peer hand that peer messages, which go out in batches.
package mailbox

import (
	"context"
	"sync"
)

// Box gathers what is put in it into one T, until its one reader takes that.
type Box[T any] struct {
	mu      sync.Mutex
	pending *T
	puts    int
	closed  error
	ready   chan struct{}
}

// New returns an empty box.
func New[T any]() *Box[T] { return &Box[T]{ready: make(chan struct{}, 1)} }

// Put has add change the pending batch. It never blocks, and does nothing once the box is closed.
func (b *Box[T]) Put(add func(*T)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed != nil {
		return
	}
	if b.pending == nil {
		b.pending = new(T)
		b.wake()
	}
	b.puts++
	add(b.pending)
}

// Backlog is how many Puts wait to be taken.
func (b *Box[T]) Backlog() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.puts
}

// Close makes Take return cause, once it has returned what is pending. The first cause stands.
func (b *Box[T]) Close(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed == nil {
		b.closed = cause
		b.wake()
	}
}

func (b *Box[T]) wake() {
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

// Take waits for a batch. One that is already pending is returned even if ctx is done.
func (b *Box[T]) Take(ctx context.Context) (*T, error) {
	for {
		b.mu.Lock()
		batch, closed := b.pending, b.closed
		b.pending, b.puts = nil, 0
		b.mu.Unlock()
		if batch != nil {
			return batch, nil
		}
		if closed != nil {
			return nil, closed
		}
		select {
		case <-b.ready:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Forward sends each batch until the box is closed, ctx is done or send fails, and returns why it stopped.
func (b *Box[T]) Forward(ctx context.Context, send func(*T) error) error {
	for {
		batch, err := b.Take(ctx)
		if err == nil {
			err = send(batch)
		}
		if err != nil {
			return err
		}
	}
}
