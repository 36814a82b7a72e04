package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/bitpack"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// group is how many values are packed together.
const group = 8

// hybrid reads levels or dictionary codes: runs that each repeat one value or pack groups of them. Unlike the
// library's decoder it steps over the runs that aren't wanted. It only goes forward.
type hybrid struct {
	data  []byte // what follows the current run; it has padding
	width uint

	start, end int    // the positions that the current run has
	packed     []byte // nil if the run repeats
	repeated   int32

	buffer []int32
}

func (h *hybrid) reset(data []byte, greatest int32) {
	*h = hybrid{data: data, width: uint(bits.Len32(uint32(greatest))), buffer: h.buffer}
	if len(data) == 0 && greatest == 0 {
		h.end = maxPageValues
	}
}

// seek moves to the run that has a position.
func (h *hybrid) seek(position int) error {
	for h.end <= position {
		header, n := binary.Uvarint(h.data)
		if n <= 0 || header >= 1<<32 {
			return damage("a page has fewer values than it should")
		}
		data, count := h.data[n:], int(header>>1)
		if header&1 == 1 && h.width > 0 {
			// Some writers leave off the end of the last group.
			size := min(count*int(h.width), len(data))
			h.packed, h.data, count = data[:size], data[size:], size*group/int(h.width)
		} else {
			size := int(h.width+7) / 8
			h.packed, h.repeated, h.data = nil, 0, data[size:]
			for i, b := range data[:size] {
				h.repeated |= int32(b) << (8 * i)
			}
			count *= 1 + (group-1)*int(header&1)
		}
		h.start, h.end = h.end, h.end+count
	}
	return nil
}

// all reports whether one run says that the first n values are x.
func (h *hybrid) all(n int, x int32) bool {
	return h.seek(0) == nil && h.packed == nil && h.repeated == x && h.end >= n
}

// values returns those at the positions from up to to, valid until the next call.
func (h *hybrid) values(from, to int) ([]int32, error) {
	// Whole groups are unpacked, so there is room for one on each side.
	h.buffer = vector.Sized(h.buffer, to-from+2*group)
	for at := from; at < to; at = h.end {
		if err := h.seek(at); err != nil {
			return nil, err
		}
		out, end := group+at-from, min(h.end, to)
		if h.packed == nil {
			run := h.buffer[out : out+end-at]
			for i := range run {
				run[i] = h.repeated
			}
			continue
		}
		first, last := (at-h.start)/group, (end-h.start+group-1)/group
		out -= (at - h.start) % group
		bitpack.Unpack(h.buffer[out:out+(last-first)*group], h.packed[first*int(h.width):], h.width)
	}
	return h.buffer[group : group+to-from], nil
}

// pick appends the picked values.
func (h *hybrid) pick(dst []int32, wanted picks) ([]int32, error) {
	const sparse = 12 // unpacking a value in a row of them costs about a twelfth of finding one alone
	from, to := wanted.span()
	if wanted.rows != nil && len(wanted.rows)*sparse < to-from {
		return h.pickFew(dst, wanted)
	}
	values, err := h.values(from, to)
	if err != nil || wanted.rows == nil {
		return append(dst, values...), err
	}
	old := len(dst)
	dst = vector.Grown(dst, len(wanted.rows))[:old+len(wanted.rows)]
	out, first := dst[old:][:len(wanted.rows)], wanted.rows[0]
	for i, row := range wanted.rows {
		out[i] = values[row-first]
	}
	return dst, nil
}

func (h *hybrid) pickFew(dst []int32, wanted picks) ([]int32, error) {
	for _, row := range wanted.rows {
		at := wanted.first + int(row)
		if at >= h.end {
			if err := h.seek(at); err != nil {
				return nil, err
			}
		}
		value := h.repeated
		if h.packed != nil {
			bit := uint(at-h.start) * h.width
			value = int32(binary.LittleEndian.Uint64(h.packed[bit/8:bit/8+8]) >> (bit % 8) & (1<<h.width - 1))
		}
		dst = append(dst, value)
	}
	return dst, nil
}

// cutPrefixed takes bytes that come after their length.
func cutPrefixed(data []byte) (value, rest []byte) {
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:]
}
