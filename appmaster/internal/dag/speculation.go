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
		took: medianOf(t.samples, func(one sample) time.Duration { return one.took }),
		Input: Input{
			Bytes: medianOf(t.samples, func(one sample) int64 { return one.Bytes }),
			Rows:  medianOf(t.samples, func(one sample) int64 { return one.Rows }),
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

// speculator finds stragglers from each stage's timings: to copy them while it runs, and to explain them when it ends.
type speculator struct {
	round     *round
	graph     *stageGraph
	executors *executorTable
	exclusion *exclusion

	// nextAt is when it next looks. It is Never while speculation is off or no stage runs.
	nextAt time.Duration
}

func (sp *speculator) threshold(median time.Duration) time.Duration {
	return max(time.Duration(sp.round.config.multiplier*float64(median)), sp.round.config.minRuntime)
}

func (sp *speculator) speculate() {
	switch {
	case !sp.round.config.speculate || len(sp.graph.active) == 0:
		sp.nextAt = Never
	case sp.nextAt == Never:
		sp.nextAt = after(sp.round.now, sp.round.config.interval)
	case sp.round.now >= sp.nextAt:
		sp.nextAt = after(sp.round.now, sp.round.config.interval)
		for _, st := range sp.graph.active {
			sp.findCopies(st)
		}
	}
}

func (sp *speculator) findCopies(st *Stage) {
	enough := st.successes >= max(int(sp.round.config.quantile*float64(st.total)), 1)
	if !enough && (sp.round.config.durationLimit == Never || st.total > sp.round.config.slots) {
		return
	}
	var median sample
	if st.successes > 0 {
		median = st.median()
	}
	threshold := sp.round.config.durationLimit
	if enough {
		threshold = sp.threshold(median.took)
	}
	st.copies = st.copies[:0]
	for _, a := range inOrder(st.live) {
		if sp.round.now-a.Launched <= threshold || st.tasks[a.position].running > 1 || st.permits[a.position] != nil {
			continue
		}
		if st.successes == 0 || !st.inputOf(a.position).exceeds(median.Input) {
			st.copies = append(st.copies, a.position)
		}
	}
}

// copyFor picks a straggler to copy on e: one from another node or, if no other node has an executor, another executor.
func (sp *speculator) copyFor(st *Stage, e *executor) (int, bool) {
	if len(st.copies) == 0 {
		return 0, false
	}
	for _, a := range inOrder(st.live) {
		elsewhere := a.executor.node != e.node || a.executor != e && e.node.usable == sp.executors.usable
		if elsewhere && slices.Contains(st.copies, a.position) && !sp.exclusion.avoids(st.failures[a.position], e) {
			return a.position, true
		}
	}
	return 0, false
}
