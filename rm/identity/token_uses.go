package identity

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	// A token's issue and uses are noted to one part in tokenUseSteps of rm.hadoopTokenIdle. So one in constant use
	// costs a write every few days, and most cost none.
	tokenUseSteps = 30
	// maxTokenUses bounds one user's records. Past it, the token that was used longest ago loses its record.
	maxTokenUses = 1000
)

// undatedTokens stands for all that were issued before the upgrade was finalised. Its last use is that moment.
var undatedTokens = store.TokenID{}

// tokenUses knows when each of Hadoop's tokens was last used. Any goroutine may use it.
type tokenUses struct {
	idle time.Duration

	mu sync.Mutex
	// last is as etcd has it, or soon will, while term lasts.
	term *store.Term
	last map[store.TokenID]time.Time
}

func (u *tokenUses) step() time.Duration { return u.idle / tokenUseSteps }

// StartTokenClocks comes just before the upgrade is finalised.
func StartTokenClocks(term *store.Term) {
	term.Write(nil, store.PutTokenUse(undatedTokens, time.Now()))
}

// useHadoopToken is called for each call, since a driver may keep one connection for months.
func (c *Callers) useHadoopToken(id *pb.Identity) error {
	l, err := c.role.Leading()
	if err != nil || !l.Term.Finalized() {
		return err
	}
	u := c.uses
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.term != l.Term {
		last, err := c.store.TokenUses(l.Term.Context())
		if err != nil {
			return status.Error(codes.Unavailable, err.Error())
		}
		u.term, u.last = l.Term, last
	}
	changes, good := u.use(id, time.Now())
	if !good {
		return status.Errorf(codes.Unauthenticated, "this token has lapsed, after %v without use (rm.hadoopTokenIdle); run `bobbin env` again, and restart what holds the old one",
			conf.Duration(u.idle))
	}
	for _, change := range changes {
		l.Term.Write(nil, change)
	}
	return nil
}

// use returns what to store, and whether the token is still good.
func (u *tokenUses) use(id *pb.Identity, now time.Time) (changes []records.Change, good bool) {
	sum := sha256.Sum256(fmt.Append(nil, id.Serial, id.Key, id.IssuedMs, id.From))
	token, step := store.TokenID{User: id.User, Hash: fmt.Sprintf("%x", sum[:16])}, u.step()
	lapsed := func(noted time.Time) bool { return now.Sub(noted) > u.idle+step }
	last, noted := u.last[token]
	if !noted && id.IssuedMs == 0 {
		last = u.last[undatedTokens]
	} else if !noted {
		last = time.UnixMilli(id.IssuedMs)
	}
	if lapsed(last) || now.Sub(last) <= step {
		return nil, !lapsed(last)
	}
	forget := func(token store.TokenID) {
		delete(u.last, token)
		changes = append(changes, store.DeleteTokenUse(token))
	}
	u.last[token] = now
	oldest, count := token, 0
	for other, used := range u.last {
		if lapsed(used) {
			forget(other)
		} else if other.User == id.User {
			if count++; used.Before(u.last[oldest]) {
				oldest = other
			}
		}
	}
	if count > maxTokenUses {
		forget(oldest)
	}
	return append(changes, store.PutTokenUse(token, now)), true
}
