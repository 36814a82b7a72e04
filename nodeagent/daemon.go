package nodeagent

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	pb "github.com/bobbin/bobbin/proto"
)

// daemon is what all the parts of an agent share. Only mu and changed change once it runs.
type daemon struct {
	cfg      Config
	log      *zap.Logger
	life     context.Context //nolint:containedctx // Containers' work outlasts the calls that start it.
	binary   string
	endpoint *pb.Endpoint
	// statusChanged tells the leader of the node's status, if that differs from the last report. It needs mu.
	statusChanged func()

	// mu guards the workload, the disks and the node's health together, since one decision often reads all three, and the
	// leader must hear of their changes in order. It is never held across I/O. The locks of the logs and of the link to
	// the keeper are taken after it.
	mu      sync.Mutex
	changed chan struct{} // see await
}

// update makes a change that may show in the node's status, or end an await.
func (d *daemon) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	d.statusChanged()
	d.announce()
}

// await waits until done, which is called with mu held, reports true. Whoever may have made it so calls announce.
func (d *daemon) await(ctx context.Context, done func() bool) error {
	for {
		d.mu.Lock()
		if done() {
			d.mu.Unlock()
			return nil
		}
		if d.changed == nil {
			d.changed = make(chan struct{})
		}
		changed := d.changed
		d.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitFor is await for a caller that goes on either way.
func (d *daemon) awaitFor(timeout time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(d.life, timeout)
	defer cancel()
	_ = d.await(ctx, done)
}

// announce needs mu.
func (d *daemon) announce() {
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}
