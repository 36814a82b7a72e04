package leader

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/rpc"
)

const (
	// A peer that has left the leader waits at most this long for its successor to take over.
	longestSuccession = 10 * time.Second
	pingInterval      = 500 * time.Millisecond
)

// Elected is closed when this manager next begins to lead.
func (r *Role) Elected() <-chan struct{} { return *r.elected.Load() }

// LeaderJustDied reports whether a leader's process is newly gone. Its machine has then told all its peers.
func (r *Role) LeaderJustDied() bool {
	at := r.lastDeath.Load()
	return at != nil && time.Since(*at) < longestSuccession
}

// AwaitSuccession is Await for a peer that has left the leader. It waits for as long as the leader doesn't answer here either.
func (r *Role) AwaitSuccession(ctx context.Context) error {
	for since := time.Now(); ; {
		elected := r.Elected()
		if _, err := r.Leading(); err == nil || ctx.Err() != nil || time.Since(since) > longestSuccession {
			return err
		}
		select {
		case <-elected:
		case <-ctx.Done():
		case ping := <-r.pings.DoChan("", r.pingLeader):
			if ping.Err == nil {
				return r.NotLeader()
			}
		}
	}
}

// pingLeader first leaves time for a leader that is stepping down to do so.
func (r *Role) pingLeader() (any, error) {
	time.Sleep(pingInterval)
	other := r.Other()
	if other == nil {
		return nil, r.NotLeader()
	}
	connection, err := r.peers.Connect(other.Address)
	if err != nil {
		return nil, err
	}
	return nil, rpc.Ping(context.Background(), connection, pingInterval)
}
