package main

import (
	"errors"

	"github.com/urfave/cli/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("admin", &cli.Command{Name: "upgrade", Usage: "Finish an upgrade of the cluster", Subcommands: []*cli.Command{{
		Name: "finalize", Aliases: []string{"finalise"}, Usage: "Give up going back, and turn on all of this release", Flags: []cli.Flag{profileFlag()},
		Description: "Until this is run, the cluster stores nothing that the release before refuses, so installing that one goes back.\n" +
			"It is refused while a manager is down, or a manager or a node that isn't lost runs an earlier release.",
		Action: withClient(func(c *cli.Context, cluster *client.Client) error {
			_, err := cluster.Admin.FinalizeUpgrade(c.Context, &pb.Empty{})
			if status.Code(err) == codes.Unimplemented {
				return cmdline.WithStatus(cmdline.Refused, errors.New("the upgrade can't be finalised yet: the leader runs an earlier release"))
			}
			return done(err, "the upgrade is finalised")
		}),
	}}})
}
