package rm

import (
	"context"
	"encoding/base64"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

// All that a YARN client or app master sends goes by Hadoop RPC, whose cipher is weak. So a launch's secrets travel
// sealed: for the managers in the submission, and for one node in each container's token.

const maxLaunchSecrets = 256 * conf.KiB

func (m *manager) secretsOwner(ctx context.Context) (string, error) {
	user, err := m.user(ctx)
	return user.GetName() + " " + m.store.Directory().Users[user.GetName()].GetSerial(), err
}

func (s applicationService) SealSecrets(ctx context.Context, secrets *pb.LaunchSecrets) (*pb.SealedSecrets, error) {
	owner, err := s.m.secretsOwner(ctx)
	if err != nil {
		return nil, err
	}
	if size := conf.Size(proto.Size(secrets)); size > maxLaunchSecrets {
		return nil, invalidf("your fs.* and dfs.* settings and secret variables come to %v; the limit is %v", size, maxLaunchSecrets)
	}
	return &pb.SealedSecrets{Text: base64.RawURLEncoding.EncodeToString(s.m.store.Directory().Keys.Seal(owner, secrets))}, nil
}

func (c yarnCore) Unseal(ctx context.Context, text string) (*pb.LaunchSecrets, error) {
	owner, err := c.m.secretsOwner(ctx)
	if err != nil {
		return nil, err
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // What is left of a damaged one doesn't open.
	secrets := new(pb.LaunchSecrets)
	if err := c.m.store.Directory().Keys.Unseal(owner, sealed, secrets); err != nil {
		return nil, invalidf("%v; run `bobbin env` again", err)
	}
	return secrets, nil
}

// sealedSecrets is what a node with these keys adds to the launches of the application's containers.
func (a *application) sealedSecrets(nodeKeys *auth.Keyring) []byte {
	if secrets := a.submission.GetSecrets(); secrets != nil {
		return nodeKeys.Seal(a.id, secrets)
	}
	return nil
}
