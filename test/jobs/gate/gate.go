// Package gate lets a test hold a job's driver or tasks at a point of its choice, through files in their working directory.
package gate

import (
	"context"
	"fmt"
	"os"
	"time"
)

// Wait makes the file NAME.PLACE.NODE.PID, and waits for the file NAME.
func Wait(ctx context.Context, name, place string) error {
	if err := os.WriteFile(fmt.Sprintf("%s.%s.%s.%d", name, place, os.Getenv("BOBBIN_NODE"), os.Getpid()), nil, 0o600); err != nil {
		return err
	}
	return Until(ctx, func() bool {
		_, err := os.Stat(name)
		return err == nil
	})
}

// Until polls, as files are all that a test and a task share.
func Until(ctx context.Context, done func() bool) error {
	for !done() {
		if err := Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// Sleep ends early with ctx.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
