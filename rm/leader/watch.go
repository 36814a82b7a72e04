package leader

import (
	"context"
	"sync"
	"time"
)

// WatchRefresh is how often a Watcher looks at what changes without waking it: the number of containers, and the reason for a wait.
const WatchRefresh = time.Second

// watchers are by their application's id.
type watchers struct {
	mu   sync.Mutex
	byID map[string]map[*Watcher]struct{}
}

// Watcher is woken when an application changes.
type Watcher struct {
	*Loop
	application string
	changed     chan struct{}
}

// Watch comes before the first look at the application, and must be followed by Stop.
func (r *Role) Watch(application string) (*Watcher, error) {
	l, err := r.Leading()
	if err != nil {
		return nil, err
	}
	w, all := &Watcher{l, application, make(chan struct{}, 1)}, &l.watchers
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[string]map[*Watcher]struct{}{}
	}
	if all.byID[application] == nil {
		all.byID[application] = map[*Watcher]struct{}{}
	}
	all.byID[application][w] = struct{}{}
	return w, nil
}

// Stop undoes Watch.
func (w *Watcher) Stop() {
	all := &w.watchers
	all.mu.Lock()
	defer all.mu.Unlock()
	if delete(all.byID[w.application], w); len(all.byID[w.application]) == 0 {
		delete(all.byID, w.application)
	}
}

// Wait returns when the application may have changed.
func (w *Watcher) Wait(ctx context.Context) error {
	select {
	case <-w.changed:
	case <-time.After(WatchRefresh):
	case <-w.Term.Context().Done():
		return ErrStepDown
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

func (all *watchers) wake(applications []string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, id := range applications {
		for w := range all.byID[id] {
			select {
			case w.changed <- struct{}{}:
			default:
			}
		}
	}
}
