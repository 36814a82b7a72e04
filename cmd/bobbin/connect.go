package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/resource"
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
			"submit, run, sql and session also take --master local", err, profile.Path)
	}
	return err
}

// chooseProfile returns the profile to submit with, or nil for a throwaway cluster.
func chooseProfile(c *cli.Context, master string) (*client.Profile, error) {
	if master != "local" {
		profile, err := client.ReadProfile(c.String("profile"))
		if master != "" || !errors.Is(err, client.ErrNoProfile) {
			return &profile, cmdline.WithStatus(cmdline.Refused, err)
		}
	}
	if c.Bool("detach") {
		return nil, cmdline.Usagef("--detach needs a cluster that outlives this command; start one with `bobbin local`, and use its profile")
	}
	return nil, nil // No profile is an answer.
}

// nodeShape sizes a throwaway cluster's node: fixed, and then each for as many containers as this machine
// can run at once, from least to most.
type nodeShape struct {
	fixed, each resource.Amount
	least, most int
	labels      map[string]string
}

// withCluster calls use with the profile's cluster or, with none, with a throwaway one whose one node is like node.
func withCluster(ctx context.Context, profile *client.Profile, node nodeShape, use func(*client.Client) error) error {
	if profile != nil {
		return withProfile(*profile, use)
	}
	throwaway, stop, err := startThrowaway(ctx, node)
	if err != nil {
		return err
	}
	defer stop()
	return withProfile(throwaway, use)
}
