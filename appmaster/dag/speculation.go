package dag

import (
	"cmp"
	"slices"
	"time"
)

// sample is one attempt's time and input.
type sample struct {
	took time.Duration
	Input
}

// maxSamples is how many of a stage's latest successes its medians are taken over.
const maxSamples = 1024

// timings are what one run of a stage has learnt about its tasks' speed.
type timings struct {
	total, successes int
	samples          []sample
	fastest          map[*node]time.Duration
	slowest          []slowAttempt
	copies           []int // tasks that wait for a speculative copy
}

func newTimings(st *Stage) timings {
	return timings{total: st.missing, fastest: map[*node]time.Duration{}}
}

func (st *Stage) timeSuccess(a *attempt, took, notable time.Duration) {
	one := sample{took, st.inputOf(a.position)}
	if len(st.samples) < maxSamples {
		st.samples = append(st.samples, one)
	} else {
		st.samples[st.successes%maxSamples] = one
	}
	st.successes++
	if best, ok := st.fastest[a.executor.node]; !ok || took < best {
		st.fastest[a.executor.node] = took
	}
	if took > notable {
		st.noteSlow(slowAttempt{attempt: a, sample: one})
	}
}

// timeOvertaken notes an attempt that is killed because another took less.
func (st *Stage) timeOvertaken(a *attempt, ran, winnerTook time.Duration) {
	if ran > winnerTook {
		st.noteSlow(slowAttempt{attempt: a, sample: sample{ran, st.inputOf(a.position)}, overtakenIn: winnerTook})
	}
}

func (t *timings) median() sample {
	return sample{
		took: medianOf(t.samples, func(s sample) time.Duration { return s.took }),
		Input: Input{
			Bytes: medianOf(t.samples, func(s sample) int64 { return s.Bytes }),
			Rows:  medianOf(t.samples, func(s sample) int64 { return s.Rows }),
		},
	}
}

func medianOf[T cmp.Ordered](samples []sample, field func(sample) T) T {
	values := make([]T, len(samples))
	for i, s := range samples {
		values[i] = field(s)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// skewFactor is how much more input than the median makes a task skewed, so that a copy would be as slow.
const skewFactor = 1.5

func (in Input) exceeds(median Input) bool {
	return float64(in.Bytes) > skewFactor*float64(median.Bytes) || float64(in.Rows) > skewFactor*float64(median.Rows)
}

func (s *Scheduler) threshold(median time.Duration) time.Duration {
	return max(time.Duration(s.config.multiplier*float64(median)), s.config.minRuntime)
}

func (s *Scheduler) speculate() {
	switch {
	case !s.config.speculate || len(s.active) == 0:
		s.speculateAt = Never
	case s.speculateAt == Never:
		s.speculateAt = after(s.now, s.config.interval)
	case s.now >= s.speculateAt:
		s.speculateAt = after(s.now, s.config.interval)
		for _, st := range s.active {
			s.findCopies(st)
		}
	}
}

func (s *Scheduler) findCopies(st *Stage) {
	enough := st.successes >= max(int(s.config.quantile*float64(st.total)), 1)
	if !enough && (s.config.durationLimit == Never || st.total > s.config.slots) {
		return
	}
	var median sample
	if st.successes > 0 {
		median = st.median()
	}
	threshold := s.config.durationLimit
	if enough {
		threshold = s.threshold(median.took)
	}
	st.copies = st.copies[:0]
	for _, a := range inOrder(st.live) {
		if s.now-a.Launched <= threshold || st.tasks[a.position].running > 1 || st.permits[a.position] != nil {
			continue
		}
		if st.successes == 0 || !st.inputOf(a.position).exceeds(median.Input) {
			st.copies = append(st.copies, a.position)
		}
	}
}

// copyFor picks a straggler to copy on e: one from another node or, if no other node has an executor, another executor.
func (s *Scheduler) copyFor(st *Stage, e *executor) (int, bool) {
	if len(st.copies) == 0 {
		return 0, false
	}
	for _, a := range inOrder(st.live) {
		elsewhere := a.executor.node != e.node || a.executor != e && e.node.usable == s.usable
		if elsewhere && slices.Contains(st.copies, a.position) && !s.avoids(st.failures[a.position], e) {
			return a.position, true
		}
	}
	return 0, false
}
