package rm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	maxAskIDs       = 100_000
	maxAvoidedNodes = 100_000
	maxProgress     = 64 << 10
	maxMasterText   = 2 << 10
)

// MasterSession is one app master's time in touch with one leader, through any front door.
type MasterSession struct {
	// Events starts with `registered`, and is closed with a gRPC status when the session is over.
	Events *mailbox.Box[pb.MasterEvents]

	leader      *leader
	application *application
	asks        map[int64]scheduler.Ask
	avoided     map[string]bool
	// held is Register.Held, until every node has reported. released are those of them that were given back before
	// their node had.
	held     map[string]string
	released map[string]bool
}

// openMaster registers the calling attempt's app master, in place of any earlier session. The caller must Close it.
func (m *manager) openMaster(ctx context.Context, register *pb.Register) (*MasterSession, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT)
	if err != nil {
		return nil, err
	}
	if register.GetProtocol() == 0 {
		return nil, errNoProtocol
	}
	if len(register.TrackingUrl)+len(register.Host) > maxMasterText {
		return nil, invalidf("the tracking URL and host are over the limit of %d bytes", maxMasterText)
	}
	return query(context.WithoutCancel(ctx), m, func(l *leader) (*MasterSession, error) {
		a, err := l.attemptOf(id)
		if err != nil {
			return nil, err
		}
		return l.register(a, register), nil
	})
}

func (l *leader) register(a *application, register *pb.Register) *MasterSession {
	if a.session != nil {
		a.session.Events.Close(status.Error(codes.Aborted, "the app master has registered again"))
		a.session.leave()
	}
	s := &MasterSession{Events: mailbox.New[pb.MasterEvents](), leader: l, application: a, asks: map[int64]scheduler.Ask{}, released: map[string]bool{}}
	summary := a.record.Application
	summary.TrackingUrl, summary.MasterHost, summary.MasterPort, summary.Diagnostics = register.TrackingUrl, register.Host, register.Port, ""
	a.deadline.stop()
	l.scheduler.Avoid(a.scheduled, nil)
	for id, name := range register.Held {
		if id != a.currentAttempt().Container {
			l.claim(a, id, name)
		}
	}
	if l.awaited > 0 {
		s.held = register.Held
	}
	a.session = s
	l.updateState(a)

	first := l.catchUp(a, register.Held)
	s.Events.Put(func(events *pb.MasterEvents) { proto.Merge(events, first) })
	for _, c := range a.containers {
		if c.booked.PreemptedFor() != "" {
			l.warn(c)
		}
	}
	return s
}

// catchUp is all that an app master may have missed, if it holds these containers.
func (l *leader) catchUp(a *application, held map[string]string) *pb.MasterEvents {
	events := &pb.MasterEvents{
		Registered: &pb.Registered{Application: l.summary(a), Conf: a.submission.Conf, Files: a.submission.Files, Checkpoint: a.checkpoint},
		Managers:   l.directory.Addresses(),
	}
	events.Registered.Nodes, events.Registered.LargestNode = l.roster()
	for _, c := range a.containers {
		if _, known := held[c.id]; !known && a.isCurrent(c.attempt) && !c.booked.Master() {
			events.Leases = append(events.Leases, l.earlierLease(c))
		}
	}
	for _, pending := range a.exits {
		events.Exits = append(events.Exits, pending.exit)
	}
	for _, n := range a.nodes {
		if n.lost() || n.draining {
			events.Nodes = append(events.Nodes, n.change(l.now()))
		}
	}
	return events
}

// Close ends the session. The attempt goes on if its app master registers again in time.
func (s *MasterSession) Close() {
	s.Events.Close(status.Error(codes.Canceled, "the session is closed"))
	s.leader.do(func() {
		if s.application.session == s {
			s.leave()
		}
	})
}

func (s *MasterSession) leave() {
	l, a := s.leader, s.application
	a.session = nil
	if a.ending {
		return
	}
	l.scheduler.ClearAsks(a.scheduled)
	if a.clientMode() {
		l.expectMaster(a, reconnectPatience)
	} else {
		l.expectMaster(a, masterPatience)
	}
}

// Update applies what the app master says. scheduled, unless nil, is called on the loop when Events holds
// all that could be granted at once.
func (s *MasterSession) Update(update *pb.MasterUpdate, scheduled func()) {
	l := s.leader
	l.do(func() {
		if a := s.application; a.session == s && !a.ending {
			s.apply(update)
		}
		if scheduled != nil {
			l.afterRound = append(l.afterRound, scheduled)
		}
	})
}

func (s *MasterSession) apply(update *pb.MasterUpdate) {
	l, a := s.leader, s.application
	for _, id := range update.Release {
		s.release(id)
	}
	for _, id := range update.Acknowledge {
		a.acknowledge(id)
	}
	if len(update.AvoidNodes)+len(update.AllowNodes) > 0 {
		s.avoid(update.AvoidNodes, update.AllowNodes)
	}
	for _, ask := range update.Asks {
		if err := s.ask(ask); err != nil {
			s.refuse(ask.Id, err)
		}
	}
	if update.Progress != nil && proto.Size(update.Progress) <= maxProgress {
		a.progress = update.Progress
		a.changed()
	}
	for _, slow := range update.SlowNodes {
		if n := l.hostOf(a, slow.Node); n != nil {
			n.reportSlow(slowReport{a.id, shorten(slow.Message, 256), time.Now()})
		}
	}
	for _, name := range update.DoneWithNodes {
		if n := l.hostOf(a, name); n != nil {
			n.applications[a] = false
			l.reviewDrain(n)
		}
	}
}

// hostOf returns the named node, if the application has had a container there.
func (l *leader) hostOf(a *application, name string) *node {
	if n := l.nodes[name]; n != nil {
		if _, hosted := n.applications[a]; hosted {
			return n
		}
	}
	return nil
}

func (s *MasterSession) release(id string) {
	a := s.application
	if c := a.containers[id]; c != nil && !c.booked.Master() {
		c.stop(pb.Exit_CAUSE_RELEASED, releasedMessage)
	} else if s.held[id] != "" {
		s.released[id] = true
	}
}

func (s *MasterSession) avoid(add, remove []string) {
	if s.avoided == nil {
		s.avoided = map[string]bool{}
	}
	for _, name := range add[:min(len(add), maxAvoidedNodes-len(s.avoided))] {
		s.avoided[name] = true
	}
	for _, name := range remove {
		delete(s.avoided, name)
	}
	s.leader.scheduler.Avoid(s.application.scheduled, slices.Collect(maps.Keys(s.avoided)))
}

func askOf(ask *pb.Ask) scheduler.Ask {
	return scheduler.Ask{
		Shape: resource.FromProto(ask.Resources), Count: int(ask.Change), Priority: ask.Priority, Gang: ask.Gang,
		Labels: ask.Labels, Nodes: ask.PreferredNodes, Racks: ask.PreferredRacks, TimeLimit: milliseconds(ask.TimeLimitMs),
	}
}

func (s *MasterSession) ask(ask *pb.Ask) error {
	spec, known := s.asks[ask.Id]
	switch {
	case ask.Id <= masterAsk:
		return fmt.Errorf("an ask's id must be above 0, not %d", ask.Id)
	case s.application.currentAttempt().GetStopped() != nil:
		return nil
	case !known && len(s.asks) >= maxAskIDs:
		return fmt.Errorf("an app master may use %d ask ids; use one again for containers that are alike", maxAskIDs)
	case !known || ask.Resources != nil:
		spec = askOf(ask)
		s.asks[ask.Id] = spec
	}
	spec.Count = int(ask.Change)
	if ask.Absolute {
		return s.leader.scheduler.SetAsk(s.application.scheduled, ask.Id, spec)
	}
	return s.leader.scheduler.AddAsk(s.application.scheduled, ask.Id, spec)
}

func (s *MasterSession) refuse(ask int64, why error) {
	s.Events.Put(func(events *pb.MasterEvents) {
		events.Refusals = append(events.Refusals, &pb.Refusal{Ask: ask, Reason: why.Error()})
	})
}

func (l *leader) refuseAsk(a *application, ask int64, why error) {
	if ask == masterAsk {
		l.end(a, pb.Application_FAILED, "its driver can never start: "+why.Error())
	} else if a.session != nil {
		a.session.refuse(ask, why)
	}
}
