package driver

import (
	"cmp"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/dag"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

// stage is one run of a stage, from its start to its end.
type stage struct {
	key      int64
	job      *job
	totals   *pb.TaskTotals
	attempts map[dag.AttemptID]*attempt
	// inputs is as of version. Each executor has the version that it was last sent.
	inputs  []*pb.MapOutputs
	version int
	sent    map[dag.ExecutorID]int
	noticed bool // a task has had something to tell the user
}

type attempt struct {
	dag.Attempt
	stage  *stage
	logged bool // as running
	// These are set just before the scheduler hears of the attempt's end.
	metrics *pb.TaskMetrics
	result  *result
}

func (d *Driver) stageStarted(e dag.StageStarted) {
	d.nextKey++
	d.stages[e.Stage] = &stage{
		key: d.nextKey, job: d.jobs[e.Job], totals: new(pb.TaskTotals),
		attempts: map[dag.AttemptID]*attempt{}, sent: map[dag.ExecutorID]int{},
	}
	d.log.add(d.now, &pb.Event{What: &pb.Event_StageStart{StageStart: &pb.StageStart{
		Stage: e.Stage, Attempt: int32(e.Attempt), Job: int32(e.Job), Name: shorten(e.Name),
		Tasks: int32(e.Tasks), Missing: int32(e.Missing), Parents: e.Parents,
	}}})
}

func (d *Driver) stageEnded(e dag.StageEnded) {
	st := d.stages[e.Stage]
	delete(d.stages, e.Stage)
	for _, a := range st.attempts {
		// They have been killed, and the log needn't wait for a slow one to say so.
		d.record(a, dag.Killed, "")
	}
	for id := range st.sent {
		orders := d.ordersFor(id)
		orders.Forget = append(orders.Forget, st.key)
	}
	d.log.add(d.now, &pb.Event{What: &pb.Event_StageEnd{StageEnd: &pb.StageEnd{
		Stage: e.Stage, Attempt: int32(e.Attempt), Failure: shorten(e.Failure), Totals: st.totals,
	}}})
}

func (d *Driver) launch(e dag.Launch) {
	st, spec, orders := d.stages[e.Stage], e.Of.Spec, d.ordersFor(e.Executor)
	a := &attempt{Attempt: e.Attempt, stage: st}
	d.attempts[e.ID], st.attempts[e.ID] = a, a

	if sent, known := st.sent[e.Executor]; !known || sent != e.Of.InputVersion() {
		order := &pb.StageOrder{Key: st.key, Inputs: d.inputsOf(st, e.Of)}
		if !known {
			order.Stage, order.Fragment, order.Partitions = e.Stage, spec.Fragment, int32(spec.Partitions)
			if !st.job.Streamed {
				order.MaxResultBytes = int64(settings.MaxResultSize.Get(d.config.Settings))
			}
		}
		st.sent[e.Executor] = st.version
		orders.Stages = append(orders.Stages, order)
	}

	order := &pb.TaskOrder{Id: int64(e.ID), StageKey: st.key, Index: int32(e.Index), Attempt: int32(e.Number)}
	if spec.Payloads != nil {
		order.Payload = spec.Payloads[e.Index]
	}
	for _, input := range spec.Inputs {
		r := input.RangeOf(e.Index)
		fromMap, toMap := r.Maps(input.Stage.Tasks)
		order.Ranges = append(order.Ranges, int32(r.From), int32(r.To), int32(fromMap), int32(toMap))
	}
	for block, holder := range e.Cached {
		order.Cached = append(order.Cached, d.remoteBlock(block, holder))
	}
	orders.Tasks = append(orders.Tasks, order)
}

func (d *Driver) inputsOf(st *stage, of *dag.Stage) []*pb.MapOutputs {
	if st.inputs != nil && st.version == of.InputVersion() {
		return st.inputs
	}
	st.inputs, st.version = nil, of.InputVersion()
	for _, parent := range of.Parents {
		outputs := parent.Outputs()
		table := &pb.MapOutputs{Stage: parent.ID(), Server: make([]int32, len(outputs)), Attempt: make([]int32, len(outputs))}
		table.Incomplete = !parent.Complete()
		places := map[dag.Server]int32{{}: 0}
		for i, output := range outputs {
			place, listed := places[output.Server]
			if !listed {
				table.Servers = append(table.Servers, d.outputServer(output.Server))
				place = int32(len(table.Servers))
				places[output.Server] = place
			}
			table.Server[i], table.Attempt[i] = place, output.Attempt
		}
		st.inputs = append(st.inputs, table)
	}
	return st.inputs
}

func (d *Driver) outputServer(server dag.Server) *pb.OutputServer {
	if server.Executor != 0 {
		return &pb.OutputServer{Node: server.Node, Executor: int32(server.Executor), Address: d.helloOf(server.Executor).GetShuffleAddress()}
	}
	lease := d.leases[server.Node]
	return &pb.OutputServer{Node: server.Node, Address: lease.Endpoint.ShuffleAddress, Token: lease.NodeToken}
}

func (d *Driver) remoteBlock(block task.Block, holder dag.ExecutorID) *pb.RemoteBlock {
	return &pb.RemoteBlock{
		Block:    &pb.CachedBlock{Dataset: int32(block.Dataset), Partition: block.Partition},
		Executor: int32(holder), Address: d.helloOf(holder).GetCacheAddress(),
	}
}

func (d *Driver) move(to dag.ExecutorID, order *pb.MoveOrder) {
	orders := d.ordersFor(to)
	orders.Moves = append(orders.Moves, order)
}

// taskReported passes an executor's report on to the scheduler. It takes over the result, which may be nil.
func (d *Driver) taskReported(from dag.ExecutorID, report *pb.TaskReport, r *result) {
	a := d.attempts[dag.AttemptID(report.Id)]
	if a == nil || a.Executor != from {
		r.discard()
		return
	}
	a.metrics, a.result = report.Metrics, r
	if len(report.Notice) > 0 && !a.stage.noticed {
		a.stage.noticed = true
		d.notifyOnce(string(report.Notice))
	}
	told := dag.Report{
		ID: a.ID, Executor: from, Outcome: dag.Outcome(report.Outcome), Cause: strings.ToValidUTF8(string(report.Cause), "\uFFFD"),
		Duration: time.Duration(report.Metrics.GetRunUs()) * time.Microsecond, ResultBytes: report.Metrics.GetResultBytes(), Digest: report.Digest,
	}
	told.Written = make([]dag.Written, len(report.Written)/3)
	for i := range told.Written {
		told.Written[i] = dag.Written{Partition: int(report.Written[3*i]), Bytes: report.Written[3*i+1], Rows: report.Written[3*i+2]}
	}
	for _, loss := range report.Losses {
		told.Losses = append(told.Losses, dag.Loss{
			Stage: loss.Stage, Map: int(loss.Map), Attempt: loss.Attempt,
			Server: dag.Server{Node: loss.Node, Executor: dag.ExecutorID(loss.Executor)}, Unreachable: loss.Unreachable,
		})
	}
	j := a.stage.job
	if j.arriving += r.size(); j.Streamed && j.results != nil && r != nil {
		// Before the scheduler fills the slot, the job must count this result as waiting.
		d.throttle(j)
	}
	d.scheduler.TaskEnded(told)
}

func (d *Driver) attemptEnded(e dag.AttemptEnded) {
	a := d.attempts[e.ID]
	delete(d.attempts, e.ID)
	if a.stage.attempts[a.ID] != nil {
		d.record(a, e.Outcome, e.Cause)
	}
	j := a.stage.job
	if j.arriving -= a.result.size(); e.IsResult && j.results != nil {
		d.accept(j, e.Position, cmp.Or(a.result, noResult))
	} else {
		a.result.discard()
	}
}

func (d *Driver) record(a *attempt, outcome dag.Outcome, cause string) {
	delete(a.stage.attempts, a.ID)
	if outcome == dag.Returned {
		return
	}
	ended := a.describe()
	ended.Outcome, ended.Cause, ended.Metrics = pb.TaskOutcome(outcome), shorten(cause), a.metrics
	eventlog.Count(a.stage.totals, ended)
	d.log.addDetail(d.now, &pb.Event{What: &pb.Event_TaskEnd{TaskEnd: ended}})
}

func (a *attempt) describe() *pb.TaskAttempt {
	return &pb.TaskAttempt{
		Id: int64(a.ID), Stage: a.Stage, Index: int32(a.Index), Attempt: int32(a.Number), Executor: int32(a.Executor),
		Speculative: a.Speculative, LaunchedUs: a.Launched.Microseconds(),
	}
}
