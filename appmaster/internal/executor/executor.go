// Package executor runs the tasks that a driver sends, in a fixed number of slots, and keeps their cached blocks.
// It knows tasks, not DataFrames: a task.Program gives a stage its meaning.
//
// An executor lives as long as its one stream to the driver. It decides nothing: whatever goes wrong is reported.
package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/bobbin/bobbin/appmaster/memory"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
)

// Config says where an executor runs.
type Config struct {
	Start   *pb.ExecutorStart
	Program task.Program
	Node    string
	Host    string // the address to serve on
	// LocalDirs are the application's folders on this node, which outlive the executor. Scratch is its own.
	LocalDirs []string
	Scratch   string
}

// ErrUnreachable is wrapped by the error of an executor that could not join.
var ErrUnreachable = errors.New("the executor cannot reach the driver")

type executor struct {
	Config
	trust   auth.Trust
	reports *mailbox.Box[pb.ExecutorReports]
	unsent  *semaphore.Weighted // bytes of results
	running sync.WaitGroup      // tasks, moves and servers

	// These are set by the driver's welcome.
	welcome     *pb.ExecutorOrders_Welcome
	values      settings.Values
	application string
	pool        *memory.Pool
	cache       *cache
	shuffle     *shuffle
	peers       *peers
	slots       *slots

	stages map[int64]*stage // used only by the goroutine that takes orders
}

// Run joins the driver and works for it. It returns nil when dismissed. Its tasks have then been cancelled, and wait
// returns once they have ended.
func Run(ctx context.Context, config Config) (wait func(), err error) {
	e := &executor{Config: config, reports: mailbox.New[pb.ExecutorReports](), unsent: semaphore.NewWeighted(maxUnsent), stages: map[int64]*stage{}}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return e.wait, e.run(ctx)
}

func (e *executor) run(ctx context.Context) (err error) {
	if e.trust, err = auth.NewTrust(e.Start.Ca); err != nil {
		return err
	}
	connection, err := rpc.Dial(e.Start.Driver, e.trust.ClientTLS(auth.ApplicationServer(e.Start.Application)), rpc.FixedToken(e.Start.Token))
	if err != nil {
		return err
	}
	defer connection.Close()
	var listeners [2]net.Listener
	for i := range listeners {
		if listeners[i], err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(e.Host, "0")); err != nil {
			return err
		}
		defer listeners[i].Close()
	}

	stream, err := pb.NewTasksClient(connection).Work(ctx)
	var orders *pb.ExecutorOrders
	if err == nil {
		// Recv gives the cause of a failed Send.
		_ = stream.Send(&pb.ExecutorReports{Hello: &pb.ExecutorReports_Hello{
			ShuffleAddress: listeners[0].Addr().String(), CacheAddress: listeners[1].Addr().String(),
		}})
		orders, err = stream.Recv()
	}
	if err != nil {
		return fmt.Errorf("%w at %s: %s", ErrUnreachable, e.Start.Driver, rpc.Describe(err))
	}
	if err := e.setUp(ctx, orders.Welcome, listeners[0], listeners[1]); err != nil {
		return err
	}
	e.running.Go(func() { e.sendReports(ctx, stream) })
	for ; err == nil; orders, err = stream.Recv() {
		e.obey(ctx, orders)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("lost the connection to the driver: %s", rpc.Describe(err))
}

func (e *executor) setUp(ctx context.Context, welcome *pb.ExecutorOrders_Welcome, shuffleListener, cacheListener net.Listener) error {
	e.welcome, e.values = welcome, welcome.Conf
	e.application = fmt.Sprintf("%s_%02d", e.Start.Application, welcome.Attempt)
	e.cache = newCache(e.Scratch, func(update *pb.BlockUpdate) {
		update.Executor = e.Start.Executor
		e.reportBlock(update)
	})
	e.pool = memory.NewPool(Layout(e.values), e.cache.evict)
	e.cache.pool = e.pool
	e.shuffle = newShuffle(e, blocks.NewStore(e.LocalDirs...))
	e.peers = newPeers(e)
	e.slots = newSlots(e)
	return e.peers.serve(ctx, shuffleListener, cacheListener)
}

// Layout is how an executor with these settings divides its heap.
func Layout(v settings.Values) memory.Layout {
	return memory.NewLayout(v.Executor().Heap, settings.MemoryFraction.Get(v), settings.StorageFraction.Get(v))
}

func (e *executor) wait() {
	e.running.Wait()
	for _, st := range e.stages {
		st.release()
	}
	if e.welcome != nil {
		e.peers.close()
		e.shuffle.close()
	}
}

func (e *executor) obey(ctx context.Context, orders *pb.ExecutorOrders) {
	// Before any task starts, since the blocks may be out of date.
	for _, dataset := range orders.Uncache {
		e.cache.drop(task.Dataset(dataset))
	}
	for _, order := range orders.Stages {
		if e.stages[order.Key] == nil {
			e.stages[order.Key] = newStage(order)
		}
		e.stages[order.Key].inputs = e.shuffle.resolve(order.Inputs)
	}
	for _, order := range orders.Tasks {
		e.slots.add(e.newAttempt(ctx, order, e.stages[order.StageKey]))
	}
	for _, id := range orders.Kills {
		e.slots.kill(id)
	}
	for _, permit := range orders.Permits {
		e.slots.answer(permit)
	}
	for _, order := range orders.Moves {
		e.running.Go(func() { e.move(ctx, order) })
	}
	for _, key := range orders.Forget {
		e.stages[key].release()
		delete(e.stages, key)
	}
	for _, id := range orders.RemoveShuffles {
		// What can't be removed now goes with the application.
		e.running.Go(func() { _ = e.shuffle.store.Remove(e.shuffle.name(id)) })
	}
}

func (e *executor) move(ctx context.Context, order *pb.MoveOrder) {
	var err error
	if order.Block != nil {
		err = e.peers.copyBlock(ctx, order.Block)
	} else {
		err = e.shuffle.copyOutput(ctx, order)
	}
	e.reports.Put(func(r *pb.ExecutorReports) {
		r.Moves = append(r.Moves, &pb.ExecutorReports_Moved{Id: order.Id, Ok: err == nil})
	})
}

func (e *executor) reportBlock(update *pb.BlockUpdate) {
	e.reports.Put(func(r *pb.ExecutorReports) { r.Blocks = append(r.Blocks, update) })
}

func (e *executor) sendReports(ctx context.Context, stream pb.Tasks_WorkClient) {
	// Recv meets the same failure, and says what it was.
	_ = e.reports.Forward(ctx, func(r *pb.ExecutorReports) error {
		err := stream.Send(r)
		for _, chunk := range r.Chunks {
			e.unsent.Release(weigh(chunk.Data))
		}
		return err
	})
}

// maxUnsent is how many bytes of results may wait for the stream before tasks wait too.
const maxUnsent = 8 << 20

func weigh(chunk []byte) int64 { return min(int64(len(chunk))+64, maxUnsent) }
