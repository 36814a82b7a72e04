package client

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"

	pb "github.com/bobbin/bobbin/proto"
)

// File is one to put in containers.
type File struct {
	// Path is a file on this machine. Without one, nodes fetch URL, which is on S3 or HDFS.
	Path, URL string
	// Name is its relative path in a container's private folder.
	Name string
	Kind pb.LocalResource_Kind
}

// Location is Path or URL.
func (f File) Location() string { return cmp.Or(f.Path, f.URL) }

// Ship uploads those of files that are on this machine, and returns all of them, in order, as a launch takes them.
// progress, if not nil, is told how much of each upload has gone.
func (c *Client) Ship(ctx context.Context, files []File, progress func(file File, sent, size int64)) ([]*pb.LocalResource, error) {
	shipped := make([]*pb.LocalResource, len(files))
	for i, file := range files {
		shipped[i] = &pb.LocalResource{Name: file.Name, Url: file.URL}
		if file.Path != "" {
			var err error
			if shipped[i], err = c.uploadFile(ctx, file, progress); err != nil {
				return nil, err
			}
		}
		shipped[i].Kind, shipped[i].SourceName = file.Kind, path.Base(file.Location())
	}
	return shipped, nil
}

func (c *Client) uploadFile(ctx context.Context, file File, progress func(file File, sent, size int64)) (*pb.LocalResource, error) {
	content, err := os.Open(file.Path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	size, err := content.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	return c.Upload(ctx, file.Name, io.NewSectionReader(content, 0, size), func(sent int64) {
		if progress != nil {
			progress(file, sent, size)
		}
	})
}
