package sketch

import (
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Quantiles is Greenwald and Khanna's summary: some of the values, in order, each with bounds on its rank.
type Quantiles struct {
	Error   float64 // the most by which a rank is off, as a share of the count
	samples []sample
	count   float64 // of the values that samples stand for
	waiting []float64
}

// sample stands for weight values, of which it is the greatest. Its rank may be up to slack more than the weights say.
type sample struct{ value, weight, slack float64 }

// mostWaiting values are sorted in at once. The summary is thinned whenever it has mostSamples.
const mostWaiting, mostSamples = 50_000, 10_000

// Add takes one more value.
func (q *Quantiles) Add(x float64) {
	if q.waiting = append(q.waiting, x); len(q.waiting) == mostWaiting {
		if q.sortIn(); len(q.samples) >= mostSamples {
			q.thin()
		}
	}
}

// Footprint is the bytes that q takes.
func (q *Quantiles) Footprint() int64 { return int64(64 + 24*cap(q.samples) + 8*cap(q.waiting)) }

// SortFloats sorts as Spark does, with NaN last.
func SortFloats(values []float64) {
	slices.Sort(values)
	if nans := slices.IndexFunc(values, func(x float64) bool { return !math.IsNaN(x) }); nans > 0 {
		copy(values, values[nans:])
		for i := len(values) - nans; i < len(values); i++ {
			values[i] = math.NaN()
		}
	}
}

func (q *Quantiles) sortIn() {
	SortFloats(q.waiting)
	old, all := q.samples, make([]sample, 0, len(q.samples)+len(q.waiting))
	for i, x := range q.waiting {
		for len(old) > 0 && old[0].value <= x {
			all, old = append(all, old[0]), old[1:]
		}
		q.count++
		isInside := len(all) > 0 && (len(old) > 0 || i < len(q.waiting)-1) // The ranks of the two ends are exact.
		all = append(all, sample{x, 1, float64(vector.Bit(isInside)) * q.slack()})
	}
	q.samples, q.waiting = append(all, old...), q.waiting[:0]
}

func (q *Quantiles) slack() float64 { return math.Floor(2 * q.Error * q.count) }

// thin lets samples stand for their lesser neighbours too, as far as Error allows. The least stays.
func (q *Quantiles) thin() {
	if len(q.samples) < 3 {
		return
	}
	kept := len(q.samples) - 1
	for i := kept - 1; i > 0; i-- {
		if next := &q.samples[kept]; q.samples[i].weight+next.weight+next.slack < 2*q.Error*q.count {
			next.weight += q.samples[i].weight
		} else {
			kept--
			q.samples[kept] = q.samples[i]
		}
	}
	q.samples = slices.Delete(q.samples, 1, kept)
}

func (q *Quantiles) settle() {
	if len(q.waiting) > 0 {
		q.sortIn()
		q.thin()
	}
}

// Merge takes another's values too.
func (q *Quantiles) Merge(other *Quantiles) {
	q.settle()
	other.settle()
	if q.count == 0 || other.count == 0 {
		q.samples, q.count = append(q.samples, other.samples...), q.count+other.count
		return
	}
	// A sample that falls among the other's is as unsure of its rank there as those are.
	sides, slacks := [2][]sample{q.samples, other.samples}, [2]float64{other.slack(), q.slack()}
	var taken [2]int
	all := make([]sample, 0, len(sides[0])+len(sides[1]))
	for taken[0] < len(sides[0]) && taken[1] < len(sides[1]) {
		side := vector.Bit(!(sides[0][taken[0]].value < sides[1][taken[1]].value))
		next := sides[side][taken[side]]
		if taken[side]++; taken[1-side] > 0 {
			next.slack += slacks[side]
		}
		all = append(all, next)
	}
	q.samples, q.count = slices.Concat(all, sides[0][taken[0]:], sides[1][taken[1]:]), q.count+other.count
	q.thin()
}

// Append adds q to dst as numbers that Load takes. A summary of no values has none.
func (q *Quantiles) Append(dst []float64) []float64 {
	q.settle()
	for _, s := range q.samples {
		dst = append(dst, s.value, s.weight, s.slack)
	}
	return dst
}

// Load makes q what Append wrote.
func (q *Quantiles) Load(numbers []float64) {
	q.samples, q.count, q.waiting = q.samples[:0], 0, q.waiting[:0]
	for s := range slices.Chunk(numbers, 3) {
		q.samples, q.count = append(q.samples, sample{s[0], s[1], s[2]}), q.count+s[1]
	}
}

// At returns a value that about that fraction of all are at or below. There must be one.
func (q *Quantiles) At(fraction float64) float64 {
	q.settle()
	if fraction <= q.Error {
		return q.samples[0].value
	}
	var widest, rank float64
	for _, s := range q.samples {
		widest = max(widest, s.weight+s.slack)
	}
	wanted, tolerance := math.Ceil(fraction*q.count), math.Floor(widest/2)
	for _, s := range q.samples {
		if rank += s.weight; fraction < 1-q.Error && rank+s.slack-tolerance <= wanted && wanted <= rank+tolerance {
			return s.value
		}
	}
	return q.samples[len(q.samples)-1].value
}
