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

	"github.com/bobbin/bobbin/appmaster/engine/format/commit"
	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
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

	// On the driver.
	commit         *commit.Write
	zone           *time.Location
	dynamic, joins bool     // whether it replaces only its own folders; whether any of the table stays
	inputs         []*table // that the target is part of, or has in it
}

// Begin implements source.Sink.
func (s Sink) Begin(ctx context.Context, cluster source.Cluster, schema vector.Schema) (source.Write, error) {
	w, values := &write{Encoding: s.Encoding, Schema: schema}, cluster.Settings()
	err := w.chooseColumns(s.PartitionBy)
	if err != nil {
		return nil, err
	}
	if w.Extension, err = s.Encoding.Extension(w.storedSchema()); err != nil {
		return nil, err
	}
	if w.Target, w.Access, err = reach(ctx, s.Path, values); err != nil {
		return nil, err
	}
	w.inputs, w.zone = inputsAt(w.Target, s.Inputs), settings.TimeZone.Get(values)
	w.dynamic = s.Mode == Overwrite && len(w.Keys) > 0 && cmp.Or(s.OverwriteMode, settings.OverwriteMode.Get(values)) == "dynamic"
	w.joins = w.dynamic || s.Mode == Append
	w.commit, err = commit.Begin(ctx, commit.Options{
		Store: w.store(), Table: w.Target, Mode: s.Mode, Attempt: attemptOf(values), Permit: cluster.PermitCommit,
		Dynamic: w.dynamic, CheckReplaced: w.checkReplaced,
		Check: func(ctx context.Context, exists bool) error {
			err := w.checkTarget(ctx, s.Mode, exists)
			if err == nil && exists && w.joins {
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
			return fmt.Errorf("PartitionBy names the column %q twice", name)
		case isHidden(name+"=") || commit.IsBookkeeping(name):
			return fmt.Errorf("readers would leave out folders named after the column %q; rename it", name)
		case w.Schema[column].Type.IsNested() || w.Schema[column].Type.Kind == vector.KindBinary:
			return fmt.Errorf("the column %q is of type %v, which can't name a folder", name, w.Schema[column].Type)
		}
		w.Keys = append(w.Keys, column)
	}
	for i, field := range w.Schema {
		if w.Schema.Index(field.Name) != i {
			return fmt.Errorf("two columns are named %q; rename or drop one before writing", field.Name)
		}
		if !slices.Contains(w.Keys, i) {
			w.Stored = append(w.Stored, i)
		}
	}
	if len(w.Stored) == 0 {
		return errors.New("no column is left to write in the files; partition by fewer")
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
		return fmt.Errorf("%s is a %s table, whose log in %s says which files it has, and bobbin doesn't write that log; "+
			"write to another path, or run the job on Apache Spark", log.Table, log.Kind, log.Dir)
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
