//go:build linux

package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

var (
	applications = flag.Int("applications", 100_000, "applications that the pages phase adds; it needs -set rm.keepApplications=N")
	tasks        = flag.Int("tasks", 100_000, "tasks in the stage that the pages phase shows")
	linger       = flag.Duration("linger", 0, "how long the pages phase then keeps the cluster up, to look at")
)

// pages times every web page on a large cluster, and what reading them costs the scheduling of single asks.
func (s *simulation) pages(ctx context.Context) error {
	if err := s.addEndedApplications(ctx); err != nil {
		return err
	}
	// Each page that reads an event log gets a log of its own, so that its first view has to read all of that.
	paths := []string{"/cluster", "/nodes", "/nodes?search=99", "/nodes/node-7", "/applications", "/applications?search=nothing", "/usage"}
	for _, page := range []string{"", "/jobs", "/stages", "/stages/0", "/logs"} {
		id, err := s.recordStage(ctx)
		if err != nil {
			return err
		}
		paths = append(paths, "/applications/"+id+page)
	}
	status, err := s.cluster.admin.Admin.Status(ctx, &pb.Empty{})
	if err != nil {
		return err
	}
	leader := status.Managers[slices.IndexFunc(status.Managers, func(m *pb.Manager) bool { return m.Name == status.Leader })]
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: s.cluster.trust.ClientTLS(auth.ManagerServer)}}
	view := func(path string) (time.Duration, int64) {
		start := time.Now()
		size, err := fetch(ctx, web, "https://"+leader.WebAddress+path, s.cluster.profile.Token)
		if err != nil {
			s.fail(err)
		}
		return time.Since(start), size
	}
	fmt.Printf("pages: %v nodes, %v applications\n", status.Nodes, status.Applications)
	for _, path := range paths {
		first, size := view(path)
		var later delays
		for range 10 {
			took, _ := view(path)
			later.add(took)
		}
		fmt.Printf("  %s, %d KiB: first %v, then %s\n", path, size>>10, first.Round(time.Millisecond), later.take())
	}
	if err := s.offerAsks(ctx, "single, with no page open", *singleRate, 1); err != nil {
		return err
	}
	var views delays
	var readers errgroup.Group
	readers.Go(func() error {
		// An open page asks again every 2 s.
		offer(ctx, float64(len(paths))/2, func(n int, _ time.Time) { took, _ := view(paths[n%len(paths)]); views.add(took) })
		return nil
	})
	err = cmp.Or(s.offerAsks(ctx, "single, with every page open", *singleRate, 1), readers.Wait())
	fmt.Printf("  pages meanwhile: %s\n", views.take())
	if *linger > 0 {
		fmt.Printf("for %v: bobbin ui --profile %s\n", *linger, s.cluster.path("profile.yaml"))
		time.Sleep(*linger)
	}
	return err
}

func fetch(ctx context.Context, web *http.Client, url, token string) (int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := web.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.Copy(io.Discard, response.Body)
}

func (s *simulation) addEndedApplications(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(500)
	for n := range *applications {
		group.Go(func() error {
			return s.users[n%len(s.users)].Do(ctx, time.Minute, func(conn *grpc.ClientConn) error {
				user := pb.NewApplicationsClient(conn)
				submitted, err := user.Submit(ctx, &pb.Submission{
					Key: fmt.Sprint("ended-", n), Name: fmt.Sprint("Nightly report ", n), Type: "load", MasterResources: shape,
					Master: &pb.LaunchSpec{Command: [][]byte{[]byte("true")}},
				})
				if err == nil {
					_, err = user.Kill(ctx, &pb.KillApplication{Application: submitted.Application})
				}
				return err
			})
		})
	}
	return group.Wait()
}

// recordStage makes an application whose history has one large stage.
func (s *simulation) recordStage(ctx context.Context) (string, error) {
	submitted, err := s.cluster.admin.Submit(ctx, &pb.Submission{Name: "One large stage", Type: "load"})
	if err != nil {
		return "", err
	}
	master, err := client.Register(ctx, submitted.Credentials, nil)
	if err != nil {
		return "", err
	}
	defer master.Close()
	var size int64
	for chunk := range slices.Chunk(largeStage(*tasks), 1<<20) {
		if size, err = master.AppendHistory(ctx, size, chunk); err != nil {
			return "", err
		}
	}
	return submitted.Application, master.Finish(ctx, nil)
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
