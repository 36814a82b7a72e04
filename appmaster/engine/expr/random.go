package expr

import (
	"math"
	"math/bits"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// OpPartition is the number of the partition. InPartition replaces it before anything is evaluated.
const OpPartition = "spark_partition_id"

func init() {
	register(OpPartition, function{bind: takes(vector.Int32), positional: true})
	seeded := takes(vector.Double, vector.Int64, vector.Int32) // the seed and the partition
	register("rand", function{bind: seeded, positional: true, kernel: draws((*generator).uniform)})
	register("randn", function{bind: seeded, positional: true, kernel: draws((*generator).normal)})
	register("monotonically_increasing_id", function{bind: takes(vector.Int64, vector.Int32), positional: true, kernel: rowIDs})
}

// InPartition returns e as it is evaluated in one partition.
func (e *Expr) InPartition(partition int) *Expr {
	if !e.Positional() {
		return e
	}
	return e.Replace(func(part *Expr) *Expr {
		if part.Op == OpPartition {
			return Int(vector.Int32, int64(partition))
		} else if part.Body != nil {
			placed := *part
			placed.Body, placed.Args = part.Body.InPartition(partition), slices.Clone(part.Args)
			for i, arg := range part.Args {
				placed.Args[i] = arg.InPartition(partition)
			}
			return &placed
		}
		return nil
	})
}

func rowIDs(call *Expr) Kernel {
	next := call.Args[0].Value.Ints[0] << 33
	return computesInt(func([]*vector.Vector, int) int64 {
		next++
		return next - 1
	})
}

func draws(draw func(*generator) float64) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		g := newGenerator(call.Args[0].Value.Ints[0] + call.Args[1].Value.Ints[0])
		return func(out *vector.Vector, _ []*vector.Vector) error {
			for i := range out.Floats {
				out.Floats[i] = draw(g)
			}
			return nil
		}
	}
}

// generator gives the numbers that Spark does for a seed: Marsaglia's xorshift, drawn from as java.util.Random draws.
type generator struct {
	state    uint64
	spare    float64 // normal numbers come in pairs
	hasSpare bool
}

func newGenerator(seed int64) *generator {
	const scalaArraySeed = 0x3c074a61
	low := murmur3(uint64(seed), scalaArraySeed)
	return &generator{state: uint64(murmur3(uint64(seed), low))<<32 | uint64(low)}
}

// murmur3 is the 32-bit hash of x's bytes, most significant first.
func murmur3(x uint64, h uint32) uint32 {
	for _, word := range []uint32{uint32(x >> 32), uint32(x)} {
		h ^= bits.RotateLeft32(bits.ReverseBytes32(word)*0xcc9e2d51, 15) * 0x1b873593
		h = bits.RotateLeft32(h, 13)*5 + 0xe6546b64
	}
	h ^= 8
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}

func (g *generator) next(bits int) uint64 {
	g.state ^= g.state << 21
	g.state ^= g.state >> 35
	g.state ^= g.state << 4
	return g.state & (1<<bits - 1)
}

func (g *generator) uniform() float64 { return float64(g.next(26)<<27+g.next(27)) / (1 << 53) }

// normal uses the polar method.
func (g *generator) normal() float64 {
	if g.hasSpare = !g.hasSpare; !g.hasSpare {
		return g.spare
	}
	for {
		x, y := 2*g.uniform()-1, 2*g.uniform()-1
		if s := float64(x*x) + float64(y*y); s > 0 && s < 1 { // the conversions forbid a fused multiply-add
			scale := math.Sqrt(-2 * math.Log(s) / s)
			g.spare = y * scale
			return x * scale
		}
	}
}
