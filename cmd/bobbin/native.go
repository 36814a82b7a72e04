package main

import (
	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/launch"
)

func init() {
	register("", &cli.Command{
		Name: native.DriverCommand, Hidden: true, Usage: "Be the native engine's driver in cluster mode", ArgsUsage: "KIND [ARG]...",
		Action: func(c *cli.Context) error { return launch.DriveNative(c.Context, console, c.Args().Slice()) },
	}, &cli.Command{
		Name: native.ExecutorCommand, Hidden: true, Usage: "Be an executor of the native engine", ArgsUsage: "BUILD",
		Action: func(c *cli.Context) error { return native.RunExecutor(c.Args().First()) },
	})
}
