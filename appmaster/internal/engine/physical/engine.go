// Package physical runs logical plans from the driver: it cuts them into stages, and adapts to what those produce.
//
// A plan is lowered from the leaves up into pipelines, each the open end of a stage. Where rows must move, a pipeline
// is closed into an exchange. With adaptive execution the exchange runs at once, so every later choice (broadcast or
// shuffle, the build side, runtime filters, merging and splitting partitions) rests on measured sizes. Without it, and
// for Explain, the same code takes estimates.
package physical

import (
	"context"
	"maps"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Engine runs one session's queries, any number at a time. It is the source.Cluster of their tables.
type Engine struct {
	runner   task.Runner
	settings settings.Values

	mu     *sync.Mutex
	caches map[task.Dataset]*cache
}

// NewEngine returns an engine whose stages run on runner.
func NewEngine(runner task.Runner) *Engine {
	return &Engine{runner: runner, settings: runner.Settings(), mu: new(sync.Mutex), caches: map[task.Dataset]*cache{}}
}

// With returns an engine that has a session's settings, and the same executors and caches.
func (e *Engine) With(values settings.Values) *Engine {
	return &Engine{e.runner, values, e.mu, e.caches}
}

// encode makes a stage's fragment.
func (e *Engine) encode(root operator.Operator) ([]byte, error) {
	if maps.Equal(e.settings, e.runner.Settings()) {
		return operator.Encode(root, nil)
	}
	return operator.Encode(root, e.settings)
}

// Settings implements source.Cluster.
func (e *Engine) Settings() settings.Values { return e.settings }

// PermitCommit implements source.Cluster.
func (e *Engine) PermitCommit(ctx context.Context) error { return e.runner.PermitCommit(ctx) }

// Parallelism implements source.Cluster.
func (e *Engine) Parallelism() int { return e.runner.Parallelism() }

// Run implements source.Cluster.
func (e *Engine) Run(ctx context.Context, name string, job source.Job, tasks int) ([][]byte, error) {
	fragment, err := e.encode(&operator.Job{Job: job})
	if err != nil {
		return nil, err
	}
	return e.gatherResults(ctx, name, &task.Stage{Name: name, Fragment: fragment, Tasks: tasks})
}

// gatherResults runs a stage whose tasks emit one chunk each.
func (e *Engine) gatherResults(ctx context.Context, name string, stage *task.Stage) ([][]byte, error) {
	results := make([][]byte, stage.Tasks)
	return results, e.runner.Run(ctx, task.Job{Name: name, Stage: stage, Streamed: true, Each: func(index int, chunk []byte) error {
		results[index] = chunk
		return nil
	}})
}
