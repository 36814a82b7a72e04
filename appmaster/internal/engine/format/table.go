package format

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Source is a file, folder or glob, as the user typed it, to be read in a format.
type Source struct {
	Path   string
	Format Format
	Listing
}

// Open implements source.Source.
func (s Source) Open(ctx context.Context, cluster source.Cluster) (source.Table, error) {
	location, access, err := resolve(ctx, s.Path, cluster.Settings())
	if err != nil {
		return nil, err
	}
	zone := settings.TimeZone.Get(cluster.Settings())
	t := &table{locations: []string{location}, input: Input{format: s.Format, access: access, cluster: cluster, Zone: zone.String()}}
	w := &walker{Listing: s.Listing, store: storeFor(access), input: &t.input}
	files, err := w.list(ctx, location)
	if t.known.listing, t.known.listed = s.Listing, files; err == nil {
		files, t.notice, err = s.withoutStrays(slices.Clone(files))
	}
	if err != nil {
		return nil, err
	}
	snapshot, err := soleSnapshot(w.logs, files)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		t.input.Files = append(t.input.Files, file.File)
	}
	switch {
	case snapshot != nil:
		t.input.format, t.input.Keys = snapshot.Format, snapshot.Keys
	case len(files) == 0:
		return nil, fmt.Errorf("%s has no files that its log has committed", location)
	default:
		t.input.Keys = files[0].keys
	}
	if t.layout, err = t.input.format.Inspect(ctx, &t.input); err != nil {
		return nil, err
	}
	var given vector.Schema
	if t.layout.Given {
		given = t.layout.Schema
	}
	if snapshot != nil {
		given = slices.Concat(given, snapshot.Schema)
	}
	keys, err := keyColumns(files, t.input.Keys, given, zone)
	if err == nil {
		t.arrange(keys)
	}
	return t, err
}

// soleSnapshot returns the snapshot that has the table's columns, if one does.
func soleSnapshot(logs []*openLog, files []listed) (*Snapshot, error) {
	for _, log := range logs {
		if snapshot, _ := log.snapshot(); snapshot.Schema == nil {
			continue
		} else if len(logs) == 1 && !slices.ContainsFunc(files, func(f listed) bool { return !f.logged }) {
			return snapshot, nil
		}
		return nil, fmt.Errorf("%s is a %s table, and the path has other files too; read them separately", log.Table, log.Kind)
	}
	return nil, nil
}

// table has the files' own columns and those of their key=value folders.
type table struct {
	locations []string
	input     Input
	layout    Layout
	schema    vector.Schema
	columns   []scanColumn // where Stored is a position in layout.Schema
	notice    string
	known     known
}

// arrange puts the keys after the files' columns. As in Spark, a key takes the place of a column of its name.
func (t *table) arrange(keys []*vector.Vector) {
	t.schema = slices.Clone(t.layout.Schema)
	for i := range t.schema {
		t.columns = append(t.columns, scanColumn{Stored: i})
	}
	for i, values := range keys {
		at := t.schema.Index(t.input.Keys[i])
		if at >= 0 {
			t.schema[at].Type, t.columns[at].Folder = values.Type, values
			continue
		}
		t.schema, t.columns = append(t.schema, vector.Field{Name: t.input.Keys[i], Type: values.Type}), append(t.columns, scanColumn{Folder: values})
	}
}

func (t *table) String() string { return t.input.format.Name() + " " + strings.Join(t.locations, ", ") }

func (t *table) Schema() vector.Schema { return t.schema }

func (t *table) Stats() source.Stats {
	stats := source.Stats{Rows: t.layout.Rows, Bytes: t.input.Bytes(), FromFiles: true}
	if len(t.layout.Columns) > 0 {
		stats.Columns = make([]source.ColumnStats, len(t.columns))
		for i, column := range t.columns {
			if column.Folder == nil {
				stats.Columns[i] = t.layout.Columns[column.Stored]
			}
		}
	}
	return stats
}

func (t *table) Plan(ctx context.Context, cluster source.Cluster, request source.Request) (source.Scan, error) {
	s := &scan{Reader: t.layout.Reader, Notice: cmp.Or(t.notice, t.layout.Notice)}
	kept := vector.Sequence(nil, 0, len(t.input.Files))
	for _, predicate := range request.Predicates {
		values := t.column(predicate.Column).Folder
		if values == nil {
			predicate.Column = t.columns[predicate.Column].Stored
			s.Request.Predicates = append(s.Request.Predicates, predicate)
			continue
		}
		kept = slices.DeleteFunc(kept, func(file int32) bool {
			if values.IsNull(int(file)) {
				return predicate.Op != source.IsNull
			}
			return !Admits(predicate, values, int(file), int(file))
		})
	}
	for i, position := range request.Columns {
		column := t.column(position)
		if column.Folder == nil {
			s.Columns = append(s.Columns, scanColumn{Stored: len(s.Request.Columns)})
			s.Request.Columns, s.Request.Types = append(s.Request.Columns, column.Stored), append(s.Request.Types, request.Type(t.schema, i))
			continue
		}
		values := vector.New(column.Folder.Type)
		values.Take(column.Folder, kept)
		s.Columns = append(s.Columns, scanColumn{Folder: values})
	}
	if stored := s.Request.Columns; len(stored) == 1 && t.layout.Corrupt != "" && t.layout.Schema[stored[0]].Name == t.layout.Corrupt {
		return nil, fmt.Errorf("the query reads only the column %s of %v (UNSUPPORTED_FEATURE.QUERY_ONLY_CORRUPT_RECORD_COLUMN); "+
			"cache the frame first, or if no record could be read see the option multiLine", t.layout.Corrupt, t)
	}
	s.Work = t.input.divide(cluster, vector.Gather(nil, t.input.Files, kept))
	if len(s.Work.Tasks) == 0 {
		return s, nil
	}
	// A table may outlive the keys that it was opened with.
	var err error
	s.Work.Access, err = s.Work.Access.WithOwnKeys(ctx, t.locations[0])
	return s, err
}

type scan struct {
	Work    work
	Reader  Reader
	Request source.Request // of the files' own columns
	Columns []scanColumn
	Notice  string
}

// scanColumn is a key=value folder's values, a row for each file, or else a position in scan.Request.Columns.
type scanColumn struct {
	Folder *vector.Vector
	Stored int
}

func (s *scan) Partitions() int { return len(s.Work.Tasks) }

func (s *scan) Bytes(partition int) (size int64) {
	for _, piece := range s.Work.Tasks[partition] {
		size += piece.End - piece.Start
	}
	return size
}

func (s *scan) Read(ctx context.Context, env *task.Env, partition int, emit func(source.Chunk) error) error {
	chunk := &scanChunk{columns: s.Columns, repeated: make([]vector.Vector, len(s.Columns))}
	return s.Work.eachPiece(ctx, env, partition, func(file int, piece *Piece) error {
		chunk.file = file
		defer func() { env.Notice = cmp.Or(env.Notice, s.Notice, piece.Notice) }()
		return s.Reader.Read(piece, s.Request, func(stored source.Chunk) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			chunk.Chunk = stored
			return emit(chunk)
		})
	})
}

// scanChunk adds the columns of key=value folders to a Reader's chunk.
type scanChunk struct {
	source.Chunk
	columns  []scanColumn
	file     int
	repeated []vector.Vector
}

func (c *scanChunk) Column(i int, rows []int32) (*vector.Vector, error) {
	column := c.columns[i]
	if column.Folder == nil {
		return c.Chunk.Column(column.Stored, rows)
	}
	n := len(rows)
	if rows == nil {
		n = c.Len()
	}
	c.repeated[i].Type = column.Folder.Type
	c.repeated[i].Repeat(column.Folder, c.file, n)
	return &c.repeated[i], nil
}

// KeysOf names the columns of a table that come from key=value folders.
func KeysOf(opened source.Table) []string {
	if t, ok := opened.(*table); ok {
		return t.input.Keys
	}
	return nil
}
