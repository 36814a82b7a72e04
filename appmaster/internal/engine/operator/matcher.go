package operator

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// matcher joins batches of the probe side with one table.
type matcher struct {
	join    *Join
	within  scope
	table   *joinTable
	lookup  keyLookup
	test    expr.Selector
	tested  []int // the columns that test uses
	probes  int   // how many columns the probe side has
	buffers *vector.Batch
	pair    vector.Batch // all columns, of which only those needed are set

	probeRows, buildRows       []int32
	probeMatched, buildMatched []bool
}

func newMatcher(s scope, op *Join, probeTypes, buildTypes []vector.Type) *matcher {
	m := &matcher{join: op, within: s, probes: len(probeTypes), buffers: vector.NewBatch(slices.Concat(probeTypes, buildTypes))}
	m.pair.Columns = make([]*vector.Vector, len(m.buffers.Columns))
	if op.Condition != nil {
		m.test = expr.NewSelector(op.Condition)
		for _, column := range expr.Columns(op.Condition) {
			m.tested = append(m.tested, int(column.ID))
		}
	}
	return m
}

func (m *matcher) start(table *joinTable) {
	m.table = table
	if m.join.Build.Keep != KeepNone {
		m.buildMatched = vector.Extended(m.buildMatched[:0], table.rows.Len)
	}
}

// match hands on b's pairs, and returns which of its rows have one if the join needs to know.
func (m *matcher) match(b *vector.Batch, emit Emit) ([]bool, error) {
	ids := m.table.find(&m.lookup, view(b, m.join.Probe.Keys))
	if m.join.Probe.Keep != KeepNone {
		m.probeMatched = vector.Extended(m.probeMatched[:0], b.Len)
	}
	switch {
	case !m.join.Pairs && m.test == nil:
		m.markByKey(ids)
		return m.probeMatched, nil
	case m.table.starts == nil:
		return m.probeMatched, m.matchUnique(b, ids, emit)
	}
	m.probeRows, m.buildRows = m.probeRows[:0], m.buildRows[:0]
	for i, id := range ids {
		if id < 0 {
			continue
		}
		for _, row := range m.table.rowsOf(id) {
			if m.probeRows, m.buildRows = append(m.probeRows, int32(i)), append(m.buildRows, row); len(m.probeRows) == vector.BatchRows {
				if err := m.flush(b, emit); err != nil {
					return nil, err
				}
			}
		}
	}
	return m.probeMatched, m.flush(b, emit)
}

// markByKey serves semi and anti joins on keys alone, without forming pairs.
func (m *matcher) markByKey(ids []int32) {
	for i := range m.probeMatched {
		m.probeMatched[i] = ids[i] >= 0
	}
	if m.join.Build.Keep == KeepNone {
		return
	}
	for _, id := range ids {
		if id >= 0 && !m.buildMatched[m.table.rowsOf(id)[0]] {
			mark(m.buildMatched, m.table.rowsOf(id))
		}
	}
}

func mark(matched []bool, rows []int32) {
	if len(matched) > 0 {
		for _, row := range rows {
			matched[row] = true
		}
	}
}

func (m *matcher) matchUnique(b *vector.Batch, ids []int32, emit Emit) error {
	probeRows, found, n := vector.Sized(m.probeRows, b.Len), vector.Sized(m.buildRows, b.Len), 0
	for i, id := range ids {
		probeRows[n], found[n] = int32(i), id
		n += int(^uint32(id) >> 31)
	}
	m.probeRows, m.buildRows = probeRows[:n], vector.Gather(found, m.table.order, found[:n])
	return m.flush(b, emit)
}

// flush tests, marks and hands on the pairs that have been formed.
func (m *matcher) flush(b *vector.Batch, emit Emit) error {
	probeRows, buildRows := m.probeRows, m.buildRows
	m.probeRows, m.buildRows = probeRows[:0], buildRows[:0]
	if m.test != nil && len(probeRows) > 0 {
		m.gather(m.tested, b, probeRows, buildRows)
		passed, err := m.test(&m.pair)
		if err != nil {
			return err
		}
		probeRows, buildRows = vector.Gather(probeRows, probeRows, passed), vector.Gather(buildRows, buildRows, passed)
	}
	mark(m.probeMatched, probeRows)
	mark(m.buildMatched, buildRows)
	if err := m.within.ctx.Err(); err != nil || !m.join.Pairs || len(probeRows) == 0 {
		return err
	}
	m.gather(m.join.Output, b, probeRows, buildRows)
	return emit(view(&m.pair, m.join.Output))
}

// gather sets some columns of pair. A side whose rows are nil is all null.
func (m *matcher) gather(columns []int, b *vector.Batch, probeRows, buildRows []int32) {
	m.pair.Len = max(len(probeRows), len(buildRows))
	for _, column := range columns {
		out := m.buffers.Columns[column]
		switch probeSide := column < m.probes; {
		case probeSide && probeRows == nil, !probeSide && buildRows == nil:
			out.SetAllNull(m.pair.Len)
		case !probeSide:
			out.Take(m.table.rows.Columns[column-m.probes], buildRows)
		case len(probeRows) == b.Len && (m.table.starts == nil || buildRows == nil):
			out = b.Columns[column] // every row, once
		default:
			out.Take(b.Columns[column], probeRows)
		}
		m.pair.Columns[column] = out
	}
}

// kept returns the rows that a side gives on their own.
func kept(buffer []int32, matched []bool, keep Keep) []int32 {
	rows, n := vector.Sized(buffer, len(matched)), 0
	for i, has := range matched {
		rows[n] = int32(i)
		n += vector.Bit(has == (keep == KeepMatched))
	}
	return rows[:n]
}

func (m *matcher) emitProbeRows(b *vector.Batch, matched []bool, emit Emit) error {
	if m.probeRows = kept(m.probeRows, matched, m.join.Probe.Keep); len(m.probeRows) == 0 {
		return nil
	}
	m.gather(m.join.Output, b, m.probeRows, nil)
	return emit(view(&m.pair, m.join.Output))
}

// finish hands on the build side's own rows, once the probe side has ended.
func (m *matcher) finish(emit Emit) error {
	defer func() { m.table = nil }()
	for rows := range slices.Chunk(kept(nil, m.buildMatched, m.join.Build.Keep), vector.BatchRows) {
		m.gather(m.join.Output, nil, nil, rows)
		if err := emit(view(&m.pair, m.join.Output)); err != nil {
			return err
		}
	}
	return nil
}
