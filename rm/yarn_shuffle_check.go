package rm

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
)

// oldShuffleServices comes before finalising, after which Spark's jobs need encryption of every node. A node's agent
// may have been restarted and its shuffle service not. One that is down will start as the release that is installed.
func (s adminService) oldShuffleServices(ctx context.Context) ([]string, error) {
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
					behind = append(behind, "the shuffle service of "+node.Name+" runs an earlier release; restart it")
				}
				return nil
			})
		}
		return nil
	})
	_ = probes.Wait() // None fails.
	slices.Sort(behind)
	return behind, err
}
