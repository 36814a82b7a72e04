package physical

import (
	"slices"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
)

const (
	// A runtime filter is used if it has at most so many keys, in so many bytes, and keeps at most that fraction.
	mostFilterKeys, mostFilterBytes, mostFilterFraction = 4 << 20, 128 << 20, 0.6
	// One that is not expected to drop rows is still tried on folders and row groups, if its side is as small as this.
	mostTrialBytes = 8 << 20
	// mostListedKeys is how many a scan is told one by one. Of more, it is told the least and the greatest.
	mostListedKeys = 4096
)

// keySet is the keys of a runtime filter: a column that one side of a join has written.
type keySet struct {
	from   *exchange
	column int
	// testsRows is false if the filter is expected to drop few rows, and is there only to skip what files it can.
	testsRows bool
	// predicates hold for every key, and lack only their column.
	predicates func() ([]source.Predicate, error)
}

// keyFractions estimates, for each key of a join, the fraction of target's rows that a runtime filter would keep. It
// has only the keys that may be filtered by.
func (j *joining) keyFractions(from, target *side) map[int]float64 {
	if target.keep == operator.KeepUnmatched || j.op.NullSafe || !settings.RuntimeFilters.Get(j.values) ||
		from.rows > mostFilterKeys || from.bytes > mostFilterBytes {
		return nil
	}
	fractions := map[int]float64{}
	for k, key := range target.keyExprs {
		if !key.CanFail() {
			fractions[k] = target.node.KeyFraction(key, from.node, from.keyExprs[k], from.rows)
		}
	}
	return fractions
}

func (j *joining) wouldFilter(from, target *side) bool {
	for _, fraction := range j.keyFractions(from, target) {
		if fraction <= mostFilterFraction {
			return true
		}
	}
	return false
}

// filterBy gives target a runtime filter for each of from's keys that is worth it.
func (j *joining) filterBy(from, target *side) {
	if from.written == nil {
		return
	}
	var filters []*expr.Expr
	fractions := j.keyFractions(from, target)
	for k, key := range target.keyExprs {
		fraction, allowed := fractions[k]
		set := keySet{from: from.written.exchange, column: expr.Position(from.p.columns, from.keys[k].ID), testsRows: fraction <= mostFilterFraction}
		if !allowed || !set.testsRows && from.bytes > mostTrialBytes {
			continue
		} else if !set.testsRows {
			fraction = 1
		}
		set.predicates = sync.OnceValues(func() ([]source.Predicate, error) { return j.describeKeys(*from.written, set.column) })
		j.made.Lock()
		filters, j.made.keySets = append(filters, plan.InKeys(key, len(j.made.keySets), fraction)), append(j.made.keySets, set)
		j.made.Unlock()
	}
	if filters != nil {
		target.node = plan.PushFilters(target.node, filters...)
		target.estimate()
	}
}

func (r *run) keySetOf(filter *expr.Expr) keySet {
	r.made.Lock()
	defer r.made.Unlock()
	return r.made.keySets[filter.ID]
}

// keyPredicates returns what a runtime filter on a table's columns lets its source skip.
func (r *run) keyPredicates(filter *expr.Expr) ([]source.Predicate, error) {
	key, set := filter.Args[0], r.keySetOf(filter)
	if key.Op == expr.OpCast && key.Type.IsInteger() && key.Args[0].Type.IsInteger() {
		key = key.Args[0] // all integers are held alike
	}
	// What a scan has skipped stays skipped, even if a lost stage is run again and gives other keys.
	if !key.IsColumn() || set.from.sizes == nil || !set.from.repeatable {
		return nil, nil
	}
	predicates, err := set.predicates()
	predicates = slices.Clone(predicates)
	for i := range predicates {
		values := *predicates[i].Values
		values.Type = key.Type
		predicates[i].Column, predicates[i].Values = int(key.ID), &values
	}
	return predicates, err
}

// describeKeys brings a column of an exchange to the driver, or if that is long, its bounds.
func (r *run) describeKeys(s shuffled, column int) ([]source.Predicate, error) {
	p, t := s.whole(), s.columns[column].Type
	p.op = &operator.Read{Columns: []int{column}, Types: []vector.Type{t}}
	if sum(s.sizes.Rows) <= mostListedKeys {
		keys, err := r.fetch(p, "Join keys", t)
		return []source.Predicate{isAmong(keys.Columns[0])}, err
	}
	p.op = &operator.Aggregate{Child: p.op, Calls: []operator.Call{{Func: operator.Min}, {Func: operator.Max}}}
	bounds, err := r.fetch(p, "Join keys", t, t)
	if err != nil || bounds.Columns[0].IsNull(0) {
		return []source.Predicate{isAmong(vector.New(t))}, err
	}
	return []source.Predicate{{Op: source.GreaterOrEqual, Values: bounds.Columns[0]}, {Op: source.LessOrEqual, Values: bounds.Columns[1]}}, nil
}
