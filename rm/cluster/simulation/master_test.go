package simulation

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/test/must"
)

var oneCore = &pb.Resources{Cores: 1, MemoryMib: 1024}

// job is a user's application, from before it is submitted.
type job struct {
	*world
	key        string
	submission *pb.Submission
	// id is set once the submission is acknowledged, and final once anyone has been told of its end.
	id    string
	final pb.Application_State
}

func newJob(w *world, key string) *job {
	j := &job{world: w, key: key, submission: &pb.Submission{Key: key, Queue: []string{"a", "b"}[w.random.IntN(2)], MaxAttempts: 2}}
	if !w.oneIn(3) {
		j.submission.Master, j.submission.MasterResources = new(pb.LaunchSpec), oneCore
		j.submission.KeepContainers = w.oneIn(2)
	}
	return j
}

func (j *job) submit() {
	call(j.world, func() *cluster.Submit { return &cluster.Submit{Submitter: user, Owner: user, Submission: j.submission} }, func(id *pb.Identity, err error) {
		if err != nil {
			require(status.Code(err) == codes.ResourceExhausted, "%s is refused: %v", j.key, err)
			j.after(time.Second, j.submit)
			return
		}
		if j.id = id.Application; j.submission.Master == nil {
			j.startMaster(cluster.AttemptOf(id), func(int32) {})
		}
		j.watch()
	})
}

func (j *job) target() cluster.Target { return cluster.Target{User: user, Application: j.id} }

func (j *job) watch() {
	call(j.world, func() *cluster.GetApplication { return &cluster.GetApplication{Target: j.target()} }, func(report cluster.ApplicationReport, err error) {
		require(err == nil, "%s was acknowledged, and now: %v", j.id, err)
		if j.learn(report.State); !j.final.Ended() {
			j.after(j.upTo(4*time.Second), j.watch)
		}
	})
}

func (j *job) learn(state pb.Application_State) {
	if state.Ended() {
		require(!j.final.Ended() || j.final == state, "%s was %v, and is now %v", j.id, j.final, state)
		j.final = state
		j.note(state.String(), j.id)
	}
}

func (j *job) kill() {
	if j.id != "" {
		call(j.world, func() *cluster.Kill { return &cluster.Kill{Target: j.target()} }, func(a *pb.Application, err error) {
			require(err == nil && a.State.Ended(), "killing %s gives %v and %v", j.id, a, err)
			j.learn(a.State)
		})
	}
}

// master is an app master's process, with its side of the contract as client.Master has it.
type master struct {
	*world
	attempt cluster.Attempt
	exit    func(code int32)
	stopped bool

	link *stream[pb.MasterEvents]
	core *cluster.Session
	// tasks is how many containers have yet to end by themselves, and wanted how many are asked for and not yet granted.
	tasks, wanted int64
	held          map[string]*lease
	// ended has the leases whose exits it has had.
	ended map[string]bool
}

type lease struct {
	node     string
	released bool
}

func (w *world) startMaster(attempt cluster.Attempt, exit func(int32)) *master {
	name := fmt.Sprint(attempt)
	require(!w.started[name], "the attempt %s is started twice", name)
	w.started[name] = true
	m := &master{world: w, attempt: attempt, exit: exit, tasks: w.random.Int64N(7), held: map[string]*lease{}, ended: map[string]bool{}}
	m.wanted = m.tasks
	w.after(w.latency(), m.connect)
	if w.fault(10) {
		w.after(w.upTo(10*time.Second), func() { m.quit(1) })
	}
	return m
}

// stop ends the process. m may be nil.
func (m *master) stop() {
	if m != nil && !m.stopped {
		if m.stopped = true; m.link != nil {
			m.link.hangUp(errUnavailable)
		}
	}
}

func (m *master) quit(code int32) {
	if !m.stopped {
		m.stop()
		m.exit(code)
	}
}

func (m *master) connect() {
	if m.stopped {
		return
	} else if m.leader == nil {
		m.after(m.upTo(time.Second), m.connect)
		return
	}
	m.streams++
	register, first := &pb.Register{Protocol: pb.Protocol, Stream: m.streams, Held: map[string]string{}}, new(pb.MasterUpdate)
	for _, id := range sortedKeys(m.held) {
		if register.Held[id] = m.held[id].node; m.held[id].released {
			first.Release = append(first.Release, id)
		}
	}
	m.core = new(cluster.Session)
	m.link = open(m.leader, &m.core.Stream, must.Get(cluster.NewRegister(m.attempt, m.core, register)), cluster.Leave{Session: m.core}, m.receive, func(err error) {
		require(status.Code(err) != codes.Aborted, "%v is told that it has registered again", m.attempt)
		if m.link = nil; status.Code(err) == codes.FailedPrecondition {
			m.after(m.latency(), func() { m.quit(1) })
		} else {
			m.after(m.upTo(time.Second), m.connect)
		}
	})
	first.Asks = []*pb.Ask{{Id: 1, Change: m.wanted, Resources: oneCore}}
	m.update(first)
}

func (m *master) update(update *pb.MasterUpdate) {
	if m.link != nil {
		m.link.send(&cluster.Update{Session: m.core, Update: update})
	}
}

func (m *master) receive(events *pb.MasterEvents) {
	require(len(events.Refusals) == 0, "an ask is refused: %v", events.Refusals)
	update := new(pb.MasterUpdate)
	for _, granted := range events.Leases {
		switch id := granted.Grant.Container; {
		case m.held[id] != nil:
		case granted.Earlier && m.inherits(id):
			m.note("an earlier attempt's container is taken over", id)
			m.held[id] = &lease{node: granted.Endpoint.Node}
			m.tasks++
		case granted.Earlier:
			m.note("an earlier lease is given back", id)
			update.Release = append(update.Release, id)
		default:
			require(m.wanted > 0 && !m.ended[id], "%s was not asked for", id)
			m.wanted--
			m.held[id] = &lease{node: granted.Endpoint.Node}
			m.after(m.latency(), func() { m.use(id) })
		}
	}
	for _, exit := range events.Exits {
		if update.Acknowledge = append(update.Acknowledge, exit.Container); m.held[exit.Container] == nil {
			m.note("an exit is repeated", exit.Container)
		} else if m.takeExit(exit); exit.Cause != pb.Exit_CAUSE_EXITED {
			m.wanted++
			update.Asks = append(update.Asks, &pb.Ask{Id: 1, Change: 1, Resources: oneCore})
		}
	}
	if m.update(update); m.tasks == 0 {
		m.tasks--
		m.finish()
	}
}

func (m *master) inherits(id string) bool {
	earlier := must.Get(ids.ParseContainer(id)).Attempt < m.attempt.Number
	require(!earlier || m.keepsContainers(m.attempt.Application), "%v is offered %s, which its application doesn't keep", m.attempt, id)
	return earlier && m.tasks > 0 && !m.ended[id]
}

func (w *world) keepsContainers(application string) bool {
	records := w.stored().Applications
	key := records[slices.IndexFunc(records, func(r *pb.ApplicationRecord) bool { return r.Application.Id == application })].SubmissionKey
	return slices.ContainsFunc(w.jobs, func(j *job) bool { return j.key == key && j.submission.KeepContainers })
}

func (m *master) takeExit(exit *pb.Exit) {
	id, node := exit.Container, m.agent(m.held[exit.Container].node)
	m.note("an app master hears of "+exit.Cause.String(), id)
	if exit.Cause == pb.Exit_CAUSE_LOST {
		require(node.mayHaveLost(id), "%s is said to be lost, and %s has been in touch: %s", id, node.name, exit.Message)
	} else {
		require(m.realExits[id] == exit, "%s ended with %v, and not %v", id, m.realExits[id], exit)
	}
	delete(m.held, id)
	if m.ended[id] = true; exit.Cause == pb.Exit_CAUSE_EXITED {
		m.tasks--
	}
}

// use starts a lease, or gives it back.
func (m *master) use(id string) {
	if m.held[id] != nil && !m.stopped && (m.fault(8) || !m.agent(m.held[id].node).start(id)) {
		m.held[id].released = true
		m.update(&pb.MasterUpdate{Release: []string{id}})
	}
}

func (m *master) finish() {
	require(len(m.held) == 0, "%v is done, and holds %v", m.attempt, m.held)
	request := &pb.FinishAttempt{State: pb.Application_SUCCEEDED}
	if m.fault(5) {
		request = &pb.FinishAttempt{State: pb.Application_FAILED, Retry: true}
	}
	call(m.world, func() *cluster.Finish { return &cluster.Finish{Attempt: m.attempt, Request: request} }, func(cluster.Done, error) { m.quit(0) })
}
