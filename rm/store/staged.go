package store

import (
	"context"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

const stagedPrefix = "staged/"

func stagedKey(file *pb.StagedFile) string { return stagedPrefix + file.User + " " + file.Path }

// PutStaged stores the name of an upload.
func PutStaged(file *pb.StagedFile) records.Change { return records.Put(stagedKey(file), file) }

// DeleteStaged undoes PutStaged.
func DeleteStaged(file *pb.StagedFile) records.Change { return records.Remove(stagedKey(file)) }

// Staged returns all that PutStaged has stored.
func (s *Store) Staged(ctx context.Context) ([]*pb.StagedFile, error) {
	var entries []records.Entry
	err := s.persist(ctx, "load the staged files", func(ctx context.Context) (err error) {
		entries, _, err = s.list(ctx, stagedPrefix)
		return err
	})
	files := make([]*pb.StagedFile, len(entries))
	for i := 0; err == nil && i < len(entries); i++ {
		files[i] = new(pb.StagedFile)
		err = entries[i].Decode(files[i])
	}
	return files, err
}
