package rm

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	keyLifetime = 90 * day
	// A new key signs nothing until the nodes have had this long to receive it.
	keyNotice = time.Hour
)

// tidy does what only the passing of time calls for, and writes nothing when there is none of that.
func (l *leader) tidy() {
	l.forgetOldApplications()
	for _, n := range l.nodes {
		l.tidyNode(n)
	}
	// While etcd is slow or full the last step is still on its way, and a second would make another key of the same id.
	current := auth.Edition(l.directory.Keys, nil)
	if keys := rotateKeys(l.directory.Keys.Keys(), time.Now(), l.keyInUse); keys != nil && current != l.rotatedFrom {
		l.rotatedFrom = current
		l.term.Write(nil, store.PutKeys(keys))
	}
	l.tidying.set(l, min(time.Minute, l.config.ForgetNodes.Std()/2+time.Second), l.tidy)
}

func (l *leader) forgetOldApplications() {
	for _, a := range l.ended.expire(time.Now().Add(-l.config.KeepFor.Std())) {
		l.retire(a)
	}
	for l.ended.count > l.config.KeepApplications {
		l.retireEarly(l.ended.takeFromMost(byCount), "rm.keepApplications")
	}
}

// rememberEnded keeps an application that has just ended. Only this makes room in etcd, and for little more than it
// takes, so that a smaller quota forgets nothing at a stroke.
func (l *leader) rememberEnded(a *application) {
	floor := l.ended.bytes - recordOverhead
	for l.ended.add(a); l.ended.bytes > max(l.store.Quota()/endedShare, floor) && l.ended.count > 1; {
		l.retireEarly(l.ended.takeFromMost(byBytes), "their part of etcd.quota")
	}
	l.forgetOldApplications()
}

func (l *leader) retireEarly(a *application, limit string) {
	// It is usual for old applications to make way.
	if summary := a.record.Application; time.Since(time.UnixMilli(summary.FinishedMs)) < time.Hour {
		l.heavyUsers.warn(summary.User, "has most of the ended applications, which are at "+limit+", so theirs are forgotten within the hour")
	}
	l.retire(a)
}

func (l *leader) retire(a *application) {
	l.forget(a)
	l.term.Write(nil, l.usage.retire(a.record.Application)...)
}

func (l *leader) tidyNode(n *node) {
	age := func(unixMilli int64) time.Duration { return time.Since(time.UnixMilli(unixMilli)) }
	switch {
	case n.link != nil:
		if age(n.issuedMs) > renewAfter {
			n.renewCredentials()
		}
	case n.removed():
		// The record is what refuses the node's token, until the key that signed that is gone.
		if l.directory.Keys.Keys()[0].CreatedMs > n.record.RemovedMs {
			l.forgetNode(n)
		}
	case n.lost() && age(n.record.LostMs) > l.config.ForgetNodes.Std():
		l.forgetNode(n)
	}
}

// keyInUse reports whether a user or a live application may hold a token that key signed before replacedMs.
func (l *leader) keyInUse(key *pb.Key, replacedMs int64) bool {
	for _, user := range l.directory.Users {
		if user.OldestKey <= key.Id {
			return true
		}
	}
	for _, a := range l.applications {
		if !a.over() && a.record.Application.SubmittedMs < replacedMs {
			return true
		}
	}
	return false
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
