package rm

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
)

// checkShuffleServices comes before finalising, after which Spark's jobs need encryption of every node. A node's agent
// may have been restarted and its shuffle service not. One that is down will start as the release that is installed.
func (s adminService) checkShuffleServices(ctx context.Context) error {
	const atOnce, patience = 1024, 2 * time.Second
	var probes errgroup.Group
	probes.SetLimit(atOnce)
	var mu sync.Mutex
	var behind []string
	err := s.listNodes(ctx, func(list *pb.NodeList) error {
		for _, node := range list.Nodes {
			probes.Go(func() error {
				if yarnwire.RefusesEncryption(ctx, node.Endpoint.GetShuffleAddress(), patience) {
					mu.Lock()
					defer mu.Unlock()
					behind = append(behind, node.Name)
				}
				return nil
			})
		}
		return nil
	})
	_ = probes.Wait() // None fails.
	if err != nil || len(behind) == 0 {
		return err
	}
	slices.Sort(behind)
	return status.Errorf(codes.FailedPrecondition, "the upgrade can't be finalised yet: the shuffle service runs an earlier release on %s; restart bobbin-shuffle there",
		strings.Join(firstFew(behind, "more"), ", "))
}
