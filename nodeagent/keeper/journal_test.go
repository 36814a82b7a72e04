package keeper

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/test/must"
)

// newJournal returns a keeper that has only its journal, with these containers in it.
func newJournal(t *testing.T, ids ...string) *keeper {
	dir := t.TempDir()
	k := &keeper{cfg: Config{Dir: dir}, log: zap.NewNop(), journal: &journal{path: filepath.Join(dir, "journal")}, containers: map[string]*container{}}
	for _, id := range ids {
		k.containers[id] = &container{record: record{ID: id, User: "ada"}}
	}
	must.Succeed(t, k.compact(""))
	t.Cleanup(func() { _ = k.journal.file.Close() })
	return k
}

func TestATornLineSpoilsNoOther(t *testing.T) {
	k := newJournal(t, "running", "ended", "forgotten")
	torn := encode(nil, entry{ID: "running", Exit: &Exit{Cause: Lost}})
	must.Get(k.journal.file.Write(torn[:len(torn)-3]))
	must.Succeed(t, k.append(entry{ID: "ended", Exit: &Exit{Cause: Exited, Code: 3}}, entry{ID: "forgotten", Forgotten: true}))
	records := must.Get(k.journal.read()).records
	if ids := slices.Sorted(maps.Keys(records)); !slices.Equal(ids, []string{"ended", "running"}) {
		t.Fatalf("got %v", ids)
	}
	if exit := records["ended"].Exit; records["running"].Exit != nil || exit == nil || exit.ID != "ended" || exit.Code != 3 {
		t.Errorf("the exits are %v and %v", records["running"].Exit, exit)
	}
}

func TestTheJournalStaysShort(t *testing.T) {
	k := newJournal(t, "running")
	short := must.Get(os.Stat(k.journal.path)).Size()
	var entries []entry
	for n := range compactAfter/2 + 1 {
		entries = append(entries, entry{ID: fmt.Sprint(n), Record: new(record)}, entry{ID: fmt.Sprint(n), Forgotten: true})
	}
	must.Succeed(t, k.append(entries...))
	if size, records := must.Get(os.Stat(k.journal.path)).Size(), must.Get(k.journal.read()).records; size != short || records["running"] == nil {
		t.Errorf("%d bytes, which began as %d, hold %v", size, short, records)
	}
}

func TestACopyOfAJournalHasNoContainers(t *testing.T) {
	k, copied := newJournal(t, "running"), &journal{path: filepath.Join(t.TempDir(), "journal")}
	must.Do(os.WriteFile(copied.path, must.Get(os.ReadFile(k.journal.path)), 0o600))
	if records := must.Get(copied.read()).records; len(records) > 0 {
		t.Errorf("a copy has %v", records)
	}
	must.Do(os.Remove(k.journal.path))
	if records := must.Get(copied.read()).records; len(records) != 1 {
		t.Errorf("one that was moved has %v", records)
	}
}
