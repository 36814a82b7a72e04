package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/delta"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// toPlain rewrites the n values of a page in one of the rarer encodings as plain ones.
func toPlain(buffer []byte, l leaf, encoding spec.Encoding, data []byte, n int) (plain []byte, err error) {
	switch encoding {
	case spec.RLE:
		return plainBooleans(buffer, data, n)
	case spec.ByteStreamSplit:
		buffer = padded(buffer, len(data))
		for stream, count := 0, len(data)/l.width; stream < l.width; stream++ {
			for i, b := range data[stream*count:][:count] {
				buffer[i*l.width+stream] = b
			}
		}
		return buffer, nil
	case spec.DeltaBinaryPacked, spec.DeltaLengthByteArray, spec.DeltaByteArray:
		if deltaCount(data) > uint64(n) {
			return nil, damage("a page has more values than it should")
		}
		if plain, err = plainFromDelta(buffer, l, encoding, data); err != nil {
			return nil, damaged("%v", err)
		}
		return plain, nil
	default:
		return nil, damaged("the unknown encoding %d", encoding)
	}
}

func plainBooleans(buffer, data []byte, n int) ([]byte, error) {
	var runs hybrid
	data, _ = cutPrefixed(data)
	runs.reset(data, 1)
	values, err := runs.values(0, n)
	buffer = vector.Extended(buffer[:0], (n+7)/8)
	for i, value := range values {
		buffer[i/8] |= byte(value&1) << (i % 8)
	}
	return buffer, err
}

// deltaCount is the third number of a delta header, which the library allocates by without a check.
func deltaCount(data []byte) (count uint64) {
	for range 3 {
		var n int
		count, n = binary.Uvarint(data)
		data = data[n:]
	}
	return count
}

func plainFromDelta(buffer []byte, l leaf, encoding spec.Encoding, data []byte) ([]byte, error) {
	var text []byte
	var offsets []uint32
	var err error
	switch {
	case l.physical == spec.Int32:
		values, err := new(delta.BinaryPackedEncoding).DecodeInt32(unsafecast.Slice[int32](buffer), data)
		return unsafecast.Slice[byte](values), err
	case l.physical == spec.Int64:
		values, err := new(delta.BinaryPackedEncoding).DecodeInt64(unsafecast.Slice[int64](buffer), data)
		return unsafecast.Slice[byte](values), err
	case l.physical == spec.FixedLenByteArray:
		return new(delta.ByteArrayEncoding).DecodeFixedLenByteArray(buffer, data, l.width)
	case encoding == spec.DeltaByteArray:
		text, offsets, err = new(delta.ByteArrayEncoding).DecodeByteArray(nil, data, nil)
	default:
		text, offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(nil, data, nil)
	}
	buffer = buffer[:0]
	for i := 1; i < len(offsets) && err == nil; i++ {
		buffer = appendPrefixed(buffer, text[offsets[i-1]:offsets[i]])
	}
	return buffer, err
}

func appendPrefixed(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}
