package frameworks_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

func orderedWordCount(u *hadoop.User, w *words) []string {
	examples := must.Get(filepath.Glob(u.UseTez() + "/tez-examples-*.jar"))[0]
	return []string{"hadoop", "jar", examples, "orderedwordcount", "-disableSplitGrouping", w.in, w.out}
}

func TestOrderedWordCount(t *testing.T) {
	u := hadoop.NewUser(t, hadoop.Start(t, "--nodes", "2").Shell)
	w := writeWords(t, u.Dir, storage.Config{}, 2)
	u.Do(orderedWordCount(u, w)...)
	if counts := w.check(w.out); !slices.IsSorted(counts) {
		t.Errorf("the counts are out of order: %v", counts)
	}
}
