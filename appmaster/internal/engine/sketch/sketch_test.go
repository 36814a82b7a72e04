package sketch_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/appmaster/internal/engine/sketch"
)

func TestMergedDistinctCountsAreWithinTheirError(t *testing.T) {
	const deviation = 0.02
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{0, 10, 3000, 100_000} {
		a, b := make(sketch.Distinct, 1<<sketch.DistinctBits(deviation)), make(sketch.Distinct, 1<<sketch.DistinctBits(deviation))
		for i := range n {
			hash := random.Uint64()
			if i%3 != 0 {
				a.Add(hash)
			}
			if i%3 != 1 {
				b.Add(hash)
			}
		}
		if a.Merge(b); math.Abs(float64(a.Count())-float64(n)) > 3*deviation*float64(n) {
			t.Errorf("%d values were counted as %d", n, a.Count())
		}
	}
}

func TestQuantilesKeepTheirErrorThroughAShuffle(t *testing.T) {
	const n, rankError = 120_000, 0.01
	merged := sketch.Quantiles{Error: rankError}
	for values := range slices.Chunk(rand.New(rand.NewPCG(1, 2)).Perm(n), n/2) {
		written, read := sketch.Quantiles{Error: rankError}, sketch.Quantiles{Error: rankError}
		for _, x := range values {
			written.Add(float64(x))
		}
		read.Load(written.Append(nil))
		merged.Merge(&read)
	}
	for _, fraction := range []float64{0, 0.1, 0.5, 0.95, 1} {
		if got := merged.At(fraction); math.Abs(got-fraction*n) > rankError*n {
			t.Errorf("the value at %v is %v", fraction, got)
		}
	}
}
