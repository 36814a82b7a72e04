package format

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/commit"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/storage"
)

// Mode says what a write does if its folder has something in it already.
type Mode = commit.Mode

// The save modes.
const (
	ErrorIfExists = commit.ErrorIfExists
	Overwrite     = commit.Overwrite
	Append        = commit.Append
	Ignore        = commit.Ignore
)

// Sink is a folder, as the user typed it, to be written in an encoding.
type Sink struct {
	Path        string
	Encoding    Encoding
	Mode        Mode
	PartitionBy []string       // columns that become key=value folders
	Inputs      []source.Table // that the rows come from
	// OverwriteMode is static or dynamic. If it is empty, the setting counts.
	OverwriteMode string
	MaxFileRows   int // if positive
	// AsInSpark appends anything to anything, and takes an empty folder for a table that exists.
	AsInSpark bool
}

// write is one run of a Sink. Each task attempt writes below Staging, in a folder of its own.
type write struct {
	ID              string
	Target, Staging string
	Access          storage.Config
	Encoding        Encoding
	Extension       string
	Schema          vector.Schema
	Stored, Keys    []int // the columns that go in files, and those that name folders
	HashRows        bool
	MaxFileRows     int

	// On the driver.
	commit         *commit.Write
	zone           *time.Location
	dynamic, joins bool     // whether it replaces only its own folders; whether any of the table stays
	inputs         []*table // that the target is part of, or has in it
}

// Check refuses rows that the sink can't take.
func (s Sink) Check(schema vector.Schema) error {
	_, err := s.newWrite(schema)
	return err
}

func (s Sink) newWrite(schema vector.Schema) (w *write, err error) {
	w = &write{Encoding: s.Encoding, Schema: schema, MaxFileRows: s.MaxFileRows}
	if err = w.chooseColumns(s.PartitionBy); err == nil {
		w.Extension, err = s.Encoding.Extension(w.storedSchema())
	}
	for i, field := range schema {
		if field.Type.Has(vector.KindCalendar) {
			err = fmt.Errorf("a file can't hold the column %q of type %v (UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE); cast it", field.Name, field.Type)
		}
		if err == nil && schema.Index(field.Name) != i && (!s.AsInSpark || formatOf(w.Extension) != "csv") {
			err = fmt.Errorf("two columns are named %q (COLUMN_ALREADY_EXISTS); rename or drop one before writing", field.Name)
		}
	}
	return w, err
}

// Begin implements source.Sink.
func (s Sink) Begin(ctx context.Context, cluster source.Cluster, schema vector.Schema) (source.Write, error) {
	w, err := s.newWrite(schema)
	if err != nil {
		return nil, err
	}
	values := cluster.Settings()
	if w.Target, w.Access, err = reach(ctx, s.Path, values); err != nil {
		return nil, err
	}
	w.inputs, w.zone = inputsAt(w.Target, s.Inputs), settings.TimeZone.Get(values)
	w.dynamic = s.Mode == Overwrite && len(w.Keys) > 0 && cmp.Or(s.OverwriteMode, settings.OverwriteMode.Get(values)) == "dynamic"
	w.joins = w.dynamic || s.Mode == Append
	w.commit, err = commit.Begin(ctx, commit.Options{
		Store: w.store(), Table: w.Target, Mode: s.Mode, Attempt: attemptOf(values), Permit: cluster.PermitCommit,
		Dynamic: w.dynamic, CheckReplaced: w.checkReplaced, AsInSpark: s.AsInSpark,
		Check: func(ctx context.Context, exists bool) error {
			err := w.checkTarget(ctx, s.Mode, exists)
			if err == nil && exists && w.joins && !s.AsInSpark {
				err = w.checkAppend(ctx)
			}
			return err
		},
	})
	if w.commit == nil {
		return nil, err
	}
	w.ID, w.Staging, w.HashRows = w.commit.ID, w.commit.Staging, w.commit.NeedsRows()
	for _, t := range w.inputs {
		t.known.noteWrite(w.ID)
	}
	return w, nil
}

func (w *write) store() *storage.Store { return storeFor(w.Access) }

func (w *write) chooseColumns(partitionBy []string) error {
	for _, name := range partitionBy {
		column := w.Schema.Index(name)
		switch {
		case column < 0:
			return fmt.Errorf("there is no column %q to partition by; the columns are %s", name, strings.Join(w.Schema.Names(), ", "))
		case slices.Contains(w.Keys, column):
			return fmt.Errorf("the column %q is named twice to partition by (COLUMN_ALREADY_EXISTS)", name)
		case isHidden(name+"=") || commit.IsBookkeeping(name):
			return refusal.Errorf("partitioning by the column %q", name).Instead("readers would leave out its folders, so rename it")
		case w.Schema[column].Type.Kind == vector.KindBinary:
			return refusal.Errorf("partitioning by the binary column %q", name)
		case w.Schema[column].Type.IsNested():
			return fmt.Errorf("the column %q is of type %v, which can't name a folder (INVALID_PARTITION_COLUMN_DATA_TYPE)", name, w.Schema[column].Type)
		}
		w.Keys = append(w.Keys, column)
	}
	for i := range w.Schema {
		if !slices.Contains(w.Keys, i) {
			w.Stored = append(w.Stored, i)
		}
	}
	if len(w.Stored) == 0 {
		return errors.New("no column is left to write in the files (ALL_PARTITION_COLUMNS_NOT_ALLOWED); partition by fewer")
	}
	return nil
}

func (w *write) storedSchema() (schema vector.Schema) {
	for _, column := range w.Stored {
		schema = append(schema, w.Schema[column])
	}
	return schema
}

func (w *write) checkTarget(ctx context.Context, mode Mode, exists bool) error {
	if exists && mode == Overwrite {
		if err := checkOverwrite(w.Target); err != nil {
			return err
		}
	}
	if !exists && !strings.Contains(storage.Base(w.Target), "=") {
		return nil
	}
	log, err := FindTableLog(ctx, w.store(), w.Target)
	if log.Kind != "" {
		return refusal.Errorf("writing to %s, which is a %s table whose log in %s says which files it has,", log.Table, log.Kind, log.Dir).
			Instead("write to another path, or run the job on Apache Spark")
	}
	return err
}

func (w *write) checkReplaced(ctx context.Context, folders []string) error {
	for _, t := range w.inputs {
		if err := t.checkNothingAdded(ctx, folders); err != nil && !errors.Is(err, errNoSuchFile) {
			return err
		}
	}
	return nil
}

// checkOverwrite refuses the likeliest slips.
func checkOverwrite(target string) (err error) {
	if storage.IsLocal(target) {
		if target, err = filepath.EvalSymlinks(target); err != nil {
			return ignoreAbsent(err) // Another write is replacing it.
		}
	}
	if target == storage.Dir(target) {
		return fmt.Errorf("overwriting %s would delete everything there; name a folder for the output", target)
	}
	for _, dir := range []string{".", os.Getenv("HOME")} {
		absolute, _ := filepath.Abs(dir)
		if dir, err := filepath.EvalSymlinks(absolute); err == nil && strings.HasPrefix(dir+"/", target+"/") {
			return fmt.Errorf("overwriting %s would delete your working or home directory; name a folder for the output", target)
		}
	}
	return nil
}

// Commit implements source.Write.
func (w *write) Commit(ctx context.Context, receipts [][]byte) error {
	var moves []storage.Move
	var rows commit.Rows
	for _, data := range receipts {
		var r receipt
		if err := json.Unmarshal(data, &r); err != nil {
			return err
		}
		for _, file := range r.Files {
			moves = append(moves, storage.Move{From: storage.Join(w.Staging, r.Folder, file.Name), Path: file.Path, Size: file.Size})
		}
		rows.Count, rows.Hash = rows.Count+r.Rows.Count, rows.Hash+r.Rows.Hash
	}
	if w.joins {
		if err := w.respell(ctx, moves); err != nil {
			return err
		}
	}
	if len(moves) > 0 || len(w.Keys) > 0 {
		return w.commit.Commit(ctx, moves, rows)
	}
	// A table with no rows still has columns, which a reader can only learn from a file.
	attempt := w.newAttempt(ctx, &task.Env{ID: -1})
	if err := attempt.createFile(""); err != nil {
		return err
	}
	empty, err := attempt.finish()
	if err != nil {
		return err
	}
	return w.Commit(ctx, [][]byte{empty})
}

// Abort implements source.Write.
func (w *write) Abort(ctx context.Context) error { return w.commit.Abort(ctx) }
