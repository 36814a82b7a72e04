package dag_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/dag"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/test/must"
	"github.com/bobbin/bobbin/test/script"
)

// TestScripts plays testdata/*.txt: commands (see player.apply), and the effects that they have.
// An attempt is written STAGE/TASK.ATTEMPT, and any prefix of that names all the running attempts that match.
func TestScripts(t *testing.T) {
	script.Run(t, func(out *strings.Builder) func(string) {
		var sc *player
		return func(line string) {
			if verb, c := parse(line); verb == "new" {
				sc = newPlayer(out, c.options)
			} else {
				sc.apply(verb, c)
			}
			sc.decide()
		}
	})
}

func parse(line string) (verb string, c command) {
	words := strings.Fields(line)
	c.options = map[string]string{}
	for _, word := range words[1:] {
		if key, value, ok := strings.Cut(word, "="); ok {
			c.options[key] = value
		} else {
			c.args = append(c.args, word)
		}
	}
	return words[0], c
}

type command struct {
	args    []string
	options map[string]string
}

func number(text string) int { return must.Get(strconv.Atoi(cmp.Or(text, "0"))) }

func (c command) list(key string) []string {
	return strings.FieldsFunc(c.options[key], func(r rune) bool { return r == ',' })
}

type player struct {
	out     *strings.Builder
	s       *dag.Scheduler
	now     time.Duration
	stages  map[string]*task.Stage
	names   map[int32]string
	jobs    dag.JobID
	running []*running
	moves   []dag.AttemptID
}

type running struct {
	dag.Launch
	name   string
	inputs [][]dag.Output
}

func newPlayer(out *strings.Builder, options map[string]string) *player {
	values := settings.Values{}
	for key, value := range options {
		values["spark."+strings.Replace(key, "dyn.", "dynamicAllocation.", 1)] = value
	}
	if err := values.Check(); err != nil || values.Warnings() != nil {
		panic(fmt.Sprint(err, values.Warnings()))
	}
	return &player{out: out, s: dag.New(values), stages: map[string]*task.Stage{}, names: map[int32]string{}}
}

func (sc *player) say(format string, args ...any) { fmt.Fprintf(sc.out, format+"\n", args...) }

func (sc *player) apply(verb string, c command) {
	if verb == "idle" {
		for _, kept := range sc.s.Idle() {
			sc.say("%d: %s", kept.Executor, kept.Reason)
		}
	}
	for _, arg := range c.args {
		if outcome := slices.Index([]string{"ok", "fail", "fatal", "fetchfail", "killed", "denied", "return", "", "", "diskfail"}, verb); outcome >= 0 {
			for _, r := range sc.match(arg) {
				sc.s.TaskEnded(sc.report(r, dag.Outcome(outcome), c))
			}
		} else if !sc.applyToJob(verb, arg, c) {
			sc.applyToCluster(verb, arg, c)
		}
	}
}

func (sc *player) applyToJob(verb, arg string, c command) bool {
	switch verb {
	case "stage":
		sc.stages[arg] = sc.define(arg, c)
	case "submit":
		sc.s.Submit(sc.jobs, sc.stages[arg], nil, c.options["streamed"] != "")
		sc.jobs++
	case "cancel":
		sc.s.Cancel(dag.JobID(number(arg)), "cancelled")
	case "throttle":
		sc.s.Throttle(dag.JobID(number(arg)), number(c.options["limit"]))
	case "release":
		sc.s.Release(sc.stages[arg])
	case "uncache":
		sc.s.Uncache(task.Dataset(number(arg)))
	case "commit":
		sc.say("%s may commit: %v", arg, sc.s.MayCommit(sc.match(arg)[0].ID))
	case "wait":
		until := sc.now + must.Get(time.ParseDuration(arg))
		for sc.now < until {
			sc.now = min(sc.s.Deadline(), until)
			sc.s.Advance(sc.now)
			sc.decide()
		}
	default:
		return false
	}
	return true
}

func (sc *player) applyToCluster(verb, arg string, c command) {
	executor := func() dag.ExecutorID { return dag.ExecutorID(number(arg)) }
	switch verb {
	case "grant", "add":
		if id, wanted := sc.s.Granted(arg); !wanted {
			sc.say("not wanted")
		} else if verb == "add" {
			sc.s.Joined(id)
		}
	case "disconnect":
		sc.s.Disconnected(executor(), "gone")
	case "exit":
		blame := slices.Index([]string{"", "node", "tasks", "program"}, c.options["blame"])
		sc.s.Exited(executor(), dag.Blame(blame), cmp.Or(c.options["cause"], "gone"))
	case "warn":
		sc.s.Warn(executor(), "preempted")
	case "withdraw":
		sc.s.WithdrawWarning(executor())
	case "resume":
		sc.s.Resume(arg)
	case "drain":
		sc.s.Drain(arg)
	case "nodes":
		sc.s.ClusterHas(number(arg))
	case "lose":
		sc.s.NodeLost(arg)
	case "cached":
		sc.s.BlockChanged(executor(), task.Block{Dataset: 1, Partition: int32(number(c.options["partition"]))}, true)
	case "moved":
		for _, id := range sc.moves {
			sc.s.Moved(id, arg == "ok")
		}
		sc.moves = nil
	default:
		panic("no such command: " + verb)
	}
}

func (sc *player) define(name string, c command) *task.Stage {
	stage := &task.Stage{Name: name, Tasks: number(c.options["tasks"]), Partitions: number(c.options["partitions"]), Keyed: c.options["keyed"] != ""}
	for _, parent := range c.list("reads") {
		stage.Inputs = append(stage.Inputs, task.Input{Stage: sc.stages[parent], ForBlocks: c.options["cached"] != ""})
	}
	for _, bytes := range c.list("bytes") {
		stage.InputBytes = append(stage.InputBytes, int64(number(bytes)))
	}
	if c.options["cached"] != "" {
		for p := range int32(stage.Tasks) {
			stage.Blocks = append(stage.Blocks, []task.Block{{Dataset: 1, Partition: p}})
		}
	}
	return must.Get(stage, stage.Check())
}

func (sc *player) match(prefix string) []*running {
	found := slices.DeleteFunc(slices.Clone(sc.running), func(r *running) bool { return !strings.HasPrefix(r.name, prefix) })
	if len(found) == 0 {
		panic("nothing like " + prefix + " is running")
	}
	return found
}

func (sc *player) report(r *running, outcome dag.Outcome, c command) dag.Report {
	report := dag.Report{
		ID: r.ID, Executor: r.Executor, Outcome: outcome, Cause: "boom", Duration: max(sc.now-r.Launched, 10*time.Millisecond),
		ResultBytes: int64(number(c.options["result"])), Digest: uint64(2 * number(c.options["digest"])),
	}
	if took := c.options["took"]; took != "" {
		report.Duration = must.Get(time.ParseDuration(took))
	}
	for p := range r.Of.Spec.Partitions {
		written := dag.Written{Partition: p, Bytes: 100, Rows: 10}
		if c.options["heavy"] == strconv.Itoa(p) {
			written.Bytes, written.Rows = 120, 10000
		}
		if only := c.options["only"]; only == "" || only == strconv.Itoa(p) {
			report.Written = append(report.Written, written)
		}
	}
	for _, text := range c.list("maps") {
		m := number(text)
		output := r.inputs[0][m]
		report.Losses = append(report.Losses, dag.Loss{
			Stage: r.Of.Parents[0].ID(), Map: m, Attempt: output.Attempt, Server: output.Server, Unreachable: c.options["unreachable"] != "",
		})
	}
	return report
}

func (sc *player) decide() {
	var launches []string
	for _, effect := range sc.s.Decide() {
		switch e := effect.(type) {
		case dag.Launch:
			r := &running{Launch: e, name: fmt.Sprintf("%s/%d.%d", e.Of.Spec.Name, e.Index, e.Number), inputs: inputsOf(e)}
			sc.running = append(sc.running, r)
			launches = append(launches, fmt.Sprintf("%s@%d", r.name, e.Executor))
			if len(e.Cached) > 0 {
				launches = append(launches, "(reading remotely)")
			}
		case dag.AttemptEnded:
			sc.running = slices.DeleteFunc(sc.running, func(r *running) bool { return r.ID == e.ID })
		default:
			sc.describe(effect)
		}
	}
	if len(launches) > 12 {
		launches = append(launches[:4], fmt.Sprintf("and %d more", len(launches)-4))
	}
	if launches != nil {
		sc.say("%v launch %s", sc.now, strings.Join(launches, " "))
	}
}

func inputsOf(launch dag.Launch) (inputs [][]dag.Output) {
	for _, parent := range launch.Of.Parents {
		inputs = append(inputs, slices.Clone(parent.Outputs()))
	}
	return inputs
}

func (sc *player) describe(effect dag.Effect) {
	switch e := effect.(type) {
	case dag.Kill:
		sc.say("kill %s", sc.running[slices.IndexFunc(sc.running, func(r *running) bool { return r.ID == e.ID })].name)
	case dag.StageStarted:
		sc.names[e.Stage] = e.Name
		sc.say("start %s: %d of %d tasks", e.Name, e.Missing, e.Tasks)
	case dag.StageEnded:
		if e.Failure != "" {
			sc.say("stop %s", sc.names[e.Stage])
		}
	case dag.JobEnded:
		sc.say("%v job %d: %s", sc.now, e.Job, cmp.Or(e.Failure, "succeeded"))
		for _, straggler := range e.Stragglers {
			sc.say("%v", straggler)
		}
	case dag.RemoveShuffle:
		sc.say("remove %s from %v", sc.names[e.Stage], e.Nodes)
	case dag.Ask:
		sc.say("%v ask for %d%s", sc.now, e.Count, strings.TrimSuffix(fmt.Sprint(", not on ", e.Avoid), ", not on []"))
	case dag.Dismiss:
		sc.say("%v dismiss %d: %s", sc.now, e.Executor, e.Reason)
	case dag.MoveOutput:
		sc.moves = append(sc.moves, e.ID)
		sc.say("move %s/%d from %v to %d", sc.names[e.Stage], e.Map, e.Server, e.To)
	case dag.MoveBlock:
		sc.moves = append(sc.moves, e.ID)
		sc.say("move block %d from %d to %d", e.Block.Partition, e.From, e.To)
	default:
		sc.say("%s %v", strings.TrimPrefix(fmt.Sprintf("%T", e), "dag."), e)
	}
}
