package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"google.golang.org/grpc"

	pb "github.com/bobbin/bobbin/proto"
)

const uploadChunk = 256 << 10

// Upload makes the file at path available to the user's containers, under its own base name.
// It sends nothing if the cluster has the same bytes from this user already. sent, if not nil, is told the progress.
func (c *Client) Upload(ctx context.Context, path string, kind pb.LocalResource_Kind, sent func(done, total int64)) (*pb.LocalResource, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(path)
	uploaded := &pb.LocalResource{Name: name, SourceName: name, Kind: kind, Blob: hex.EncodeToString(hash.Sum(nil)), Size: size}
	missing, err := pb.NewBlobsClient(c).Missing(ctx, &pb.BlobHashes{Hashes: []string{uploaded.Blob}})
	if err != nil || len(missing.Hashes) == 0 {
		return uploaded, err
	}
	err = c.do(ctx, func(conn *grpc.ClientConn) error { return put(ctx, conn, file, uploaded, sent) })
	if err != nil {
		return nil, fmt.Errorf("upload %s: %w", path, err)
	}
	return uploaded, nil
}

func put(ctx context.Context, conn *grpc.ClientConn, file io.ReaderAt, blob *pb.LocalResource, sent func(done, total int64)) error {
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
			sent(offset, blob.Size)
		}
	}
	_, err = stream.CloseAndRecv()
	return err
}
