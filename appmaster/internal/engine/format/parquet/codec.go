package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	spec "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var (
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderLowmem(false))
	})
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
	})
)

// decompress fills dst, which is as long as the page's header says that the result is.
func decompress(codec spec.CompressionCodec, dst, src []byte) error {
	if len(dst) == 0 {
		return nil
	}
	n, err := decompressed(codec, dst, src)
	if err != nil {
		return damaged("%v: %v", codec, err)
	}
	if n != len(dst) {
		return damaged("a page has %d bytes, not %d", n, len(dst))
	}
	return nil
}

func decompressed(codec spec.CompressionCodec, dst, src []byte) (int, error) {
	switch codec {
	case spec.Snappy:
		n, err := s2.DecodedLen(src)
		if err == nil && n == len(dst) {
			_, err = s2.Decode(dst, src)
		}
		return n, err
	case spec.Zstd:
		decoder, err := zstdDecoder()
		if err == nil {
			dst, err = decoder.DecodeAll(src, dst[:0])
		}
		return len(dst), err
	case spec.Gzip:
		r, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return 0, err
		}
		return io.ReadFull(r, dst)
	case spec.Brotli:
		return io.ReadFull(brotli.NewReader(bytes.NewReader(src)), dst)
	case spec.Lz4:
		if n, ok := hadoopLZ4(dst, src); ok {
			return n, nil
		}
		return lz4.UncompressBlock(src, dst) // as older Arrow wrote under this name
	case spec.Lz4Raw:
		return lz4.UncompressBlock(src, dst)
	default:
		copy(dst, src)
		return len(src), nil
	}
}

// hadoopLZ4 reads what Spark writes as lz4: runs of blocks, each run after its plain size and each block after its own.
func hadoopLZ4(dst, src []byte) (n int, ok bool) {
	for runEnd := 0; len(src) >= 4; {
		size := int(binary.BigEndian.Uint32(src))
		if src = src[4:]; n == runEnd {
			runEnd = n + size
			continue
		}
		more, err := lz4.UncompressBlock(src[:min(size, len(src))], dst[n:])
		if err != nil || size > len(src) {
			return 0, false
		}
		n, src = n+more, src[size:]
	}
	return n, n == len(dst) && len(src) == 0
}

// codecNamed returns a compression to write with, and what it adds to a file's name.
func codecNamed(name string) (spec.CompressionCodec, string, error) {
	switch strings.ToLower(name) {
	case "", "snappy":
		return spec.Snappy, ".snappy", nil
	case "zstd":
		return spec.Zstd, ".zstd", nil
	case "gzip":
		return spec.Gzip, ".gz", nil
	case "none", "uncompressed":
		return spec.Uncompressed, "", nil
	default:
		return 0, "", fmt.Errorf("%q is not a compression for Parquet; use snappy, zstd, gzip or none", name)
	}
}

// compress returns src compressed, in buffer if that is large enough.
func compress(codec spec.CompressionCodec, buffer, src []byte) ([]byte, error) {
	switch codec {
	case spec.Snappy:
		return s2.EncodeSnappy(buffer[:cap(buffer)], src), nil
	case spec.Zstd:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(src, buffer[:0]), nil
	case spec.Gzip:
		out := bytes.NewBuffer(buffer[:0])
		w := gzip.NewWriter(out)
		_, _ = w.Write(src) // Close repeats its error
		err := w.Close()
		return out.Bytes(), err
	default:
		return append(buffer[:0], src...), nil
	}
}
