package display

import (
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
)

// PastTense has the words for each end of an application.
var PastTense = map[pb.Application_State]string{
	pb.Application_SUCCEEDED: "succeeded", pb.Application_FAILED: "failed", pb.Application_KILLED: "was killed",
}

// HowItEnded reads like "failed: no such file" or "was killed by ana".
func HowItEnded(app *pb.Application) string {
	diagnostics := strings.TrimSpace(app.Diagnostics)
	if app.State == pb.Application_KILLED && strings.HasPrefix(diagnostics, "killed ") {
		return "was " + diagnostics
	}
	return strings.TrimSuffix(PastTense[app.State]+": "+diagnostics, ": ")
}

// barsAfter holds bars back at first, since those of quick work would only flicker.
const barsAfter = 300 * time.Millisecond

// Progress tells the user how an application is getting on, why it waits, and of each new attempt.
type Progress struct {
	console *console.Console
	stalls  stallNotes
	attempt int32

	mu    sync.Mutex
	bars  string
	shown bool
	timer *time.Timer // nil if there are to be no bars
}

// NewProgress leaves the console's line of progress alone unless bars is set.
func NewProgress(out *console.Console, bars bool) *Progress {
	p := &Progress{console: out, stalls: stallNotes{console: out}}
	if bars {
		p.timer = time.AfterFunc(barsAfter, func() { p.draw(func() { p.shown = true }) })
	}
	return p
}

// Update takes the application each time it has changed.
func (p *Progress) Update(app *pb.Application) {
	if p.attempt > 0 && app.Attempt > p.attempt {
		p.console.Notef("the app master of %s ended early; attempt %d takes over", app.Id, app.Attempt)
	}
	if p.attempt = app.Attempt; app.State.Ended() {
		p.Close()
		return
	}
	p.stalls.update(app)
	p.draw(func() { p.bars = console.Bars(app.Progress) })
}

// Close removes the bars. The application's end does that too.
func (p *Progress) Close() {
	if p.timer != nil {
		p.timer.Stop()
	}
	p.stalls.update(&pb.Application{})
	p.draw(func() { p.bars = "" })
}

func (p *Progress) draw(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); p.shown {
		p.console.Progress(p.bars)
	}
}

// stallNotes prints why an application waits, but only when that holds it up: a large job always wants more.
type stallNotes struct {
	console *console.Console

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
		s.console.Notef("%s", s.app.Id+joint+s.app.Waiting)
		s.printed, s.notBefore = s.app.Waiting, time.Now().Add(betweenNotes)
	}
	s.timer = nil
}
