package format

import (
	"context"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/internal/storage"
)

// spellings finds the folders that a table has already for a write's values. Tools spell those differently, as in
// city=New%20York or price=1.50, and a second folder for one value would escape a dynamic overwrite.
type spellings struct {
	*write
	folders map[string]map[string][]string // by parent, and then by the name that this write would give
}

// respell changes the paths of a write's files to the folders that the table has.
func (w *write) respell(ctx context.Context, moves []storage.Move) error {
	s := spellings{w, map[string]map[string][]string{}}
	for i, move := range moves {
		names := strings.Split(move.Path, "/")
		for level := range w.Keys {
			parent := storage.Join(w.Target, names[:level]...)
			known, err := s.in(ctx, parent, w.Schema[w.Keys[level]])
			if err != nil {
				return err
			}
			if same := known[names[level]]; len(same) > 1 && w.dynamic {
				return fmt.Errorf("%s has the folders %q for one value; move their files into one", parent, same)
			} else if len(same) > 0 {
				names[level] = same[0]
			}
		}
		moves[i].Path = strings.Join(names, "/")
	}
	return nil
}

func (s spellings) in(ctx context.Context, parent string, key vector.Field) (map[string][]string, error) {
	if known, ok := s.folders[parent]; ok {
		return known, nil
	}
	entries, err := s.store().List(ctx, parent)
	known, text, value := map[string][]string{}, vector.New(vector.String), vector.New(key.Type)
	for _, entry := range entries {
		keys, values := keyValues([]string{entry.Name(), ""})
		if !entry.Dir || len(keys) == 0 || !strings.EqualFold(keys[0], key.Name) {
			continue
		}
		text.Reset()
		value.Reset()
		if text.AppendString(values[0]); values[0] == nullFolder || values[0] == "" {
			value.AppendNull()
		} else if !value.AppendParsed(text.BytesAt(0)) {
			continue
		}
		PutInZone(value, text, s.zone)
		own := string(appendFolder(nil, key.Name, value, 0, s.zone))
		known[own] = append(known[own], entry.Name())
	}
	s.folders[parent] = known
	return known, ignoreAbsent(err)
}
