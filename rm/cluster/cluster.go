package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const day = 24 * time.Hour

// Config is what holds for a whole term.
type Config struct {
	// Cluster is the cluster's id.
	Cluster string
	// Epoch numbers the term, and ClusterMs is in the ids of its applications. Both only rise.
	Epoch, ClusterMs int64
	// RestoredMs is when the cluster was last restored from a snapshot, or 0.
	RestoredMs int64

	// The rest are the manager's settings of the same names.
	NodeTimeout, ForgetNodes, KeepFor, DriverLinger time.Duration
	KeepApplications, MaxUserApplications           int
	// MessageSpacing is the least time between messages, on average, over all streams.
	MessageSpacing time.Duration
}

// Facts are what others decide. Read them after gathering a step's events, so that they are no older than any of those.
type Facts struct {
	Users map[string]*pb.UserRecord
	// Format is that of the stored records.
	Format int32
	// Quota is etcd's, in bytes.
	Quota int64
	// OldestKeyMs is when the oldest root key was made.
	OldestKeyMs int64
}

// Event is something that has happened, or a Request. Only a Request's apply returns an error.
type Event interface {
	apply(*Cluster) error
}

// Cluster is one term's state.
type Cluster struct {
	config Config
	facts  Facts
	// now is the time since began, and never goes back. wall is the same moment, for records and for people.
	began, wall time.Time
	now         time.Duration

	scheduler    *scheduler.Scheduler
	nodes        roster
	applications registry
	alarms       alarms
	writes       pendingWrites
	sends        sendQueue

	// out is being gathered, and last was returned by the step before.
	out, last Effects
}

// New builds a term's state from the records. A new cluster is the case with none. Its effects come with the first Step.
func New(config Config, stored *records.State, now time.Time, facts Facts) (*Cluster, error) {
	c := &Cluster{
		config: config, facts: facts, began: now, wall: now, sends: sendQueue{spacing: config.MessageSpacing},
		nodes: newRoster(), applications: newRegistry(stored.Usage), alarms: newAlarms(), writes: pendingWrites{then: map[int64]func(error){}},
	}
	if err := c.recoverQueues(stored.Queues); err != nil {
		return nil, fmt.Errorf("read the stored queues: %w", err)
	}
	for _, record := range stored.Nodes {
		c.addNode(record).recover()
	}
	c.scheduler.SetRecovering(c.nodes.awaited.Len() > 0)
	if err := c.recoverApplications(stored); err != nil {
		return nil, err
	}
	for _, record := range stored.Nodes {
		c.nodes.byName[record.Endpoint.Node].recoverHosted()
	}
	for _, user := range slices.Sorted(maps.Keys(stored.Revocations)) {
		c.endApplicationsOf(user, stored.Revocations[user], nil)
	}
	c.recoverEndedTokens(stored.EndedTokens)
	c.expireRegularly()
	return c, nil
}

// Step applies events in order, does what time has made due, and schedules. The effects are valid until the next call.
func (c *Cluster) Step(now time.Time, facts Facts, events ...Event) *Effects {
	c.wall, c.now, c.facts = now, max(c.now, now.Sub(c.began)), facts
	c.sends.now = c.now
	for _, event := range events {
		if err := event.apply(c); err != nil {
			event.(failable).fail(c, err)
		}
	}
	c.alarms.ring(c.now)
	wake, granted := c.schedule()
	wake = min(wake, c.sends.release(granted && wake <= c.now, &c.out))
	if nodes, applications := c.nodes.views.refresh(), c.applications.views.refresh(); nodes || applications {
		wake = c.now
	}
	c.out.Wake, c.out.Nodes = max(0, min(wake, c.alarms.next())-c.now), len(c.nodes.byName)
	return c.takeEffects()
}

// schedule carries out one round of decisions, and returns when the next is due.
func (c *Cluster) schedule() (next time.Duration, granted bool) {
	decisions := c.scheduler.Schedule(c.now)
	for _, admitted := range decisions.Admitted {
		admitted.Owner.(*application).admit()
	}
	for _, booked := range decisions.Granted {
		booked.App.Owner.(*application).grant(booked)
	}
	preempt(decisions)
	for _, refused := range decisions.Refused {
		refused.App.Owner.(*application).refuseAsk(refused.AskID, refused.Err)
	}
	for _, expired := range decisions.ExpiredApps {
		expired.Owner.(*application).end(pb.Application_KILLED, overTime(expired.TimeLimit()))
	}
	if len(decisions.Refused)+len(decisions.ExpiredApps) > 0 {
		return c.now, false // Ending them may have given the scheduler more to decide.
	}
	return decisions.Wake, len(decisions.Granted) > 0
}

func overTime(limit time.Duration) string {
	return fmt.Sprintf("it ran past its time limit of %v", limit)
}

// unixMilli converts the term's time to a record's, and elapsed converts back. A stored time is never in the future.
func (c *Cluster) unixMilli(at time.Duration) int64 { return c.wall.Add(at - c.now).UnixMilli() }

func (c *Cluster) elapsed(unixMilli int64) time.Duration { return c.now - max(0, c.since(unixMilli)) }

func (c *Cluster) since(unixMilli int64) time.Duration { return c.wall.Sub(time.UnixMilli(unixMilli)) }

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// GetStatus asks for the cluster's totals and warnings, but for those that ListNodes has.
type GetStatus struct{ Call[*pb.ClusterStatus] }

func (e *GetStatus) apply(c *Cluster) error {
	root := c.scheduler.Total()
	status := &pb.ClusterStatus{
		Epoch: c.config.Epoch, Format: c.facts.Format, LeaderSinceMs: c.began.UnixMilli(),
		Used: root.Used.Proto(), Containers: int64(root.Containers), Applications: map[string]int32{},
		Warnings: append(c.nodes.refused.warnings(c.now), abridge.Lines(c.scheduler.Crowding(), "more limits keep applications waiting")...),
	}
	for state, count := range c.applications.states {
		status.Applications[pb.Application_State(state).String()] = count
	}
	if count := c.nodes.awaited.Len(); count > 0 {
		status.Warnings = append(status.Warnings, fmt.Sprintf("%d nodes have yet to report to this leader", count))
	}
	return e.answer(c, status)
}

// Ping is answered as soon as its turn comes.
type Ping struct{ Call[Done] }

func (e *Ping) apply(c *Cluster) error { return e.answer(c, Done{}) }
