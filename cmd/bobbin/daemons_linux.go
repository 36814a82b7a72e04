package main

import (
	"context"
	"errors"
	"os"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/urfave/cli/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/supervisor"
	"github.com/bobbin/bobbin/internal/health"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/version"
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
			log, err := newLogger(c)
			if err != nil {
				return err
			}
			log.Info("starting", zap.String("daemon", name), zap.String("version", version.Version))
			ctx, tellParent := supervisor.Inherited(c.Context)
			defer context.AfterFunc(ctx, func() { notifySystemd(log, systemd.SdNotifyStopping) })()
			ctx, watchdog := health.WithWatchdog(ctx)
			go feedWatchdog(ctx, log, watchdog)
			go shrinkWhenIdle()
			err = run(ctx, section(file), log, func() {
				log.Info("serving")
				tellParent("")
				notifySystemd(log, systemd.SdNotifyReady)
			})
			if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
				return nil
			}
			return cmdline.WithStatus(cmdline.Failed, err)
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

func newLogger(c *cli.Context) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(c.String("log-level"))
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime, layout.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(forJournal(layout))
	if c.String("log-format") == "json" {
		encoder = zapcore.NewJSONEncoder(layout)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), err
}

// notifySystemd does nothing unless systemd started this process.
func notifySystemd(log *zap.Logger, state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		log.Warn("could not notify systemd", zap.Error(err))
	}
}

// feedWatchdog stops when the daemon is told to, as systemd's watchdog then does.
func feedWatchdog(ctx context.Context, log *zap.Logger, watchdog *health.Watchdog) {
	limit, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		log.Warn("could not read systemd's watchdog setting", zap.Error(err))
	}
	if limit == 0 {
		return
	}
	for ; ctx.Err() == nil; pause.For(ctx, limit/10) {
		if err := watchdog.Probe(); err == nil {
			notifySystemd(log, systemd.SdNotifyWatchdog)
		} else if ctx.Err() == nil {
			log.Warn("systemd will restart this daemon unless it recovers", zap.Error(err))
		}
	}
}
