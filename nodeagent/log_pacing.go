package nodeagent

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/output"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// pacerPatience is how long containers wait for a reader that is suspended or cut off.
	pacerPatience = time.Hour
	// A receipt that hasn't come back in this time may have been lost with a leader's orders, and is sent again.
	receiptRepeat = 2 * time.Second
)

// pacing keeps the log caps from dropping what an application's submitter has yet to write out. Bytes that were only
// sent don't count, since a connection that breaks loses more of them than a small cap keeps. Agent.mu guards it.
type pacing struct {
	// pacer is a reader for which containers wait, if one is here, and wanted is what the last one asked for.
	pacer  *logReader
	wanted *pb.LogRequest
	// left says that it isn't coming back. absence sets that in the end.
	left    bool
	absence *time.Timer
}

// progress is how far a reader has got in one log, and whether that is its end.
type progress struct {
	offsets [output.Streams]int64
	whole   bool
}

// receipt stands for what a pacer was sent since the one before. Only one is out at a time.
type receipt struct {
	number uint64
	logs   map[*containerLog]progress
	repeat *time.Timer
	due    bool
}

// paces reports whether a container's stream waits. One that was granted as paced does so before any reader has come.
func (p *pacing) paces(log *containerLog, stream int) bool {
	return !p.left && (log.Paced || p.wanted != nil && p.wanted.Selects(log.Container, log.Label, log.Master) && wants(p.wanted, stream))
}

// owes reports whether an ended container's output must be kept.
func (p *pacing) owes(log *containerLog) bool {
	return !log.confirmed.whole && (p.paces(log, output.Stdout) || p.paces(log, output.Stderr))
}

// pace tells the keeper how far a launched container may get. It needs a.mu.
func (a *Agent) pace(c *container) {
	app, log := c.app, c.log
	if c.phase != launched || app.wanted == nil && !c.grant.GetPaced() {
		return
	}
	if log == nil {
		log = c.newLog()
	}
	for stream, offset := range log.confirmed.offsets {
		if !app.paces(log, stream) {
			offset = -1
		}
		a.keeper.send(keeper.Request{Pace: &keeper.Pace{ID: c.id(), Stream: stream, Offset: offset}})
	}
	a.expectPacer(app)
}

// expectPacer needs a.mu.
func (a *Agent) expectPacer(app *application) {
	if app.pacer == nil && app.absence == nil && !app.left && !app.complete && app.hasFiles {
		app.absence = time.AfterFunc(pacerPatience, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.setPacer(app, app.pacer, app.pacer == nil)
		})
	}
}

func (p *pacing) stopExpecting() {
	if p.absence != nil {
		p.absence.Stop()
		p.absence = nil
	}
}

// setPacer needs a.mu.
func (a *Agent) setPacer(app *application, r *logReader, left bool) {
	app.stopExpecting()
	if app.pacer, app.left = r, left; r != nil {
		app.wanted = r.request
	}
	for _, c := range app.containers {
		a.pace(c)
	}
	a.expectPacer(app)
	a.trimSoon(app)
}

// takeReceipts needs a.mu.
func (a *Agent) takeReceipts(receipts []*pb.LogReceipt) {
	for _, taken := range receipts {
		app := a.applications[taken.GetApplication()]
		if app == nil {
			continue
		}
		if app.pacer == nil && taken.GetNumber() == 0 {
			a.setPacer(app, nil, true)
		}
		for r := range app.readers {
			if r.receipt != nil && r.receipt.number == taken.GetNumber() {
				r.confirm()
				r.wake()
			}
		}
	}
}

// paces reports whether containers wait for r. A submitter may have two readers, until the first is seen to be cut off.
func (r *logReader) paces() bool { return r.request.GetFollow() && r.request.GetPace() }

// dropPacer follows the end of a reader. It needs a.mu.
func (a *Agent) dropPacer(r *logReader) {
	if r.app.pacer != r {
		return
	}
	for other := range r.app.readers {
		if other.paces() {
			a.setPacer(r.app, other, false)
			return
		}
	}
	a.setPacer(r.app, nil, !r.request.GetReceipts())
}

// sent notes what a pacer has been sent of a log. It needs Agent.mu.
func (r *logReader) sent(log *containerLog, before, now progress) {
	if r.paces() {
		r.unconfirmed[log] = now
		for stream := range now.offsets {
			r.unconfirmedBytes += now.offsets[stream] - before.offsets[stream]
		}
	}
}

// nextReceipt returns the number to send after what has been read, or 0. It needs Agent.mu.
func (r *logReader) nextReceipt() uint64 {
	// Well within the lead that the keeper allows.
	far := r.unconfirmedBytes > int64(r.agent.cfg.Containers.LogCap)/64
	if r.receipt == nil && len(r.unconfirmed) > 0 && (far || r.agent.overCap(r.app)) {
		// A number from before a restart must not pass for this one.
		r.receipt = &receipt{number: rand.Uint64() | 1, logs: r.unconfirmed, due: true}
		if r.unconfirmed, r.unconfirmedBytes = map[*containerLog]progress{}, 0; !r.request.GetReceipts() {
			r.confirm()
		}
	}
	out := r.receipt
	if out == nil || !out.due {
		return 0
	}
	out.due, out.repeat = false, time.AfterFunc(receiptRepeat, func() {
		r.agent.mu.Lock()
		defer r.agent.mu.Unlock()
		out.due = true
		r.wake()
	})
	return out.number
}

// confirm needs Agent.mu.
func (r *logReader) confirm() {
	for log, reached := range r.receipt.logs {
		// After a broken stream, it is all sent again.
		for stream, offset := range reached.offsets {
			log.confirmed.offsets[stream] = max(log.confirmed.offsets[stream], offset)
		}
		log.confirmed.whole = log.confirmed.whole || reached.whole
		if c := r.app.containers[log.Container]; c != nil {
			r.agent.pace(c)
		}
	}
	if r.receipt.repeat != nil {
		r.receipt.repeat.Stop()
	}
	r.receipt = nil
	r.agent.trimSoon(r.app)
}

// trimSoon needs a.mu.
func (a *Agent) trimSoon(app *application) {
	if a.overCap(app) {
		go a.trimLogs(app)
	}
}

// awaitPacer holds a launch back while the application's ended containers are over their cap with output that is still
// owed. Otherwise one stalled reader could fill the disk.
func (a *Agent) awaitPacer(ctx context.Context, c *container) error {
	app := c.app
	return a.await(ctx, func() bool { return c.grant.GetMaster() || !a.overCap(app) || !app.owes(app.kept[0]) })
}
