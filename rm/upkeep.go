package rm

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

const (
	// Certificates, which last a year, are replaced at this age.
	renewAfter = 30 * day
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
		if time.Since(m.certificate.Load().Leaf.NotBefore) > renewAfter {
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

// blobGrace follows a short rm.keepFor, so that logs go soon after their applications.
func (m *manager) blobGrace() time.Duration {
	return min(max(m.config.KeepFor.Std(), time.Minute), time.Hour)
}

func (m *manager) tendBlobs(ctx context.Context) error {
	wanted, err := m.blobs.Limits.Catalog.Wanted(ctx)
	if err != nil {
		return err
	}
	if err := m.blobs.Sweep(ctx, wanted); err != nil {
		return err
	}
	leader := m.store.Directory().Leader
	if leader == nil || leader.Address == m.self.Address {
		return nil
	}
	connection, err := m.peer(leader.Address)
	if err != nil {
		return err
	}
	return m.blobs.CatchUp(ctx, pb.NewPeersClient(connection), wanted)
}

func blobsInUse(submissions map[string]*pb.Submission) map[blobs.Name]bool {
	inUse := map[blobs.Name]bool{}
	for _, submission := range submissions {
		for _, name := range submissionBlobs(submission) {
			inUse[name] = true
		}
	}
	return inUse
}

// lackingBlob is the notice for a file that a snapshot goes without.
func lackingBlob(name blobs.Name, submissions map[string]*pb.Submission) string {
	var needing []string
	for id, submission := range submissions {
		if slices.Contains(submissionBlobs(submission), name) {
			needing = append(needing, id)
		}
	}
	return fmt.Sprintf("the snapshot lacks %s, of which no manager that is up has a sound copy; until its user uploads it again, no new node can run %s",
		name, strings.Join(firstFew(needing, "more"), ", "))
}
