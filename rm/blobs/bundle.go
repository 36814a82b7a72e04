package blobs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// A bundle is one node's logs of one application: length-delimited LogChunks, compressed with S2.
const bundleBlock = 64 << 10

// BundleWriter writes a bundle.
type BundleWriter struct{ compressed *s2.Writer }

// NewBundleWriter must be closed for the bundle to be whole.
func NewBundleWriter(file io.Writer) BundleWriter {
	return BundleWriter{s2.NewWriter(file, s2.WriterBlockSize(bundleBlock), s2.WriterConcurrency(1))}
}

// Add appends chunks.
func (w BundleWriter) Add(chunks []*pb.LogChunk) error {
	for _, chunk := range chunks {
		if _, err := protodelim.MarshalTo(w.compressed, chunk); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the bundle.
func (w BundleWriter) Close() error { return w.compressed.Close() }

// ReadBundle sends what request asks for, in batches.
func ReadBundle(file io.ReadSeeker, request *pb.LogRequest, send func(*pb.LogChunks) error) error {
	skip, err := linesToSkip(file, request)
	if err != nil {
		return err
	}
	batch, size := new(pb.LogChunks), 0
	err = scanBundle(file, request, func(chunk *pb.LogChunk) error {
		for log := logOf(chunk); skip[log] > 0 && len(chunk.Data) > 0; {
			_, rest, found := bytes.Cut(chunk.Data, []byte("\n"))
			chunk.Offset, chunk.Data = chunk.Offset+int64(len(chunk.Data)-len(rest)), rest
			if found {
				skip[log]--
			}
		}
		if len(chunk.Data) == 0 && !chunk.End {
			return nil
		}
		batch.Chunks = append(batch.Chunks, chunk)
		if size += len(chunk.Data) + len(chunk.Container); size < chunkSize {
			return nil
		}
		full := batch
		batch, size = new(pb.LogChunks), 0
		return send(full)
	})
	if err != nil || len(batch.Chunks) == 0 {
		return err
	}
	return send(batch)
}

type logName struct {
	container string
	stream    pb.Stream
}

func logOf(chunk *pb.LogChunk) logName { return logName{chunk.Container, chunk.Stream} }

// linesToSkip counts the lines of each log that come before the tail that request asks for.
func linesToSkip(file io.ReadSeeker, request *pb.LogRequest) (map[logName]int, error) {
	if request.TailLines <= 0 {
		return map[logName]int{}, nil
	}
	lines, unfinished := map[logName]int{}, map[logName]bool{}
	err := scanBundle(file, request, func(chunk *pb.LogChunk) error {
		if len(chunk.Data) > 0 {
			lines[logOf(chunk)] += bytes.Count(chunk.Data, []byte("\n"))
			unfinished[logOf(chunk)] = chunk.Data[len(chunk.Data)-1] != '\n'
		}
		return nil
	})
	for log := range lines {
		if lines[log] -= int(request.TailLines); unfinished[log] {
			lines[log]++
		}
	}
	return lines, err
}

func scanBundle(file io.ReadSeeker, request *pb.LogRequest, visit func(*pb.LogChunk) error) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	reader := bufio.NewReader(s2.NewReader(file, s2.ReaderAllocBlock(bundleBlock)))
	for {
		chunk := new(pb.LogChunk)
		if err := (protodelim.UnmarshalOptions{MaxSize: rpc.MaxMessage}).UnmarshalFrom(reader, chunk); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read stored logs: %w", err)
		}
		if request.Selects(chunk.Container, chunk.Label, chunk.Master) && (request.Stream == pb.Stream_STREAM_BOTH || request.Stream == chunk.Stream) {
			if err := visit(chunk); err != nil {
				return err
			}
		}
	}
}
