package main

import (
	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/target"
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
		return target.Connect(console, profile, func(cluster *client.Client) error { return action(c, cluster) })
	}
}
