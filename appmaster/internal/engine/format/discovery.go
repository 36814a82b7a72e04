package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/internal/storage"
)

// Discovery is a Source whose files and key=value folders are those that Spark would find. It takes copies for data,
// enters only key=value folders, and knows no log but a streaming query's.
type Discovery struct {
	Paths  []string
	Format func(stored vector.Schema) Format // given Schema without its keys, or nil
	Schema vector.Schema

	BasePath     string                                 // where the key=value folders start, if not at the paths
	Recursive    bool                                   // all folders are read, and none is a key
	Keeps        func(name string, modified int64) bool // see File
	Zone         string
	MayBeMissing bool

	NegativeScales bool // as in textvalue.Rules
}

// Open implements source.Source.
func (d Discovery) Open(ctx context.Context, cluster source.Cluster) (source.Table, error) {
	t := &table{input: Input{format: d.Format(nil), cluster: cluster, Zone: d.Zone}}
	all, err := d.list(ctx, t)
	if err != nil {
		return nil, err
	}
	files, err := d.choose(all)
	if err != nil {
		return nil, err
	} else if len(files) < len(all) {
		t.notice = cmp.Or(t.notice, leftOut(all, files))
	}
	if len(files) > 0 {
		t.input.Keys = slices.Clone(files[0].keys)
	}
	// Spark reads the largest first, which shows in the order of rows and in whose header names the columns.
	slices.SortStableFunc(files, func(a, b listed) int { return cmp.Compare(b.Size, a.Size) })
	keys, err := d.keyColumns(files, t.input.Keys)
	if err != nil {
		return nil, err
	}
	var kept []int32
	for i, file := range files {
		if d.Keeps(storage.Base(file.Location), file.Modified) {
			kept, t.input.Files = append(kept, int32(i)), append(t.input.Files, file.File)
		}
	}
	stored := slices.Clone(d.Schema)
	for i, all := range keys {
		keys[i] = vector.New(all.Type)
		keys[i].Take(all, kept)
		if at := stored.Index(t.input.Keys[i]); at >= 0 {
			t.input.Keys[i] = stored[at].Name
			stored = slices.Delete(stored, at, at+1)
		}
	}
	t.input.format = d.Format(stored)
	switch {
	case len(t.input.Files) > 0:
		t.layout, err = t.input.format.Inspect(ctx, &t.input)
	case stored == nil:
		err = fmt.Errorf("%s has no files to find the columns in (UNABLE_TO_INFER_SCHEMA); check the path, or give a schema", strings.Join(t.locations, ", "))
	default:
		t.layout.Schema = stored
	}
	t.arrange(keys)
	for _, key := range t.input.Keys {
		t.schema[t.schema.Index(key)].Name = key
	}
	return t, err
}

// list finds all files below the paths.
func (d Discovery) list(ctx context.Context, t *table) (all []listed, err error) {
	for _, path := range d.Paths {
		location, access, err := resolve(ctx, path, t.input.cluster.Settings())
		if err != nil {
			return nil, err
		} else if len(t.locations) > 0 && storage.IsLocal(location) != storage.IsLocal(t.locations[0]) {
			return nil, ast.Unsupportedf("reading paths on a disk together with paths on a server")
		}
		t.locations, t.input.access = append(t.locations, location), access
		w := &walker{Listing: Listing{IgnoreLogs: true, MatchHidden: true}, store: storeFor(access), input: &t.input}
		if len(d.Paths) == 1 {
			log, err := FindTableLog(ctx, w.store, location)
			if err != nil {
				return nil, err
			} else if w.IgnoreLogs = log.Kind != StreamingSink || log.Table != location; log.Kind != "" && w.IgnoreLogs {
				t.notice = fmt.Sprintf("%s is a %s table, and as in Spark all of its files were read, even those that its log has dropped", log.Table, log.Kind)
			}
		}
		files, err := w.listAny(ctx, strings.ReplaceAll(location, "**", "*"))
		if errors.Is(err, errNoSuchFile) && !d.MayBeMissing {
			return nil, fmt.Errorf("%s doesn't exist (PATH_NOT_FOUND); check the path", location)
		} else if err != nil && !errors.Is(err, errNoSuchFile) {
			return nil, err
		}
		t.known.listing, t.known.listed = w.Listing, files
		all = append(all, files...)
	}
	return slices.DeleteFunc(slices.Clone(all), func(f listed) bool { return isNoData(storage.Entry{Location: f.Location}) }), nil
}

// listAny is list for a path that needn't have files, though it must exist or match something.
func (w *walker) listAny(ctx context.Context, location string) ([]listed, error) {
	top, err := w.top(ctx, location)
	if err != nil {
		return nil, err
	}
	files, err := w.walkAtRest(ctx, top)
	if err == nil && !w.anyMatched {
		err = errNoSuchFile
	}
	slices.SortFunc(files, byLocation)
	return files, err
}

// root is the folder that was named or matched, or that holds the file that was.
func (f listed) root() string {
	root := storage.Dir(f.Location)
	for range f.depth - 1 {
		root = storage.Dir(root)
	}
	return root
}

// choose returns the files of the table, with their keys.
func (d Discovery) choose(all []listed) ([]listed, error) {
	if d.Recursive {
		for i := range all {
			all[i].keys, all[i].values = nil, nil
		}
		return distinct(all), nil
	} else if len(all) > 0 && all[0].logged {
		return all, nil
	}
	bases, err := d.bases(all)
	if err != nil {
		return nil, err
	}
	var direct, keyed []listed
	tables := map[string]bool{}
	for _, file := range all {
		table := file.findKeys(bases)
		if tables[table] = true; len(file.keys) > 0 {
			keyed = append(keyed, file)
		} else if file.depth <= 1 {
			direct = append(direct, file)
		}
	}
	if len(keyed) == 0 {
		return direct, nil
	} else if len(tables) > 1 {
		return nil, fmt.Errorf("the key=value folders and the files are in %d different tables (CONFLICTING_DIRECTORY_STRUCTURES); "+
			"name the one table with the option basePath, or read them separately", len(tables))
	}
	return distinct(keyed), nil
}

func distinct(files []listed) []listed {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(files), func(f listed) bool {
		defer func() { seen[f.Location] = true }()
		return seen[f.Location]
	})
}

// bases returns the folders above which no key is looked for.
func (d Discovery) bases(files []listed) (map[string]bool, error) {
	bases := map[string]bool{}
	if d.BasePath == "" {
		for _, file := range files {
			bases[file.root()] = true
		}
		return bases, nil
	}
	base, err := storage.Resolve(d.BasePath)
	if at := slices.IndexFunc(files, func(f listed) bool { return !strings.HasPrefix(f.root(), base) }); err == nil && at >= 0 {
		err = fmt.Errorf("%s is not within the basePath %s", files[at].root(), base)
	}
	return map[string]bool{base: true}, err
}

// findKeys takes the innermost run of key=value folders above a file, and returns the folder that holds them.
func (f *listed) findKeys(bases map[string]bool) (table string) {
	f.keys, f.values = nil, nil
	for table = storage.Dir(f.Location); !bases[table] && table != storage.Dir(table); table = storage.Dir(table) {
		if key, value, ok := strings.Cut(storage.Base(table), "="); ok {
			f.keys, f.values = slices.Insert(f.keys, 0, unescapeFolder(key)), slices.Insert(f.values, 0, value)
		} else if len(f.keys) > 0 {
			break
		}
	}
	if len(f.keys) == 0 {
		return storage.Dir(f.Location)
	}
	return table
}

// leftOut tells of a file that isn't among the chosen.
func leftOut(all, chosen []listed) string {
	read := map[string]bool{}
	for _, file := range chosen {
		read[file.Location] = true
	}
	if at := slices.IndexFunc(all, func(f listed) bool { return !read[f.Location] }); at >= 0 {
		return all[at].Location + " was left out, as in Spark; to read every folder, add the option recursiveFileLookup=true"
	}
	return ""
}
