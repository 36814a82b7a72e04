package rpc

import (
	"errors"
	"io"
	"os"

	"google.golang.org/grpc"

	pb "github.com/bobbin/bobbin/proto"
)

const chunkSize = 256 << 10

// SendChunks passes all of content to send, a chunk at a time.
func SendChunks(content io.Reader, send func([]byte) error) error {
	buffer := make([]byte, chunkSize)
	for {
		// gRPC has encoded a message by the time that Send returns, so the buffer can be used again.
		n, err := content.Read(buffer)
		if n > 0 {
			err = send(buffer[:n])
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// SendFile sends file and closes it.
func SendFile(file *os.File, stream grpc.ServerStreamingServer[pb.BlobChunk]) error {
	defer func() { _ = file.Close() }()
	return SendChunks(file, func(data []byte) error { return stream.Send(&pb.BlobChunk{Data: data}) })
}
