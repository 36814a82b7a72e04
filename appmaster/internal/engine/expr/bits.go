package expr

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	for op, f := range map[string]func(x, y int64) int64{
		"&": func(x, y int64) int64 { return x & y }, "|": func(x, y int64) int64 { return x | y }, "^": func(x, y int64) int64 { return x ^ y },
	} {
		register(op, function{bind: bindBitwise, total: true, infix: true, kernel: func(*Expr) Kernel { return ofInts(f) }})
	}
	// As in Java, a distance is taken modulo the number of bits. Each function has the bits that are unused as a third argument.
	for name, f := range map[string]func(x int64, by, unused uint) int64{
		"shiftleft":          func(x int64, by, unused uint) int64 { return x << by << unused >> unused },
		"shiftright":         func(x int64, by, _ uint) int64 { return x >> by },
		"shiftrightunsigned": func(x int64, by, unused uint) int64 { return int64(uint64(x)<<unused>>by) >> unused },
	} {
		register(name, function{bind: bindShift, total: true, kernel: func(call *Expr) Kernel {
			size := uint(integerBits(call.Type.Kind))
			return ofInts(func(x, by int64) int64 { return f(x, uint(by)&(size-1), 64-size) })
		}})
	}
	// Spark counts a narrower integer as the 64 bits that it widens to.
	registerTotal("bit_count", func(Mode, []*Expr) (vector.Type, error) { return vector.Int32, nil },
		computesInt(func(args []*vector.Vector, i int) int64 { return int64(bits.OnesCount64(uint64(args[0].Ints[i]))) }))
	register("bit_get", function{bind: bindBitGet, kernel: stateless(perRow(bitGet))})
	const bitsPerBitmap = 1 << 15
	registerTotal("bitmap_bucket_number", takes(vector.Int64, vector.Int64), computesInt(func(args []*vector.Vector, i int) int64 {
		positive := int64(vector.Bit(args[0].Ints[i] > 0))
		return (args[0].Ints[i]-positive)/bitsPerBitmap + positive
	}))
	registerTotal("bitmap_bit_position", takes(vector.Int64, vector.Int64), computesInt(func(args []*vector.Vector, i int) int64 {
		return max(args[0].Ints[i]-1, -args[0].Ints[i]) & (bitsPerBitmap - 1) * int64(vector.Bit(args[0].Ints[i] != math.MinInt64))
	}))
	registerTotal("bitmap_count", takes(vector.Int64, vector.Binary), computesInt(func(args []*vector.Vector, i int) (n int64) {
		for _, c := range args[0].BytesAt(i) {
			n += int64(bits.OnesCount8(c))
		}
		return n
	}))
}

func ofInts(f func(x, y int64) int64) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i, x := range args[0].Ints {
			out.Ints[i] = f(x, args[1].Ints[i])
		}
		return nil
	}
}

func bindBitwise(m Mode, args []*Expr) (vector.Type, error) {
	common, err := m.operandsType(args)
	if common.Kind == vector.KindNull {
		common = vector.Int32
	} else if err != nil || !common.IsInteger() {
		return common, cmp.Or(err, wrongOperands(common))
	}
	return takes(common, common, common)(m, args)
}

func bindShift(m Mode, args []*Expr) (vector.Type, error) {
	if args[0].Type.Kind == vector.KindInt64 {
		return takes(vector.Int64, vector.Int64, vector.Int32)(m, args)
	}
	return takes(vector.Int32, vector.Int32, vector.Int32)(m, args)
}

func bindBitGet(m Mode, args []*Expr) (vector.Type, error) {
	return takes(vector.Int8, vector.Int32)(m, args[1:])
}

func bitGet(out *vector.Vector, args []*vector.Vector, i int) error {
	position, size := args[1].Ints[i], int64(integerBits(args[0].Type.Kind))
	if position < 0 || position >= size {
		return fmt.Errorf("the bits are 0 to %d; there is no %d (INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE)", size-1, position)
	}
	out.Ints[i] = args[0].Ints[i] >> position & 1
	return nil
}
