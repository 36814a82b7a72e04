package logs

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

// The loss of a thousand nodes must not open all their files at once.
const replicatingAtOnce = 4

// silence is how long a copy goes unnamed before its node is taken to have left it.
func (s *Service) silence() time.Duration {
	_, nodes := s.held.size(0)
	return max(s.NodeTimeout, heartbeatsPerSilence*time.Duration(logAllowance(max(nodes, 1)).PauseMs)*time.Millisecond)
}

// ReplicateCopies deals with the copies that their nodes have left, until ctx is done.
func (s *Service) ReplicateCopies(ctx context.Context) error {
	for application, node := range s.Blobs.GrowingCopies() {
		s.held.inherit(application, node)
	}
	// The first wait gives nodes time to come back to a manager that has restarted.
	for wait := s.NodeTimeout; pause.For(ctx, wait); wait = min(s.NodeTimeout/10, mostCopyHeartbeat) {
		since := time.Now().Add(-s.silence())
		var group errgroup.Group
		group.SetLimit(replicatingAtOnce)
		for _, c := range s.held.silentSince(since) {
			group.Go(func() error { return s.replicate(ctx, c, since) })
		}
		if err := group.Wait(); err != nil && ctx.Err() == nil {
			s.Log.Warn("a lost node's logs couldn't be copied to the other managers", zap.Error(err))
			pause.For(ctx, s.NodeTimeout)
		}
	}
	return nil
}

// replicate gives the other managers a copy that may be all that there will ever be of its logs. It only drops one whose
// node has handed in the whole, or now copies to another manager.
func (s *Service) replicate(ctx context.Context, c *heldCopy, since time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	sentNs, silent := s.held.state(c, since)
	if !silent {
		return nil // The node is back.
	}
	name := blobs.CopiedLogs(c.application, c.node)
	if s.Blobs.IsGrowing(name) && !s.Blobs.Kept(ctx, blobs.Logs(c.application, c.node)) && s.copiesElsewhere(ctx, c.application, c.node)[c.node] <= sentNs {
		// What the others have goes in too, so that an older part never replaces a newer.
		parts, err := s.Blobs.ReadParts(ctx, name)
		if err != nil {
			return err
		}
		defer parts.Close()
		err = s.Blobs.Supersede(ctx, name, func(to io.Writer) error {
			return logbundle.Trim(to, cmp.Or(c.room, int64(mostCopyRoom)), parts.Files...)
		})
		if err != nil {
			return err
		}
	}
	s.Blobs.Abandon(name)
	s.held.forget(c, since)
	return nil
}

// copiesElsewhere is ListCopies for all the other managers that answer.
func (s *Service) copiesElsewhere(ctx context.Context, application, node string) map[string]int64 {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	latest := map[string]int64{}
	for _, peer := range s.Others() {
		asking.Go(func() {
			held, _ := peer.ListCopies(ctx, &pb.CopiesRequest{Application: application, Node: node})
			mu.Lock()
			defer mu.Unlock()
			for node, sentNs := range held.GetSentNs() {
				latest[node] = max(latest[node], sentNs)
			}
		})
	}
	asking.Wait()
	return latest
}

// ListCopies answers another manager.
func (s *Service) ListCopies(ctx context.Context, request *pb.CopiesRequest) (*pb.HeldCopies, error) {
	if _, err := rpc.Caller(ctx, pb.Identity_KIND_MANAGER); err != nil {
		return nil, err
	}
	return &pb.HeldCopies{SentNs: s.held.list(request.Application, request.Node, time.Now().Add(-s.silence()))}, nil
}
