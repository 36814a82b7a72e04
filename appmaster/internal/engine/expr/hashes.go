package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

func init() {
	text, data := vector.String, vector.Binary
	register("md5", function{bind: takes(text, data), kernel: digests(map[int64]func() hash.Hash{0: md5.New}), total: true})
	register("sha1", function{bind: takes(text, data), kernel: digests(map[int64]func() hash.Hash{0: sha1.New}), total: true})
	register("sha2", function{bind: takes(text, data, vector.Int32), total: true, kernel: digests(map[int64]func() hash.Hash{
		0: sha256.New, 224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New,
	})})
	registerTotal("crc32", takes(vector.Int64, data), computesInt(func(args []*vector.Vector, i int) int64 {
		return int64(crc32.ChecksumIEEE(args[0].BytesAt(i)))
	}))
	register("hash", function{bind: bindHash(vector.Int32), kernel: hashes(func() hasher { return murmur3{} }), total: true, seesNulls: true})
	register("xxhash64", function{bind: bindHash(vector.Int64), kernel: hashes(func() hasher { return new(xxh64) }), total: true, seesNulls: true})
}

// digests picks the hash by the second argument, or 0 if there is none, and gives null if it has no such hash.
func digests(sizes map[int64]func() hash.Hash) func(*Expr) Kernel {
	return func(*Expr) Kernel {
		var (
			sum  []byte
			size int64
		)
		h := sizes[size]()
		return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
			if len(args) > 1 && args[1].Ints[i] != size {
				if sizes[args[1].Ints[i]] == nil {
					return nil, errNull
				}
				size = args[1].Ints[i]
				h = sizes[size]()
			}
			h.Reset()
			h.Write(args[0].BytesAt(i))
			sum = h.Sum(sum[:0])
			return hex.AppendEncode(dst, sum), nil
		})
	}
}

func bindHash(result vector.Type) binder {
	return func(_ Mode, args []*Expr) (vector.Type, error) {
		for _, arg := range args {
			if arg.Type.Has(vector.KindMap) {
				return result, fmt.Errorf("%v has a map, whose entries have no order to hash them in (DATATYPE_MISMATCH.HASH_MAP_TYPE)", arg)
			} else if arg.Type.Has(vector.KindCalendar) { // whose days Spark counts in a constant, but not in a column
				return result, ast.Unsupportedf("the hash of a calendar interval")
			}
		}
		return result, nil
	}
}

// A hasher hashes the three things that Spark reduces any value to. The hash of one value is the seed of the next.
type hasher interface {
	int(x uint32, seed uint64) uint64
	long(x, seed uint64) uint64
	bytes(x []byte, seed uint64) uint64
}

const firstSeed = 42

func hashes(newHasher func() hasher) func(*Expr) Kernel {
	return func(*Expr) Kernel {
		h := newHasher()
		return func(out *vector.Vector, args []*vector.Vector) error {
			for i := range out.Ints {
				seed := uint64(firstSeed)
				for _, arg := range args {
					seed = hashValue(h, arg, i, seed)
				}
				out.Ints[i] = int64(seed)
			}
			return nil
		}
	}
}

func hashValue(h hasher, v *vector.Vector, i int, seed uint64) uint64 {
	const javaNaN, javaFloatNaN = 0x7ff8 << 48, 0x7fc0 << 16
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return seed
	case kind <= vector.KindInt32 || kind == vector.KindDate || kind == vector.KindYearMonth:
		return h.int(uint32(v.Ints[i]), seed)
	case kind == vector.KindString || kind == vector.KindBinary:
		return h.bytes(v.BytesAt(i), seed)
	case kind == vector.KindFloat && math.IsNaN(v.Floats[i]):
		return h.int(javaFloatNaN, seed)
	case kind == vector.KindFloat:
		return h.int(math.Float32bits(float32(v.Floats[i]+0)), seed)
	case kind == vector.KindDouble && math.IsNaN(v.Floats[i]):
		return h.long(javaNaN, seed)
	case kind == vector.KindDouble:
		return h.long(math.Float64bits(v.Floats[i]+0), seed)
	case kind == vector.KindDecimal && v.Type.Precision > longDigits:
		x := v.DecimalAt(i)
		digits := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(x.Hi)), x.Lo)
		for len(digits) > 1 && int8(digits[0]) == int8(digits[1])>>7 { // as few bytes as keep the sign
			digits = digits[1:]
		}
		return h.bytes(digits, seed)
	case kind == vector.KindList || kind == vector.KindStruct:
		for row := v.Spans[i].Start; row < v.Spans[i].End; row++ {
			for _, child := range v.Children() {
				seed = hashValue(h, child, int(row), seed)
			}
		}
		return seed
	}
	return h.long(uint64(v.Ints[i]), seed)
}

// murmur3 is the 32-bit MurmurHash3, extended to 64 bits by its sign. Spark's takes each of the last bytes as a word.
type murmur3 struct{}

func (murmur3) mix(h, word uint32) uint32 {
	h ^= bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593
	return bits.RotateLeft32(h, 13)*5 + 0xe6546b64
}

func (murmur3) finish(h uint32, length int) uint64 {
	h ^= uint32(length)
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return uint64(int32(h ^ h>>16))
}

func (m murmur3) int(x uint32, seed uint64) uint64 { return m.finish(m.mix(uint32(seed), x), 4) }

func (m murmur3) long(x, seed uint64) uint64 {
	return m.finish(m.mix(m.mix(uint32(seed), uint32(x)), uint32(x>>32)), 8)
}

func (m murmur3) bytes(x []byte, seed uint64) uint64 {
	h, rest := uint32(seed), x
	for ; len(rest) >= 4; rest = rest[4:] {
		h = m.mix(h, binary.LittleEndian.Uint32(rest))
	}
	for _, c := range rest {
		h = m.mix(h, uint32(int8(c)))
	}
	return m.finish(h, len(x))
}

type xxh64 struct {
	digest xxhash.Digest
	word   [8]byte
}

func (h *xxh64) int(x uint32, seed uint64) uint64 {
	return h.bytes(binary.LittleEndian.AppendUint32(h.word[:0], x), seed)
}

func (h *xxh64) long(x, seed uint64) uint64 {
	return h.bytes(binary.LittleEndian.AppendUint64(h.word[:0], x), seed)
}

func (h *xxh64) bytes(x []byte, seed uint64) uint64 {
	h.digest.ResetWithSeed(seed)
	_, _ = h.digest.Write(x)
	return h.digest.Sum64()
}
