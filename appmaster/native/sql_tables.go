package native

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/sql"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/storage"
)

// Table is a file, a folder or a glob that SQL knows by a name.
type Table struct{ Name, Path string }

// ParseTables reads the values of --table.
func ParseTables(entries []string) ([]Table, error) {
	var tables []Table
	for _, entry := range entries {
		name, path, _ := strings.Cut(entry, "=")
		if name == "" || path == "" {
			return nil, fmt.Errorf("%q is not NAME=PATH", entry)
		} else if slices.ContainsFunc(tables, func(t Table) bool { return strings.EqualFold(t.Name, name) }) {
			return nil, fmt.Errorf("two tables are named %q; to read several files as one, give their folder or a glob", name)
		}
		tables = append(tables, Table{name, path})
	}
	return tables, nil
}

type reader func(s *frame.Session, path string, options ...frame.FileOption) *frame.DataFrame

func readCSV(s *frame.Session, path string, options ...frame.FileOption) *frame.DataFrame {
	return s.ReadCSV(path, append(options, frame.Header, frame.InferSchema)...)
}

var readers = map[string]reader{
	"csv": readCSV, "tsv": readCSV, "parquet": (*frame.Session).ReadParquet, "txt": (*frame.Session).ReadText, "log": (*frame.Session).ReadText,
	"json": (*frame.Session).ReadJSON, "jsonl": (*frame.Session).ReadJSON, "ndjson": (*frame.Session).ReadJSON,
}

// readerFor looks past extensions that it doesn't know, such as those of compression.
func readerFor(name string) reader {
	for _, extension := range slices.Backward(strings.Split(strings.ToLower(name), ".")[1:]) {
		if read := readers[extension]; read != nil {
			return read
		}
	}
	return nil
}

// readerIn goes by the first file in or below a folder whose extension it knows.
func readerIn(ctx context.Context, store *storage.Store, folder string) (reader, error) {
	entries, err := store.List(ctx, folder)
	for _, entry := range entries {
		var read reader
		switch name := entry.Name(); {
		case strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "="):
		case entry.Dir:
			read, err = readerIn(ctx, store, entry.Location)
		default:
			read = readerFor(name)
		}
		if read != nil || err != nil {
			return read, err
		}
	}
	return nil, err
}

func (t Table) reader(ctx context.Context, s *session.Session) (read reader, _ error) {
	location, store, err := format.StoreOf(ctx, t.Path, s.Settings())
	if err != nil {
		return nil, err
	}
	if read = readerFor(storage.Base(location)); read != nil {
		return read, nil
	}
	if glob := strings.IndexAny(location, "*?[{"); glob >= 0 {
		location = storage.Dir(location[:glob+1])
	}
	entry, err := store.Stat(ctx, location)
	if err == nil && entry.Dir {
		read, err = readerIn(ctx, store, location)
	}
	if err == nil && read == nil {
		err = fmt.Errorf("no extension of csv, tsv, json, jsonl, ndjson, parquet, txt or log says what %s is; "+
			"use CREATE TEMPORARY VIEW %s USING csv OPTIONS (path '%[1]s'), or another format", t.Path, t.Name)
	}
	return read, err
}

func (t Table) register(ctx context.Context, a *Application, s *session.Session) error {
	read, err := t.reader(ctx, s)
	if err != nil {
		return err
	}
	runner, err := a.runner(nil)
	if err != nil {
		return err
	}
	rows := read(frame.NewSession(withSettings{runner, s.Settings()}).WithContext(ctx), t.Path).Tree()
	if failed, ok := rows.Op.(ast.Invalid); ok {
		return failed.Err
	}
	_, err = s.Execute(ctx, t.Name, sql.CreateView{Name: sql.Name{t.Name}, Rows: rows, Temporary: true})
	return err
}

// withSettings has a table read in the session's time zone.
type withSettings struct {
	task.Runner
	values settings.Values
}

func (w withSettings) Settings() settings.Values { return w.values }
