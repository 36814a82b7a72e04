package rm

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/rm/identity"
)

const (
	// settleTime lets nodes and app masters send a new leader their files again, before a former one offers its own.
	settleTime    = 5 * time.Second
	upkeepRetry   = 15 * time.Second
	guardInterval = time.Second
)

// upkeep is the chores of every manager, leader or not.
func (m *manager) upkeep(ctx context.Context) error {
	var guard sync.WaitGroup
	defer guard.Wait()
	guard.Go(func() {
		for pause.For(ctx, guardInterval) {
			m.blobs.Guard()
		}
	})
	// A round comes soon after the start, so that a new manager has the blobs, and after a change of leader,
	// so that a former one hands over what it alone has.
	due := time.NewTimer(settleTime)
	defer due.Stop()
	for leader := ""; ; {
		directory := m.store.Directory()
		if current := directory.Leader.GetAddress(); current != leader {
			leader = current
			due.Reset(settleTime)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-directory.Replaced:
			continue
		case <-due.C:
			due.Reset(m.blobGrace() / 6)
		}
		if time.Since(m.certificate.Load().Leaf.NotBefore) > identity.RenewAfter {
			if err := m.renewCertificate(); err != nil {
				m.log.Error("this manager's certificate couldn't be renewed", zap.Error(err))
			}
		}
		if err := m.tendBlobs(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn("blobs couldn't be tidied", zap.Error(err))
			due.Reset(upkeepRetry)
		}
	}
}

func (m *manager) renewCertificate() error {
	host, _, _ := net.SplitHostPort(m.self.Address)
	certificate, err := m.authority.ManagerCertificate(host)
	if err != nil {
		return err
	}
	pair, err := auth.KeyPair(certificate)
	if err != nil {
		return err
	}
	m.certificate.Store(pair)
	if len(m.config.Etcd.Peers) == 0 {
		return nil
	}
	member := m.member()
	if err := renameio.WriteFile(member.CAFile, []byte(member.CA), 0o644); err != nil {
		return err
	}
	return renameio.WriteFile(member.KeyPairFile, []byte(certificate.Chain+certificate.Key), 0o600)
}

// rotateKeys looks each minute, or sooner on a cluster whose settings are short, as a test's are.
func (m *manager) rotateKeys(ctx context.Context, users *identity.Users) error {
	for pause.For(ctx, min(time.Minute, m.config.ForgetNodes.Std()/2+time.Second)) {
		if err := users.RotateKeys(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn("the root keys couldn't be replaced", zap.Error(err))
		}
	}
	return nil
}
