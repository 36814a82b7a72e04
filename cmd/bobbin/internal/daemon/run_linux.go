package daemon

import (
	"context"
	"errors"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/supervisor"
	"github.com/bobbin/bobbin/internal/health"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/version"
)

// Run calls serve, which calls ready once it serves. Being told to stop is no error.
func Run(ctx context.Context, name string, log *zap.Logger, serve func(ctx context.Context, ready func()) error) error {
	log.Info("starting", zap.String("daemon", name), zap.String("version", version.Version))
	ctx, tellParent := supervisor.Inherited(ctx)
	defer context.AfterFunc(ctx, func() { notifySystemd(log, systemd.SdNotifyStopping) })()
	ctx, watchdog := health.WithWatchdog(ctx)
	go feedWatchdog(ctx, log, watchdog)
	go shrinkWhenIdle()
	err := serve(ctx, func() {
		log.Info("serving")
		tellParent("")
		notifySystemd(log, systemd.SdNotifyReady)
	})
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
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
