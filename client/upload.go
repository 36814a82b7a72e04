package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"

	pb "github.com/bobbin/bobbin/proto"
)

const uploadChunk = 256 << 10

// Content is what is uploaded, such as an io.SectionReader of a file, or a bytes.Reader.
type Content interface {
	io.ReaderAt
	Size() int64
}

// Upload returns content as a file that the user's containers can be given. It sends nothing if the cluster has
// the same bytes from this user already. sent, if not nil, is told how many bytes have gone.
func (c *Client) Upload(ctx context.Context, name string, content Content, sent func(int64)) (*pb.LocalResource, error) {
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, io.NewSectionReader(content, 0, content.Size()), make([]byte, uploadChunk))
	if err != nil {
		return nil, err
	}
	uploaded := &pb.LocalResource{Name: name, SourceName: name, Blob: hex.EncodeToString(hash.Sum(nil)), Size: size}
	missing, err := pb.NewBlobsClient(c).Missing(ctx, &pb.BlobHashes{Hashes: []string{uploaded.Blob}})
	if err != nil || len(missing.Hashes) == 0 {
		return uploaded, err
	}
	err = c.do(ctx, func(conn *grpc.ClientConn) error { return put(ctx, conn, content, uploaded, sent) })
	if err != nil {
		return nil, fmt.Errorf("upload %s: %w", name, err)
	}
	return uploaded, nil
}

func put(ctx context.Context, conn *grpc.ClientConn, file io.ReaderAt, blob *pb.LocalResource, sent func(int64)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewBlobsClient(conn).Put(ctx)
	if err != nil {
		return err
	}
	buffer := make([]byte, uploadChunk)
	for offset, hash := int64(0), blob.Blob; offset < blob.Size || hash != ""; hash = "" {
		data := buffer[:min(uploadChunk, blob.Size-offset)]
		if n, err := file.ReadAt(data, offset); n < len(data) {
			return errors.Join(errors.New("the file changed while it was being sent"), err)
		}
		if stream.Send(&pb.BlobChunk{Hash: hash, Data: data}) != nil {
			break // The answer says why.
		}
		if offset += int64(len(data)); sent != nil {
			sent(offset)
		}
	}
	_, err = stream.CloseAndRecv()
	return err
}
