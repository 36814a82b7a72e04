//go:build !linux

package main

import (
	"context"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
)

func startThrowaway(context.Context, nodeShape) (client.Profile, func(), error) {
	return client.Profile{}, nil, cmdline.Usagef("a throwaway cluster needs Linux; give --profile FILE for a cluster that runs elsewhere")
}
