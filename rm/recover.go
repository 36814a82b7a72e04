package rm

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/store"
)

// newLeader builds a term's state from the records. A new cluster is the case with none.
func newLeader(m *manager, term *store.Term, state *store.State) (*leader, error) {
	l := &leader{
		manager: m, term: term, events: make(chan func(), 4096), began: time.Now(),
		applications: map[string]*application{}, submissions: map[submissionKey]*application{}, userLoad: map[string]*userLoad{},
		byAge: newListings(), briefs: newNodeBriefs(), nodes: map[string]*node{}, storing: map[ids.Application]bool{}, drivers: watchedDrivers{},
		children: children{},
		usage:    loadUsage(state.Usage), endedUsage: loadUsage(state.Usage),
	}
	queues := scheduler.DefaultConfig()
	if state.Queues != nil {
		queues = scheduler.Config{}
		if err := json.Unmarshal(state.Queues, &queues); err != nil {
			return nil, fmt.Errorf("read the stored queues: %w", err)
		}
	}
	var err error
	if l.scheduler, err = scheduler.New(queues); err != nil {
		return nil, fmt.Errorf("read the stored queues: %w", err)
	}
	l.followDirectory()
	for _, record := range state.Nodes {
		l.recoverNode(record)
	}
	l.scheduler.SetRecovering(l.awaited > 0)
	if err := l.recoverApplications(state); err != nil {
		return nil, err
	}
	for user, clusterMs := range state.Revocations {
		l.endApplicationsOf(user, clusterMs, func() {})
	}
	l.failUnrepeatable()
	l.tidy()
	return l, nil
}

// failUnrepeatable ends the applications that a restore would otherwise have repeat work that must be done at most once.
func (l *leader) failUnrepeatable() {
	for _, a := range l.applications {
		if (a.submission.GetAtMostOnce() || a.submission.GetTasksAtMostOnce()) && l.store.SetBack(a.number) {
			l.end(a, pb.Application_FAILED, "the cluster was restored from a snapshot, and it runs at most once; some or all of its work may be done")
		}
	}
}

func (l *leader) recoverApplications(state *store.State) error {
	for _, record := range state.Applications {
		number, err := ids.ParseApplication(record.Application.GetId())
		if err != nil {
			return fmt.Errorf("read a stored application: %w", err)
		}
		a := &application{id: record.Application.Id, number: number, record: record}
		a.submission, a.checkpoint = state.Submissions[a.id], state.Checkpoints[a.id]
		l.remember(a)
		if a.over() {
			l.ended.add(a)
			l.endedUsage.charge(record.Application)
		} else if a.submission == nil {
			return fmt.Errorf("%s is stored without its submission", a.id)
		}
	}
	// Oldest first, so that each queue keeps its order.
	for _, listed := range l.byAge.Items() {
		if a := listed.application; !a.over() {
			l.chargeUser(a, 1)
			l.activate(a)
		}
	}
	return nil
}

// followDirectory passes changed keys and managers on to the nodes and app masters.
func (l *leader) followDirectory() {
	before := l.directory
	l.directory = l.store.Directory()
	addresses := l.directory.Addresses()
	edition := auth.Edition(l.directory.Keys, addresses)
	if edition == l.edition {
		return
	}
	l.edition = edition
	for _, n := range l.nodes {
		n.keys = nil
		if n.link != nil {
			n.renewCredentials()
		}
	}
	if before == nil || slices.Equal(before.Addresses(), addresses) {
		return
	}
	for _, a := range l.applications {
		a.tell(func(events *pb.MasterEvents) { events.Managers = addresses })
	}
}

// sinceBegan converts a stored time to the scheduler's.
func (l *leader) sinceBegan(unixMilli int64) time.Duration {
	return l.now() - max(0, time.Since(time.UnixMilli(unixMilli)))
}
