package main

import (
	"context"
	"errors"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
)

// checkAtMostOnce refuses the promise on a cluster that may have, or go back to, a release that would ignore it.
func checkAtMostOnce(ctx context.Context, cluster *client.Client, wanted bool) error {
	if !wanted {
		return nil
	}
	status, err := cluster.Admin.Status(ctx, &pb.Empty{})
	if err == nil && status.Format < version.Format {
		err = cmdline.WithStatus(cmdline.Refused, errors.New(pb.AtMostOnceTooEarly))
	}
	return err
}
