package physical

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/task"
)

// cache is how a cached frame's blocks are computed. It is planned once, so that every query agrees on what each block
// holds, and its shuffles are kept for blocks that are evicted or lost.
type cache struct {
	mu      sync.Mutex
	run     *run // nil until planned
	source  pipeline
	dropped atomic.Bool
}

// NewDataset names the blocks of a frame that is to be cached.
func (e *Engine) NewDataset(name string) task.Dataset { return e.runner.NewDataset(name) }

// Uncache frees a dataset's blocks and shuffles.
func (e *Engine) Uncache(dataset task.Dataset) {
	c := e.cacheOf(dataset)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dropped.Store(true); c.run != nil {
		c.run.release()
	}
	c.run, c.source = nil, pipeline{}
	e.runner.Uncache(dataset)
}

func (e *Engine) cacheOf(dataset task.Dataset) *cache {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.caches[dataset] == nil {
		e.caches[dataset] = &cache{}
	}
	return e.caches[dataset]
}

// cacheSource returns the pipeline that fills a cache's blocks, or false if there is none and this run must not make one.
func (r *run) cacheSource(op plan.Cached) (_ pipeline, ok bool, _ error) {
	c := r.cacheOf(op.Dataset)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.run != nil || r.dry || c.dropped.Load() {
		return c.source, c.run != nil, nil
	}
	own := r.newRun(r.ctx, r.name)
	defer own.fail(nil)
	p, err := own.lowerCache(op.Body)
	if err != nil {
		own.release()
		return p, false, err
	}
	c.run, c.source = own, p
	return p, true, nil
}

// lowerCache plans what fills a cache. Every stage that reads the cache carries that plan, for blocks that are missing. If
// it carried other caches' plans in turn, a loop's stages would grow each round, and would need shuffles that were freed
// with those caches. So then the rows are written once, and the plan just reads them.
func (r *run) lowerCache(body *plan.Body) (pipeline, error) {
	const mostNested = 2
	p, err := r.lowerTo(body.Root(), body.Columns)
	if err != nil || p.caches <= mostNested && !slices.ContainsFunc(p.inputs, func(in input) bool { return in.forBlocks }) {
		return p, err
	}
	rows, err := r.store(p)
	if err != nil {
		return p, err
	}
	return rows.read(body.Columns, body.Columns), nil
}

func (r *run) cached(n *plan.Node, op plan.Cached, need []*expr.Expr) (pipeline, error) {
	source, ok, err := r.cacheSource(op)
	if err == nil && !ok {
		if r.cacheOf(op.Dataset).dropped.Load() { // since a cache above it was analysed
			return r.shared(n, op.Body, need)
		}
		source, err = r.dryCache(op.Body)
	}
	if err != nil {
		return source, err
	}
	p := source.renamed(n.Made)
	p.inputs = slices.Clone(p.inputs)
	for i := range p.inputs {
		p.inputs[i].forBlocks = true
	}
	p.blocks, p.costly, p.caches = make([][]task.Block, p.tasks), false, p.caches+1
	for i := range p.blocks {
		if p.blocks[i] = []task.Block{{Dataset: op.Dataset, Partition: int32(i)}}; source.blocks != nil {
			p.blocks[i] = append(p.blocks[i], source.blocks[i]...)
		}
		// The scheduler does without a stage's inputs only if all its blocks are there, which a dropped one never is.
		p.blocks[i] = slices.DeleteFunc(p.blocks[i], func(b task.Block) bool { return b.Dataset != op.Dataset && r.cacheOf(b.Dataset).dropped.Load() })
	}
	columns := among(n.Made, need)
	p = p.then(&operator.Cached{Child: p.op, Dataset: op.Dataset, Disk: op.Disk, Columns: p.positions(columns), Types: expr.Types(columns)}, "Cache")
	p.columns = columns
	return p, nil
}

// dryCache is lowerCache for a run that only describes the plan, and so does one thing at a time.
func (r *run) dryCache(body *plan.Body) (p pipeline, err error) {
	p, ok := r.dryCaches[body]
	if !ok {
		p, err = r.lowerCache(body)
		r.dryCaches[body] = p
	}
	return p, err
}
