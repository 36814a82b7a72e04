package driver

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/executor"
	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// The rm keeps up to 256 MiB. Tasks' and blocks' events stop earlier, to leave room for jobs and stages.
	maxLogBytes    = 255 << 20
	maxDetailBytes = 192 << 20
	logChunk       = 1 << 20
	maxText        = 256 << 10
)

// eventLog gathers events in memory, and stores them with the cluster in batches. It keeps a copy on disk, since a
// new leader may have less than the old one was sent.
type eventLog struct {
	cluster Cluster
	console Console
	dir     string

	mu     sync.Mutex
	recent []byte
	size   int64

	storing        sync.Mutex
	file           *os.File
	copied, stored int64
	failed         bool
}

func newEventLog(config Config) *eventLog {
	l := &eventLog{cluster: config.Cluster, console: config.Console, dir: config.Scratch}
	size := config.Settings.Executor()
	l.add(0, &pb.Event{What: &pb.Event_Start{Start: &pb.LogStart{
		Format: eventlog.Format, StartedMs: config.Clock().UnixMilli(), Cores: int32(size.Cores), Slots: int32(config.Settings.Slots()),
		HeapBytes: int64(size.Heap), ContainerBytes: int64(size.Memory()), PoolBytes: int64(executor.Layout(config.Settings).Pool),
	}}})
	return l
}

// shorten makes any text fit an event.
func shorten(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (l *eventLog) add(at time.Duration, event *pb.Event) { l.addBelow(maxLogBytes, at, event) }

func (l *eventLog) addDetail(at time.Duration, event *pb.Event) {
	l.addBelow(maxDetailBytes, at, event)
}

func (l *eventLog) addBelow(limit int64, at time.Duration, event *pb.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size < limit {
		event.AtUs = at.Microseconds()
		before := len(l.recent)
		l.recent, _ = eventlog.Append(l.recent, event) // An event that can't be written is no reason to stop a job.
		l.size += int64(len(l.recent) - before)
	}
}

// store sends what the cluster lacks. A job goes on without its event log, so a failure is only mentioned, once.
func (l *eventLog) store(ctx context.Context) {
	l.storing.Lock()
	defer l.storing.Unlock()
	err := l.copyRecent()
	for err == nil && l.stored < l.copied {
		chunk := make([]byte, min(l.copied-l.stored, logChunk))
		if _, err = l.file.ReadAt(chunk, l.stored); err == nil {
			var size int64
			if size, err = l.cluster.AppendHistory(ctx, l.stored, chunk); err == nil {
				l.stored = size
			}
		}
	}
	if err != nil && ctx.Err() == nil && !l.failed {
		l.failed = true
		l.console.Notef("the event log may be incomplete: %v", err)
	}
}

func (l *eventLog) copyRecent() (err error) {
	if l.file == nil {
		if l.file, err = namelessFile(l.dir); err != nil {
			return err
		}
	}
	l.mu.Lock()
	recent := l.recent
	l.mu.Unlock()
	if _, err := l.file.WriteAt(recent, l.copied); err != nil {
		return fmt.Errorf("keep a copy: %w", err)
	}
	l.copied += int64(len(recent))
	l.mu.Lock()
	l.recent = l.recent[len(recent):]
	l.mu.Unlock()
	return nil
}

func (l *eventLog) close() {
	if l.file != nil {
		_ = l.file.Close() // Nothing in it is wanted.
	}
}
