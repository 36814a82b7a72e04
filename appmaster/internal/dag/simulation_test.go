package dag_test

import (
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/dag"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

var seeds = flag.Int("seeds", 600, "how many worlds to simulate")

// TestSimulation runs random jobs in a world where tasks fail, files, executors, services and nodes are lost, and
// messages come late or twice. Some map tasks write different rows each time. Every job must end, with each partition
// counted once and all of them made from the same version of each map task's rows; then nothing may be left.
func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(*seeds) {
		w := newWorld(seed, seen)
		w.fail = func(format string, args ...any) {
			t.Fatalf("seed %d at %v: %s", seed, w.now, fmt.Sprintf(format, args...))
		}
		w.run()
	}
	for _, what := range []string{"succeeded", "fetch-failed", "lost", "killed", "denied", "returned", "copy", "move", "redone", "not rebuilt", "job"} {
		if seen[what] == 0 {
			t.Errorf("no world had a case of %q", what)
		}
	}
	t.Log(seen)
}

// rows says which version of each map task's output went into some data.
type rows map[string]int

type file struct {
	stage, attempt int32
	mapTask        int
	node           string
}

type heldBlock struct {
	of *dag.Stage // A stage that is released and named anew starts afresh.
	task.Block
}

type simJob struct {
	stage    *task.Stage
	streamed bool
	results  map[int]rows
}

type event struct {
	at  time.Duration
	run func()
}

type world struct {
	*rand.Rand
	fail   func(string, ...any)
	seen   map[string]int
	s      *dag.Scheduler
	values settings.Values
	now    time.Duration
	calm   time.Duration // faults end here
	events []event

	asked     int
	executors map[dag.ExecutorID]string // those that are alive, and their nodes
	down      map[string]bool           // shuffle services
	draining  map[string]bool
	files     map[file]rows
	maps      []*task.Stage
	erratic   map[*task.Stage]bool
	jobs      map[dag.JobID]*simJob
	stageJobs map[int32]dag.JobID
	made      map[dag.AttemptID]rows // of each attempt that hasn't ended
	toSubmit  int
	datasets  task.Dataset
	blocks    map[heldBlock]rows
	dropped   map[task.Dataset]bool
}

var nodes = []string{"n1", "n2", "n3", "n4"}

func newWorld(seed uint64, seen map[string]int) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 1)), seen: seen, calm: 20 * time.Second,
		executors: map[dag.ExecutorID]string{}, down: map[string]bool{}, draining: map[string]bool{}, files: map[file]rows{},
		erratic: map[*task.Stage]bool{}, jobs: map[dag.JobID]*simJob{}, stageJobs: map[int32]dag.JobID{}, made: map[dag.AttemptID]rows{},
		blocks: map[heldBlock]rows{}, dropped: map[task.Dataset]bool{},
	}
	coin := func() string { return strconv.FormatBool(w.chance(2)) }
	w.values = settings.Values{
		"spark.executor.cores": strconv.Itoa(1 + w.IntN(3)), "spark.dynamicAllocation.enabled": coin(),
		"spark.dynamicAllocation.maxExecutors": "5", "spark.dynamicAllocation.executorIdleTimeout": "2s",
		"spark.shuffle.service.enabled": coin(), "spark.dynamicAllocation.shuffleTracking.enabled": coin(),
		"spark.speculation": coin(), "spark.excludeOnFailure.enabled": coin(),
		// No job may run out of tries, so that any failure is the scheduler's.
		"spark.task.maxFailures": "1000", "spark.stage.maxConsecutiveAttempts": "1000", "spark.executor.maxNumFailures": "1000",
	}
	w.s = dag.New(w.values)
	return w
}

func (w *world) chance(oneIn int) bool { return w.IntN(oneIn) == 0 }

func (w *world) unlucky(oneIn int) bool { return w.now < w.calm && w.chance(oneIn) }

func pick[T any](w *world, from []T) T { return from[w.IntN(len(from))] }

// within runs f at a random time up to limit from now.
func (w *world) within(limit time.Duration, f func()) {
	e := event{w.now + time.Duration(w.Int64N(int64(limit))), f}
	i, _ := slices.BinarySearchFunc(w.events, e.at+1, func(e event, at time.Duration) int { return int(e.at - at) })
	w.events = slices.Insert(w.events, i, e)
}

// send delivers a message late, and sometimes again.
func (w *world) send(f func()) {
	w.within(pick(w, []time.Duration{time.Millisecond, time.Millisecond, time.Second}), f)
	if w.chance(10) {
		w.within(3*time.Second, f)
	}
}

func (w *world) newStage(name string, partitions int) *task.Stage {
	stage := &task.Stage{Name: name, Tasks: pick(w, []int{0, 1, 2, 3, 5, 8, 20}), Partitions: partitions}
	for range min(len(w.maps), w.IntN(3)) {
		stage.Inputs = append(stage.Inputs, task.Input{Stage: pick(w, w.maps), Ranges: []task.Range{{To: 1}}})
	}
	if w.chance(3) {
		w.datasets++
		for p := range int32(stage.Tasks) {
			stage.Blocks = append(stage.Blocks, []task.Block{{Dataset: w.datasets, Partition: p}})
		}
		for i := range stage.Inputs {
			stage.Inputs[i].ForBlocks = w.chance(2)
		}
	}
	return stage
}

func (w *world) run() {
	for i := range 1 + w.IntN(5) {
		stage := w.newStage(fmt.Sprint("m", i), 1)
		w.maps, w.erratic[stage] = append(w.maps, stage), w.chance(4)
	}
	w.toSubmit = 1 + w.IntN(5)
	for id := range dag.JobID(w.toSubmit) {
		w.within(w.calm/2, func() { w.submit(id) })
	}
	for range w.IntN(25) {
		w.within(w.calm, w.fault)
	}
	w.decide()
	w.runUntil(func() bool { return w.toSubmit == 0 && len(w.jobs) == 0 })

	for _, stage := range w.maps {
		w.s.Release(stage)
	}
	for dataset := range w.datasets {
		w.s.Uncache(dataset + 1)
	}
	w.decide()
	w.runUntil(func() bool { return len(w.events) == 0 && w.s.Deadline() == dag.Never })
	if len(w.made) > 0 || len(w.files) > 0 || len(w.executors) != w.values.Allocation().Min {
		w.fail("left over: attempts %v, files %v, executors %v (%v)", w.made, w.files, w.executors, w.s.Idle())
	}
}

func (w *world) runUntil(done func() bool) {
	for steps := 0; !done(); steps++ {
		next := event{w.s.Deadline(), func() {}}
		if len(w.events) > 0 && w.events[0].at <= next.at {
			next, w.events = w.events[0], w.events[1:]
		}
		if next.at == dag.Never || steps > 200_000 {
			w.fail("stuck after %d steps: %+v %+v", steps, w.s.Progress(), w.s.Idle())
		}
		w.now = max(w.now, next.at)
		w.s.Advance(w.now)
		next.run()
		// Events also come in batches.
		if len(w.events) == 0 || w.events[0].at > w.now+time.Millisecond || w.chance(2) || done() {
			w.decide()
		}
	}
}

func (w *world) submit(id dag.JobID) {
	w.toSubmit--
	j := &simJob{stage: w.newStage("r", 0), streamed: w.chance(4), results: map[int]rows{}}
	if w.chance(5) {
		j.stage = pick(w, w.maps)
	}
	w.jobs[id] = j
	w.s.Submit(id, j.stage, nil, j.streamed)
	if w.chance(10) {
		w.within(3*time.Second, func() { w.s.Cancel(id, "cancelled") })
	}
}

func (w *world) kill(id dag.ExecutorID, blame dag.Blame) {
	delete(w.executors, id)
	w.send(func() { w.s.Disconnected(id, "gone") })
	w.send(func() { w.s.Exited(id, blame, "gone") })
}

func (w *world) fault() {
	node, victim := pick(w, nodes), dag.ExecutorID(0)
	if len(w.executors) > 0 {
		victim = pick(w, slices.Sorted(maps.Keys(w.executors)))
	}
	switch w.IntN(7) {
	case 0:
		w.kill(victim, pick(w, []dag.Blame{dag.Blameless, dag.BlameNode}))
	case 1:
		w.send(func() { w.s.Warn(victim, "preempted") })
		if w.chance(2) {
			w.send(func() { w.s.WithdrawWarning(victim) })
		} else {
			w.within(3*time.Second, func() { w.kill(victim, dag.Blameless) })
		}
	case 2:
		w.down[node] = !w.down[node]
	case 3:
		for _, id := range slices.Sorted(maps.Keys(w.executors)) {
			if w.executors[id] == node {
				w.kill(id, dag.Blameless)
			}
		}
		maps.DeleteFunc(w.files, func(f file, _ rows) bool { return f.node == node })
		w.send(func() { w.s.NodeLost(node) })
	case 4:
		if node != nodes[0] {
			w.draining[node] = true
			w.send(func() { w.s.Drain(node) })
		}
	case 5:
		lost := w.IntN(3)
		maps.DeleteFunc(w.files, func(f file, _ rows) bool { return f.mapTask == lost })
	case 6:
		w.s.Release(pick(w, w.maps))
	}
}

func (w *world) decide() {
	for _, effect := range w.s.Decide() {
		switch e := effect.(type) {
		case dag.Launch:
			w.launch(e)
		case dag.AttemptEnded:
			w.attemptEnded(e)
		case dag.StageStarted:
			w.stageJobs[e.Stage] = e.Job
		case dag.JobEnded:
			w.jobEnded(e)
		case dag.RemoveShuffle:
			maps.DeleteFunc(w.files, func(f file, _ rows) bool { return f.stage == e.Stage && slices.Contains(e.Nodes, f.node) })
		case dag.Ask:
			w.asked = e.Count
			w.within(300*time.Millisecond, w.grant)
		case dag.DropDataset:
			w.dropped[e.Dataset] = true
		case dag.Dismiss:
			delete(w.executors, e.Executor)
		case dag.MoveOutput:
			w.seen["move"]++
			w.send(func() { w.s.Moved(e.ID, w.copyFile(e)) })
		case dag.MoveBlock:
			w.send(func() { w.s.Moved(e.ID, w.chance(2)) })
		}
	}
	if w.s.Deadline() <= w.now {
		w.fail("the deadline %v has passed already", w.s.Deadline())
	}
}

func (w *world) grant() {
	for ; w.asked > 0; w.asked-- {
		node := pick(w, slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return w.draining[n] }))
		if id, wanted := w.s.Granted(node); wanted {
			w.executors[id] = node
			w.send(func() { w.s.Joined(id) })
		}
	}
}

func (w *world) read(stage int32, mapTask int, output dag.Output) (data rows, unreachable bool) {
	if output.Executor == 0 && w.down[output.Node] || output.Executor != 0 && w.executors[output.Executor] == "" {
		return nil, true
	}
	return w.files[file{stage, output.Attempt, mapTask, output.Node}], false
}

func (w *world) copyFile(e dag.MoveOutput) bool {
	data, _ := w.read(e.Stage, e.Map, e.Output)
	if data == nil || w.executors[e.To] == "" {
		return false
	}
	w.files[file{e.Stage, e.Attempt, e.Map, w.executors[e.To]}] = data
	return true
}

func (w *world) launch(e dag.Launch) {
	if e.Speculative {
		w.seen["copy"]++
	}
	w.made[e.ID] = rows{}
	inputs, parents := inputsOf(e), []int32{}
	for _, parent := range e.Of.Parents {
		parents = append(parents, parent.ID())
	}
	took := pick(w, []time.Duration{100 * time.Microsecond, 100 * time.Microsecond, 200 * time.Millisecond, 200 * time.Millisecond, 3 * time.Second})
	w.within(took, func() {
		if w.executors[e.Executor] == "" {
			return
		}
		report := w.work(e, parents, inputs)
		report.ID, report.Executor, report.Duration = e.ID, e.Executor, w.now-e.Launched
		w.send(func() { w.s.TaskEnded(report) })
	})
}

func (w *world) work(e dag.Launch, parents []int32, inputs [][]dag.Output) (report dag.Report) {
	if w.unlucky(12) {
		return dag.Report{Outcome: pick(w, []dag.Outcome{dag.Failed, dag.Returned})}
	}
	if e.Number == 0 && w.unlucky(100) {
		return dag.Report{Outcome: dag.DiskFailed}
	}
	made := w.made[e.ID]
	var block task.Block
	if e.Of.Spec.Blocks != nil {
		block = e.Of.Spec.Blocks[e.Index][0]
	}
	inBlock, cached := w.blocks[heldBlock{e.Of, block}]
	if cached = cached && !w.dropped[block.Dataset] && !w.unlucky(5); !cached {
		inBlock = rows{}
	}
	maps.Copy(made, inBlock)
	for i, outputs := range inputs {
		forBlocks, incomplete := e.Of.Spec.Inputs[i].ForBlocks, slices.Contains(outputs, dag.Output{})
		if forBlocks && incomplete {
			if w.seen["not rebuilt"]++; !cached {
				return dag.Report{Outcome: dag.FetchFailed}
			}
		}
		if forBlocks && cached {
			continue
		}
		for m, output := range outputs {
			data, unreachable := w.read(parents[i], m, output)
			if output.Node == "" {
				w.fail("%v was launched without the output of map %d", e.Attempt, m)
			} else if data == nil {
				report.Losses = append(report.Losses, dag.Loss{Stage: parents[i], Map: m, Attempt: output.Attempt, Server: output.Server, Unreachable: unreachable})
			}
			if maps.Copy(made, data); forBlocks {
				maps.Copy(inBlock, data)
			}
		}
	}
	if report.Losses != nil {
		report.Outcome = dag.FetchFailed
		return report
	}
	if w.chance(3) && !w.s.MayCommit(e.ID) {
		return dag.Report{Outcome: dag.Denied}
	}
	if e.Of.Spec.Blocks != nil {
		w.blocks[heldBlock{e.Of, block}] = inBlock
		w.s.BlockChanged(e.Executor, block, true)
	}
	if e.Of.Spec.Partitions > 0 {
		// A stage that was released and is then named anew is a different one, and may well have different rows.
		name := fmt.Sprintf("%s/%d %p", e.Of.Spec.Name, e.Index, e.Of)
		if made[name] = 0; w.erratic[e.Of.Spec] {
			made[name] = w.IntN(2)
		}
		digest := fnv.New64()
		_, _ = fmt.Fprint(digest, made)
		report.Digest, report.Written = digest.Sum64(), []dag.Written{{Bytes: 1, Rows: 1}}
		w.files[file{e.Stage, int32(e.Number), e.Index, w.executors[e.Executor]}] = made
	}
	return report
}

func (w *world) attemptEnded(e dag.AttemptEnded) {
	made := w.made[e.ID]
	if made == nil {
		w.fail("%v ended twice", e.Attempt)
	}
	delete(w.made, e.ID)
	w.seen[e.Outcome.String()]++
	if !e.IsResult {
		return
	}
	j := w.jobs[w.stageJobs[e.Stage]]
	if earlier := j.results[e.Position]; earlier != nil {
		if w.seen["redone"]++; j.streamed || !w.readsErratic(j.stage) {
			w.fail("partition %d was counted twice", e.Position)
		}
	}
	j.results[e.Position] = made
}

func (w *world) readsErratic(stage *task.Stage) bool {
	return slices.ContainsFunc(stage.Inputs, func(in task.Input) bool { return w.erratic[in.Stage] || w.readsErratic(in.Stage) })
}

func (w *world) jobEnded(e dag.JobEnded) {
	j := w.jobs[e.Job]
	delete(w.jobs, e.Job)
	if e.Failure == "cancelled" || j.streamed && w.readsErratic(j.stage) && strings.Contains(e.Failure, "different rows") {
		return
	}
	if e.Failure != "" || j.stage.Partitions == 0 && len(j.results) != j.stage.Tasks {
		w.fail("job %d ended with %d of %d results: %s", e.Job, len(j.results), j.stage.Tasks, e.Failure)
	}
	w.seen["job"]++
	all := rows{}
	for _, result := range j.results {
		for name, version := range result {
			if other, ok := all[name]; ok && other != version {
				w.fail("job %d mixes two versions of %s", e.Job, name)
			}
			all[name] = version
		}
	}
}
