package identity

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// CreateScrapeToken makes one that only reads metrics, and its user if there is none.
func (u *Users) CreateScrapeToken(ctx context.Context, request *pb.ScrapeTokenRequest) (*pb.ScrapeToken, error) {
	by, err := u.Administrator(ctx)
	if err != nil {
		return nil, err
	}
	if u.store.Directory().Users[request.User] == nil {
		// The user's own token is dropped, so nobody has more than this one.
		if _, err := u.PutUsers(ctx, &pb.UserList{Users: []*pb.User{{Name: request.User}}}); err != nil {
			return nil, err
		}
	}
	directory := u.store.Directory()
	id := &pb.Identity{Kind: pb.Identity_KIND_USER, User: request.User, Serial: directory.Users[request.User].GetSerial()}
	token := &pb.ScrapeToken{Text: directory.Keys.ForMetrics().Sign(id).String(), Cluster: u.issuer.Cluster()}
	for _, manager := range directory.Managers {
		token.WebAddresses = append(token.WebAddresses, manager.WebAddress)
	}
	u.Audit(by.Name, "create a scrape token", zap.String("user", request.User))
	return token, nil
}

// AdmitScraper makes a scrape token's user the caller, for the few calls that the metrics make.
func (c *Callers) AdmitScraper(ctx context.Context, token string) (context.Context, error) {
	keys := c.store.Directory().Keys
	if keys == nil {
		return nil, errors.New("this manager has yet to reach etcd")
	}
	id, err := keys.ForMetrics().Verify(token)
	if err != nil {
		return nil, err
	}
	ctx = rpc.WithCaller(ctx, id)
	_, err = c.User(ctx)
	return ctx, err
}

// NodeScrapeToken reads one node's metrics. A node can't know of a revocation, so it ends with the next day. It changes no
// sooner, since Prometheus starts a target afresh when it does.
func (e *Edition) NodeScrapeToken(node string) string {
	return e.NodeKeys(node).ForMetrics().Sign(&pb.Identity{ExpiresMs: time.Now().Truncate(day).Add(2 * day).UnixMilli()}).String()
}
