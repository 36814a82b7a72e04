package api

import (
	"context"
	"iter"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/internal/abridge"
)

const notFinalized = "the upgrade is not finalised: you can still go back, and what CHANGELOG.md marks as needing it is off; " +
	"once every machine runs this release, `bobbin admin upgrade finalize`"

// FinalizeUpgrade raises the cluster's format, unless some machine may run an earlier release.
func (s Admin) FinalizeUpgrade(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	user, err := s.Callers.Administrator(ctx)
	if err != nil {
		return nil, err
	}
	l, err := s.Role.Leading()
	if err != nil || l.Term.Finalized() {
		return &pb.Empty{}, err
	}
	nodes, err := Nodes(s).All(ctx)
	if err != nil {
		return nil, err
	}
	outdated := outdatedShuffleServices(ctx, nodes)
	// That took time, so the nodes are looked at anew.
	if nodes, err = Nodes(s).All(ctx); err != nil {
		return nil, err
	}
	for n := range nodes {
		if n.Outdated != "" {
			outdated = append(outdated, n.Outdated)
		}
	}
	for _, manager := range s.Store.Directory().Managers {
		if !manager.Alive {
			outdated = append(outdated, "manager "+manager.Name+" is down")
		} else if manager.Format < version.Format {
			outdated = append(outdated, "manager "+manager.Name+" runs an earlier release")
		}
	}
	if len(outdated) > 0 {
		return nil, status.Errorf(codes.FailedPrecondition, "the upgrade can't be finalised yet: %s", strings.Join(abridge.Lines(outdated, "more"), "; "))
	}
	s.Callers.Audit(user.Name, "finalize upgrade")
	identity.StartTokenClocks(l.Term)
	return &pb.Empty{}, l.Finalize()
}

// outdatedShuffleServices finds those that lack the encryption which Spark's jobs will need. A node's agent may have
// been restarted and its shuffle service not. One that is down will start as the release that is installed.
func outdatedShuffleServices(ctx context.Context, nodes iter.Seq[cluster.NodeView]) (outdated []string) {
	const atOnce, timeout = 1024, 2 * time.Second
	var probes errgroup.Group
	probes.SetLimit(atOnce)
	var mu sync.Mutex
	for node := range nodes {
		probes.Go(func() error {
			if spark.RefusesEncryption(ctx, node.Endpoint.GetShuffleAddress(), timeout) {
				mu.Lock()
				defer mu.Unlock()
				outdated = append(outdated, "the shuffle service of "+node.Name+" runs an earlier release; restart it")
			}
			return nil
		})
	}
	_ = probes.Wait() // None fails.
	return outdated
}
