// Package logs takes, keeps and serves what applications print, and their event logs.
//
// A live application's output is read from its nodes' agents. They also copy it at a bounded pace, in case they are lost,
// and hand in the whole when it has ended. A reader is told of whatever it may have missed.
//
// Any manager takes both, and agents prefer a standby. It asks the leader only whether the node hosts the application, and
// remembers the answer. A copy grows on one manager alone. The node calls that one even when it has nothing new, so:
//
//   - if the manager is lost, the node finds another, and sends it everything again;
//   - if the node is lost, the manager notices the silence, and gives the copy to the others.
//
// Only the leader serves readers. For a lost node it merges what each manager has.
package logs

import (
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/leader"
)

// Service is one manager's. Its exported fields are set before it is used.
type Service struct {
	Role    *leader.Role
	Callers *identity.Callers
	Issuer  *identity.Issuer
	Blobs   *blobs.Store
	Peers   *leader.Peers
	Others  blobs.Peers
	Trust   auth.Trust
	// Space is rm.blobSpace, and NodeTimeout is rm.nodeTimeout.
	Space       conf.Size
	NodeTimeout time.Duration
	Log         *zap.Logger

	agents agentLinks
	held   holdings
}

// Follow starts what a step of the loop calls for.
func (s *Service) Follow(l *leader.Loop, effects *cluster.Effects) {
	for _, attempt := range effects.EndedAttempts {
		go s.sealHistory(attempt)
	}
	for _, save := range effects.SaveLogs {
		go s.save(l, save)
	}
}
