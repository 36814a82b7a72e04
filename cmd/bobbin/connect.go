package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
)

// profileFlag belongs to every command that talks to a cluster.
func profileFlag() cli.Flag {
	return &cli.StringFlag{Name: "profile", Usage: "reach the cluster with the profile in `FILE`"}
}

// withClient makes an action of one that needs the profile's cluster.
func withClient(action func(*cli.Context, *client.Client) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		profile, err := client.ReadProfile(c.String("profile"))
		if err != nil {
			return cmdline.WithStatus(cmdline.Refused, err)
		}
		return withProfile(profile, func(cluster *client.Client) error { return action(c, cluster) })
	}
}

func withProfile(profile client.Profile, use func(*client.Client) error) error {
	cluster, err := client.Connect(profile)
	if err != nil {
		return cmdline.Usagef("the profile: %w", err)
	}
	defer cluster.Close()
	cluster.Outage = func(err error) { console.Notef("%v; still trying", err) }
	err = use(cluster)
	if status.Code(err) == codes.Unavailable {
		return fmt.Errorf("%w\nCheck that the cluster of %s is running (`bobbin local --dir DIR` starts a local one again); "+
			"submit and run also take --master local", err, profile.Path)
	}
	return err
}
