package identity

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	keyLifetime = 90 * day
	// A new key signs nothing until the nodes have had this long to receive it.
	keyNotice = time.Hour
)

// RotateKeys takes the next step in replacing the root keys, if this manager leads and one is due.
func (u *Users) RotateKeys(ctx context.Context) error {
	// No user gets a token meanwhile, and the next call sees what this one stores.
	u.changing.Lock()
	defer u.changing.Unlock()
	l, err := u.role.Leading()
	if err != nil {
		return nil //nolint:nilerr // A standby has nothing to do.
	}
	directory := u.store.Directory()
	keys := rotateKeys(directory.Keys.Keys(), time.Now(), func(key *pb.Key, replacedMs int64) bool { return keyInUse(ctx, l, directory, key, replacedMs) })
	if keys == nil {
		return nil
	}
	return u.storeAndRefresh(l, store.PutKeys(keys))
}

// keyInUse reports whether a user or a live application may hold a token that key signed before replacedMs.
func keyInUse(ctx context.Context, l *leader.Loop, directory *store.Directory, key *pb.Key, replacedMs int64) bool {
	for _, user := range directory.Users {
		if user.OldestKey <= key.Id {
			return true
		}
	}
	listing, err := leader.Ask(ctx, l, new(cluster.ListApplications))
	return err != nil || slices.ContainsFunc(listing.Applications.Items(), func(a cluster.ApplicationView) bool {
		return !a.State.Ended() && a.SubmittedMs < replacedMs
	})
}

// rotateKeys returns the next step in replacing keys, of which the last signs, or nil if none is due.
func rotateKeys(keys []*pb.Key, now time.Time, inUse func(key *pb.Key, replacedMs int64) bool) []*pb.Key {
	age := func(key *pb.Key) time.Duration { return now.Sub(time.UnixMilli(key.CreatedMs)) }
	last := len(keys) - 1
	signing := keys[last]
	switch {
	case last > 0 && keys[last-1].Id > signing.Id:
		if age(keys[last-1]) > keyNotice {
			return append(slices.Clone(keys[:last-1]), signing, keys[last-1])
		}
	case age(signing) > keyLifetime:
		next := auth.NewKey(signing.Id + 1)
		next.CreatedMs = now.UnixMilli()
		return append(slices.Clone(keys[:last]), next, signing)
	// A node that has been away for longer than this has no good certificate either.
	case last > 0 && age(keys[1]) > auth.CertificateLifetime+day && !inUse(keys[0], keys[1].CreatedMs+day.Milliseconds()):
		return keys[1:]
	}
	return nil
}
