// Package logs takes, keeps and serves what applications print, and their event logs.
//
// A live application's output is read from its nodes' agents. They also copy it to the leader at a bounded pace, in case they are
// lost, and hand in the whole when it has ended. A reader is told of whatever it may have missed.
package logs

import (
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
	Trust   auth.Trust
	// Space is rm.blobSpace.
	Space conf.Size
	Log   *zap.Logger

	agents agentLinks
	copies nodeCopies
}

// Follow starts what a step of the loop calls for.
func (s *Service) Follow(l *leader.Loop, effects *cluster.Effects) {
	for _, attempt := range effects.EndedAttempts {
		go s.sealHistory(attempt)
	}
	for _, node := range effects.LostNodes {
		go s.spreadCopies(l, node)
	}
	for _, save := range effects.SaveLogs {
		go s.save(l, save)
	}
}
