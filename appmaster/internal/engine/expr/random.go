package expr

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javamath"
)

// OpPartition is the number of the partition. InPartition replaces it before anything is evaluated.
const OpPartition = "spark_partition_id"

func init() {
	register(OpPartition, function{bind: takes(vector.Int32), positional: true})
	seeded := takes(vector.Double, vector.Int64, vector.Int32) // the seed and the partition
	register("rand", function{bind: seeded, positional: true, kernel: draws((*generator).uniform)})
	register("randn", function{bind: seeded, positional: true, kernel: draws((*generator).normal)})
	register("randstr", function{bind: takes(vector.String, vector.Int64, vector.Int32, vector.Int32), positional: true, kernel: randomText})
	register("uuid", function{bind: takes(vector.String, vector.Int64, vector.Int32), positional: true, kernel: uuids})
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
		g := newGenerator(seedOf(call))
		return func(out *vector.Vector, _ []*vector.Vector) error {
			for i := range out.Floats {
				out.Floats[i] = draw(g)
			}
			return nil
		}
	}
}

func seedOf(call *Expr) int64 { return call.Args[0].Value.Ints[0] + call.Args[1].Value.Ints[0] }

// randomText takes the length after the seed and the partition.
func randomText(call *Expr) Kernel {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	g := newGenerator(seedOf(call))
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		for n := args[2].Ints[i]; n > 0 && len(dst) <= maxBatchText; n-- {
			k := int32(g.next(32)) % int32(len(alphabet))
			dst = append(dst, alphabet[max(k, -k)])
		}
		return dst
	})
}

func uuids(call *Expr) Kernel {
	g := newTwister(seedOf(call))
	return buildsText(func(dst []byte, _ []*vector.Vector, _ int) []byte {
		var id [16]byte
		for word := range slices.Chunk(id[:], 4) {
			binary.BigEndian.PutUint32(word, g.next())
		}
		id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // the version and the variant
		for _, part := range [][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
			dst = append(hex.AppendEncode(dst, part), '-')
		}
		return hex.AppendEncode(dst, id[10:])
	})
}

// twister is the Mersenne Twister MT19937, from which Spark draws its UUIDs.
type twister struct {
	state [624]uint32
	at    int
}

func newTwister(seed int64) *twister {
	g := &twister{state: [624]uint32{19650218}}
	s, key := &g.state, [2]uint32{uint32(seed >> 32), uint32(seed)}
	spread := func(i int) uint32 { return s[i-1] ^ s[i-1]>>30 }
	for i := 1; i < len(s); i++ {
		s[i] = 1812433253*spread(i) + uint32(i)
	}
	for i, step := 1, 0; step < 2*len(s)-1; step++ {
		if step < len(s) {
			s[i] = (s[i] ^ spread(i)*1664525) + key[step%2] + uint32(step%2)
		} else {
			s[i] = (s[i] ^ spread(i)*1566083941) - uint32(i)
		}
		if i++; i == len(s) {
			s[0], i = s[i-1], 1
		}
	}
	s[0] = 1 << 31
	return g
}

func (g *twister) next() uint32 {
	s, i := &g.state, g.at
	g.at = (i + 1) % len(s)
	y := s[i]&(1<<31) | s[g.at]&(1<<31-1)
	s[i] = s[(i+397)%len(s)] ^ y>>1 ^ y&1*0x9908b0df
	y = s[i] ^ s[i]>>11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// generator gives the numbers that Spark does for a seed: Marsaglia's xorshift, drawn from as java.util.Random draws.
type generator struct {
	state    uint64
	spare    float64 // normal numbers come in pairs
	hasSpare bool
}

func newGenerator(seed int64) *generator {
	const scalaArraySeed = 0x3c074a61
	bigEndian := bits.ReverseBytes64(uint64(seed))
	low := murmur3{}.long(bigEndian, scalaArraySeed)
	return &generator{state: murmur3{}.long(bigEndian, low)<<32 | uint64(uint32(low))}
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
			scale := math.Sqrt(-2 * javamath.Log(s) / s)
			g.spare = y * scale
			return x * scale
		}
	}
}
