package blobs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

const keepUnused = 7 * 24 * time.Hour

// Sweep removes the files of forgotten applications, and users' files that have gone unused for a week.
// Then, while more than Limits.Spare is left that no live application needs, it drops the heaviest user's least recently used.
// It spares files used within Limits.Grace, since one that was just uploaded or asked after is about to be named in a submission.
func (s *Store) Sweep(ctx context.Context, wanted Wanted) (failures error) {
	s.recount()
	if err := s.review(ctx, wanted); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	recent := s.recent()
	for name, e := range s.ledger.files {
		application := name.application()
		expired := application == "" && time.Since(e.used) > keepUnused || application != "" && wanted.forgotten(application)
		if expired && e.need == spare && e.used.Before(recent) {
			failures = errors.Join(failures, s.remove(name))
			_ = os.Remove(filepath.Dir(s.path(name))) // Only an empty folder goes.
		}
	}
	// A user whose files are too recent to go keeps the excess for now: others don't pay in their place.
	chosen, _ := eviction{bytes: s.ledger.droppable() - s.Limits.Spare, recent: recent}.choose(s.ledger.everyone()...)
	s.drop(slices.DeleteFunc(chosen, func(e *entry) bool { return e.used.After(recent) }))
	return failures
}

// Free drops at least so many bytes that no live application needs, if there are, for a manager whose etcd has no room to start.
func (s *Store) Free(bytes int64) {
	s.reviewIfDue()
	s.mu.Lock()
	defer s.mu.Unlock()
	chosen, _ := eviction{bytes: bytes, recent: s.recent()}.choose(s.ledger.everyone()...)
	s.drop(chosen)
}

// worthCopying keeps a standby with a small disk from dropping one file for another, round after round.
func (s *Store) worthCopying(name Name, size int64, wanted Wanted) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !wanted.has(name) || strings.HasSuffix(string(name), growingSuffix) || s.ledger.files[name] != nil {
		return false
	}
	room := s.room()
	return wanted.InUse[name] || wanted.Live[name.application()] || s.ledger.files[name.marker(dropped)] == nil && room.Free-size >= room.Reserve
}

// CatchUp fetches the wanted files that the leader has and this manager missed, as far as there is room.
// Then it seals the event logs that grew here while it led, and that nobody is sending to the leader again.
func (s *Store) CatchUp(ctx context.Context, leader pb.PeersClient, wanted Wanted) error {
	stream, err := leader.Inventory(ctx, &pb.Empty{})
	if err != nil {
		return err
	}
	superseded := map[Name]bool{}
	var missed error
	err = rpc.Each(stream.Recv, func(file *pb.PeerFile) error {
		superseded[Name(strings.TrimSuffix(file.Path, growingSuffix))] = true
		name, err := ParseName(file.Path)
		if err != nil || !s.worthCopying(name, file.Size, wanted) {
			return err
		}
		// One that is damaged there, gone by now or too large must not hold up the rest.
		err = s.pull(ctx, name, 0, false)
		if _, refused := errors.AsType[*Refusal](err); !refused && !errors.Is(err, fs.ErrNotExist) {
			missed = cmp.Or(missed, err)
		}
		return nil
	})
	for _, file := range s.inventory() {
		switch name, growing := strings.CutSuffix(string(file.name), growingSuffix); {
		case !growing || !file.name.is(historyStart) || err != nil || !wanted.has(file.name):
		case superseded[Name(name)]:
			s.Abandon(Name(name))
		default:
			if err = s.Seal(ctx, Name(name)); err != nil {
				// Only a growing file is offered again.
				err = errors.Join(err, s.Unseal(Name(name)))
			}
		}
	}
	return errors.Join(err, missed)
}
