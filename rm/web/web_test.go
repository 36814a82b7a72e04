package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/identity"
)

const hostile = "<b x='\"'>\x1b[2J\u202e"

// oneApplication is a cluster with one running application, which anyone may see.
type oneApplication struct {
	Cluster
	ui  string
	log []byte
}

func (oneApplication) Leader() *pb.Manager { return nil }

func (oneApplication) Authenticate(ctx context.Context, _ identity.Credentials) (context.Context, string, error) {
	return ctx, "maria", nil
}

func (c oneApplication) Get(context.Context, *pb.ApplicationRef) (*pb.Application, error) {
	return &pb.Application{
		Id: "application_1_0001", Name: hostile, Type: hostile, Tags: []string{hostile}, Diagnostics: hostile, Waiting: hostile,
		State: pb.Application_RUNNING, Attempt: 1, TrackingUrl: c.ui, Progress: &pb.Progress{Notes: []string{hostile}, Bars: []*pb.Progress_Bar{{Label: hostile}}},
		Details: &pb.ApplicationDetails{Conf: map[string]string{hostile: hostile}, Ended: []*pb.Container{{Exit: &pb.Exit{Label: hostile, Message: hostile}}}},
	}, nil
}

func (c oneApplication) ReadHistory(_ context.Context, request *pb.HistoryRequest, send func(*pb.HistoryChunk) error) error {
	return send(&pb.HistoryChunk{Data: c.log[request.Offset:]})
}

func get(handler http.Handler, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequestWithContext(context.Background(), http.MethodGet, path, nil))
	return answer
}

// anyEvent is what a job may write, in any order and with senseless figures.
func anyEvent(t *rapid.T) *pb.Event {
	id := func() int32 { return rapid.Int32Range(-1, 2).Draw(t, "id") }
	figure := func() int64 {
		return rapid.SampledFrom([]int64{-5e6, 0, 1, 2e6, 9e6, 1 << 40, 1 << 62}).Draw(t, "figure")
	}
	attempt := &pb.TaskAttempt{Id: int64(id()), Stage: id(), Executor: id(), LaunchedUs: figure(), Outcome: pb.TaskOutcome(max(0, id())), Cause: hostile}
	if id() >= 0 {
		attempt.Metrics = &pb.TaskMetrics{RunUs: figure(), Slot: id(), ShuffleReadBytes: figure(), SpillDiskBytes: figure(), PeakMemoryBytes: figure()}
	}
	event := rapid.SampledFrom([]*pb.Event{
		{What: &pb.Event_TaskEnd{TaskEnd: attempt}},
		{What: &pb.Event_StageStart{StageStart: &pb.StageStart{Stage: id(), Job: id(), Name: hostile, Parents: []int32{id(), id()}}}},
		{What: &pb.Event_ExecutorAdded{ExecutorAdded: &pb.ExecutorAdded{Executor: id(), Node: hostile, Container: hostile}}},
		{What: &pb.Event_StageEnd{StageEnd: &pb.StageEnd{Stage: id()}}},
		{What: &pb.Event_TaskRunning{TaskRunning: attempt}},
		{What: &pb.Event_ExecutorRemoved{ExecutorRemoved: &pb.ExecutorRemoved{Executor: id(), Reason: hostile}}},
		{What: &pb.Event_JobStart{JobStart: &pb.JobStart{Job: id(), Name: hostile}}},
		{What: &pb.Event_JobEnd{JobEnd: &pb.JobEnd{Job: id(), Failure: hostile}}},
		{What: &pb.Event_Plan{Plan: &pb.QueryPlan{Job: hostile, Initial: hostile, Final: hostile}}},
		{What: &pb.Event_Dataset{Dataset: &pb.DatasetNamed{Name: hostile}}},
		{What: &pb.Event_Notice{Notice: hostile}},
	}).Draw(t, "event")
	event.AtUs = figure()
	return event
}

func TestAnyHistoryIsDrawnAndItsTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := &pb.LogStart{Format: 1, Slots: rapid.Int32Range(-1, 100).Draw(t, "slots"), PoolBytes: 1 << 20}
		log, _ := eventlog.Append(nil, &pb.Event{What: &pb.Event_Start{Start: start}})
		log, _ = eventlog.Append(log, &pb.Event{What: &pb.Event_StageStart{StageStart: &pb.StageStart{Name: hostile}}})
		for _, event := range rapid.SliceOfN(rapid.Custom(anyEvent), 10, 40).Draw(t, "events") {
			log, _ = eventlog.Append(log, event)
		}
		pages := New(oneApplication{log: log}, "", "").Handler()
		for _, page := range []string{"", "/jobs", "/stages", "/stages?job=1", "/stages/0"} {
			answer := get(pages, "/applications/application_1_0001"+page)
			if text := answer.Body.String(); answer.Code != http.StatusOK || strings.Contains(text, "<b ") || strings.ContainsAny(text, "\x1b\u202e") {
				t.Fatalf("%s answered %d: %s", page, answer.Code, text)
			}
		}
	})
}

func TestEachAttemptKeepsItsOwnHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var cache histories
		for _, attempt := range rapid.SliceOf(rapid.Int32Range(1, 4)).Draw(t, "attempts") {
			if h := cache.get("application", attempt); h.attempt != attempt || h != cache.get("application", attempt) {
				t.Fatalf("attempt %d got the history of %d, or lost its own", attempt, h.attempt)
			}
		}
	})
}

func TestOnlyAManagerOnLoopbackProxiesToLoopback(t *testing.T) {
	ui := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/proxy/application_1_0001/../application_1_0002/jobs/")
		w.WriteHeader(http.StatusFound)
	}))
	defer ui.Close()
	site, page := New(oneApplication{ui: ui.URL}, "", ""), "/proxy/application_1_0001/"
	if answer := get(site.Proxy(netip.IPv6Unspecified()), page); !strings.Contains(answer.Body.String(), "private to the manager") {
		t.Errorf("answered %d: %s", answer.Code, answer.Body)
	}
	if next := get(site.Proxy(netip.MustParseAddr("127.0.0.1")), page).Header().Get("Location"); next != page+"proxy/application_1_0002/jobs/" {
		t.Errorf("a redirect leads to %q", next)
	}
}
