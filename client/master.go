package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// CredentialsVariable is the environment variable that names an app master's credentials file.
// An agent sets it in cluster mode, and the submitter in client mode.
const CredentialsVariable = "BOBBIN_CREDENTIALS"

// masterTimeout is how long an app master works on with no manager, which is as long as in YARN.
const masterTimeout = 15 * time.Minute

// ErrNotSubmitted means that the process wasn't started as an application's app master.
var ErrNotSubmitted = errors.New("this program is an app master, and " + CredentialsVariable + " isn't set; start it with `bobbin submit`")

// AttemptCredentials reads the credentials that this process was started with.
func AttemptCredentials() (*pb.AttemptCredentials, error) {
	path := os.Getenv(CredentialsVariable)
	if path == "" {
		return nil, ErrNotSubmitted
	}
	credentials := new(pb.AttemptCredentials)
	return credentials, auth.Load(path, credentials)
}

// Master is an app master's link to the cluster. It is safe for concurrent use.
//
// It reconnects by itself and hides the repeats that this causes: Next returns each lease once, and later exactly
// one exit for it. Only Next and the methods that take a context ever wait.
type Master struct {
	// Registered is the rm's first answer: the application, its settings and files, and the last attempt's checkpoint.
	Registered *pb.Registered

	calls    pb.MastersClient
	leader   leader
	trust    auth.Trust
	register *pb.Register
	tokens   []byte // Hadoop's, for every container
	events   *mailbox.Box[pb.MasterEvents]
	// life ends with Close or with the attempt.
	life    context.Context // It bounds the goroutines that Start begins.
	end     context.CancelCauseFunc
	running sync.WaitGroup

	mu sync.Mutex
	// updates goes to the current stream. What follows it is all that a new stream must be told again.
	updates  *mailbox.Box[pb.MasterUpdate]
	asks     map[int64]*ask
	held     map[string]*container
	avoided  map[string]bool
	doneWith map[string]bool
	progress *pb.Progress
	agents   map[string]*mailbox.Box[[]launch] // By address.
}

type ask struct {
	// shape's Change is how many the rm has yet to grant.
	shape *pb.Ask
	// unread leases wait in Master.events.
	unread int64
}

type container struct {
	node     string
	released bool
}

// Register announces an app master to the rm. In register, which may be nil, it can say where it serves.
// ctx bounds only the registration; call Close when done.
func Register(ctx context.Context, credentials *pb.AttemptCredentials, register *pb.Register) (*Master, error) {
	m, err := newMaster(credentials)
	if err != nil {
		return nil, err
	}
	proto.Merge(m.register, register)
	registered := make(chan *pb.Registered, 1)
	m.running.Go(func() { m.negotiate(registered) })
	select {
	case m.Registered = <-registered:
		return m, nil
	case <-m.life.Done():
		err = context.Cause(m.life)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	m.Close()
	return nil, fmt.Errorf("register %s: %w", credentials.Application, err)
}

func newMaster(credentials *pb.AttemptCredentials) (*Master, error) {
	trust, err := auth.NewTrust(credentials.GetCluster().GetCa())
	if err != nil {
		return nil, err
	}
	managers, err := rpc.NewManagers(credentials.Cluster.Managers, trust.ClientTLS(auth.ManagerServer), rpc.FixedToken(credentials.Token))
	if err != nil {
		return nil, err
	}
	m := &Master{
		leader: leader{managers, masterTimeout}, trust: trust, register: &pb.Register{Protocol: pb.Protocol, Stream: rand.Uint64()},
		events: mailbox.New[pb.MasterEvents](), updates: mailbox.New[pb.MasterUpdate](),
		asks: map[int64]*ask{}, held: map[string]*container{}, avoided: map[string]bool{}, doneWith: map[string]bool{},
		agents: map[string]*mailbox.Box[[]launch]{}, tokens: credentials.HadoopCredentials,
	}
	m.calls = pb.NewMastersClient(m.leader)
	m.life, m.end = context.WithCancelCause(context.Background())
	return m, nil
}

// FinishAttempt reports the end of an app master that could not say so itself. It is for whoever started that
// app master in client mode.
func (c *Client) FinishAttempt(ctx context.Context, credentials *pb.AttemptCredentials, end *pb.FinishAttempt) error {
	m, err := newMaster(credentials)
	if err != nil {
		return err
	}
	defer m.Close()
	_, err = pb.NewMastersClient(leader{m.leader.managers, c.timeout}).Finish(ctx, end)
	return err
}

// Close drops the link. Without a Finish before it, the attempt fails.
func (m *Master) Close() {
	m.mu.Lock()
	m.end(errors.New("the app master has closed its link to the cluster"))
	m.mu.Unlock()
	m.running.Wait()
	m.leader.managers.Close()
}

// Next waits for events, and returns all that have come; deal with them in the order of their fields.
// Start or Release every lease. Next fails when ctx is done, which loses nothing, and for good once the attempt
// is over (the code is then FailedPrecondition, and the message says why). One goroutine may call it at a time.
func (m *Master) Next(ctx context.Context) (*pb.MasterEvents, error) {
	events, err := m.events.Take(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, lease := range events.GetLeases() {
		a := m.asks[lease.Grant.Ask]
		a.unread--
		m.forgetIfMet(a)
	}
	return events, err
}

// Ask wants wanted.Change more containers of a shape, or fewer if that is negative. With wanted.Absolute,
// Change is how many Next has yet to return. Always give the whole shape, and the same one for an Id.
// After a lowering, leases that were on their way may still come.
func (m *Master) Ask(wanted *pb.Ask) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.asks[wanted.Id]
	if a == nil {
		a = &ask{shape: proto.CloneOf(wanted)}
		a.shape.Change, a.shape.Absolute = 0, false
		m.asks[wanted.Id] = a
	}
	defer m.forgetIfMet(a)
	change := wanted.Change
	if wanted.Absolute {
		change -= a.shape.Change + a.unread
	}
	if change = max(change, -a.shape.Change); change == 0 {
		return
	}
	a.shape.Change += change
	m.updates.Put(func(u *pb.MasterUpdate) {
		if n := len(u.Asks); n == 0 || u.Asks[n-1].Id != wanted.Id {
			u.Asks = append(u.Asks, proto.CloneOf(a.shape))
			u.Asks[n].Change = 0
		}
		u.Asks[len(u.Asks)-1].Change += change
	})
}

func (m *Master) forgetIfMet(a *ask) {
	if a.shape.Change == 0 && a.unread == 0 {
		delete(m.asks, a.shape.Id)
	}
}

// Release gives containers back, started or not. Each one's exit follows.
func (m *Master) Release(containers ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range containers {
		if held := m.held[id]; held != nil && !held.released {
			held.released = true
			m.updates.Put(func(u *pb.MasterUpdate) { u.Release = append(u.Release, id) })
		}
	}
}

// Avoid stops, or with false resumes, grants on a node.
func (m *Master) Avoid(node string, avoid bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.avoided[node] = avoid
	m.updates.Put(func(u *pb.MasterUpdate) {
		isNode := func(name string) bool { return name == node }
		u.AvoidNodes, u.AllowNodes = slices.DeleteFunc(u.AvoidNodes, isNode), slices.DeleteFunc(u.AllowNodes, isNode)
		if avoid {
			u.AvoidNodes = append(u.AvoidNodes, node)
		} else {
			u.AllowNodes = append(u.AllowNodes, node)
		}
	})
}

// DoneWith says that a node holds no file that the application still needs, so a drain needn't wait for it.
// A later lease on the node takes that back.
func (m *Master) DoneWith(node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.doneWith[node] = true
	m.updates.Put(func(u *pb.MasterUpdate) { u.DoneWithNodes = append(u.DoneWithNodes, node) })
}

// ReportSlow tells operators of a node that keeps running the application's work slowly.
func (m *Master) ReportSlow(node, message string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.updates.Put(func(u *pb.MasterUpdate) {
		u.SlowNodes = append(u.SlowNodes, &pb.SlowNode{Node: node, Message: message})
	})
}

// Report replaces what users see of the application's progress. Don't change progress afterwards.
func (m *Master) Report(progress *pb.Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress = progress
	m.updates.Put(func(u *pb.MasterUpdate) { u.Progress = progress })
}

// SaveCheckpoint stores up to 256 KiB, which the next attempt finds in Registered.
func (m *Master) SaveCheckpoint(ctx context.Context, data []byte) error {
	_, err := m.calls.SaveCheckpoint(ctx, &pb.Checkpoint{Data: data})
	return err
}

// Permit succeeds only for the application's current attempt. Ask it before committing output.
func (m *Master) Permit(ctx context.Context) error {
	_, err := m.calls.Permit(ctx, &pb.Empty{})
	return err
}

// Describe changes the name or the engine that users see of the application.
func (m *Master) Describe(ctx context.Context, description *pb.Description) error {
	_, err := m.calls.Describe(ctx, description)
	return err
}

// AppendHistory adds data to the attempt's event log at offset, and returns the log's size. If that is less than
// offset, as after a failover, nothing was added: send again from there.
func (m *Master) AppendHistory(ctx context.Context, offset int64, data []byte) (int64, error) {
	size, err := m.calls.AppendHistory(ctx, &pb.HistoryChunk{Offset: offset, Data: data})
	return size.GetSize(), err
}

// Finish ends the application: SUCCEEDED if outcome is nil, and otherwise FAILED, with outcome as its diagnostics.
// Its containers are then stopped, so print what there is to print first.
func (m *Master) Finish(ctx context.Context, outcome error) error {
	if outcome != nil {
		return m.FinishAs(ctx, &pb.FinishAttempt{State: pb.Application_FAILED, Diagnostics: outcome.Error()})
	}
	return m.FinishAs(ctx, &pb.FinishAttempt{State: pb.Application_SUCCEEDED})
}

// FinishAs is Finish for an attempt that was killed, or whose failure may be followed by another.
func (m *Master) FinishAs(ctx context.Context, end *pb.FinishAttempt) error {
	const longest = 1 << 20 // The rm shortens it further, but must be able to take the message.
	end.Diagnostics = strings.ToValidUTF8(end.Diagnostics[:min(len(end.Diagnostics), longest)], "\uFFFD")
	_, err := m.calls.Finish(ctx, end)
	return err
}
