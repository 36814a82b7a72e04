package web

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

const maxStageNodes = 20

// metric is one whose quantiles a stage shows.
type metric struct {
	name, label string
	value       func(*pb.TaskMetrics) int64
}

var metrics = []metric{
	{"runUs", "Time", (*pb.TaskMetrics).GetRunUs},
	{"fetchWaitUs", "Waiting for shuffle", (*pb.TaskMetrics).GetFetchWaitUs},
	{"inputBytes", "Input", (*pb.TaskMetrics).GetInputBytes},
	{"shuffleReadBytes", "Shuffle read", (*pb.TaskMetrics).GetShuffleReadBytes},
	{"shuffleReadRows", "Shuffle read, rows", (*pb.TaskMetrics).GetShuffleReadRows},
	{"shuffleWriteBytes", "Shuffle write", (*pb.TaskMetrics).GetShuffleWriteBytes},
	{"outputBytes", "Output", (*pb.TaskMetrics).GetOutputBytes},
	{"spillDiskBytes", "Spill", (*pb.TaskMetrics).GetSpillDiskBytes},
	{"peakMemoryBytes", "Peak memory", (*pb.TaskMetrics).GetPeakMemoryBytes},
}

func stage(r *request, h *history, page *pb.ApplicationPage) error {
	id, attempt := r.index("stage", 0), r.index("stageAttempt", -1)
	var s *eventlog.Stage
	for _, other := range h.Stages {
		if other.Stage == id && (attempt < 0 || other.Attempt == attempt) {
			s = other
		}
	}
	if s == nil {
		return status.Errorf(codes.NotFound, "%s has no such stage; its Stages page lists those that have begun", h.application)
	}
	nodes := h.nodes()
	view := &pb.StageView{Summary: h.summary(s), Timeline: h.timeline([]*eventlog.Stage{s}, false), Nodes: byNode(s, nodes)}
	view.Quantiles = quantiles(s)
	tasks := attempts(s)
	view.Total = int32(len(tasks))
	for _, a := range h.pageOfTasks(r, tasks) {
		view.Tasks = append(view.Tasks, &pb.StageView_Task{
			Attempt: proto.CloneOf(a.TaskAttempt), Node: nodes[a.Executor],
			StartSeconds: a.From.Seconds(), Seconds: (h.end(a.Span) - a.From).Seconds(), Running: !a.Ended,
		})
	}
	page.Stage = view
	return nil
}

// quantiles leaves out the metrics that are zero for every task.
func quantiles(s *eventlog.Stage) (rows []*pb.StageView_Quantiles) {
	var values []func(*pb.TaskMetrics) int64
	for _, m := range metrics {
		if m.value(s.Totals.Metrics) > 0 && len(s.Attempts) > 0 {
			rows, values = append(rows, &pb.StageView_Quantiles{Metric: m.name}), append(values, m.value)
		}
	}
	for i, picked := range s.QuantilesOfEach(values, 0, 0.25, 0.5, 0.75, 0.95, 1) {
		rows[i].Values = picked
	}
	return rows
}

// attempts returns those that have ended, and then those that run. The caller mustn't change the list.
func attempts(s *eventlog.Stage) []eventlog.Attempt {
	running := slices.SortedFunc(maps.Values(s.Running), func(a, b eventlog.Attempt) int { return cmp.Compare(a.Id, b.Id) })
	return append(slices.Clip(s.Attempts), running...)
}

func failed(a *pb.TaskAttempt) bool {
	if a.Outcome == pb.TaskOutcome_TASK_SUCCEEDED {
		return false
	}
	var totals pb.TaskTotals
	eventlog.Count(&totals, a)
	return totals.Failed > 0
}

func (h *history) pageOfTasks(r *request, tasks []eventlog.Attempt) (page []eventlog.Attempt) {
	type weigh = func(eventlog.Attempt) int64
	took := func(a eventlog.Attempt) int64 { return int64(h.end(a.Span) - a.From) }
	orders := map[string]weigh{
		"": func(a eventlog.Attempt) int64 {
			if failed(a.TaskAttempt) {
				return 1<<62 - int64(a.From)
			}
			return took(a)
		},
		"time":  took,
		"index": func(a eventlog.Attempt) int64 { return -int64(a.Index) },
		"start": func(a eventlog.Attempt) int64 { return -int64(a.From) },
	}
	for _, m := range metrics {
		orders[m.name] = func(a eventlog.Attempt) int64 { return m.value(a.Metrics) }
	}
	weight, weights := choice(r, "sort", r.Param("sort"), orders), make([]int64, len(tasks))
	for i, a := range tasks {
		weights[i] = weight(a)
	}
	if len(tasks) == 0 {
		return nil
	}
	// Only those that can be on this page or an earlier one are sorted.
	lightest := eventlog.Nth(slices.Clone(weights), max(0, len(tasks)-r.offset()-r.limit()))
	var heavy []int
	for i := range tasks {
		if weights[i] >= lightest {
			heavy = append(heavy, i)
		}
	}
	slices.SortFunc(heavy, func(a, b int) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), a-b) })
	for _, i := range window(r, heavy) {
		page = append(page, tasks[i])
	}
	return page
}

func byNode(s *eventlog.Stage, names map[int32]string) []*pb.StageView_Node {
	nodes := map[string]*pb.StageView_Node{}
	for _, a := range s.Attempts {
		name := names[a.Executor]
		if nodes[name] == nil {
			nodes[name] = &pb.StageView_Node{Node: name, Totals: new(pb.TaskTotals)}
		}
		eventlog.Count(nodes[name].Totals, a.TaskAttempt)
	}
	worst := slices.SortedFunc(maps.Values(nodes), func(a, b *pb.StageView_Node) int {
		return cmp.Or(cmp.Compare(b.Totals.Failed, a.Totals.Failed), cmp.Compare(meanTaskUs(b.Totals), meanTaskUs(a.Totals)), cmp.Compare(a.Node, b.Node))
	})
	return worst[:min(len(worst), maxStageNodes)]
}

func meanTaskUs(totals *pb.TaskTotals) int64 {
	return totals.Metrics.GetRunUs() / max(totals.Succeeded, 1)
}
