package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/parquet"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/internal/storage"
)

var (
	commitName     = regexp.MustCompile(`^(\d{20})\.json$`)
	checkpointName = regexp.MustCompile(`^(\d{20})\.checkpoint\.(?:\d{10}\.(\d{10})\.parquet|parquet|[-0-9a-f]{36}\.(?:json|parquet))$`)
)

// segmentOf picks the files to replay, in order, from those of a log.
func segmentOf(files []format.File) (segment []format.File, _ error) {
	commits, parts := map[int]format.File{}, map[[2]int][]format.File{}
	checkpoint, latest := -1, -1
	for _, file := range files {
		name := storage.Base(file.Location)
		if match := commitName.FindStringSubmatch(name); match != nil {
			version, _ := strconv.Atoi(match[1])
			commits[version], latest = file, max(latest, version)
		} else if match := checkpointName.FindStringSubmatch(name); match != nil && file.Size > 0 {
			version, _ := strconv.Atoi(match[1])
			count, _ := strconv.Atoi(match[2])
			key := [2]int{version, count}
			if parts[key] = append(parts[key], file); len(parts[key]) >= count && version > checkpoint {
				segment, checkpoint = slices.Clone(parts[key]), version
			}
		}
	}
	for version := checkpoint + 1; version <= latest; version++ {
		commit, ok := commits[version]
		if !ok {
			return nil, fmt.Errorf("lacks version %d, and has no checkpoint after that; restore it", version)
		}
		segment = append(segment, commit)
	}
	if len(segment) == 0 {
		return nil, errors.New("has no commit")
	}
	return segment, nil
}

// readActions returns the actions of each file.
func readActions(ctx context.Context, input *format.Input, files []format.File) ([][]action, error) {
	return format.Peek(ctx, input, files, func(piece *format.Piece) ([]action, error) {
		if strings.HasSuffix(piece.Location, ".parquet") {
			return readCheckpoint(ctx, input, piece)
		}
		stream, err := piece.Data.From(0)
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		return decodeActions(nil, piece, stream)
	})
}

func decodeActions(actions []action, piece *format.Piece, text io.Reader) ([]action, error) {
	for decoder := json.NewDecoder(text); ; {
		var a action
		if err := decoder.Decode(&a); errors.Is(err, io.EOF) {
			return actions, nil
		} else if err != nil {
			return nil, piece.Invalid("can't be read as part of a Delta Lake log: %w", err)
		}
		actions = append(actions, a)
	}
}

// checkpointColumns leaves out a checkpoint's removals, which only matter to those who delete files.
const checkpointColumns = `add struct<path:string, size:bigint, partitionValues:map<string,string>,
		deletionVector:struct<storageType:string, pathOrInlineDv:string, offset:int>>,
	metaData struct<schemaString:string, partitionColumns:array<string>, configuration:map<string,string>>,
	protocol struct<minReaderVersion:int, readerFeatures:array<string>>,
	sidecar struct<path:string, sizeInBytes:bigint>`

// readCheckpoint turns each row into the line that a commit would have.
func readCheckpoint(ctx context.Context, input *format.Input, piece *format.Piece) (actions []action, err error) {
	schema, err := vector.ParseSchema(checkpointColumns)
	if err != nil {
		return nil, err
	}
	layout, err := parquet.Format{Schema: schema}.Inspect(ctx, input.Of([]format.File{piece.File}))
	if err != nil {
		return nil, err
	}
	var lines []byte
	err = layout.Reader.Read(piece, source.Request{Columns: []int{0, 1, 2, 3}}, func(chunk source.Chunk) error {
		lines = lines[:0]
		for i, field := range schema {
			v, err := chunk.Column(i, nil)
			if err != nil {
				return err
			}
			for row := range v.Len() {
				if !v.IsNull(row) {
					lines = append(new(jsonvalue.Encoder).Append(fmt.Appendf(lines, "{%q:", field.Name), v, row), '}')
				}
			}
		}
		actions, err = decodeActions(actions, piece, bytes.NewReader(lines))
		return err
	})
	return actions, err
}
