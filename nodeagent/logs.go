package nodeagent

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/output"
)

const tailBytes = 2 << 10

// applicationLogs lists an application's containers that have printed. Agent.mu guards it.
type applicationLogs struct {
	logs    []*containerLog
	indexed map[string]*containerLog
	readers map[*logReader]bool
	pacing
	// endedNs is when the last of the logs ended. It only rises.
	endedNs int64
	// kept lists the ended containers whose output is still on disk, oldest first, and keptBytes is its size.
	kept      []*containerLog
	keptBytes int64
	// complete says that no more will be printed, and handedIn that the managers have it all.
	complete, handedIn bool
}

// containerLog is also a line of the index in an application's log folder.
type containerLog struct {
	Container string `json:"container"`
	Label     string `json:"label,omitempty"`
	Master    bool   `json:"master,omitempty"`
	Paced     bool   `json:"paced,omitempty"`
	// LostTo is as in keeper.Exit.
	LostTo [output.Streams]int64 `json:"lostTo,omitzero"`
	disk   string
	ended  bool
	bytes  int64
	copied [output.Streams]copied
	// confirmed is what the pacer has written out, and endedNs is 0 for a log that an earlier agent saw end.
	confirmed progress
	endedNs   int64
}

func (c *container) newLog() *containerLog {
	return &containerLog{Container: c.id(), Label: c.Label, Master: c.grant.GetMaster(), Paced: c.grant.GetPaced(), disk: c.Disk}
}

func indexPath(disk, application string) string {
	return logPlace(disk, application).String() + "/index"
}

// loadLogs reads an index. Its logs count as ended until the keeper says otherwise.
func (app *application) loadLogs(disk string) {
	text, _ := os.ReadFile(indexPath(disk, app.id)) // there is none until something is printed
	for line := range bytes.Lines(text) {
		log := &containerLog{disk: disk, ended: true}
		if json.Unmarshal(line, log) != nil {
			continue
		}
		if earlier := app.indexed[log.Container]; earlier != nil {
			earlier.LostTo = log.LostTo
		} else {
			app.logs, app.indexed[log.Container] = append(app.logs, log), log
			app.keep(log, logSize(app.id, log))
			app.endedNs = time.Now().UnixNano()
		}
	}
}

// findLogs adds the output that the index lacks: what was printed while no agent listened, if the keeper then lost its journal.
func (a *Agent) findLogs(app *application) {
	for _, disk := range a.disks {
		entries, _ := os.ReadDir(logPlace(disk.dir, app.id).String()) // Not every disk has the folder.
		a.mu.Lock()
		for _, entry := range entries {
			id, _, isStream := strings.Cut(entry.Name(), ".")
			if _, err := ids.ParseContainer(id); err == nil && isStream && app.indexed[id] == nil {
				app.indexed[id] = &containerLog{Container: id, disk: disk.dir}
				app.logs = append(app.logs, app.indexed[id])
				app.logEnded(app.indexed[id])
			}
		}
		a.mu.Unlock()
	}
}

// printed tells readers that a container may have new output.
func (a *Agent) printed(id string) {
	a.mu.Lock()
	c := a.containers[id]
	if c == nil {
		a.mu.Unlock()
		return
	}
	app := c.app
	if app.indexed[id] == nil {
		app.indexed[id] = c.newLog()
		app.logs, a.unlisted[app.indexed[id]] = append(app.logs, app.indexed[id]), app
	}
	c.log = app.indexed[id]
	c.log.ended, a.uncopied[c.log] = false, app
	app.tellReaders(c.log)
	a.mu.Unlock()
	a.writeIndexes()
}

// markLoss records where the streams end whose last bytes are not on disk.
func (a *Agent) markLoss(c *container, lostTo [output.Streams]int64) {
	if lostTo == [output.Streams]int64{} {
		return
	}
	a.log.Warn("the end of a container's output could not be stored", zap.String("container", c.id()))
	a.mu.Lock()
	c.log.LostTo, a.unlisted[c.log] = lostTo, c.app
	a.mu.Unlock()
	a.writeIndexes()
}

// writeIndexes leaves for its next call the lines that a full disk refuses. Only an agent restart needs them.
func (a *Agent) writeIndexes() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, log := range slices.Collect(maps.Keys(a.unlisted)) {
		app, line := a.unlisted[log], *log
		if delete(a.unlisted, log); app == nil || app.handedIn {
			continue
		}
		a.mu.Unlock()
		err := appendToIndex(app.id, &line)
		if a.mu.Lock(); err != nil {
			a.unlisted[log] = app
		}
	}
}

func appendToIndex(application string, log *containerLog) error {
	line, err := json.Marshal(log)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(indexPath(log.disk, application), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The newline comes first, so that a torn line spoils no other.
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Close())
}

func (l *applicationLogs) tellReaders(log *containerLog) {
	for reader := range l.readers {
		reader.notice(log)
	}
}

func (l *applicationLogs) logEnded(log *containerLog) {
	l.endedNs = max(l.endedNs+1, time.Now().UnixNano())
	log.ended, log.endedNs = true, l.endedNs
	l.tellReaders(log)
}

func (l *applicationLogs) closeLogs() {
	l.complete = true
	l.stopExpecting()
	for reader := range l.readers {
		reader.news.Close(errAllRead)
	}
}

// keep counts an ended container's output against the application's cap. An app master's is never dropped.
func (l *applicationLogs) keep(log *containerLog, size int64) {
	if log.Master || size == 0 {
		return
	}
	if log.bytes == 0 {
		l.kept = append(l.kept, log)
	}
	l.keptBytes += size - log.bytes
	log.bytes = size
}

// capLogs makes room for the output of c, which has ended.
func (a *Agent) capLogs(c *container) {
	size := logSize(c.app.id, c.log)
	a.mu.Lock()
	c.app.keep(c.log, size)
	a.mu.Unlock()
	a.trimLogs(c.app)
}

// overCap needs a.mu.
func (a *Agent) overCap(app *application) bool {
	return app.keptBytes > int64(a.cfg.Containers.ApplicationLogCap) && len(app.kept) > 1
}

// trimLogs drops the output of the application's oldest containers, as far as its cap asks and its pacer allows.
func (a *Agent) trimLogs(app *application) {
	var drop []*containerLog
	a.mu.Lock()
	for ; a.overCap(app) && !app.owes(app.kept[0]); app.kept = app.kept[1:] {
		oldest := app.kept[0]
		a.announce()
		if app.keptBytes, oldest.bytes = app.keptBytes-oldest.bytes, 0; oldest.ended {
			drop = append(drop, oldest)
		}
	}
	a.mu.Unlock()
	for _, log := range drop {
		if err := eachStream(logPlace(log.disk, app.id), log.Container, output.Drop); err != nil {
			a.log.Warn("can't drop old output", zap.String("container", log.Container), zap.Error(err))
		}
	}
}

func logSize(application string, log *containerLog) (size int64) {
	_ = eachStream(logPlace(log.disk, application), log.Container, func(dir *os.Root, name string) error { // unreadable counts as empty
		start, end, err := output.Extent(dir, name)
		size += end - start
		return err
	})
	return size
}

func eachStream(place keeper.Place, container string, f func(dir *os.Root, name string) error) error {
	dir, err := os.OpenRoot(place.String())
	if err != nil {
		return err
	}
	return errors.Join(f(dir, output.Name(container, output.Stdout)), f(dir, output.Name(container, output.Stderr)), dir.Close())
}

// stderrTail returns nothing if the file can't be read: the exit matters more.
func stderrTail(place keeper.Place, container string) []byte {
	dir, err := os.OpenRoot(place.String())
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	name := output.Name(container, output.Stderr)
	_, end, _ := output.Extent(dir, name)
	tail, _ := output.ReadRange(dir, name, max(0, end-tailBytes), end)
	if i := bytes.IndexByte(tail, '\n'); end > tailBytes && i+1 < len(tail) {
		return tail[i+1:]
	}
	return tail
}
