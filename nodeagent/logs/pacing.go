package logs

import (
	"math/rand/v2"
	"time"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/output"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// pacerTimeout is how long containers wait for a reader that is suspended or cut off.
	pacerTimeout = time.Hour
	// A receipt that hasn't come back in this time may have been lost with a leader's orders, and is sent again.
	receiptRepeat = 2 * time.Second
)

// pacing keeps the log caps from dropping what an application's submitter has yet to write out. Bytes that were only
// sent don't count, since a connection that breaks loses more of them than a small cap keeps. Store.mu guards it.
type pacing struct {
	// pacer is a reader for which containers wait, if one is here, and wanted is what the last one asked for.
	pacer  *reader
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
	return !p.left && (log.Paced || p.wanted != nil && p.wanted.Selects(log.ID, log.Label, log.Master) && wants(p.wanted, stream))
}

// owes reports whether an ended container's output must be kept.
func (p *pacing) owes(log *containerLog) bool {
	return !log.confirmed.whole && (p.paces(log, output.Stdout) || p.paces(log, output.Stderr))
}

// pace tells the keeper how far a running container may get. It needs Store.mu.
func (app *Application) pace(log *containerLog) {
	if app.wanted == nil && !log.Paced {
		return
	}
	for stream, offset := range log.confirmed.offsets {
		if !app.paces(log, stream) {
			offset = -1
		}
		app.store.cfg.Pace(keeper.Pace{ID: log.ID, Stream: stream, Offset: offset})
	}
	app.expectPacer()
}

// expectPacer needs Store.mu.
func (app *Application) expectPacer() {
	if app.pacer == nil && app.absence == nil && !app.left && !app.closed && len(app.running)+len(app.logs) > 0 {
		app.absence = time.AfterFunc(pacerTimeout, func() {
			app.store.mu.Lock()
			defer app.store.mu.Unlock()
			app.setPacer(app.pacer, app.pacer == nil)
		})
	}
}

func (p *pacing) stopExpecting() {
	if p.absence != nil {
		p.absence.Stop()
		p.absence = nil
	}
}

// setPacer needs Store.mu.
func (app *Application) setPacer(r *reader, left bool) {
	app.stopExpecting()
	if app.pacer, app.left = r, left; r != nil {
		app.wanted = r.request
	}
	for _, log := range app.running {
		app.pace(log)
	}
	app.expectPacer()
	app.trimSoon()
}

// Confirm takes a reader's receipt. The number 0 says that the submitter isn't coming back. It does no I/O.
func (app *Application) Confirm(number uint64) {
	app.store.mu.Lock()
	defer app.store.mu.Unlock()
	if app.pacer == nil && number == 0 {
		app.setPacer(nil, true)
	}
	for r := range app.readers {
		if r.receipt != nil && r.receipt.number == number {
			r.confirm()
			r.wake()
		}
	}
}

// paces reports whether containers wait for r. A submitter may have two readers, until the first is seen to be cut off.
func (r *reader) paces() bool { return r.request.GetFollow() && r.request.GetPace() }

// dropPacer follows the end of a reader. It needs Store.mu.
func (r *reader) dropPacer() {
	if r.app.pacer != r {
		return
	}
	for other := range r.app.readers {
		if other.paces() {
			r.app.setPacer(other, false)
			return
		}
	}
	r.app.setPacer(nil, !r.request.GetReceipts())
}

// sent notes what a pacer has been sent of a log. It needs Store.mu.
func (r *reader) sent(log *containerLog, before, now progress) {
	if r.paces() {
		r.unconfirmed[log] = now
		for stream := range now.offsets {
			r.unconfirmedBytes += now.offsets[stream] - before.offsets[stream]
		}
	}
}

// nextReceipt returns the number to send after what has been read, or 0. It needs Store.mu.
func (r *reader) nextReceipt() uint64 {
	// Well within the lead that the keeper allows.
	far := r.unconfirmedBytes > r.store.cfg.ContainerCap/64
	if r.receipt == nil && len(r.unconfirmed) > 0 && (far || r.app.overCap()) {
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
		r.store.mu.Lock()
		defer r.store.mu.Unlock()
		out.due = true
		r.wake()
	})
	return out.number
}

// confirm needs Store.mu.
func (r *reader) confirm() {
	for log, reached := range r.receipt.logs {
		// After a broken stream, it is all sent again.
		for stream, offset := range reached.offsets {
			log.confirmed.offsets[stream] = max(log.confirmed.offsets[stream], offset)
		}
		log.confirmed.whole = log.confirmed.whole || reached.whole
		if r.app.running[log.ID] != nil {
			r.app.pace(log)
		}
	}
	if r.receipt.repeat != nil {
		r.receipt.repeat.Stop()
	}
	r.receipt = nil
	r.app.trimSoon()
}
