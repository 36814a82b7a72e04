// Package logs keeps account of what containers print on one node, and serves it.
//
// The keeper writes the files (package output). This package lists them in an index, holds each application to its cap,
// sends them to readers, makes containers wait for a reader that must lose nothing, copies them to a manager while the
// application runs, and hands them in when it has ended. The agent tells it of each step, in this order:
//
//	app := store.Application(id)  // and Load, for what an earlier agent left
//	app.Launched(container)
//	app.Printed(container.ID)     // whenever the keeper says so
//	app.Exited(container.ID, lostTo)
//	app.Ended(container.ID)
//	app.Find(disks)               // once the application's last container has ended
//	app.Close()
//	app.HandIn(ctx, managers)
//	app.Retire()
//
// Any goroutine may call any method. Those that say so do no I/O, so the caller may hold a lock of its own.
package logs

import (
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/output"
)

// Dir is the folder on each work disk that has a folder of logs for each application.
const Dir = "logs"

// Place is an application's folder on one disk.
func Place(disk, application string) keeper.Place {
	return keeper.Place{Root: disk, Path: Dir + "/" + application}
}

// Config is what a Store needs of its node.
type Config struct {
	Node string
	// ContainerCap is containers.logCap, and ApplicationCap is containers.applicationLogCap.
	ContainerCap, ApplicationCap int64
	// Pace tells the keeper how far a stream may get. It must neither wait nor call the Store.
	Pace func(keeper.Pace)
	Log  *zap.Logger
}

// Store is one node's logs.
type Store struct {
	cfg Config

	// mu guards the rest, and the changing fields of applications, logs and readers. It is never held across I/O.
	mu sync.Mutex
	// live has the applications that have logs, until they are closed.
	live map[*Application]bool
	// unlisted has the logs whose lines are yet to be written to their index, and uncopied those that the managers lack a part of.
	unlisted, uncopied map[*containerLog]bool
	// directFailed is when a write to object storage last did.
	directFailed time.Time
}

// New returns an empty Store.
func New(cfg Config) *Store {
	return &Store{cfg: cfg, live: map[*Application]bool{}, unlisted: map[*containerLog]bool{}, uncopied: map[*containerLog]bool{}}
}

// Application is one application's logs on the node.
type Application struct {
	store *Store
	id    string
	// logs has the containers that have printed, in that order, and indexed has the same by id.
	logs    []*containerLog
	indexed map[string]*containerLog
	// running has the containers from Launched until Ended. One that has printed has the same entry in indexed.
	running map[string]*containerLog
	readers map[*reader]bool
	pacing
	retention
	// endedNs is when the last of the logs ended. It only rises.
	endedNs int64
	// closed says that no more will be printed, and retired that the files are about to go.
	closed, retired bool
}

// Container describes one to the Store.
type Container struct {
	ID     string `json:"container"`
	Label  string `json:"label,omitempty"`
	Master bool   `json:"master,omitempty"`
	// Paced makes it wait for a reader even before one has come.
	Paced bool   `json:"paced,omitempty"`
	Disk  string `json:"-"`
}

type containerLog struct {
	indexLine
	app   *Application
	ended bool
	// bytes is its part of retention.keptBytes.
	bytes  int64
	copied [output.Streams]copied
	// confirmed is what the pacer has written out, and endedNs is 0 for a log that an earlier agent saw end.
	confirmed progress
	endedNs   int64
}

// Application begins the account of one. It does no I/O, and one that never prints needs no Close.
func (s *Store) Application(id string) *Application {
	app := &Application{store: s, id: id, indexed: map[string]*containerLog{}, running: map[string]*containerLog{}, readers: map[*reader]bool{}}
	app.trimmed.L = &s.mu
	return app
}

// add needs Store.mu.
func (app *Application) add(log *containerLog) {
	app.logs, app.indexed[log.ID], app.store.live[app] = append(app.logs, log), log, true
}

// Launched follows each order to the keeper to launch a container, and each new link to a keeper that has it. It does no I/O.
func (app *Application) Launched(c Container) {
	app.store.mu.Lock()
	defer app.store.mu.Unlock()
	if app.running[c.ID] == nil {
		if app.running[c.ID] = app.indexed[c.ID]; app.running[c.ID] == nil {
			app.running[c.ID] = &containerLog{indexLine: indexLine{Container: c}, app: app}
		}
	}
	app.pace(app.running[c.ID])
}

// Printed tells readers that a launched container may have new output.
func (app *Application) Printed(id string) {
	s := app.store
	s.mu.Lock()
	if log := app.running[id]; log != nil {
		if app.indexed[id] == nil {
			app.add(log)
			s.unlisted[log] = true
		}
		log.ended, s.uncopied[log] = false, true
		app.tellReaders(log)
	}
	s.mu.Unlock()
	s.WriteIndexes()
}

// Exited takes stock of a container that has printed its last. lostTo is as in keeper.Exit.
func (app *Application) Exited(id string, lostTo [output.Streams]int64) {
	app.Printed(id)
	s := app.store
	s.mu.Lock()
	log := app.indexed[id]
	s.mu.Unlock()
	if log == nil {
		return
	}
	size, lost := log.size(), lostTo != [output.Streams]int64{}
	s.mu.Lock()
	if app.keep(log, size); lost {
		log.LostTo, s.unlisted[log] = lostTo, true
	}
	s.mu.Unlock()
	if lost {
		s.cfg.Log.Warn("the end of a container's output could not be stored", zap.String("container", id))
		s.WriteIndexes()
	}
	app.trim()
}

// Ended ends a container's log, if it has one, and returns its Exit.OutputEndedNs. It does no I/O.
func (app *Application) Ended(id string) int64 {
	app.store.mu.Lock()
	defer app.store.mu.Unlock()
	if log := app.running[id]; log != nil && app.indexed[id] == log {
		app.end(log)
	}
	delete(app.running, id)
	return max(1, app.endedNs)
}

// end needs Store.mu.
func (app *Application) end(log *containerLog) {
	app.endedNs = max(app.endedNs+1, time.Now().UnixNano())
	log.ended, log.endedNs = true, app.endedNs
	app.tellReaders(log)
}

func (app *Application) tellReaders(log *containerLog) {
	for r := range app.readers {
		r.notice(log)
	}
}

// Close says that no more will be printed, so that followers end once they have it all. It does no I/O.
func (app *Application) Close() {
	app.store.mu.Lock()
	defer app.store.mu.Unlock()
	app.closed = true
	delete(app.store.live, app)
	app.stopExpecting()
	for r := range app.readers {
		r.news.Close(errAllRead)
	}
}

// Retire turns new readers away to the managers. The files may go once the others have ended. It does no I/O.
func (app *Application) Retire() {
	app.store.mu.Lock()
	defer app.store.mu.Unlock()
	app.retired = true
}

// snapshot returns the logs so far.
func (app *Application) snapshot() []*containerLog {
	app.store.mu.Lock()
	defer app.store.mu.Unlock()
	return slices.Clone(app.logs)
}
