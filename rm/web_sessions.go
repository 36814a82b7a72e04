package rm

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
	"github.com/bobbin/bobbin/rm/web"
)

// A browser's session is a signed identity, known by when it expires. Only its end is stored, so that people can
// still sign in while etcd is full.

// maxSignOuts are remembered for each user. Beyond that, sessions that are older than all of them end too.
const maxSignOuts = 32

func (c *webCluster) signSession(id *pb.Identity) string {
	return c.m.store.Directory().Keys.ForPages().Sign(id).String()
}

func (c *webCluster) Narrow(ctx context.Context, application string) string {
	id, _ := rpc.Caller(ctx, pb.Identity_KIND_USER) // Authenticate has put it there.
	if id.ExpiresMs == 0 {
		return ""
	}
	id = proto.CloneOf(id)
	id.Application = application
	return c.signSession(id)
}

func (c *webCluster) Authenticate(ctx context.Context, credentials web.Credentials) (context.Context, string, error) {
	if _, err := c.m.leading(); err != nil {
		return nil, "", status.Error(codes.Unavailable, "no manager leads the cluster just now")
	}
	directory := c.m.store.Directory()
	keys, token := directory.Keys, credentials.Token
	if token == "" {
		keys, token = keys.ForPages(), credentials.Session
	}
	if token == "" {
		return nil, "", status.Error(codes.Unauthenticated, "you are not signed in")
	}
	id, err := keys.Verify(token)
	switch {
	case err != nil:
		return nil, "", status.Error(codes.Unauthenticated, err.Error())
	case credentials.Token != "":
	case id.Application != credentials.Application:
		return nil, "", status.Error(codes.Unauthenticated, "you are not signed in to this page")
	case signedOut(directory.Users[id.User].GetSignedOut(), id.ExpiresMs):
		return nil, "", status.Error(codes.Unauthenticated, "you have signed out")
	}
	ctx = rpc.WithCaller(ctx, id)
	user, err := c.m.user(ctx)
	return ctx, user.GetName(), err
}

func signedOut(sessions []int64, session int64) bool {
	return slices.Contains(sessions, session) || len(sessions) == maxSignOuts && session < sessions[0]
}

func (c *webCluster) SignOut(ctx context.Context) error {
	id, _ := rpc.Caller(ctx, pb.Identity_KIND_USER)
	return c.m.changeDirectoryAs(ctx, c.m.user, func(_ *pb.User, directory *store.Directory) ([]store.Change, error) {
		record, now := proto.CloneOf(directory.Users[id.User]), time.Now().UnixMilli()
		sessions := slices.DeleteFunc(append(record.SignedOut, id.ExpiresMs), func(expires int64) bool { return expires < now })
		slices.Sort(sessions)
		record.SignedOut = sessions[max(0, len(sessions)-maxSignOuts):]
		return []store.Change{store.PutUser(record)}, nil
	})
}
