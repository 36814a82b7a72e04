//go:build !linux

package local

import (
	"context"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
)

// StartThrowaway fails, since daemons need Linux.
func StartThrowaway(context.Context, NodeShape, func(string, ...any)) (client.Profile, func(), error) {
	return client.Profile{}, nil, cmdline.Usagef("a throwaway cluster needs Linux; give --profile FILE for a cluster that runs elsewhere")
}
