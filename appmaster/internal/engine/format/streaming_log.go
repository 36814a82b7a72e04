package format

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

// sinkEntry is a line of the log that Spark's streaming file sink keeps.
type sinkEntry struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	Action string `json:"action"`
}

// replaySink reads that log. It has a file for each batch, of which one named N.compact also has all batches before it.
func replaySink(ctx context.Context, log TableLog, input *Input) (*Snapshot, error) {
	batches, first, last := map[int]File{}, 0, -1
	for _, file := range input.Files {
		name, compact := strings.CutSuffix(storage.Base(file.Location), ".compact")
		if batch, err := strconv.Atoi(name); err == nil {
			if batches[batch], last = file, max(last, batch); compact {
				first = max(first, batch)
			}
		}
	}
	var needed []File
	for batch := first; batch <= last; batch++ {
		file, ok := batches[batch]
		if !ok {
			return nil, fmt.Errorf("%s, the log of a Spark streaming query, lacks batch %d; restore it", log.Dir, batch)
		}
		needed = append(needed, file)
	}
	entries, err := Peek(ctx, input, needed, readSinkBatch)
	sizes := map[string]int64{}
	for _, batch := range entries {
		for _, entry := range batch {
			if sizes[entry.Path] = entry.Size; entry.Action == "delete" {
				delete(sizes, entry.Path)
			}
		}
	}
	snapshot := new(Snapshot)
	for uri, size := range sizes {
		snapshot.Files = append(snapshot.Files, LoggedFile{File: File{Location: sinkLocation(log.Table, uri), Size: size}})
	}
	return snapshot, err
}

func readSinkBatch(piece *Piece) (entries []sinkEntry, err error) {
	stream, err := piece.Data.From(0)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	lines := bufio.NewReader(stream)
	if version, _ := lines.ReadSlice('\n'); strings.TrimSpace(string(version)) != "v1" {
		return nil, piece.Invalid("starts with %s, where the log of a Spark streaming query has v1", Excerpt(version))
	}
	for decoder := json.NewDecoder(lines); ; {
		var entry sinkEntry
		if err := decoder.Decode(&entry); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, piece.Invalid("can't be read as the log of a Spark streaming query: %w", err)
		}
		entries = append(entries, entry)
	}
}

// sinkLocation finds a logged file in the table, which may have been moved, or be mounted elsewhere, since it was written.
func sinkLocation(table, uri string) string {
	if plain, err := url.PathUnescape(uri); err == nil {
		uri = plain
	}
	// The table's own folder may be named key=value too, and then ends the file's key=value folders.
	elements := strings.Split(uri, "/")
	from := len(elements) - 1
	for from > 0 && isKeyValue(elements[from-1]) && elements[from-1] != storage.Base(table) {
		from--
	}
	return storage.Join(table, elements[from:]...)
}
