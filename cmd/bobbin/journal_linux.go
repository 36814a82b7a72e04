package main

import (
	"cmp"
	"fmt"

	"github.com/coreos/go-systemd/v22/journal"
	"go.uber.org/zap/zapcore"
)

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
