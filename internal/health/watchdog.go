package health

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Watchdog tells whether a daemon's work can make progress, so that systemd restarts one that is stuck.
type Watchdog struct {
	mu     sync.Mutex
	probes []func() error
}

type watchdogKey struct{}

// WithWatchdog returns the context to run a daemon in, and its Watchdog.
func WithWatchdog(ctx context.Context) (context.Context, *Watchdog) {
	w := new(Watchdog)
	return context.WithValue(ctx, watchdogKey{}, w), w
}

// Watch adds a probe to the context's Watchdog, if it has one. A probe fails by an error, or by not returning.
// It must wait on no disk and no other process, since a restart would cure neither.
func Watch(ctx context.Context, probe func() error) {
	if w, ok := ctx.Value(watchdogKey{}).(*Watchdog); ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.probes = append(w.probes, probe)
	}
}

// Probe runs every probe, and so never returns in a daemon that is deadlocked.
func (w *Watchdog) Probe() (err error) {
	w.mu.Lock()
	probes := slices.Clone(w.probes)
	w.mu.Unlock()
	for _, probe := range probes {
		err = errors.Join(err, probe())
	}
	return err
}
