package rm

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/mailbox"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// Each stream gets a pulse a second. Beyond 1,000 streams they share 1,000 a second, down to one each in 5 s.
	shortestPulse, longestPulse = time.Second, 5 * time.Second
	pulseSpacing                = time.Millisecond
	// After a failover agents come back this far apart on average, and allow for a manager that is far slower than that.
	returnSpacing, slowestReturn = 300 * time.Microsecond, 10 * time.Millisecond
)

// forward sends what is put in box, with pulses, by which the peer tells a quiet leader from one that is gone.
// set puts one in a message. Peers that are spread take turns to come back when their streams break.
func forward[T any](ctx context.Context, l *leader, box *mailbox.Box[T], spread bool, set func(*T, *pb.Pulse), send func(*T) error) error {
	l.streams.Add(1)
	defer l.streams.Add(-1)
	place := rand.Float64()
	backlog := backlog{account: budget.Of(ctx)}
	defer backlog.end()
	var beat func(part float64)
	beat = func(part float64) {
		all := func(each time.Duration) time.Duration { return time.Duration(l.streams.Load()) * each }
		interval := min(max(shortestPulse, all(pulseSpacing)), longestPulse)
		pulse := &pb.Pulse{NextMs: interval.Milliseconds(), BacklogMs: all(slowestReturn).Milliseconds()}
		if spread {
			pulse.ReturnAfterMs = int64(place * float64(min(all(returnSpacing), l.config.NodeTimeout.Std()/heartbeatsPerTimeout).Milliseconds()))
		}
		backlog.review(box.Backlog())
		box.Put(func(message *T) { set(message, pulse) })
		time.AfterFunc(time.Duration(part*float64(interval)), func() {
			if ctx.Err() == nil {
				beat(1)
			}
		})
	}
	beat(1 - place) // Streams that opened together don't beat together.
	return box.Forward(ctx, send)
}
