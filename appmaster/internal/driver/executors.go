package driver

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/internal/dag"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// maxReport is above the largest chunk of a result.
const maxReport = 1 << 30

// remote is an executor, from its grant to its exit or dismissal.
type remote struct {
	id        dag.ExecutorID
	container string
	node      string
	hello     *pb.ExecutorReports_Hello // once it has joined
	lost      bool
	outbox    *mailbox.Box[pb.ExecutorOrders]
	orders    *pb.ExecutorOrders // gathered during one event, to go out as one message
	overdue   *time.Timer        // for its hello, and later for its exit
}

func (r *remote) hangUp() {
	r.overdue.Stop()
	r.outbox.Close(io.EOF)
}

// ordersFor returns the orders to add to. Those for an executor that has gone lead nowhere.
func (d *Driver) ordersFor(id dag.ExecutorID) *pb.ExecutorOrders {
	r := d.executors[id]
	if r == nil {
		return new(pb.ExecutorOrders)
	}
	if r.orders == nil {
		r.orders = new(pb.ExecutorOrders)
		d.addressed = append(d.addressed, r)
	}
	return r.orders
}

func (d *Driver) flushOrders() {
	for _, r := range d.addressed {
		r.outbox.Put(func(all *pb.ExecutorOrders) {
			more := r.orders
			if more.Welcome != nil {
				all.Welcome = more.Welcome
			}
			// Not proto.Merge, which would copy every payload.
			all.Stages, all.Tasks = append(all.Stages, more.Stages...), append(all.Tasks, more.Tasks...)
			all.Kills, all.Permits = append(all.Kills, more.Kills...), append(all.Permits, more.Permits...)
			all.Moves, all.Forget = append(all.Moves, more.Moves...), append(all.Forget, more.Forget...)
			all.Uncache, all.RemoveShuffles = append(all.Uncache, more.Uncache...), append(all.RemoveShuffles, more.RemoveShuffles...)
		})
		r.orders = nil
	}
	d.addressed = d.addressed[:0]
}

func (d *Driver) helloOf(id dag.ExecutorID) *pb.ExecutorReports_Hello {
	if r := d.executors[id]; r != nil {
		return r.hello
	}
	return nil
}

type service struct {
	pb.UnimplementedTasksServer
	driver *Driver
}

func (s *service) Work(stream pb.Tasks_WorkServer) error {
	d := s.driver
	caller, err := rpc.Caller(stream.Context(), pb.Identity_KIND_CONTAINER)
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	var r *remote
	known := false
	d.do(func() { r, known = d.join(caller.Container, first.Hello) })
	switch {
	case !known:
		return nil // It was dismissed while it started.
	case r == nil:
		return status.Error(codes.PermissionDenied, "this container's executor has joined before")
	}
	ctx, stop := context.WithCancelCause(stream.Context())
	go func() { stop(d.receive(r, stream)) }()
	if err = r.outbox.Forward(ctx, stream.Send); errors.Is(err, io.EOF) && ctx.Err() == nil {
		return nil
	}
	d.do(func() { d.disconnected(r) })
	return err
}

func (d *Driver) join(container string, hello *pb.ExecutorReports_Hello) (_ *remote, known bool) {
	r := d.containers[container]
	if r == nil || hello == nil || !d.scheduler.Joined(r.id) {
		return nil, r != nil
	}
	r.hello = hello
	r.overdue.Stop()
	credentials := d.config.Credentials
	d.ordersFor(r.id).Welcome = &pb.ExecutorOrders_Welcome{
		Attempt: credentials.Attempt, Conf: d.config.Settings, Certificate: credentials.Certificate, PeerToken: d.peerToken,
	}
	d.log.add(d.now, &pb.Event{What: &pb.Event_ExecutorAdded{ExecutorAdded: &pb.ExecutorAdded{
		Executor: int32(r.id), Node: r.node, Container: container,
	}}})
	return r, true
}

// receive spools results outside the lock, so a slow disk holds back only this executor.
func (d *Driver) receive(r *remote, stream pb.Tasks_WorkServer) error {
	results := map[int64]*result{}
	defer func() {
		for _, unfinished := range results {
			unfinished.discard()
		}
	}()
	for {
		reports, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, chunk := range reports.Chunks {
			if results[chunk.Task] == nil {
				results[chunk.Task] = &result{spool: d.spool}
			}
			results[chunk.Task].add(chunk.Data)
		}
		d.do(func() { d.reported(r, reports, results) })
	}
}

func (d *Driver) reported(r *remote, reports *pb.ExecutorReports, results map[int64]*result) {
	for _, update := range reports.Blocks {
		block := task.Block{Dataset: task.Dataset(update.GetBlock().GetDataset()), Partition: update.GetBlock().GetPartition()}
		d.scheduler.BlockChanged(dag.ExecutorID(update.Executor), block, update.Place != pb.BlockUpdate_PLACE_GONE)
		d.log.addDetail(d.now, &pb.Event{What: &pb.Event_Block{Block: update}})
	}
	for _, id := range reports.Commits {
		orders := d.ordersFor(r.id)
		orders.Permits = append(orders.Permits, &pb.ExecutorOrders_Permit{Task: id, Granted: d.scheduler.MayCommit(dag.AttemptID(id))})
	}
	for _, report := range reports.Tasks {
		d.taskReported(r.id, report, results[report.Id])
		delete(results, report.Id)
	}
	for _, moved := range reports.Moves {
		d.scheduler.Moved(dag.AttemptID(moved.Id), moved.Ok)
	}
}

// exitWait is how long a disconnected executor has to end by itself, so that its exit tells the true cause.
const exitWait = 3 * time.Second

func (d *Driver) disconnected(r *remote) {
	if d.executors[r.id] != r {
		return
	}
	r.lost = true
	r.hangUp()
	d.scheduler.Disconnected(r.id, "its executor's connection broke")
	r.overdue = time.AfterFunc(exitWait, func() { d.do(func() { d.config.Cluster.Release(r.container) }) })
}
