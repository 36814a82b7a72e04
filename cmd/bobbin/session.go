package main

import (
	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
)

func init() {
	register("", &cli.Command{
		Name: "session", Category: forJobs, Usage: "Serve Spark Connect to notebooks and tools", Action: interruptible(runSession),
		Description: `It prints an sc:// URL, alone on the first line of its output, and stays until Ctrl-C or SIGTERM.
The URL works only on this machine, in both deploy modes. It holds a secret: whoever has that can
run code as you. Any number of Spark sessions may use it, each with its own views and settings.
Executors start with a query, and go after 10 s without work unless they hold a cache.

With --engine auto, the first statement that the native engine doesn't support starts Apache
Spark, which serves every session from then on.

  bobbin session --executor-cores 4 --executor-memory 8g
  SPARK_REMOTE='sc://127.0.0.1:...' jupyter lab`,
		Flags: append([]cli.Flag{
			cmdline.ChoiceFlag("engine", settings.NativeEngine, "refuse what is unsupported, or hand over to Apache Spark: `native|auto`"),
		}, append(driverFlags(), sparkSetupFlags()...)...),
	})
}

func runSession(c *cli.Context) error {
	if c.Bool("detach") {
		return cmdline.Usagef("--detach is not for a session, whose URL leads to this command; run it in the background instead")
	}
	values, err := readSettings(c)
	if err != nil {
		return err
	}
	return launcher(c).Session(c.Context, values)
}
