package connect

import (
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/bobbin/bobbin/appmaster/internal/connect/translate"
	"github.com/bobbin/bobbin/proto/spark"
)

// AddArtifacts takes files for Python's workers, and the rows of large local relations. It keeps none until all have come.
func (s *Server) AddArtifacts(stream spark.SparkConnectService_AddArtifactsServer) error {
	var (
		c *client
		u upload
	)
	for {
		req, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if c, err = s.open(req); err != nil {
			return err
		} else if err = u.take(req); err != nil {
			return c.report(err)
		}
	}
	if u.missing != 0 {
		return errChunks
	}
	response := &spark.AddArtifactsResponse{}
	for _, a := range u.artifacts {
		if err := c.AddArtifact(a); err != nil {
			return c.report(err)
		}
		response.SessionId, response.ServerSessionId = c.id, c.serverID
		response.Artifacts = append(response.Artifacts, &spark.ArtifactSummary{Name: a.Name, Intact: true})
	}
	return stream.SendAndClose(response)
}

var errChunks = errors.New("the chunks of an artifact are damaged, or don't add up to its size")

// upload is the artifacts of one stream.
type upload struct {
	artifacts []translate.Artifact
	missing   int64 // bytes of the last
}

func (u *upload) take(req *spark.AddArtifactsRequest) error {
	if start := req.GetStart(); start != nil {
		return u.begin(start.Name, start.Bytes, start.First)
	} else if req.GetChunk() != nil {
		return u.extend(req.Chunk)
	}
	for _, a := range req.GetBatch().GetArtifacts() {
		if err := u.begin(a.Name, int64(len(a.Chunk.GetData())), a.Chunk); err != nil {
			return err
		}
	}
	return nil
}

func (u *upload) begin(name string, bytes int64, first *spark.Chunk) error {
	if u.missing != 0 {
		return errChunks
	} else if err := translate.CheckArtifact(name, bytes); err != nil {
		return err
	}
	u.artifacts, u.missing = append(u.artifacts, translate.Artifact{Name: name, Data: []byte{}}), bytes
	return u.extend(first)
}

func (u *upload) extend(chunk *spark.Chunk) error {
	data := chunk.GetData()
	if u.missing -= int64(len(data)); u.missing < 0 || len(u.artifacts) == 0 || int64(crc32.ChecksumIEEE(data)) != chunk.GetCrc() {
		return errChunks
	}
	last := &u.artifacts[len(u.artifacts)-1]
	last.Data = append(last.Data, data...)
	return nil
}

// ArtifactStatus says which parts of a local relation needn't be sent again.
func (s *Server) ArtifactStatus(_ context.Context, req *spark.ArtifactStatusRequest) (*spark.ArtifactStatusResponse, error) {
	c, err := s.open(req)
	if err != nil {
		return nil, err
	}
	response := &spark.ArtifactStatusResponse{SessionId: c.id, ServerSessionId: c.serverID, Exists: map[string]*spark.Flag{}}
	for _, name := range req.Names {
		response.Exists[name] = &spark.Flag{Value: c.HasArtifact(name)}
	}
	return response, nil
}
