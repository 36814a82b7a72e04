// Package sketch has the summaries behind approximate aggregates. They have Spark's parameters, and so its answers.
package sketch

import (
	_ "embed"
	"encoding/json"
	"math"
	"math/bits"
	"slices"
	"sync"
)

// Distinct is the registers of HyperLogLog++, of which there are a power of two.
type Distinct []byte

// DistinctBits is how many bits choose a register, for a relative standard deviation.
func DistinctBits(deviation float64) int {
	return int(math.Ceil(2 * math.Log(1.106/deviation) / math.Ln2))
}

// Add counts a value by its hash.
func (d Distinct) Add(hash uint64) {
	p := bits.TrailingZeros(uint(len(d)))
	register := &d[hash>>(64-p)]
	*register = max(*register, byte(bits.LeadingZeros64(hash<<p|1<<(p-1))+1))
}

// Merge counts another's values too.
func (d Distinct) Merge(other Distinct) {
	for i, rank := range other {
		d[i] = max(d[i], rank)
	}
}

// Count estimates the number of different values.
func (d Distinct) Count() int64 {
	var harmonic, empty float64
	for _, rank := range d {
		if harmonic += 1 / float64(uint64(1)<<rank); rank == 0 {
			empty++
		}
	}
	m := float64(len(d))
	alpha, small := map[int]float64{16: 0.673, 32: 0.697, 64: 0.709}[len(d)]
	if !small {
		alpha = 0.7213 / (1 + 1.079/m)
	}
	estimate, measured := alpha*m*m/harmonic, bias{}
	if p := bits.TrailingZeros(uint(len(d))) - LeastBits; p < len(biases()) {
		measured = biases()[p]
	}
	if linear := m * math.Log(m/empty); empty > 0 && (linear <= measured.Threshold || estimate <= 2.5*m) {
		estimate = linear
	} else if estimate < 5*m && measured.Estimates != nil {
		estimate -= measured.at(estimate)
	}
	return int64(math.Floor(estimate + 0.5))
}

// LeastBits is the least that DistinctBits may be.
const LeastBits = 4

// bias is what Heule, Nunkesser and Hall measured for one number of registers, in the appendix to "HyperLogLog in
// Practice" (2013), as Spark uses it.
type bias struct {
	Threshold         float64 // up to which linear counting is better
	Estimates, Biases []float64
}

//go:embed bias.json
var biasText []byte

var biases = sync.OnceValue(func() (all []bias) {
	if err := json.Unmarshal(biasText, &all); err != nil {
		panic(err)
	}
	return all
})

// at is the mean bias of the estimates nearest to one.
func (b bias) at(estimate float64) float64 {
	const neighbours = 6
	place, _ := slices.BinarySearch(b.Estimates, estimate)
	from := max(place-neighbours+1, 0)
	for from+neighbours < len(b.Estimates) && math.Abs(b.Estimates[from+neighbours]-estimate) < math.Abs(b.Estimates[from]-estimate) {
		from++
	}
	nearest, sum := b.Biases[from:min(from+neighbours, len(b.Biases))], 0.0
	for _, x := range nearest {
		sum += x
	}
	return sum / float64(len(nearest))
}
