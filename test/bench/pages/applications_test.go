//go:build linux

package pages

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/load"
	"github.com/bobbin/bobbin/test/must"
)

func addEndedApplications(b *testing.B, c *load.Cluster, count int) {
	b.Helper()
	var group errgroup.Group
	group.SetLimit(500)
	for n := range count {
		group.Go(func() error {
			user := c.Users[n%len(c.Users)]
			// With no app master to place, they are made sooner.
			submitted, err := user.Submit(b.Context(), &pb.Submission{Name: fmt.Sprint("Nightly report ", n), Type: "load"})
			if err == nil {
				_, err = user.Applications.Kill(b.Context(), &pb.KillApplication{Application: submitted.Application})
			}
			return err
		})
	}
	must.Succeed(b, group.Wait())
}

// record makes an ended application with this event log.
func record(b *testing.B, c *load.Cluster, log []byte) string {
	b.Helper()
	submitted, err := c.Admin.Submit(b.Context(), &pb.Submission{Name: "One large stage", Type: "load"})
	must.Succeed(b, err)
	master, err := client.Register(b.Context(), submitted.Credentials, nil)
	must.Succeed(b, err)
	defer master.Close()
	var size int64
	for chunk := range slices.Chunk(log, 1<<20) {
		size, err = master.AppendHistory(b.Context(), size, chunk)
		must.Succeed(b, err)
	}
	must.Succeed(b, master.Finish(b.Context(), nil))
	return submitted.Application
}

// largeStage is the log of tasks of random sizes, a few of them skewed or failed, on 200 executors that come one by one.
func largeStage(tasks int) (log []byte) {
	const executors, slots, second = 200, 4, 1_000_000
	add := func(at int64, event *pb.Event) {
		event.AtUs = at
		log, _ = eventlog.Append(log, event) // These are all small.
	}
	add(0, &pb.Event{What: &pb.Event_Start{Start: &pb.LogStart{Format: eventlog.Format, StartedMs: time.Now().UnixMilli(), Cores: slots, Slots: slots}}})
	add(0, &pb.Event{What: &pb.Event_JobStart{JobStart: &pb.JobStart{Name: "count"}}})
	add(0, &pb.Event{What: &pb.Event_StageStart{StageStart: &pb.StageStart{Name: "aggregate", Tasks: int32(tasks), Missing: int32(tasks)}}})
	free := make([]int64, executors*slots)
	for slot := range free {
		if free[slot] = int64(slot/slots) * second / 4; slot%slots == 0 {
			add(free[slot], &pb.Event{What: &pb.Event_ExecutorAdded{ExecutorAdded: &pb.ExecutorAdded{Executor: int32(slot/slots + 1), Node: fmt.Sprint("node-", slot/slots)}}})
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for task := range tasks {
		slot, rows := slices.Index(free, slices.Min(free)), second+random.Int64N(2*second)
		if random.IntN(5000) == 0 {
			rows *= 10
		}
		attempt := &pb.TaskAttempt{Id: int64(task), Index: int32(task), Executor: int32(slot/slots + 1), LaunchedUs: free[slot], Metrics: &pb.TaskMetrics{
			RunUs: rows, Slot: int32(slot % slots), ShuffleReadBytes: 40 * rows, ShuffleReadRows: rows, ShuffleWriteBytes: random.Int64N(rows),
			ShuffleWriteRows: rows / 9, PeakMemoryBytes: 70 * rows, FetchWaitUs: random.Int64N(second / 10),
		}}
		if random.IntN(10_000) == 0 {
			attempt.Outcome, attempt.Cause = pb.TaskOutcome_TASK_FAILED, "the disk is full"
		}
		free[slot] += rows
		add(free[slot], &pb.Event{What: &pb.Event_TaskEnd{TaskEnd: attempt}})
	}
	add(slices.Max(free), &pb.Event{What: &pb.Event_StageEnd{StageEnd: new(pb.StageEnd)}})
	add(slices.Max(free), &pb.Event{What: &pb.Event_JobEnd{JobEnd: new(pb.JobEnd)}})
	return log
}
