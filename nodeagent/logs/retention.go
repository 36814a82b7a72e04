package logs

import (
	"context"
	"errors"
	"os"
	"sync"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/nodeagent/output"
)

// retention holds an application's ended containers to their cap. Store.mu guards it.
type retention struct {
	// kept lists those whose output is still on disk, oldest first, and keptBytes is the sum of their bytes.
	kept      []*containerLog
	keptBytes int64
	// trimmed is signalled when kept has become shorter.
	trimmed sync.Cond
}

// keep counts an ended container's output against the cap. An app master's is never dropped.
func (r *retention) keep(log *containerLog, size int64) {
	if log.Master || size == 0 {
		return
	}
	if log.bytes == 0 {
		r.kept = append(r.kept, log)
	}
	r.keptBytes += size - log.bytes
	log.bytes = size
}

// overCap needs Store.mu.
func (app *Application) overCap() bool {
	return app.keptBytes > app.store.cfg.ApplicationCap && len(app.kept) > 1
}

// trim drops the output of the oldest containers, as far as the cap asks and the pacer allows.
func (app *Application) trim() {
	var drop []*containerLog
	app.store.mu.Lock()
	for ; app.overCap() && !app.owes(app.kept[0]); app.kept = app.kept[1:] {
		oldest := app.kept[0]
		app.trimmed.Broadcast()
		if app.keptBytes, oldest.bytes = app.keptBytes-oldest.bytes, 0; oldest.ended {
			drop = append(drop, oldest)
		}
	}
	app.store.mu.Unlock()
	for _, log := range drop {
		if err := eachStream(log.place(), log.ID, output.Drop); err != nil {
			app.store.cfg.Log.Warn("can't drop old output", zap.String("container", log.ID), zap.Error(err))
		}
	}
}

// trimSoon needs Store.mu.
func (app *Application) trimSoon() {
	if app.overCap() {
		go app.trim()
	}
}

// AwaitRoom holds a launch back while the ended containers are over their cap with output that is still owed to a
// reader. Otherwise one stalled reader could fill the disk.
func (app *Application) AwaitRoom(ctx context.Context) error {
	mu := &app.store.mu
	defer context.AfterFunc(ctx, func() {
		mu.Lock()
		defer mu.Unlock()
		app.trimmed.Broadcast()
	})()
	mu.Lock()
	defer mu.Unlock()
	for app.overCap() && app.owes(app.kept[0]) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		app.trimmed.Wait()
	}
	return nil
}

// Drop removes the ended streams on a disk that are longer than spared. Readers see each as a gap.
func (app *Application) Drop(disk string, spared int64) {
	dir, err := os.OpenRoot(Place(disk, app.id).String())
	if err != nil {
		return // it has been handed in
	}
	defer func() { _ = dir.Close() }()
	s := app.store
	for _, log := range app.snapshot() {
		for stream := range output.Streams {
			name := output.Name(log.ID, stream)
			_, end, _ := output.Extent(dir, name)
			s.mu.Lock()
			goes := log.Disk == disk && log.ended && end > spared
			if goes {
				log.LostTo[stream], s.unlisted[log] = max(log.LostTo[stream], end), true
			}
			if s.mu.Unlock(); goes {
				err = errors.Join(err, output.Remove(dir, name))
			}
		}
	}
	if err != nil {
		s.cfg.Log.Warn("can't drop output", zap.String("application", app.id), zap.Error(err))
	}
}
