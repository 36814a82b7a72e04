// Package delta finds the files and columns of a Delta Lake table, as of its latest version, by replaying its log:
// the newest whole checkpoint, then the commits after it. It refuses by name what would need more than those files' rows.
package delta

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/parquet"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/sparkschema"
	"github.com/bobbin/bobbin/internal/storage"
)

// Format is Parquet, in plain folders or in Delta Lake's tables.
type Format struct{ parquet.Format }

// action is a line of a commit, or a row of a checkpoint. One of its fields is set.
type action struct {
	Add      *fileAction `json:"add"`
	Remove   *fileAction `json:"remove"`
	MetaData *metadata   `json:"metaData"`
	Protocol *protocol   `json:"protocol"`
	Sidecar  *struct {
		Path string `json:"path"`
		Size int64  `json:"sizeInBytes"`
	} `json:"sidecar"`
}

type fileAction struct {
	Path            string            `json:"path"`
	Size            int64             `json:"size"`
	PartitionValues map[string]string `json:"partitionValues"`
	DeletionVector  deletionVector    `json:"deletionVector"`
}

type deletionVector struct {
	StorageType string `json:"storageType"`
	Place       string `json:"pathOrInlineDv"`
	Offset      int    `json:"offset"`
}

type metadata struct {
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
}

type protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	ReaderFeatures   []string `json:"readerFeatures"`
}

// knownFeatures are implemented, or are refused where the table really uses them.
var knownFeatures = []string{
	"timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck",
	"columnMapping", "deletionVectors", "variantType", "variantType-preview",
}

// state is a table as far as its log has been replayed.
type state struct {
	table    string
	files    map[fileKey]*fileAction
	metadata *metadata
	protocol *protocol
}

type fileKey struct {
	location string
	deletionVector
}

// Replay implements format.DeltaFormat.
func (f Format) Replay(ctx context.Context, log format.TableLog, input *format.Input) (*format.Snapshot, error) {
	files, err := segmentOf(input.Files)
	if err != nil {
		return nil, fmt.Errorf("the log of the Delta Lake table %s %w", log.Table, err)
	}
	s := &state{table: log.Table, files: map[fileKey]*fileAction{}}
	for len(files) > 0 {
		some := files[:min(len(files), storage.ParallelCalls)]
		files = files[len(some):]
		actions, err := readActions(ctx, input, some)
		if err != nil {
			return nil, err
		}
		// A checkpoint's sidecars come before any commit, so the commits read with it must wait for them.
		for i := range actions {
			sidecars, err := readActions(ctx, input, sidecarsOf(log, actions[i]))
			if err == nil {
				err = s.apply(slices.Concat(append(sidecars, actions[i])...))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if s.metadata == nil || s.protocol == nil {
		return nil, fmt.Errorf("the log of the Delta Lake table %s doesn't describe the table; restore it", log.Table)
	}
	if feature := s.unsupported(); feature != "" {
		return nil, fmt.Errorf("%s is a Delta Lake table that uses %s, which bobbin can't read; have Spark export it to plain files", log.Table, feature)
	}
	return s.snapshot(f.Format)
}

func sidecarsOf(log format.TableLog, actions []action) (files []format.File) {
	for _, a := range actions {
		if a.Sidecar != nil {
			files = append(files, format.File{Location: storage.Join(log.Dir, "_sidecars", storage.Base(unescape(a.Sidecar.Path))), Size: a.Sidecar.Size})
		}
	}
	return files
}

func unescape(uri string) string {
	if plain, err := url.PathUnescape(uri); err == nil {
		return plain
	}
	return uri
}

func (s *state) apply(actions []action) error {
	for _, a := range actions {
		s.metadata, s.protocol = cmp.Or(a.MetaData, s.metadata), cmp.Or(a.Protocol, s.protocol)
		file := cmp.Or(a.Add, a.Remove)
		if file == nil {
			continue
		}
		location, err := s.locate(unescape(file.Path))
		if err != nil {
			return err
		}
		if key := (fileKey{location, file.DeletionVector}); a.Add != nil {
			s.files[key] = file
		} else {
			delete(s.files, key)
		}
	}
	return nil
}

// locate takes a path within the table, or an absolute one, as a clone has.
func (s *state) locate(path string) (string, error) {
	if strings.HasPrefix(path, "file:/") || strings.Contains(path, "://") {
		return storage.Resolve(path)
	}
	if strings.HasPrefix(path, "/") {
		return storage.Join(s.table, strings.Repeat("../", strings.Count(s.table, "/")), path), nil
	}
	return storage.Join(s.table, path), nil
}

func (s *state) unsupported() (feature string) {
	const newestReader = 3
	if s.protocol.MinReaderVersion > newestReader {
		return fmt.Sprint("reader version ", s.protocol.MinReaderVersion)
	}
	for _, feature := range s.protocol.ReaderFeatures {
		if !slices.Contains(knownFeatures, feature) {
			return "the feature " + feature
		}
	}
	if mode := s.metadata.Configuration["delta.columnMapping.mode"]; mode != "" && !strings.EqualFold(mode, "none") {
		return "column mapping"
	}
	for key := range s.files {
		if key.StorageType != "" {
			return "deletion vectors"
		}
	}
	return ""
}

func (s *state) snapshot(files parquet.Format) (*format.Snapshot, error) {
	schema, err := sparkschema.Parse(s.metadata.SchemaString)
	if err != nil {
		return nil, fmt.Errorf("read the schema of the Delta Lake table %s: %w", s.table, err)
	}
	if files.Schema == nil {
		files.Schema = schema
	}
	snapshot := &format.Snapshot{Schema: schema, Keys: s.metadata.PartitionColumns, Format: files}
	for key, add := range s.files {
		file := format.LoggedFile{File: format.File{Location: key.location, Size: add.Size}}
		for _, column := range snapshot.Keys {
			value, ok := add.PartitionValues[column]
			for name, other := range add.PartitionValues {
				if !ok && strings.EqualFold(name, column) {
					value = other
				}
			}
			file.Values = append(file.Values, value)
		}
		snapshot.Files = append(snapshot.Files, file)
	}
	return snapshot, nil
}
