package format

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/format/commit"
	"github.com/bobbin/bobbin/internal/storage"
)

const maxListings = commit.MaxListings

// listCommitted lists a folder, and the locations at or below it that its journals hide.
func listCommitted(ctx context.Context, store *storage.Store, dir string) (entries []storage.Entry, hidden []string, err error) {
	return commit.List(ctx, store, dir)
}

// state is how far the writes to a table have come.
type state struct {
	marks  string
	hidden []string
}

func stateOf(ctx context.Context, store *storage.Store, dir string) (state, error) {
	s, err := commit.StateOf(ctx, store, dir)
	return state{s.Marks, s.Hidden}, err
}
