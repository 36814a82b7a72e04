package daemon

import (
	"cmp"
	"fmt"
	"os"

	"github.com/coreos/go-systemd/v22/journal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// NewLogger writes to standard error, as text unless asJSON is set.
func NewLogger(levelName string, asJSON bool) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(levelName)
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime, layout.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(forJournal(layout))
	if asJSON {
		encoder = zapcore.NewJSONEncoder(layout)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), err
}

// forJournal starts each line with its priority if standard error goes to journald, which adds the time itself.
func forJournal(layout zapcore.EncoderConfig) zapcore.EncoderConfig {
	if connected, _ := journal.StderrIsJournalStream(); !connected { // A variable that can't be read means no.
		return layout
	}
	priorities := map[zapcore.Level]journal.Priority{
		zapcore.DebugLevel: journal.PriDebug, zapcore.InfoLevel: journal.PriInfo, zapcore.WarnLevel: journal.PriWarning,
	}
	layout.TimeKey = zapcore.OmitKey
	layout.EncodeLevel = func(level zapcore.Level, line zapcore.PrimitiveArrayEncoder) {
		line.AppendString(fmt.Sprintf("<%d>%v", cmp.Or(priorities[level], journal.PriErr), level))
	}
	return layout
}
