package identity

import (
	"context"
	"encoding/base64"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/invalid"
)

// All that a YARN client or app master sends goes by Hadoop RPC, whose cipher is weak. So a launch's secrets travel
// sealed: for the managers in the submission, and for one node in each container's token.

const maxLaunchSecrets = 256 * conf.KiB

func (c *Callers) secretsOwner(ctx context.Context) (string, error) {
	user, err := c.User(ctx)
	return user.GetName() + " " + c.store.Directory().Users[user.GetName()].GetSerial(), err
}

// SealSecrets is for a submission of the calling user.
func (c *Callers) SealSecrets(ctx context.Context, secrets *pb.LaunchSecrets) (*pb.SealedSecrets, error) {
	owner, err := c.secretsOwner(ctx)
	if err != nil {
		return nil, err
	}
	if size := conf.Size(proto.Size(secrets)); size > maxLaunchSecrets {
		return nil, invalid.Errorf("your fs.* and dfs.* settings and secret variables come to %v; the limit is %v", size, maxLaunchSecrets)
	}
	return &pb.SealedSecrets{Text: base64.RawURLEncoding.EncodeToString(c.store.Directory().Keys.Seal(owner, secrets))}, nil
}

// Unseal undoes SealSecrets.
func (c *Callers) Unseal(ctx context.Context, text string) (*pb.LaunchSecrets, error) {
	owner, err := c.secretsOwner(ctx)
	if err != nil {
		return nil, err
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // What is left of a damaged one doesn't open.
	secrets := new(pb.LaunchSecrets)
	if err := c.store.Directory().Keys.Unseal(owner, sealed, secrets); err != nil {
		return nil, invalid.Errorf("%v; run `bobbin env` again", err)
	}
	return secrets, nil
}
