package yarnapi

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// addClientSettings takes up what bobbin's client put in the app master's environment. out has its Master by now, if any.
func (d *door) addClientSettings(ctx context.Context, out *pb.Submission, launch *yarn.Launch) error {
	// In cluster mode the process that is watched only submits.
	if out.Master.GetLabel() != "driver" {
		out.Driver = launch.GetEnv()[yarnwire.DriverVariable]
	}
	out.Engine = launch.GetEnv()[yarnwire.EngineVariable]
	sealed := launch.GetEnv()[yarnwire.SecretsVariable]
	if sealed == "" {
		return nil
	}
	secrets, err := d.Callers.Unseal(ctx, sealed)
	if err != nil {
		return err
	}
	// Containers have no files but those that the submission names, and most often all of those are staged here.
	if !yarnwire.FetchesFromStorage(launch) {
		secrets.Storage = nil
	}
	if out.Master != nil {
		yarnwire.AddSecrets(out.Master, secrets.Storage, secrets.MasterEnv)
	}
	if secrets.MasterEnv = nil; proto.Size(secrets) > 0 {
		out.Secrets = secrets
	}
	return nil
}
