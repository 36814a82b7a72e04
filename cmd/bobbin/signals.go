package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"
)

// interruptible lets an action clean up after Ctrl-C or SIGTERM. A second signal ends the process at once.
func interruptible(action cli.ActionFunc) cli.ActionFunc {
	return interruptibleBy(action, syscall.SIGINT, syscall.SIGTERM)
}

func interruptibleBy(action cli.ActionFunc, signals ...os.Signal) cli.ActionFunc {
	return func(c *cli.Context) error {
		ctx, stop := signal.NotifyContext(c.Context, signals...)
		defer stop()
		context.AfterFunc(ctx, stop)
		// A write to a closed pipe must fail, and not end the process before it has cleaned up.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		c.Context = ctx
		return action(c)
	}
}
