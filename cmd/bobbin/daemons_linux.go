package main

import (
	"context"

	"github.com/urfave/cli/v2"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/daemon"
	"github.com/bobbin/bobbin/nodeagent"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/rm"
	"github.com/bobbin/bobbin/shuffleservice"
)

func init() {
	register("",
		daemonCommand("rm", "Run a manager, with its member of etcd", rm.Run, (*config.File).Manager),
		daemonCommand("agent", "Run a worker's agent", nodeagent.Run, func(f *config.File) nodeagent.Config { return f.Agent }),
		daemonCommand("keeper", "Run the parent of a worker's containers", keeper.Run, func(f *config.File) keeper.Config { return f.Keeper }),
		daemonCommand("shuffle", "Run a worker's shuffle service", shuffleservice.Run, func(f *config.File) shuffleservice.Config { return f.Shuffle }),
		&cli.Command{
			Name: "localize", Hidden: true, Usage: "Fetch or unpack a container's file, as its owner",
			Action: func(*cli.Context) error { localize.Main(); return nil },
		},
		&cli.Command{
			Name: "release-cgroup", Hidden: true, Usage: "Let systemd start the next keeper in the cgroup of one that has ended",
			Action: func(*cli.Context) error { return isolate.ReleaseControllers() },
		},
	)
}

func setFlag() cli.Flag {
	return cmdline.ListFlag("set", "override a setting, by its dotted key, as in agent.cores=8: `KEY=VALUE`")
}

func daemonCommand[Config any](
	name, usage string, run func(context.Context, Config, *zap.Logger, func()) error, section func(*config.File) Config,
) *cli.Command {
	return &cli.Command{
		Name: name, Category: forDaemons, Usage: usage,
		Flags: []cli.Flag{
			cmdline.ListFlag("config", "read settings from the YAML in `FILE`"),
			setFlag(),
			&cli.BoolFlag{Name: "check", Usage: "only read the settings, and say what is wrong with them"},
			cmdline.ChoiceFlag("log-level", "info", "log from `debug|info|warn|error` up"),
			cmdline.ChoiceFlag("log-format", "text", "log to standard error as `text|json`"),
		},
		Action: interruptible(func(c *cli.Context) error {
			file, err := readConfig(c.StringSlice("config"), c.StringSlice("set"))
			if err != nil || c.Bool("check") {
				return err
			}
			log, err := daemon.NewLogger(c.String("log-level"), c.String("log-format") == "json")
			if err != nil {
				return err
			}
			return cmdline.WithStatus(cmdline.Failed, daemon.Run(c.Context, name, log, func(ctx context.Context, ready func()) error {
				return run(ctx, section(file), log, ready)
			}))
		}),
	}
}

func readConfig(paths, overrides []string) (*config.File, error) {
	file := config.Default()
	for _, path := range paths {
		if err := file.Read(path); err != nil {
			return nil, cmdline.WithStatus(cmdline.Refused, err)
		}
	}
	return file, cmdline.WithStatus(cmdline.Refused, file.Set(overrides))
}
