package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/rm/records"
)

const restorePrefix = "restores/"

// gap is the time that a restore has lost: from the start of the saved term to the restore, in Unix milliseconds.
type gap struct{ from, to int64 }

func (g gap) entry() records.Entry {
	return records.Entry{Key: fmt.Sprint(restorePrefix, g.from, " ", g.to)}
}

func (s *Store) readGaps(ctx context.Context) ([]gap, error) {
	entries, _, err := s.list(ctx, restorePrefix)
	gaps := make([]gap, len(entries))
	for i := 0; err == nil && i < len(entries); i++ {
		_, err = fmt.Sscanf(entries[i].Key, restorePrefix+"%d %d", &gaps[i].from, &gaps[i].to)
	}
	return gaps, err
}

// MayBeLost reports whether an application that is not stored may have been lost by a restore within keepFor, rather than
// forgotten. Its logs are then all that is left of it. Call it after References.
func (s *Store) MayBeLost(application string, keepFor time.Duration) bool {
	id, err := ids.ParseApplication(application)
	return err == nil && slices.ContainsFunc(s.gaps, func(g gap) bool {
		return g.from <= id.Cluster && id.Cluster < g.to && time.Since(time.UnixMilli(g.to)) < keepFor
	})
}

// RestoredMs is when the cluster was last restored from a snapshot, or 0.
func (s *Store) RestoredMs() (last int64) {
	for _, g := range s.gaps {
		last = max(last, g.to)
	}
	return last
}
