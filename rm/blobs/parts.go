package blobs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"strings"

	pb "github.com/bobbin/bobbin/proto"
)

// Parts are the open files that together hold what the managers have of a bundle. They may overlap.
type Parts struct {
	Files   []io.ReaderAt
	closers []func()
}

func (p *Parts) add(file *os.File) {
	p.Files, p.closers = append(p.Files, file), append(p.closers, func() { _ = file.Close() })
}

// Close closes them all.
func (p *Parts) Close() {
	for _, closeOne := range p.closers {
		closeOne()
	}
}

// ReadParts is Read for a node's bundle. For CopiedLogs it adds what is growing, here and on each manager that answers.
func (s *Store) ReadParts(ctx context.Context, name Name) (*Parts, error) {
	parts := new(Parts)
	// These come first, since one that goes meanwhile has become a part of the sealed file.
	if name.is(copiedStart) {
		s.addGrowing(ctx, name, parts)
	}
	file, err := s.Read(ctx, name)
	if err == nil {
		parts.add(file)
	} else if len(parts.Files) == 0 || !errors.Is(err, fs.ErrNotExist) {
		parts.Close()
		return nil, err
	}
	return parts, nil
}

func (s *Store) addGrowing(ctx context.Context, name Name, parts *Parts) {
	if file, err := os.Open(s.path(name + growingSuffix)); err == nil {
		parts.add(file)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	peers := s.peers()
	offers := make(chan offer, len(peers))
	for _, peer := range peers {
		go func() { offers <- ask(ctx, peer, &pb.PeerFile{Path: string(name + growingSuffix)}) }()
	}
	for range peers {
		if o := <-offers; o.stream != nil {
			if in, err := s.receive(name, true); err == nil {
				_ = o.copyTo(in) // A bundle that is cut short is read as far as it goes.
				parts.Files, parts.closers = append(parts.Files, in.file), append(parts.closers, in.close)
			}
		}
	}
}

// Supersede is Write and Replicate for a file that takes the place of a growing one, and so is outside its owner's quota.
func (s *Store) Supersede(ctx context.Context, name Name, fill func(io.Writer) error) error {
	if err := s.write(name, true, fill); err != nil {
		return err
	}
	return s.Replicate(ctx, name)
}

// IsGrowing reports whether there have been appends to the file on this manager.
func (s *Store) IsGrowing(name Name) bool { return s.has(name+growingSuffix, 0) }

// GrowingCopies yields the application and the node of each CopiedLogs that IsGrowing.
func (s *Store) GrowingCopies() iter.Seq2[string, string] {
	return func(yield func(application, node string) bool) {
		for _, file := range s.inventory() {
			base, growing := strings.CutSuffix(path.Base(string(file.name)), growingSuffix)
			if growing && file.name.is(copiedStart) && !yield(file.name.application(), strings.TrimPrefix(base, copiedStart)) {
				return
			}
		}
	}
}
