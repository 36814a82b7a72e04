package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	terminal "github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
)

var pastTense = map[pb.Application_State]string{
	pb.Application_SUCCEEDED: "succeeded", pb.Application_FAILED: "failed", pb.Application_KILLED: "was killed",
}

// outcome is the error, if any, that a command ends with when the application that it followed has ended.
func outcome(app *pb.Application) error {
	if app.State == pb.Application_SUCCEEDED {
		return nil
	}
	return cmdline.WithStatus(cmdline.Failed, fmt.Errorf("%s %s", app.Id, howItEnded(app)))
}

// howItEnded reads like "failed: no such file" or "was killed by ana".
func howItEnded(app *pb.Application) string {
	diagnostics := strings.TrimSpace(app.Diagnostics)
	if app.State == pb.Application_KILLED && strings.HasPrefix(diagnostics, "killed ") {
		return "was " + diagnostics
	}
	return strings.TrimSuffix(pastTense[app.State]+": "+diagnostics, ": ")
}

// watch waits for an application to end, and meanwhile tells the user why it waits and of each new attempt.
func watch(ctx context.Context, cluster *client.Client, id string, showProgress bool) (*pb.Application, error) {
	var stalls stallNotes
	defer stalls.update(&pb.Application{})
	// Quick work would only flicker, so progress is held back at first.
	var progress struct {
		sync.Mutex
		line string
		due  bool
	}
	show := func(change func()) {
		progress.Lock()
		defer progress.Unlock()
		if change(); progress.due && showProgress {
			console.Progress(progress.line)
		}
	}
	defer show(func() { progress.line = "" })
	defer time.AfterFunc(300*time.Millisecond, func() { show(func() { progress.due = true }) }).Stop()
	attempt := int32(0)
	return cluster.Watch(ctx, id, func(app *pb.Application) {
		stalls.update(app)
		if attempt > 0 && app.Attempt > attempt {
			console.Notef("the app master of %s ended early; attempt %d takes over", id, app.Attempt)
		}
		attempt = app.Attempt
		show(func() { progress.line = terminal.Bars(app.Progress) })
	})
}

// stallNotes prints why an application waits, but only when that holds it up: a large job always wants more.
type stallNotes struct {
	mu        sync.Mutex
	app       *pb.Application
	timer     *time.Timer
	printed   string
	notBefore time.Time
}

const (
	stallAfter   = 2 * time.Second
	betweenNotes = 30 * time.Second
)

func (s *stallNotes) update(app *pb.Application) {
	s.mu.Lock()
	defer s.mu.Unlock()
	advanced := app.Progress.GetFraction() != s.app.GetProgress().GetFraction()
	s.app = app
	if s.timer != nil && (app.Waiting == "" || advanced) {
		s.timer.Stop()
		s.timer = nil
	}
	if s.timer == nil && app.Waiting != "" && app.Waiting != s.printed {
		delay := stallAfter
		if app.Containers == 0 && app.Progress.GetFraction() == 0 {
			delay = 0
		}
		s.timer = time.AfterFunc(max(delay, time.Until(s.notBefore)), s.print)
	}
}

func (s *stallNotes) print() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.app.Waiting != "" && s.app.Waiting != s.printed {
		joint := " is waiting: "
		if strings.HasPrefix(s.app.Waiting, "waiting ") {
			joint = " is "
		}
		console.Notef("%s", s.app.Id+joint+s.app.Waiting)
		s.printed, s.notBefore = s.app.Waiting, time.Now().Add(betweenNotes)
	}
	s.timer = nil
}
