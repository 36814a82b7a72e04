package sparkdriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/eventlog"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/spark/sparklog"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	inProgress = ".inprogress"
	eventsPoll = 100 * time.Millisecond
	// recheck is how often a quiet log asks what the leader has of it, and how soon a failed call is made again.
	recheck = 5 * time.Second
	// linger is how long an unfinished log is followed after its driver's end. The JVM of `pyspark` outlives Python a little.
	linger      = 5 * time.Second
	eventsChunk = 1 << 20
)

// Spark names a log that is neither compressed nor rolled by its application, and in cluster mode its attempt.
var eventLogName = regexp.MustCompile(`^(application_\d+_\d+)(_\d+)?$`)

// SendEvents makes the event logs that drivers write in dir their applications' histories, as they grow. Hadoop's
// clients can't resume a stream, so a driver that wrote to the leader itself would lose its log at a failover.
// Call finish when the drivers have ended: it sends the rest, and removes dir.
func SendEvents(dir string, cluster pb.ApplicationsClient) (finish func() error) {
	running, ended := context.WithCancel(context.Background())
	giveUp := make(chan struct{})
	var logs errgroup.Group
	logs.Go(func() error {
		seen := map[string]bool{}
		for more := true; more; {
			more = pause.For(running, eventsPoll)
			entries, _ := os.ReadDir(dir) // Spark says so if the folder is missing.
			for _, entry := range entries {
				name := strings.TrimSuffix(entry.Name(), inProgress)
				if seen[name] || !entry.Type().IsRegular() || strings.HasPrefix(name, ".") {
					continue
				}
				// One that has just been renamed is found the next time.
				if file, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDWR, 0); err == nil {
					seen[name] = true
					log := &growingLog{file: file, path: filepath.Join(dir, name), giveUp: giveUp, meanwhile: func() {}}
					logs.Go(func() error { return log.sendTo(cluster) })
				}
			}
		}
		return nil
	})
	return func() error {
		ended()
		defer time.AfterFunc(linger, func() { close(giveUp) }).Stop()
		return errors.Join(logs.Wait(), os.RemoveAll(dir))
	}
}

// growingLog reads a log until Spark gives it its final name, path.
type growingLog struct {
	file   *os.File
	path   string
	giveUp <-chan struct{}
	// meanwhile is called before each look at the file.
	meanwhile   func()
	read, freed int64
}

func (l *growingLog) Read(p []byte) (int, error) {
	for finished := false; ; {
		l.meanwhile()
		if _, err := os.Stat(l.path + inProgress); err != nil {
			finished = true
		}
		n, err := l.file.Read(p)
		// A job may run for months, and Spark's log is many times the size of ours.
		if l.read += int64(n); l.read-l.freed >= eventsChunk {
			freeStart(l.file, l.read)
			l.freed = l.read
		}
		if finished || !errors.Is(err, io.EOF) {
			return n, err
		}
		select {
		case <-l.giveUp:
			finished = true
		case <-time.After(eventsPoll):
		}
	}
}

// sendTo drops a log that is of no use to the cluster, as of a local run, and what is past the limit of a history.
func (l *growingLog) sendTo(cluster pb.ApplicationsClient) (err error) {
	if name := eventLogName.FindStringSubmatch(filepath.Base(l.path)); name != nil {
		if err = l.convert(&uploader{cluster: cluster, application: name[1]}); err != nil {
			err = fmt.Errorf("the stages of %s may be incomplete: %w", name[1], err)
		}
	}
	_, unread := io.Copy(io.Discard, l)
	_ = os.Remove(l.path) // An unfinished one goes with the folder.
	return cmp.Or(err, unread, l.file.Close())
}

func (l *growingLog) convert(u *uploader) (err error) {
	if u.copy, err = os.CreateTemp(filepath.Dir(l.path), "."); err != nil {
		return err
	}
	defer u.copy.Close()
	_ = os.Remove(u.copy.Name()) // Or else it goes with the folder.
	l.meanwhile = u.keepUp
	err = sparklog.Convert(u, l)
	l.meanwhile = func() {}
	return cmp.Or(u.send(true), err)
}

// uploader keeps a copy of the converted log, since a new leader has none of what the old one was sent.
type uploader struct {
	cluster        pb.ApplicationsClient
	application    string
	copy           *os.File
	copied, stored int64
	tried          time.Time
	failing        bool
}

func (u *uploader) Write(data []byte) (int, error) {
	if u.copied+int64(len(data)) > eventlog.MaxBytes {
		return 0, fmt.Errorf("an event log may hold up to %d MiB", eventlog.MaxBytes>>20)
	}
	n, err := u.copy.Write(data)
	u.copied += int64(n)
	return n, err
}

// keepUp says nothing of a failure, which a later call may make good.
func (u *uploader) keepUp() {
	if since := time.Since(u.tried); since >= recheck || since >= eventsPoll && u.stored < u.copied && !u.failing {
		u.failing = u.send(false) != nil
		u.tried = time.Now()
	}
}

// send makes at least one call, to learn what the leader lacks.
func (u *uploader) send(last bool) error {
	for done := u.copied == 0; !done; {
		upload := &pb.HistoryUpload{Application: u.application, Offset: u.stored, Last: last && u.stored == u.copied}
		upload.Data = make([]byte, min(u.copied-u.stored, eventsChunk))
		if _, err := u.copy.ReadAt(upload.Data, upload.Offset); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		answer, err := u.cluster.PutHistory(ctx, upload)
		cancel()
		if err != nil {
			return err
		}
		u.stored = min(answer.Size, u.copied)
		done = u.stored == u.copied && upload.Last == last
	}
	return nil
}
