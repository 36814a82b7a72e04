package logs

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/nodeagent/output"
)

// indexLine is a line of the index in an application's folder. A later one for the same container brings its LostTo up to date.
type indexLine struct {
	Container
	// LostTo is as in keeper.Exit.
	LostTo [output.Streams]int64 `json:"lostTo,omitzero"`
}

func (app *Application) indexPath(disk string) string { return Place(disk, app.id).String() + "/index" }

// Load reads the index that an earlier agent left on a disk. Its logs count as ended until they are Printed.
func (app *Application) Load(disk string) {
	text, _ := os.ReadFile(app.indexPath(disk)) // there is none until something is printed
	for line := range bytes.Lines(text) {
		log := &containerLog{app: app, ended: true}
		if log.Disk = disk; json.Unmarshal(line, &log.indexLine) != nil {
			continue
		}
		size := log.size()
		app.store.mu.Lock()
		if earlier := app.indexed[log.ID]; earlier != nil {
			earlier.LostTo = log.LostTo
		} else {
			app.add(log)
			app.keep(log, size)
			app.endedNs = time.Now().UnixNano()
		}
		app.store.mu.Unlock()
	}
}

// Find adds the output that the index lacks: what was printed while no agent listened, if the keeper then lost its journal.
func (app *Application) Find(disks []string) {
	for _, disk := range disks {
		entries, _ := os.ReadDir(Place(disk, app.id).String()) // Not every disk has the folder.
		app.store.mu.Lock()
		for _, entry := range entries {
			id, _, isStream := strings.Cut(entry.Name(), ".")
			if _, err := ids.ParseContainer(id); err == nil && isStream && app.indexed[id] == nil {
				log := &containerLog{indexLine: indexLine{Container: Container{ID: id, Disk: disk}}, app: app}
				app.add(log)
				app.end(log)
			}
		}
		app.store.mu.Unlock()
	}
}

// ListMaster puts an app master in the index before its launch. Find could find its output, but not tell whose that is.
func (app *Application) ListMaster(c Container) { _ = app.appendToIndex(indexLine{Container: c}) }

// WriteIndexes leaves for its next call the lines that a full disk refuses. Only an agent restart needs them.
func (s *Store) WriteIndexes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, log := range slices.Collect(maps.Keys(s.unlisted)) {
		due, line := s.unlisted[log], log.indexLine
		if delete(s.unlisted, log); !due || log.app.retired {
			continue
		}
		s.mu.Unlock()
		err := log.app.appendToIndex(line)
		if s.mu.Lock(); err != nil {
			s.unlisted[log] = true
		}
	}
}

func (app *Application) appendToIndex(line indexLine) error {
	text, err := json.Marshal(line)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(app.indexPath(line.Disk), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The newline comes first, so that a torn line spoils no other.
	_, err = file.Write(append([]byte{'\n'}, text...))
	return errors.Join(err, file.Close())
}

// RemoveIndexes comes before the folders are removed, so that what a crash leaves of them can't be handed in over the whole.
func (app *Application) RemoveIndexes(disks []string) {
	for _, disk := range disks {
		_ = os.Remove(app.indexPath(disk))
	}
}
