package keeper

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/nodeagent/output"
)

const (
	journalVersion = 1
	// The journal is rewritten when it has grown by this many lines, or by as many as it began with if that is more.
	compactAfter = 5_000
)

// The journal is JSON lines: a header, then entries. Appends are not synced, since what survives the keeper's death
// is in the page cache, and no container survives the machine's.
type header struct {
	Version int          `json:"version"`
	Home    isolate.Home `json:"home"`
	// Path is where the journal was written.
	Path string `json:"path,omitempty"`
	// HandedTo names the process for which the records' pids and pipes are good.
	HandedTo string `json:"handedTo,omitempty"`
}

type entry struct {
	ID        string  `json:"id"`
	Record    *record `json:"record,omitempty"`
	Exit      *Exit   `json:"exit,omitempty"`
	Forgotten bool    `json:"forgotten,omitempty"`
}

// record is what outlives a keeper of each container. keeper.mu guards the fields that change.
type record struct {
	ID        string         `json:"-"`
	Note      []byte         `json:"note,omitempty"`
	User      string         `json:"user,omitempty"`
	Limits    isolate.Limits `json:"limits"`
	Scratch   Place          `json:"scratch,omitzero"`
	LogFolder string         `json:"logFolder,omitempty"`
	Output    Place          `json:"output"`
	OutputCap int64          `json:"outputCap"`
	Exit      *Exit          `json:"exit,omitempty"`

	// The rest matters only across an upgrade.
	// Began is on the machine's monotonic clock.
	Began time.Duration             `json:"began,omitempty"`
	PID   int                       `json:"pid,omitempty"`
	Pipes [output.Streams]pipeState `json:"pipes,omitzero"`
	Stop  *Stop                     `json:"stop,omitempty"`
	// LogOffsets says how much of each file in LogFolder has been passed on, by inode.
	LogOffsets map[uint64]int64 `json:"logOffsets,omitempty"`
	// Status is the first process's wait status, once reaped.
	Status *uint32 `json:"status,omitempty"`
	// Stopped says that the first process was still running when told to stop.
	Stopped bool `json:"stopped,omitempty"`
}

type journal struct {
	path      string
	file      *os.File
	linesLeft int
}

type journalState struct {
	header
	records map[string]*record
}

func (j *journal) read() (journalState, error) {
	past := journalState{records: map[string]*record{}}
	text, err := os.ReadFile(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		return past, nil
	} else if err != nil {
		return past, err
	}
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	err = json.Unmarshal(first, &past.header)
	if past.Version > journalVersion {
		return past, fmt.Errorf("%s is in format %d, and this bobbin reads up to %d; upgrade bobbin", j.path, past.Version, journalVersion)
	} else if err != nil {
		return past, fmt.Errorf("%s is damaged; remove it to start with no containers: %w", j.path, err)
	}
	// The cgroups and files in a copy of a journal belong to the original's keeper, which may be running on this machine.
	if original, err := os.Stat(past.Path); err == nil {
		if own, err := os.Stat(j.path); err == nil && !os.SameFile(original, own) {
			return journalState{records: past.records}, nil
		}
	}
	for line := range bytes.Lines(rest) {
		// A full disk or a power cut leaves part of a line.
		if e := (entry{}); json.Unmarshal(line, &e) == nil {
			past.apply(e)
		}
	}
	return past, nil
}

func (h *journalState) apply(e entry) {
	switch r := h.records[e.ID]; {
	case e.Record != nil:
		e.Record.ID, h.records[e.ID] = e.ID, e.Record
	case e.Exit != nil && r != nil:
		r.Exit = e.Exit
	case e.Forgotten:
		delete(h.records, e.ID)
	}
	if r := h.records[e.ID]; r != nil && r.Exit != nil {
		r.Exit.ID = e.ID
	}
}

// encode starts each line with the newline, so that a torn line spoils no other.
func encode(text []byte, entries ...entry) []byte {
	for _, e := range entries {
		line, _ := json.Marshal(e) // plain data
		text = append(append(text, '\n'), line...)
	}
	return text
}

// append needs k.mu.
func (k *keeper) append(entries ...entry) error {
	if len(entries) == 0 {
		return nil
	}
	if _, err := k.journal.file.Write(encode(nil, entries...)); err != nil {
		return err
	}
	if k.journal.linesLeft -= len(entries); k.journal.linesLeft < 0 {
		if err := k.compact(""); err != nil {
			k.log.Warn("can't shorten the journal", zap.Error(err))
		}
	}
	return nil
}

// note appends what has already happened, and so can't be refused.
func (k *keeper) note(entries ...entry) {
	if err := k.append(entries...); err != nil {
		k.log.Warn("can't write the journal", zap.Error(err))
	}
}

// compact replaces the journal with the present state. It needs k.mu.
func (k *keeper) compact(handedTo string) error {
	k.journal.linesLeft = max(compactAfter, len(k.containers))
	path, _ := filepath.Abs(k.journal.path)                                                                // LockDir has opened its folder
	text, _ := json.Marshal(header{Version: journalVersion, Path: path, Home: k.home, HandedTo: handedTo}) // plain data
	for id, c := range k.containers {
		text = encode(text, entry{ID: id, Record: &c.record})
	}
	if err := renameio.WriteFile(k.journal.path, text, 0o600, renameio.WithTempDir(k.cfg.Dir)); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	file, err := os.OpenFile(k.journal.path, os.O_WRONLY|os.O_APPEND, 0)
	_ = k.journal.file.Close() // nil at first
	k.journal.file = file
	return err
}
