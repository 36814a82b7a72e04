package frameworks_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/test/must"
)

// words is a folder of text, on a disk or on HDFS, and how often each word is in it.
type words struct {
	t       *testing.T
	store   *storage.Store
	in, out string
	counts  map[string]int
}

// writeWords writes files called 0, 1 and so on, in root/in.
func writeWords(t *testing.T, root string, config storage.Config, files int) *words {
	w := &words{t: t, store: storage.New(config), in: root + "/in", out: root + "/out", counts: map[string]int{}}
	t.Cleanup(func() { _ = w.store.Close() })
	must.Succeed(t, w.store.MkdirAll(t.Context(), w.in))
	random := rand.New(rand.NewPCG(1, 2))
	for file := range files {
		var text []byte
		for range 5000 {
			word := fmt.Sprint("w", random.IntN(1+random.IntN(500)))
			w.counts[word]++
			text = append(text, word+"\n"...)
		}
		must.Succeed(t, w.store.WriteFile(t.Context(), fmt.Sprint(w.in, "/", file), text))
	}
	return w
}

// readParts returns the text of a job's output folder, in the order of its files.
func readParts(t *testing.T, store *storage.Store, dir string) string {
	t.Helper()
	entries, err := store.List(t.Context(), dir)
	must.Succeed(t, err)
	var text []byte
	for _, entry := range entries {
		if !strings.ContainsAny(entry.Name()[:1], "._") {
			part, _, err := store.ReadFile(t.Context(), entry.Location)
			must.Succeed(t, err)
			text = append(text, part...)
		}
	}
	return string(text)
}

// check takes a folder that has a line for each word, with its count. It returns the counts in their order.
func (w *words) check(dir string) (counts []int) {
	w.t.Helper()
	got := map[string]int{}
	for line := range strings.Lines(readParts(w.t, w.store, dir)) {
		var word string
		var count int
		_, err := fmt.Sscan(line, &word, &count)
		must.Succeed(w.t, err)
		got[word], counts = count, append(counts, count)
	}
	if len(counts) != len(w.counts) || !maps.Equal(got, w.counts) {
		w.t.Fatalf("%s has %d lines, and should have %d:\n%v\n%v", dir, len(counts), len(w.counts), got, w.counts)
	}
	return counts
}
