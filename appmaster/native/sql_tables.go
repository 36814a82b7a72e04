package native

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/storage"
)

// Table is a file, a folder or a glob that SQL knows by a name.
type Table struct {
	Name, Path string
	Options    map[string]string // by the names that [SetOption] gives them
}

// ParseTables reads the values of --table.
func ParseTables(entries []string) ([]Table, error) {
	var tables []Table
	for _, entry := range entries {
		name, path, _ := strings.Cut(entry, "=")
		if name == "" || path == "" {
			return nil, fmt.Errorf("%q is not NAME=PATH", entry)
		} else if indexOfTable(tables, name) >= 0 {
			return nil, fmt.Errorf("two tables are named %q; to read several files as one, give their folder or a glob", name)
		}
		// Few shells expand a tilde that follows an equals sign.
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
			path = home + path[1:]
		}
		tables = append(tables, Table{name, path, map[string]string{}})
	}
	return tables, nil
}

func indexOfTable(tables []Table, name string) int {
	return slices.IndexFunc(tables, func(t Table) bool { return strings.EqualFold(t.Name, name) })
}

type reader struct {
	read     func(s *frame.Session, path string, options ...frame.FileOption) *frame.DataFrame
	defaults map[string]string // of a table's Options
}

var (
	csvReader     = &reader{(*frame.Session).ReadCSV, map[string]string{"Header": "true", "InferSchema": "true"}}
	jsonReader    = &reader{read: (*frame.Session).ReadJSON}
	parquetReader = &reader{read: (*frame.Session).ReadParquet}
	textReader    = &reader{read: (*frame.Session).ReadText}

	readers = map[string]*reader{
		"csv": csvReader, "tsv": csvReader, "json": jsonReader, "jsonl": jsonReader, "ndjson": jsonReader,
		"parquet": parquetReader, "text": textReader, "txt": textReader, "log": textReader,
	}
)

// formats has a name in readers for each reader.
const formats = "csv, json, parquet, text"

// readerFor looks past extensions that it doesn't know, such as those of compression.
func readerFor(name string) *reader {
	for _, extension := range slices.Backward(strings.Split(strings.ToLower(name), ".")[1:]) {
		if read := readers[extension]; read != nil {
			return read
		}
	}
	return nil
}

// readerIn goes by the first file in or below a folder whose extension it knows.
func readerIn(ctx context.Context, store *storage.Store, folder string) (*reader, error) {
	entries, err := store.List(ctx, folder)
	for _, entry := range entries {
		var read *reader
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

func (t Table) reader(ctx context.Context, s *session.Session) (read *reader, _ error) {
	if named := t.Options[formatOption]; named != "" {
		return readers[strings.ToLower(named)], nil
	} else if slices.Contains([]string{".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}, strings.ToLower(filepath.Ext(t.Path))) {
		return nil, fmt.Errorf("%s is a spreadsheet; save it as CSV", t.Path)
	}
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
		err = fmt.Errorf("no extension says what %s is; add --option %s=FORMAT, with one of %s", t.Path, formatOption, formats)
	}
	return read, err
}

func (t Table) register(ctx context.Context, a *Application, s *session.Session) error {
	files, err := t.reader(ctx, s)
	if err != nil {
		return err
	}
	values := map[string]string{}
	maps.Copy(values, files.defaults)
	maps.Copy(values, t.Options)
	given, err := parseOptions(values)
	if err != nil {
		return err
	}
	runner, err := a.runner(nil)
	if err != nil {
		return err
	}
	rows := files.read(frame.NewSession(withSettings{runner, s.Settings()}).WithContext(ctx), t.Path, given...).Tree()
	if failed, ok := rows.Op.(ast.Invalid); ok {
		return failed.Err
	}
	if _, err = s.Execute(ctx, t.Name, sql.CreateView{Name: sql.Name{t.Name}, Rows: rows, Temporary: true}); err != nil {
		return err
	}
	if values["Header"] == t.Options["Header"] {
		return nil
	}
	// A header was only assumed, and Spark writes none unless it is told to.
	query, err := s.Analyze(t.Name, rows)
	if err != nil {
		return err
	}
	if names := query.Schema.Names(); slices.ContainsFunc(names, number.MatchString) {
		a.user.Notef("warning: --table %s: the first row, %.100q, has a number but is taken for the header; "+
			"add --option %[1]s.Header=false if it is data, or %[1]s.Header=true", t.Name, strings.Join(names, ","))
	}
	return nil
}

var number = regexp.MustCompile(`^-?\d+([.,]\d+)?$`)

// withSettings has a table read in the session's time zone.
type withSettings struct {
	task.Runner
	values settings.Values
}

func (w withSettings) Settings() settings.Values { return w.values }
