package nodeagent

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/logs"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	applicationEnded = "its application has ended"
	// masterGrace lets an app master that has just finished its application exit by itself.
	masterGrace = 5 * time.Second
	// readerTimeout is how long a stalled reader may keep an ended application's logs on the node.
	readerTimeout = time.Hour
)

// application is what one application has on this node.
type application struct {
	id string
	// user is empty for an application that an earlier agent left, until it next has a container here.
	user       string
	containers map[string]*container
	hasFiles   bool
	ending     bool
	// preparing is held while folders are made, and prepared says on which disks they have been.
	preparing chan struct{}
	prepared  map[string]bool
	// doubted is when a launch first failed for no clear reason, if none has started since.
	doubted time.Time
	logs    *logs.Application
	// readers counts the calls that read its logs, which may come before its first container.
	readers int
	applicationSpace
}

func appPlace(disk, path string) keeper.Place {
	return keeper.Place{Root: disk, Path: appsDir + "/" + path}
}

// application finds or adds one. It needs a.mu.
func (a *Agent) application(id string) *application {
	app := a.applications[id]
	if app == nil {
		app = &application{
			id: id, containers: map[string]*container{}, ending: a.ended.has(id), preparing: make(chan struct{}, 1), prepared: map[string]bool{},
			logs: a.logs.Application(id),
		}
		a.applications[id] = app
	}
	return app
}

// dropIfEmpty needs a.mu.
func (a *Agent) dropIfEmpty(app *application) {
	if !app.hasFiles && len(app.containers) == 0 && app.readers == 0 && a.applications[app.id] == app {
		delete(a.applications, app.id)
	}
}

func (a *Agent) readLogs(ctx context.Context, request *pb.LogRequest, send func(*pb.LogChunks) error) error {
	id := request.GetApplication()
	a.mu.Lock()
	if a.applications[id] == nil && a.ended.has(id) {
		a.mu.Unlock()
		return logs.HandedIn(id)
	}
	app := a.application(id)
	app.readers++
	a.mu.Unlock()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		app.readers--
		a.dropIfEmpty(app)
		a.announce()
	}()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if request.GetFollow() {
		go a.dismissIfAbsent(ctx, app, cancel)
	}
	err := app.logs.Read(ctx, request, send)
	if err != nil && errors.Is(context.Cause(ctx), errAbsent) {
		return errAbsent
	}
	return err
}

var errAbsent = status.Error(codes.Unavailable, "it has nothing of the application")

// dismissIfAbsent sends a follower back to the leader while the application has nothing here. The agent names no such
// application when it attaches, and so might never hear of its end.
func (a *Agent) dismissIfAbsent(ctx context.Context, app *application, dismiss context.CancelCauseFunc) {
	const interval = 2 * time.Second
	for hasFiles := false; !hasFiles && pause.For(ctx, interval); {
		a.mu.Lock()
		if hasFiles = app.hasFiles; !hasFiles && len(app.containers) == 0 {
			dismiss(errAbsent)
		}
		a.mu.Unlock()
	}
}

// takeReceipts needs a.mu.
func (a *Agent) takeReceipts(receipts []*pb.LogReceipt) {
	for _, receipt := range receipts {
		if app := a.applications[receipt.GetApplication()]; app != nil {
			app.logs.Confirm(receipt.GetNumber())
		}
	}
}

// endApplication needs a.mu.
func (a *Agent) endApplication(id string) {
	a.ended.put(id, struct{}{})
	app := a.applications[id]
	if app == nil || app.ending {
		return
	}
	app.ending = true
	for _, c := range app.containers {
		if c.grant.GetMaster() && c.phase == launched {
			a.killAfter(c, masterGrace, pb.Exit_CAUSE_APPLICATION_ENDED, applicationEnded)
		} else {
			a.kill(c, pb.Exit_CAUSE_APPLICATION_ENDED, applicationEnded)
		}
	}
	go a.clearAway(app)
}

func (a *Agent) clearAway(app *application) {
	if a.await(a.life, func() bool { return len(app.containers) == 0 }) != nil {
		return
	}
	app.logs.Find(a.disks.dirs())
	if a.await(a.life, func() bool {
		if len(app.containers) == 0 {
			app.logs.Close()
		}
		return len(app.containers) == 0
	}) != nil {
		return
	}
	// Files go before logs are handed in, since a full disk may be what keeps the managers from taking them.
	for _, disk := range a.disks.all {
		a.disks.remove(appPlace(disk.dir, app.id))
	}
	if !app.logs.HandIn(a.life, a.standbys) {
		return
	}
	app.logs.Retire()
	a.awaitFor(readerTimeout, func() bool { return app.readers == 0 })
	app.logs.RemoveIndexes(a.disks.dirs())
	for _, disk := range a.disks.all {
		a.disks.remove(logs.Place(disk.dir, app.id))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended.put(app.id, struct{}{})
	delete(a.applications, app.id)
	a.announce()
}
