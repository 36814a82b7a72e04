package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/packed"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	maxAskIDs       = 100_000
	maxAvoidedNodes = 100_000
	maxProgress     = 64 << 10
	maxMasterText   = 2 << 10
)

// ErrNoProtocol refuses a stream's first message.
var ErrNoProtocol = invalid.Errorf("the stream must open with a protocol version")

// Session is one app master's time in touch with one leader. Its leases lack their tokens and secrets.
type Session struct {
	Stream[pb.MasterEvents]
	application *application
	asks        map[int64]scheduler.Ask
	avoided     map[string]bool
}

func (s *Session) close(why error) { s.Stream.close(&s.application.cluster.sends, why) }

// current reports whether the session is registered, and has been neither replaced nor closed.
func (s *Session) current() bool { return s.application != nil && s.application.session == s }

// Register opens a session, in place of any earlier one. Its result is the secrets to seal for each lease's node, or nil.
type Register struct {
	Call[*pb.LaunchSecrets]
	attempt Attempt
	session *Session
	request *pb.Register
	// held has both of the request's lists, packed and checked.
	held [2][]byte
}

// NewRegister checks a request and packs its ids, which may be many. Any goroutine may call it.
func NewRegister(attempt Attempt, session *Session, request *pb.Register) (*Register, error) {
	if request.GetProtocol() == 0 {
		return nil, ErrNoProtocol
	}
	if len(request.TrackingUrl)+len(request.Host) > maxMasterText {
		return nil, invalid.Errorf("the tracking URL and host are over the limit of %d bytes", maxMasterText)
	}
	plain, err := packed.PackHeld(func(yield func(id, node string) bool) {
		for _, id := range slices.Sorted(maps.Keys(request.Held)) {
			if !yield(id, request.Held[id]) {
				return
			}
		}
	})
	if err = cmp.Or(err, packed.EachHeld(request.PackedHeld, func(ids.Container, []byte) {})); err != nil {
		return nil, invalid.Err(err)
	}
	return &Register{attempt: attempt, session: session, request: request, held: [...][]byte{plain, request.PackedHeld}}, nil
}

func (e *Register) apply(c *Cluster) error {
	a, err := e.attempt.find(c)
	if err == nil {
		err = a.lastStream.advance(e.request.Stream)
	}
	if err != nil {
		return err
	}
	if a.session != nil {
		a.session.close(status.Error(codes.Aborted, "the app master has registered again"))
		a.session.leave()
	}
	summary := a.record.Application
	summary.TrackingUrl, summary.MasterHost, summary.MasterPort, summary.Diagnostics = e.request.TrackingUrl, e.request.Host, e.request.Port, ""
	a.currentAttempt().Unregistered = false
	c.alarms.stop(&a.deadline)
	c.scheduler.Avoid(a.scheduled, nil)
	for _, list := range e.held {
		_ = packed.EachHeld(list, func(id ids.Container, node []byte) {
			if known := a.claim(id, node); known != nil {
				known.listed = true
			}
		})
	}
	a.session, e.session.application, e.session.asks = e.session, a, map[int64]scheduler.Ask{}
	e.session.open(&c.sends)
	a.runIfReady()
	a.changed()
	a.catchUp()
	return e.answer(c, a.submission.Secrets)
}

// catchUp sends a new session all that it may have missed. The containers that it holds are marked as listed.
func (a *application) catchUp() {
	events, nodes := a.events(), &a.cluster.nodes
	events.Registered = &pb.Registered{
		Application: a.summary(), Conf: a.submission.Conf, Files: a.submission.Files, Checkpoint: a.checkpoint,
		Nodes: nodes.live, LargestNode: nodes.largest(),
	}
	for _, c := range slices.Backward(a.containers.all) {
		switch known := c.takeListed() || c.master || !c.wanted(); {
		case !known && c.booked == nil:
			c.untrack() // Only an earlier session claimed it.
		case !known:
			c.sendLease(c.grant()).Earlier = true
		}
		if c.booked != nil && c.booked.PreemptedFor() != "" {
			c.warn()
		}
	}
	for _, id := range slices.Sorted(maps.Keys(a.exits)) {
		events.Exits = append(events.Exits, a.exits[id].exit)
	}
	for _, n := range a.nodes {
		if n.lost() || n.draining {
			events.Nodes = append(events.Nodes, n.change())
		}
	}
}

// Leave follows the end of a session's stream. The attempt goes on if its app master registers again in time.
type Leave struct{ Session *Session }

func (e Leave) apply(*Cluster) error {
	if e.Session.current() {
		e.Session.leave()
	}
	return nil
}

func (s *Session) leave() {
	a := s.application
	if a.session = nil; a.ending {
		return
	}
	if a.cluster.scheduler.ClearAsks(a.scheduled); a.clientMode() {
		a.expectMaster(reconnectTimeout)
	} else {
		a.expectMaster(masterTimeout)
	}
}

// Update is what an app master says on its stream. The step that answers it also grants all that can be at once.
type Update struct {
	Call[Done]
	Session *Session
	Update  *pb.MasterUpdate
}

func (e *Update) apply(c *Cluster) error {
	if s := e.Session; s.current() && !s.application.ending {
		s.update(e.Update)
	}
	return e.answer(c, Done{})
}

func (s *Session) update(update *pb.MasterUpdate) {
	a := s.application
	for _, id := range update.Release {
		if _, c := a.cluster.applications.container(id); c != nil && c.application == a && !c.master {
			c.stop(pb.Exit_CAUSE_RELEASED, "its app master gave it back")
		}
	}
	for _, id := range update.Acknowledge {
		a.acknowledge(id)
	}
	if len(update.AvoidNodes)+len(update.AllowNodes) > 0 {
		s.avoid(update.AvoidNodes, update.AllowNodes)
	}
	for _, ask := range update.Asks {
		if err := s.ask(ask); err != nil {
			a.sendRefusal(ask.Id, err)
		}
	}
	if update.Progress != nil && proto.Size(update.Progress) <= maxProgress {
		a.progress = update.Progress
		a.changed()
	}
	for _, slow := range update.SlowNodes {
		if n := a.cluster.nodes.byName[slow.Node]; n.hosts(a) {
			n.reportSlow(a.id, slow.Message)
		}
	}
	for _, name := range update.DoneWithNodes {
		if n := a.cluster.nodes.byName[name]; n.hosts(a) {
			n.doneWith(a)
		}
	}
}

func (s *Session) avoid(add, remove []string) {
	if s.avoided == nil {
		s.avoided = map[string]bool{}
	}
	for _, name := range add[:min(len(add), maxAvoidedNodes-len(s.avoided))] {
		s.avoided[name] = true
	}
	for _, name := range remove {
		delete(s.avoided, name)
	}
	s.application.cluster.scheduler.Avoid(s.application.scheduled, slices.Collect(maps.Keys(s.avoided)))
}

func askOf(ask *pb.Ask) scheduler.Ask {
	return scheduler.Ask{
		Shape: resource.FromProto(ask.Resources), Count: int(ask.Change), Priority: ask.Priority, Gang: ask.Gang,
		Labels: ask.Labels, Nodes: ask.PreferredNodes, Racks: ask.PreferredRacks, TimeLimit: milliseconds(ask.TimeLimitMs),
	}
}

func (s *Session) ask(ask *pb.Ask) error {
	a := s.application
	spec, known := s.asks[ask.Id]
	switch {
	case ask.Id <= masterAsk:
		return fmt.Errorf("an ask's id must be above 0, not %d", ask.Id)
	case a.currentAttempt().Stopped != nil:
		return nil
	case !known && len(s.asks) >= maxAskIDs:
		return fmt.Errorf("an app master may use %d ask ids; use one again for containers that are alike", maxAskIDs)
	case !known || ask.Resources != nil:
		spec = askOf(ask)
		s.asks[ask.Id] = spec
	}
	if spec.Count = int(ask.Change); ask.Absolute {
		return a.cluster.scheduler.SetAsk(a.scheduled, ask.Id, spec)
	}
	return a.cluster.scheduler.AddAsk(a.scheduled, ask.Id, spec)
}
