package physical

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// run is one execution of a query.
type run struct {
	*Engine
	ctx       context.Context
	fail      context.CancelCauseFunc
	name      string
	values    settings.Values
	adaptive  bool // exchanges run as soon as they are made
	dry       bool // nothing runs
	dryCaches map[*plan.Body]pipeline

	made struct {
		sync.Mutex
		exchanges   []*exchange
		keySets     []keySet
		bodies      map[*plan.Body]func() (stored, error)
		checkpoints []*Checkpoint // which must not be freed while it runs
	}
}

func (e *Engine) newRun(ctx context.Context, name string) *run {
	values := e.Settings()
	ctx, fail := context.WithCancelCause(ctx)
	return &run{Engine: e, ctx: ctx, fail: fail, name: name, values: values, adaptive: settings.Adaptive.Get(values)}
}

func (r *run) release() {
	r.fail(nil)
	for _, x := range r.made.exchanges {
		if !r.dry {
			r.runner.Release(x.stage)
		}
	}
}

// stage makes a stage of a closed pipeline.
func (r *run) stage(p pipeline) (_ *task.Stage, err error) {
	stage := &task.Stage{Name: p.name(), Tasks: p.tasks, Blocks: p.blocks, InputBytes: p.inputBytes}
	for _, in := range p.inputs {
		stage.Inputs = append(stage.Inputs, task.Input{Stage: in.from.stage, Ranges: in.ranges, ForBlocks: in.forBlocks})
	}
	stage.Fragment, err = r.encode(p.op)
	return stage, err
}

// lastStage lowers a plan to its result stage, which finish ends, and puts it in the event log.
func (r *run) lastStage(root *plan.Node, columns []*expr.Expr, finish func(pipeline) pipeline) (*task.Stage, error) {
	p, err := r.lowerTo(root, columns)
	record := task.Plan{Job: r.name}
	if err == nil {
		p = finish(p)
		record.Initial = r.describe(p)
	}
	if r.adaptive && len(r.made.exchanges) > 0 {
		// The log does without the estimated plan if that fails, as it does once the query is cancelled.
		estimated, _ := r.explain(r.ctx, root, columns, finish)
		record.Initial, record.Final = estimated, record.Initial
	}
	if r.runner.RecordPlan(record); err != nil {
		return nil, err
	}
	return r.stage(p)
}

// explain describes the stages that estimates lead to.
func (e *Engine) explain(ctx context.Context, root *plan.Node, columns []*expr.Expr, finish func(pipeline) pipeline) (string, error) {
	r := e.newRun(ctx, "")
	r.adaptive, r.dry, r.dryCaches = false, true, map[*plan.Body]pipeline{}
	defer r.release()
	p, err := r.lowerTo(root, columns)
	if err != nil {
		return "", err
	}
	return r.describe(finish(p)), nil
}

// describe prints the stages that lead to a closed pipeline, in an order in which they can run.
func (r *run) describe(last pipeline) string {
	var (
		text    strings.Builder
		printed []*exchange
		visit   func(p pipeline, outcome string, cached bool)
	)
	visit = func(p pipeline, outcome string, cached bool) {
		for _, in := range p.inputs {
			// What fills a cache is shown, but not what filled the caches that it reads, which a loop would go on adding to.
			if !slices.Contains(printed, in.from) && !(cached && in.forBlocks) {
				visit(in.from.writer, in.from.outcome(), cached || in.forBlocks)
				printed = append(printed, in.from)
			}
		}
		fmt.Fprintf(&text, "Stage %s (%s): %s%s\n", letters(len(printed)), p.name(), plural(p.tasks, "task"), outcome)
		for _, s := range p.steps {
			fmt.Fprintf(&text, "%s%s", strings.Repeat("  ", s.depth+1), strings.TrimSpace(s.title+" "+s.detail))
			for _, from := range s.reads {
				if at := slices.Index(printed, from); at >= 0 {
					fmt.Fprintf(&text, " <- stage %s", letters(at))
				}
			}
			text.WriteByte('\n')
		}
	}
	visit(last, "", false)
	return text.String()
}

// letters labels a plan's stages A to Z, AA and so on. Numbers would be taken for those that the runtime gives them.
func letters(n int) string {
	if n < 0 {
		return ""
	}
	return letters(n/26-1) + string(rune('A'+n%26))
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// each calls do for 0 to n-1, side by side if that runs stages. The first failure stops the whole run.
func (r *run) each(n int, do func(i int) error) error {
	var group errgroup.Group
	if !r.adaptive {
		group.SetLimit(1)
	}
	for i := range n {
		group.Go(func() error {
			err := do(i)
			if err != nil {
				r.fail(err)
			}
			return err
		})
	}
	if group.Wait() != nil {
		return context.Cause(r.ctx)
	}
	return nil
}
