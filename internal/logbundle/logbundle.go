// Package logbundle is the form in which managers keep one node's logs of one application. Agents write it.
//
// A bundle is a series of pieces, each a length-prefixed pb.LogPiece and then its text as an S2 block. So bundles can be
// joined, and a reader decompresses only what it sends. Pieces may come in any order, overlap, and leave gaps.
package logbundle

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

// MaxChunk is the most text that one piece holds.
const MaxChunk = 256 << 10

// buffers each hold any block.
var buffers = sync.Pool{New: func() any { return new([2 * MaxChunk]byte) }}

var errDamaged = errors.New("the stored logs are damaged")

// Append adds chunks of up to MaxChunk bytes to a bundle.
func Append(bundle []byte, chunks ...*pb.LogChunk) (_ []byte, err error) {
	buffer := buffers.Get().(*[2 * MaxChunk]byte)
	defer buffers.Put(buffer)
	for _, chunk := range chunks {
		packed := s2.Encode(buffer[:], chunk.Data)
		header := &pb.LogPiece{
			Container: chunk.Container, Label: chunk.Label, Node: chunk.Node, Stream: chunk.Stream, Master: chunk.Master,
			Offset: chunk.Offset, Size: uint32(len(chunk.Data)), PackedSize: uint32(len(packed)), Checksum: crc32.ChecksumIEEE(packed),
		}
		if bundle, err = (proto.MarshalOptions{}).MarshalAppend(protowire.AppendVarint(bundle, uint64(proto.Size(header))), header); err != nil {
			return nil, err
		}
		bundle = append(bundle, packed...)
	}
	return bundle, nil
}

// Index says where the text is in one or more bundles. The zero value is empty.
type Index struct {
	logs   []*log // in the order of their first pieces
	byName map[logName]*log
	pieces int
	// damage is reported after all that can be read has been sent.
	damage error
}

type logName struct {
	container string
	stream    pb.Stream
}

// log is one stream of one container.
type log struct {
	first  *pb.LogPiece
	pieces []piece
	// written orders logs by their last piece.
	written int
}

type piece struct {
	file io.ReaderAt
	// from and to are offsets in the log. The others are in the file: the header's, the block's and its end.
	from, to         int64
	start, text, end int64
	checksum         uint32
}

// Add indexes a bundle, which must stay open. One that stops within a piece is still being written.
func (x *Index) Add(file io.ReaderAt) {
	if x.byName == nil {
		x.byName = map[logName]*log{}
	}
	source := io.NewSectionReader(file, 0, math.MaxInt64)
	for reader := bufio.NewReader(source); ; {
		p, header, err := nextPiece(source, reader)
		if err != nil {
			if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				x.damage = fmt.Errorf("%w: %w", errDamaged, err)
			}
			return
		}
		name := logName{header.Container, header.Stream}
		l := x.byName[name]
		if l == nil {
			l = &log{first: header}
			x.logs, x.byName[name] = append(x.logs, l), l
		}
		p.file, x.pieces = file, x.pieces+1
		l.pieces, l.written = append(l.pieces, p), x.pieces
	}
}

// Check reads all of a bundle. The error for one that is empty or stops within a piece is io.ErrUnexpectedEOF.
func Check(file io.ReaderAt) error {
	source := io.NewSectionReader(file, 0, math.MaxInt64)
	for reader, empty := bufio.NewReader(source), true; ; empty = false {
		if _, err := reader.Peek(1); errors.Is(err, io.EOF) && !empty {
			return nil
		}
		p, _, err := nextPiece(source, reader)
		if p.file = file; err == nil {
			_, err = p.unpack()
		}
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
	}
}

// nextPiece reads a header, and passes over its block. reader buffers source.
func nextPiece(source *io.SectionReader, reader *bufio.Reader) (piece, *pb.LogPiece, error) {
	position := func() int64 {
		at, _ := source.Seek(0, io.SeekCurrent) // It is only a counter.
		return at - int64(reader.Buffered())
	}
	start, header := position(), new(pb.LogPiece)
	if err := (protodelim.UnmarshalOptions{MaxSize: 64 << 10}).UnmarshalFrom(reader, header); err != nil {
		return piece{}, nil, err
	}
	if header.PackedSize == 0 || header.PackedSize > 2*MaxChunk || header.Size > MaxChunk || header.Offset < 0 || header.Offset > math.MaxInt64/2 {
		return piece{}, nil, fmt.Errorf("no piece starts at byte %d", start)
	}
	p := piece{from: header.Offset, to: header.Offset + int64(header.Size), start: start, text: position(), checksum: header.Checksum}
	p.end = p.text + int64(header.PackedSize)
	// The block's last byte is read, to know that all of it is there.
	left := int(header.PackedSize)
	if left > reader.Buffered() {
		_, _ = source.Seek(p.end-1, io.SeekStart)
		reader.Reset(source)
		left = 1
	}
	_, err := reader.Discard(left)
	return p, header, err
}

// unpack returns the piece's text.
func (p piece) unpack() ([]byte, error) {
	buffer := buffers.Get().(*[2 * MaxChunk]byte)
	defer buffers.Put(buffer)
	block := buffer[:p.end-p.text]
	if _, err := p.file.ReadAt(block, p.text); err != nil {
		return nil, err
	}
	if size, err := s2.DecodedLen(block); err != nil || int64(size) != p.to-p.from || crc32.ChecksumIEEE(block) != p.checksum {
		return nil, errDamaged
	}
	return s2.Decode(nil, block)
}

func (l *log) chunk(offset int64, data []byte) *pb.LogChunk {
	h := l.first
	return &pb.LogChunk{Container: h.Container, Label: h.Label, Node: h.Node, Stream: h.Stream, Master: h.Master, Offset: offset, Data: data}
}
