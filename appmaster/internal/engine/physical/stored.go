package physical

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/task"
)

// stored is a pipeline's rows, written once to be read many times. They keep their partitions and their order.
type stored struct {
	shuffled
	placement
}

// store writes a closed pipeline's rows.
func (r *run) store(p pipeline) (stored, error) {
	s, err := r.gather(p)
	return stored{s, p.placement}, err
}

// read starts a pipeline on those of the rows' columns, now known as columns, that are in need.
func (s stored) read(columns, need []*expr.Expr) pipeline {
	p := s.byMaps(s.stage.Tasks)
	p.placement = s.placement
	p = p.renamed(columns)
	kept := among(columns, need)
	p.op, p.columns = &operator.Read{Columns: p.positions(kept), Types: expr.Types(kept)}, kept
	return p
}

// shared reads a body, which the first use to get here computes.
func (r *run) shared(n *plan.Node, body *plan.Body, need []*expr.Expr) (pipeline, error) {
	r.made.Lock()
	if r.made.bodies == nil {
		r.made.bodies = map[*plan.Body]func() (stored, error){}
	}
	if r.made.bodies[body] == nil {
		r.made.bodies[body] = sync.OnceValues(func() (stored, error) {
			p, err := r.lowerTo(body.Root(), body.Columns)
			if err != nil {
				return stored{}, err
			}
			return r.store(p)
		})
	}
	compute := r.made.bodies[body]
	r.made.Unlock()
	rows, err := compute()
	if err != nil {
		return pipeline{}, err
	}
	return rows.read(n.Made, need), nil
}

// Checkpoint is a query's rows, kept as shuffle output for as long as anything refers to it.
type Checkpoint struct {
	Rows int64

	stored  stored
	digests []int64 // of each partition, if one that is lost might come out otherwise the next time
}

func (*Checkpoint) String() string { return "checkpoint" }

// Checkpoint runs a query and keeps its rows.
func (e *Engine) Checkpoint(ctx context.Context, q Query) (*Checkpoint, error) {
	r := e.newRun(ctx, q.Name)
	defer r.release()
	p, err := r.lowerTo(e.optimize(q.Root, q.Columns, true), q.Columns)
	if err != nil {
		return nil, err
	}
	rows, err := r.store(p)
	if err != nil {
		return nil, err
	}
	x := rows.exchange
	if r.execute(x); x.err != nil {
		return nil, x.err
	}
	r.runner.RecordPlan(task.Plan{Job: r.name, Initial: r.describe(x.writer)})
	c := &Checkpoint{Rows: sum(x.sizes.Rows), stored: rows}
	if !x.repeatable {
		columns := plan.ColumnsFor(q.Columns...) // which may have one twice
		p = rows.read(columns, columns)
		p.op = &operator.Digest{Child: p.op}
		digests, err := r.fetch(p, "Digest", vector.Int64)
		if err != nil {
			return nil, err
		}
		c.digests = digests.Columns[0].Ints
	}
	// Only the stages stay of the plan, to compute again what a lost node had.
	c.stored.exchange = &exchange{stage: x.stage, sizes: x.sizes, repeatable: true, writer: pipeline{columns: p.columns, tasks: x.stage.Tasks}.then(nil, "Checkpoint")}
	r.made.exchanges = slices.DeleteFunc(r.made.exchanges, func(made *exchange) bool { return made == x })
	runtime.AddCleanup(c, e.runner.Release, x.stage)
	return c, nil
}

func (r *run) checkpoint(n *plan.Node, c *Checkpoint, need []*expr.Expr) pipeline {
	r.made.Lock()
	r.made.checkpoints = append(r.made.checkpoints, c)
	r.made.Unlock()
	if c.digests == nil {
		return c.stored.read(n.Made, need)
	}
	p := c.stored.read(n.Made, n.Made)
	p.op = &operator.Digest{Child: p.op, Want: c.digests}
	return p
}
