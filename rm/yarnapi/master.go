package yarnapi

import (
	"context"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/framework"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/leader"
)

const (
	// An app master's session ends after masterExpiry without a call, as in YARN, or hungUpExpiry after its connection closed.
	masterExpiry = 10 * time.Minute
	hungUpExpiry = 30 * time.Second
	// maxHold is how long allocate waits for a grant or an exit while asks are unmet. An app master can't change its asks meanwhile.
	maxHold = 250 * time.Millisecond
	// An app master releases a container once, and a new leader can't act on that until the container's node has
	// reported. So releases are repeated in the first part of a session.
	repeatReleasesFor = 10 * time.Minute
	// hostsMaxAge is how stale the table from hosts to nodes may be.
	hostsMaxAge = 10 * time.Second
)

// master turns one app master's polls into a session's stream.
type master struct {
	session *api.Session
	expiry  *time.Timer

	// mu is held for a whole allocate.
	mu sync.Mutex
	// connection identifies the one that was last heard from, by its context's Done channel.
	connection <-chan struct{}
	asks       askTable
	next       allocation
	// last is the latest answer. It is repeated if the app master didn't get it.
	last *yarn.Allocation
	// releasing has the containers that were released and have not been seen to end.
	releasing map[string]bool
	began     time.Time
}

// masterError gives the end of an attempt the class at which an app master stops.
func masterError(ctx context.Context, err error) error {
	if status.Code(err) == codes.FailedPrecondition {
		ipc.HangUp(ctx)
		return ipc.NoAttempt.Errorf("%s", status.Convert(err).Message())
	}
	return err
}

func (s *server) register(ctx context.Context, request *yarn.Register) (*yarn.Registered, error) {
	key, err := identity.Attempt(ctx)
	if err != nil {
		return nil, err
	}
	m := &master{last: new(yarn.Allocation), releasing: map[string]bool{}, began: time.Now()}
	m.session, err = api.Masters{Manager: s.Manager}.Register(ctx, &pb.Register{
		Protocol: pb.Protocol, Host: request.Host, Port: request.Port, TrackingUrl: request.TrackingUrl,
	})
	if err != nil {
		return nil, masterError(ctx, err)
	}
	first, err := m.session.Take(ctx)
	if err != nil {
		m.session.Close()
		return nil, masterError(ctx, err)
	}
	m.asks = newAskTable(first.Registered.GetConf()[labelSetting])
	m.next = newAllocation(key.Number, first.Registered.GetFiles())
	m.next.add(first, &m.asks)
	registered, kept := first.Registered, new(yarn.Allocation)
	if err := m.next.takeKept(kept); err != nil {
		m.session.Close()
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.masters[key] = m
	m.expiry = time.AfterFunc(masterExpiry, func() { s.drop(key, m) })
	m.heard(ctx)
	return &yarn.Registered{
		Largest: largestContainer(registered.LargestNode), ResourceTypes: yarnwire.ResourceTypes(registered.LargestNode),
		ScheduledBy: []yarn.ScheduledBy{yarn.ScheduledBy_BY_MEMORY, yarn.ScheduledBy_BY_CORES}, Queue: registered.Application.Queue,
		Kept: kept.Kept, NodeTokens: kept.NodeTokens, ClientKey: s.masterKey(registered.Application), Acls: keptACLs(registered.Conf),
	}, nil
}

// heard needs m.mu, once m is shared.
func (m *master) heard(ctx context.Context) {
	m.expiry.Reset(masterExpiry)
	if m.connection != ctx.Done() {
		m.connection = ctx.Done()
		context.AfterFunc(ctx, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			if m.connection == ctx.Done() {
				m.expiry.Reset(hungUpExpiry)
			}
		})
	}
}

func (s *server) drop(key cluster.Attempt, m *master) {
	m.session.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.masters[key] == m {
		delete(s.masters, key)
	}
}

func (s *server) finish(ctx context.Context, request *yarn.Finish) (*yarn.Done, error) {
	ipc.HangUp(ctx)
	finish := &pb.FinishAttempt{State: pb.Application_FAILED, Diagnostics: request.Diagnostics, TrackingUrl: request.TrackingUrl}
	if key, err := identity.Attempt(ctx); err == nil {
		finish.Diagnostics = framework.ExplainFinish(key.Application, finish.Diagnostics)
	}
	switch request.Status { //nolint:exhaustive // The rest are failures.
	case yarn.FinalStatus_FINAL_SUCCEEDED:
		finish.State = pb.Application_SUCCEEDED
	case yarn.FinalStatus_FINAL_KILLED:
		finish.State = pb.Application_KILLED
	}
	_, err := api.Masters{Manager: s.Manager}.FinishByYARN(ctx, finish)
	return &yarn.Done{Done: true}, masterError(ctx, err)
}

func (s *server) allocate(ctx context.Context, request *yarn.Allocate) (*yarn.Allocation, error) {
	key, err := identity.Attempt(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	m, hosts := s.masters[key], s.hosts
	stale := time.Since(s.hostsRead) > hostsMaxAge && (len(request.Asks) > 0 || request.Avoid != nil)
	s.mu.Unlock()
	if stale {
		if hosts, err = s.readHosts(ctx); err != nil {
			return nil, err
		}
	}
	var answer *yarn.Allocation
	if m != nil {
		answer, err = m.allocate(ctx, request, hosts)
		if _, sessionOver := status.FromError(err); !sessionOver {
			return nil, err
		} else if err != nil {
			s.drop(key, m)
		}
	}
	// Only now, so that the headroom is what the answer's grants have left.
	attempt, err := api.Masters{Manager: s.Manager}.Current(ctx)
	if err != nil {
		return nil, masterError(ctx, err)
	} else if answer == nil {
		return nil, ipc.NotRegistered.Errorf("the app master of %s must register with this leader", key.Application)
	}
	answer.NodeCount, answer.Headroom, answer.Priority = attempt.Nodes, yarnwire.Resource(attempt.Headroom.Proto()), &yarn.Priority{Value: attempt.Priority}
	return answer, nil
}

// readHosts returns the nodes' names, by host and by name.
func (s *server) readHosts(ctx context.Context) (map[string][]string, error) {
	nodes, err := leader.Ask(ctx, s.Role, new(cluster.ListNodes))
	if err != nil {
		return nil, err
	}
	hosts := map[string][]string{}
	for n := range nodes.Scan {
		host, _, _ := net.SplitHostPort(n.Endpoint.GetAgentAddress())
		if hosts[host] = append(hosts[host], n.Name); host != n.Name {
			hosts[n.Name] = append(hosts[n.Name], n.Name)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hosts, s.hostsRead = hosts, time.Now()
	return hosts, nil
}

// allocate returns an error with a gRPC status only when the session is over.
func (m *master) allocate(ctx context.Context, request *yarn.Allocate, hosts map[string][]string) (*yarn.Allocation, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard(ctx)
	nextID := (request.ResponseId + 1) & math.MaxInt32
	if nextID == m.last.ResponseId {
		return proto.CloneOf(m.last), nil
	}
	if request.ResponseId != m.last.ResponseId {
		return nil, ipc.BadMasterCall.Errorf("the response id is %d, and should be %d", request.ResponseId, m.last.ResponseId)
	}
	// Grants that the app master has yet to see count against the totals that it sends, so they are gathered first.
	if err := m.gather(ctx, 0); err != nil {
		return nil, err
	}
	update, err := m.update(request, hosts)
	if err != nil {
		return nil, err
	}
	scheduled := make(chan struct{})
	m.session.Update(update, scheduled)
	select {
	case <-scheduled:
	case <-time.After(maxHold): // The leader has stepped down, or is very busy.
	}
	if err = m.gather(ctx, 0); err == nil && m.next.empty() && m.asks.unmet() {
		err = m.gather(ctx, maxHold)
	}
	if err != nil {
		return nil, err
	}
	answer, err := m.next.take(&m.asks)
	if err == nil {
		answer.ResponseId, m.last = nextID, answer
	}
	return proto.CloneOf(answer), err
}

func (m *master) gather(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	events, err := m.session.Take(ctx)
	if err == nil {
		m.next.add(events, &m.asks)
	} else if _, closed := status.FromError(err); closed {
		return err
	}
	return nil
}

func (m *master) update(request *yarn.Allocate, hosts map[string][]string) (*pb.MasterUpdate, error) {
	if len(request.Updates)+len(request.ConstrainedAsks) > 0 {
		return nil, ipc.InvalidResource.Errorf("bobbin serves neither container updates nor placement constraints")
	}
	asks, err := m.asks.apply(request.Asks, hosts)
	update := &pb.MasterUpdate{Asks: asks}
	if request.Progress >= 0 && request.Progress <= 1 {
		update.Progress = &pb.Progress{Fraction: request.Progress}
	}
	for _, ended := range m.last.Ended {
		id := yarnwire.ContainerText(ended.Id)
		update.Acknowledge = append(update.Acknowledge, id)
		delete(m.releasing, id)
	}
	if time.Since(m.began) > repeatReleasesFor || len(m.releasing) > maxRows {
		clear(m.releasing)
	}
	for _, id := range request.Release {
		m.releasing[yarnwire.ContainerText(id)] = true
	}
	update.Release = slices.Collect(maps.Keys(m.releasing))
	for _, host := range request.Avoid.GetAdd() {
		update.AvoidNodes = append(update.AvoidNodes, hosts[host]...)
	}
	for _, host := range request.Avoid.GetRemove() {
		update.AllowNodes = append(update.AllowNodes, hosts[host]...)
	}
	return update, err
}
