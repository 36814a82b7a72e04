package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

// watches are by write id.
type watches map[string]*watch

// unsettled settles what it can of the journals among some entries, and returns the ids of those that must be waited for.
func (t table) unsettled(ctx context.Context, entries []storage.Entry, watching watches) (ids []string, err error) {
	journals, _, err := t.readJournals(ctx, entries)
	if err != nil {
		return nil, err
	}
	for _, j := range journals {
		// A committed write that is another user's may be beyond us to finish, and then it is its writer's to.
		if j.decided() && (t.tidy(ctx, j) == nil || j.Aborted) {
			continue
		}
		if watching[j.id] == nil {
			watching[j.id] = new(watch)
		}
		state, err := t.liveness(ctx, j, watching[j.id])
		if err == nil && state == dead {
			err = t.settle(ctx, j)
		} else if !j.fromFirstRelease() || t.renames() {
			ids = append(ids, j.id)
		}
		if err != nil {
			return nil, fmt.Errorf("settle the unfinished write %s: %w", j.entry.Location, err)
		}
	}
	return ids, nil
}

// awaitTurn returns once every other write that has been announced is settled, or is waiting for this one.
func (t table) awaitTurn(ctx context.Context, id string) error {
	ticket, watching := 0, watches{}
	return poll(ctx, func() (bool, error) {
		entries, err := t.list(ctx, t.dir, journalPrefix)
		if err != nil {
			return false, err
		}
		own := slices.IndexFunc(entries, func(entry storage.Entry) bool { return entry.Name() == journalPrefix+id })
		if own < 0 {
			return false, fs.ErrNotExist
		}
		others, err := t.unsettled(ctx, slices.Delete(entries, own, own+1), watching)
		if len(others) == 0 || err != nil {
			return true, err
		}
		first, highest := ticket > 0, 0
		for _, other := range others {
			theirs, err := t.readTicket(ctx, other)
			if err != nil {
				return false, err
			}
			first, highest = first && (theirs > ticket || theirs == ticket && other > id), max(highest, theirs)
		}
		if ticket == 0 {
			ticket = highest + 1
			err = t.store.WriteFile(ctx, t.staging(id, ticketName), fmt.Appendln(nil, ticket))
		}
		return first, err
	})
}

// readTicket returns 0 for a writer that has yet to store one, or needed none.
func (t table) readTicket(ctx context.Context, id string) (int, error) {
	data, _, err := t.store.ReadFile(ctx, t.staging(id, ticketName))
	if text, whole := strings.CutSuffix(string(data), "\n"); whole {
		return strconv.Atoi(text)
	}
	return 0, ignoreMissing(err)
}

// whileQuietAbove calls look, again if need be, at a time when no table that this one is part of is being written.
func (t table) whileQuietAbove(ctx context.Context, look func() error) error {
	watching := watches{}
	marksIfQuiet := func() (marks string, quiet bool, err error) {
		for _, parent := range t.above() {
			entries, err := parent.list(ctx, parent.dir, "_")
			if errors.Is(err, fs.ErrPermission) {
				break
			} else if err != nil {
				return "", false, err
			}
			if busy, err := parent.unsettled(ctx, entries, watching); len(busy) > 0 || err != nil {
				return "", false, err
			}
			marks += marksOf(entries)
		}
		return marks, true, nil
	}
	return poll(ctx, func() (bool, error) {
		before, quiet, err := marksIfQuiet()
		if !quiet {
			return false, err
		}
		failure := look()
		after, quiet, err := marksIfQuiet()
		if !quiet || after != before {
			return false, err
		}
		return true, failure
	})
}
