package grpcapi

import (
	"sync"

	"github.com/bobbin/bobbin/internal/budget"
)

// backlog charges an app master's user for the events that pile up while it doesn't read. When that is refused, its
// connection is closed: it then has no asks, and is sent what it missed when it registers again.
type backlog struct {
	account *budget.Account

	mu   sync.Mutex
	held int64
	over bool
}

func (b *backlog) review(events int) {
	const eventSize = 512
	b.mu.Lock()
	defer b.mu.Unlock()
	b.account.Give(b.held)
	if b.held = 0; events == 0 || b.over {
		return
	}
	if b.account.Take(int64(events)*eventSize) != nil {
		b.account.Close()
		return
	}
	b.held = int64(events) * eventSize
}

func (b *backlog) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.account.Give(b.held)
	b.held, b.over = 0, true
}
