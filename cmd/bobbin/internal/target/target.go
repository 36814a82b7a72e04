// Package target finds the cluster that a command is to use, and connects to it.
package target

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/local"
	"github.com/bobbin/bobbin/internal/console"
)

// Target is a profile's cluster, or a throwaway one that has yet to start.
type Target struct{ profile *client.Profile }

// Choose takes --profile, and --master: "local" for a throwaway cluster, "yarn" to insist on the profile's, and ""
// for the profile's if there is one.
func Choose(profileFile, master string) (Target, error) {
	if master != "local" {
		profile, err := client.ReadProfile(profileFile)
		if master != "" || !errors.Is(err, client.ErrNoProfile) {
			return Target{&profile}, cmdline.WithStatus(cmdline.Refused, err)
		}
	}
	return Target{}, nil
}

// Throwaway reports whether the cluster ends with this command.
func (t Target) Throwaway() bool { return t.profile == nil }

// Use calls use with the cluster. A throwaway one has one node, like node.
func (t Target) Use(ctx context.Context, out *console.Console, node local.NodeShape, use func(*client.Client) error) error {
	if !t.Throwaway() {
		return Connect(out, *t.profile, use)
	}
	profile, stop, err := local.StartThrowaway(ctx, node, out.Notef)
	if err != nil {
		return err
	}
	defer stop()
	return Connect(out, profile, use)
}

// Connect calls use with a profile's cluster, and says what to check if that can't be reached.
func Connect(out *console.Console, profile client.Profile, use func(*client.Client) error) error {
	cluster, err := client.Connect(profile)
	if err != nil {
		return cmdline.Usagef("the profile: %w", err)
	}
	defer cluster.Close()
	cluster.Outage = func(err error) { out.Notef("%v; still trying", err) }
	err = use(cluster)
	if status.Code(err) == codes.Unavailable {
		return fmt.Errorf("%w\nCheck that the cluster of %s is running (`bobbin local --dir DIR` starts a local one again); "+
			"submit, run, sql and session also take --master local", err, profile.Path)
	}
	return err
}
