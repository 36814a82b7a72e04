package operator

import "github.com/bobbin/bobbin/appmaster/engine/vector"

// moments uses Welford's and Chan's updates, which stay accurate where sums of powers would cancel. Their terms are in
// Spark's order, so that the last digits agree.
type moments struct {
	column
	f     Func
	width int // of a group's state
}

func newMoments(f Func, state column) *moments {
	return &moments{state, f, map[Func]int{Moments: 3, HigherMoments: 5, CoMoments: 6}[f]}
}

func (m *moments) grow(groups int) {
	for at := uint32(m.width * len(m.v.Spans)); len(m.v.Spans) < groups; at += uint32(m.width) {
		m.v.Spans = append(m.v.Spans, vector.Span{Start: at, End: at + uint32(m.width)})
	}
	m.v.Elems.Floats = vector.Extended(m.v.Elems.Floats, m.width*groups)
}

func (m *moments) state(id int32) []float64 { return m.v.Elems.Floats[m.width*int(id):][:m.width] }

func (m *moments) add(ids []int32, groups int, values *vector.Vector) {
	m.grow(groups)
	for i, id := range ids {
		switch {
		case values.IsNull(i):
		case m.f == CoMoments:
			pair := values.Elems.Floats[values.Spans[i].Start:]
			addPair(m.state(id), pair[0], pair[1])
		default:
			addValue(m.state(id), values.Floats[i])
		}
	}
}

func addValue(s []float64, x float64) {
	s[0]++
	delta := x - s[1]
	step := delta / s[0]
	s[1] += step
	if s[2] += delta * (delta - step); len(s) > 3 {
		s[3] = s[3] - 3*step*s[2] + delta*(delta*delta-step*step)
		s[4] = s[4] - 4*step*s[3] - 6*(step*step)*s[2] + delta*(delta*(delta*delta)-step*(step*step))
	}
}

func addPair(s []float64, x, y float64) {
	s[0]++
	dx, dy := x-s[1], y-s[2]
	s[1] += dx / s[0]
	s[2] += dy / s[0]
	s[3] += dx * (x - s[1])
	s[4] += dy * (y - s[2])
	s[5] += dx * (y - s[2])
}

func (m *moments) combine(s, other []float64) {
	a, b := s[0], other[0]
	if b == 0 {
		return
	}
	s[0] += b
	delta := other[1] - s[1]
	step := delta / s[0]
	s[1] += step * b
	switch m.f {
	case CoMoments:
		dy := other[2] - s[2]
		stepY := dy / s[0]
		s[2] += stepY * b
		s[3] = s[3] + other[3] + delta*step*a*b
		s[4] = s[4] + other[4] + dy*stepY*a*b
		s[5] = s[5] + other[5] + delta*stepY*a*b
		return
	case HigherMoments: // which need the lower ones as they were
		s[4] = s[4] + other[4] + step*step*step*delta*a*b*(a*a-a*b+b*b) + 6*step*step*(a*a*other[2]+b*b*s[2]) + 4*step*(a*other[3]-b*s[3])
		s[3] = s[3] + other[3] + step*step*delta*a*b*(a-b) + 3*step*(a*other[2]-b*s[2])
	}
	s[2] = s[2] + other[2] + delta*step*a*b
}

func (m *moments) merge(ids []int32, groups int, results *vector.Vector) {
	m.grow(groups)
	for i, id := range ids {
		if !results.IsNull(i) {
			m.combine(m.state(id), results.Elems.Floats[results.Spans[i].Start:])
		}
	}
}

func (m *moments) result(carried []int32) (*vector.Vector, error) {
	var own [6]float64
	for _, id := range carried {
		s := m.state(id)
		copy(own[:], s)
		copy(s, m.state(id-1))
		// One row is added as if it had come next, which is how Spark runs along a window.
		switch {
		case own[0] != 1:
			m.combine(s, own[:])
		case m.f == CoMoments:
			addPair(s, own[1], own[2])
		default:
			addValue(s, own[1])
		}
	}
	return m.v, nil
}
