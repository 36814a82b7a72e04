package vector

import (
	"encoding/binary"
	"math/bits"
)

// Bounds returns the least and the greatest of values, or 0 and 0 if there are none.
func Bounds(values []int64) (low, high int64) {
	if len(values) == 0 {
		return 0, 0
	}
	low, high = values[0], values[0]
	for ; len(values) >= 4; values = values[4:] { // so that few comparisons wait for the one before
		a, b, c, d := values[0], values[1], values[2], values[3]
		low, high = min(low, min(min(a, b), min(c, d))), max(high, max(max(a, b), max(c, d)))
	}
	for _, x := range values {
		low, high = min(low, x), max(high, x)
	}
	return low, high
}

// pack appends values less their minimum. Whole bytes make each value one overlapping store, and one masked load.
func (e *Encoder) pack(dst []byte, values []int64) []byte {
	low, high := Bounds(values)
	width := (bits.Len64(uint64(high-low)) + 7) / 8
	if e.Unpacked {
		width = 8
	}
	dst = append(binary.AppendVarint(dst, low), byte(width))
	if width == 0 {
		return dst
	}
	at := len(dst)
	dst = Grown(dst, width*len(values)+8)
	dst = dst[:cap(dst)]
	for _, x := range values {
		binary.LittleEndian.PutUint64(dst[at:at+8], uint64(x-low))
		at += width
	}
	return dst[:at]
}

// unpack appends to dst the n values that pack wrote at the start of data.
func unpack(dst []int64, data []byte, n int) (values []int64, rest []byte) {
	low, size := binary.Varint(data)
	width, data := int(data[size]), data[size+1:]
	dst = Grown(dst, n)[:len(dst)+n]
	values, mask := dst[len(dst)-n:], uint64(1)<<(8*width)-1
	at := 0
	for i := range values {
		if at+8 <= len(data) {
			values[i] = low + int64(binary.LittleEndian.Uint64(data[at:at+8])&mask)
		} else {
			var word [8]byte
			copy(word[:], data[at:])
			values[i] = low + int64(binary.LittleEndian.Uint64(word[:])&mask)
		}
		at += width
	}
	return dst, data[at:]
}
