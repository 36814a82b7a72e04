package physical

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/conf"
)

// exchange is a map stage.
type exchange struct {
	stage  *task.Stage
	writer pipeline
	// repeatable means that running it again, and all that it reads, gives the same rows.
	repeatable bool
	once       sync.Once
	sizes      *task.Sizes // nil unless it has run
	err        error
}

// shuffled is an exchange's rows as some part of the plan knows them. Parts that are alike share the exchange.
type shuffled struct {
	*exchange
	columns, keys []*expr.Expr
}

func sum(values []int64) (total int64) {
	for _, x := range values {
		total += x
	}
	return total
}

func (x *exchange) outcome() string {
	if x.sizes == nil {
		return ""
	}
	return fmt.Sprintf(", wrote %s, %v", plural(int(sum(x.sizes.Rows)), "row"), conf.Size(sum(x.sizes.Partitions)))
}

// weight is about the bytes that a partition takes in memory. Its size as written would understate the work in rows
// that pack well, and those of a skewed key pack best.
func (x *exchange) weight(partition int) int64 {
	return max(x.sizes.Partitions[partition], x.sizes.Rows[partition]*8*int64(max(1, len(x.writer.columns))))
}

// shuffle ends a pipeline with op, and runs it if execution is adaptive.
func (r *run) shuffle(p pipeline, op operator.Shuffle, title, detail string) (shuffled, error) {
	p = r.close(p)
	op.Child = p.op
	p = p.then(&op, title, detail)
	stage, err := r.stage(p)
	if err != nil {
		return shuffled{}, err
	}
	varies := func(in input) bool { return !in.from.repeatable }
	stage.Partitions, stage.Keyed = op.Partitions, !p.unkeyed
	x := r.reuse(&exchange{stage: stage, writer: p, repeatable: !p.unkeyed && !slices.ContainsFunc(p.inputs, varies)})
	if r.adaptive {
		r.execute(x)
	}
	return shuffled{exchange: x, columns: p.columns}, x.err
}

func (r *run) execute(x *exchange) {
	x.once.Do(func() {
		x.sizes = new(task.Sizes)
		*x.sizes, x.err = r.runner.RunMap(r.ctx, r.name, x.stage)
	})
}

// reuse returns an earlier exchange that does just what x does, or else x.
func (r *run) reuse(x *exchange) *exchange {
	r.made.Lock()
	defer r.made.Unlock()
	sameInput := func(a, b task.Input) bool { return a.Stage == b.Stage && slices.Equal(a.Ranges, b.Ranges) }
	for _, old := range r.made.exchanges {
		if a, b := old.stage, x.stage; bytes.Equal(a.Fragment, b.Fragment) && slices.EqualFunc(a.Inputs, b.Inputs, sameInput) {
			return old
		}
	}
	r.made.exchanges = append(r.made.exchanges, x)
	return x
}

// gather writes all rows to one partition, in the order of their tasks.
func (r *run) gather(p pipeline) (shuffled, error) {
	return r.shuffle(p, operator.Shuffle{Partitions: 1}, "Gather", "")
}

func (r *run) hash(p pipeline, keys []*expr.Expr, partitions int) (shuffled, error) {
	detail := fmt.Sprintf("by hash of %s into %s", expr.List(keys), plural(partitions, "partition"))
	s, err := r.shuffle(p, operator.Shuffle{Partitions: partitions, Keys: p.positions(keys)}, "Shuffle", detail)
	s.keys = keys
	return s, err
}

// grouped returns p with the rows that agree on keys in the same task; with no keys, all in one.
func (r *run) grouped(p pipeline, keys []*expr.Expr) (pipeline, error) {
	switch {
	case p.groups(keys):
		return p, nil
	case len(keys) > 0:
		s, err := r.hash(p, keys, settings.ShufflePartitions.Get(r.values))
		return s.read(), err
	}
	if p = r.close(p); p.tasks == 1 {
		p.placement = placement{single: true}
		return p, nil
	}
	s, err := r.gather(p)
	return s.whole(), err
}

func (s shuffled) reader(in input) pipeline {
	in.from = s.exchange
	return pipeline{
		op: &operator.Read{Types: expr.Types(s.columns)}, columns: s.columns, inputs: []input{in},
		steps: []step{{title: "Read", reads: []*exchange{s.exchange}}},
	}
}

// read starts an open pipeline on the partitions.
func (s shuffled) read() pipeline {
	p := s.reader(input{})
	if p.open = true; s.exchange != nil {
		p.partitions = s.stage.Partitions
	}
	for _, key := range s.keys {
		p.hashedBy = append(p.hashedBy, []expr.ID{key.ID})
	}
	return p
}

// whole starts a pipeline of one task that reads everything.
func (s shuffled) whole() pipeline {
	p := s.reader(s.everything())
	p.tasks, p.single = 1, true
	return p
}

func (x *exchange) everything() input {
	if x == nil {
		return input{}
	}
	return input{from: x, ranges: []task.Range{{To: x.stage.Partitions}}, broadcast: true}
}

// byMaps starts a pipeline of at most that many tasks, which each read all that some neighbouring map tasks wrote.
func (s shuffled) byMaps(tasks int) pipeline {
	var ranges []task.Range
	starts := evenStarts(s.stage.Tasks, tasks)
	for i, from := range starts[:len(starts)-1] {
		ranges = append(ranges, task.Range{To: s.stage.Partitions, FromMap: from, ToMap: starts[i+1]})
	}
	p := s.reader(input{ranges: ranges})
	p.tasks = len(ranges)
	return p
}

// evenStarts cuts items into at most that many runs, and returns where each starts, and then the end.
func evenStarts(items, runs int) []int {
	runs = min(runs, items)
	starts := make([]int, runs+1)
	for i := 1; i <= runs; i++ {
		starts[i] = i * items / runs
	}
	return starts
}

// readInParallel starts a pipeline that reads the rows in parallel, however they were written.
func (s shuffled) readInParallel() pipeline {
	if s.keys != nil {
		return s.read()
	}
	return s.byMaps(s.stage.Tasks)
}
