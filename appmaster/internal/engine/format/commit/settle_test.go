package commit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/test/must"
)

var (
	disk     = storage.New(storage.Config{})
	original = job{label: "z", folders: []string{"k=0", "k=1"}}
)

func writeOnce(ctx context.Context, store Store, dir string, j job) error {
	return j.write(ctx, newDriver(store, j.label), dir, nil, permitted)
}

// onDisk returns what a tool sees that knows nothing of journals, in short: "0z 0z 1a".
func onDisk(ctx context.Context, store Store, dir string) string {
	return short(rowsOf(must.Get(store.Tree(ctx, dir))))
}

func short(rows []string) string {
	return strings.NewReplacer("k=", "", "/", "").Replace(strings.Join(rows, " "))
}

func TestADeathAtAnyStepIsSettledByWhoeverComesNext(t *testing.T) {
	useDrivers(t)
	const before = "0z 0z 1z 1z"
	folders, ctx := []string{"k=1", "k=2"}, t.Context()
	for name, c := range map[string]struct {
		job
		store Store
		after string
	}{
		"append":      {job{"a", Append, false, folders, false}, disk, "0z 0z 1a 1a 1z 1z 2a 2a"},
		"dynamic":     {job{"a", Overwrite, true, folders, false}, disk, "0z 0z 1a 1a 2a 2a"},
		"exchange":    {job{"a", Overwrite, false, folders, false}, disk, "1a 1a 2a 2a"},
		"two renames": {job{"a", Overwrite, false, folders, false}, withoutExchange{disk}, "1a 1a 2a 2a"},
		"one folder":  {job{"a", Overwrite, false, folders, true}, withoutExchange{disk}, "0z 0z 1a 1a"},
	} {
		for last, killed := 1, true; killed; last++ {
			for _, next := range []string{"reader", "writer"} {
				dir, d, steps := t.TempDir()+"/t", newDriver(c.store, "a"), 0
				must.Do(writeOnce(ctx, disk, dir, original))
				d.mishap = func(string) error {
					if steps++; steps > last {
						return errKilled
					}
					return nil
				}
				_ = c.write(ctx, d, dir, nil, permitted)
				killed = d.killed
				added := ""
				if next == "reader" || c.direct {
					read(ctx, disk, dir)
				} else {
					must.Do(writeOnce(ctx, disk, dir, job{label: "b", mode: Append, folders: []string{"k=9"}}))
					added = " 9b 9b"
				}
				got, journals := onDisk(ctx, disk, dir), must.Get(filepath.Glob(dir+"/_journal-*"))
				if got != c.after+added && (got != before+added || !killed) || len(journals) > 0 {
					t.Fatalf("%s, killed after step %d, then a %s: %s, with %q", name, last, next, got, journals)
				}
			}
		}
	}
}

// pausing starts a write, and returns once it has reached its permit. It goes on when resume is called.
func pausing(ctx context.Context, d *driver, dir string, j job, pauseHeartbeat bool) (resume func() error) {
	reached, resumed, done := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		done <- j.write(ctx, d, dir, nil, func() error {
			if !pauseHeartbeat {
				d.schedule.mu.Unlock()
				defer d.schedule.mu.Lock()
			}
			close(reached)
			<-resumed
			return nil
		})
	}()
	<-reached
	return func() error {
		close(resumed)
		return <-done
	}
}

func impatient(t *testing.T, limit time.Duration) {
	t.Helper()
	interval, usual := heartbeatInterval, silenceLimit
	heartbeatInterval, silenceLimit = limit/30, limit
	t.Cleanup(func() { heartbeatInterval, silenceLimit = interval, usual })
}

func checkPausedWriterIsFenced(t *testing.T, store Store, root string) {
	impatient(t, 100*time.Millisecond)
	for i, j := range []job{{mode: Append}, {mode: Overwrite}, {mode: Overwrite, dynamic: true}} {
		ctx, dir := t.Context(), fmt.Sprint(root, "/", i)
		j.label, j.folders = "a", []string{"k=1"}
		must.Do(writeOnce(ctx, store, dir, original))
		resume := pausing(ctx, newDriver(store, "a"), dir, j, true)
		must.Do(writeOnce(ctx, store, dir, job{label: "b", mode: Append, folders: j.folders}))
		if err, got := resume(), onDisk(ctx, store, dir); err == nil || !strings.Contains(err.Error(), "nothing was written") || got != "0z 0z 1b 1b 1z 1z" {
			t.Errorf("%+v: %s, %v", j, got, err)
		}
	}
}

func TestAWriterThatShowsLifeIsWaitedFor(t *testing.T) {
	impatient(t, time.Second)
	ctx, dir := t.Context(), t.TempDir()
	resume := pausing(ctx, newDriver(disk, "a"), dir, job{label: "a", mode: Append, folders: []string{"k=1"}}, false)
	waiting, cancel := context.WithTimeout(ctx, 3*silenceLimit/2)
	defer cancel()
	err := writeOnce(waiting, disk, dir, job{label: "b", mode: Append, folders: []string{"k=1"}})
	if rows, _ := read(ctx, disk, dir); !errors.Is(err, context.DeadlineExceeded) || len(rows) > 0 {
		t.Errorf("the second write ended with %v, and a reader saw %q", err, rows)
	}
	if err, got := resume(), onDisk(ctx, disk, dir); err != nil || got != "1a 1a" {
		t.Error(got, err)
	}
}

func TestAReaderSettlesASilentWriter(t *testing.T) {
	impatient(t, 100*time.Millisecond)
	ctx, dir := t.Context(), t.TempDir()
	resume := pausing(ctx, newDriver(disk, "a"), dir, job{label: "a", mode: Append, folders: []string{"k=1"}}, true)
	for _, path := range slices.Concat(must.Get(filepath.Glob(dir+"/_journal-*")), must.Get(filepath.Glob(dir+"/*/"+heartbeatName))) {
		must.Do(os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)))
	}
	read(ctx, disk, dir)
	if got, err := onDisk(ctx, disk, dir), resume(); got != "" || err == nil {
		t.Error(got, err)
	}
}

func TestAProcessOfThisMachineIsKnownToHaveExited(t *testing.T) {
	if machine() == "" {
		t.Skip("there is no /proc")
	}
	child := exec.CommandContext(t.Context(), "true")
	must.Do(child.Run())
	if pid := child.Process.Pid; !hasExited(processName(pid)) || hasExited(processName(os.Getpid())) || hasExited(fmt.Sprint("elsewhere/", pid)) {
		t.Error("it is not")
	}
}

// checkAppendsAllSucceed has the storage itself, and no schedule, order the steps.
func checkAppendsAllSucceed(t *testing.T, store Store, dir string) {
	var writers errgroup.Group
	for _, label := range "abcdef" {
		writers.Go(func() error {
			return writeOnce(t.Context(), store, dir, job{label: string(label), mode: Append, folders: []string{"k=1"}})
		})
	}
	err := writers.Wait()
	history, _, _ := table{store, dir}.history(t.Context())
	if got := onDisk(t.Context(), store, dir); err != nil || got != "1a 1a 1b 1b 1c 1c 1d 1d 1e 1e 1f 1f" || len(history) != 6 {
		t.Error(got, history, err)
	}
}

func put(ctx context.Context, store Store, dir string, pathsAndContents ...string) {
	for pair := range slices.Chunk(pathsAndContents, 2) {
		location := storage.Join(dir, pair[0])
		must.Do(table{store, storage.Dir(location)}.ensure(ctx))
		must.Do(store.WriteFile(ctx, location, []byte(pair[1])))
	}
}

// The journals are saved samples of what a driver of the first release leaves.
func checkFirstReleasesJournals(t *testing.T, store Store, root string) {
	for committed, want := range map[bool]string{false: "[_SUCCESS d/old.csv]", true: "[_SUCCESS d/new.csv]"} {
		ctx, dir := t.Context(), fmt.Sprint(root, "/", committed)
		put(ctx, store, dir, "_SUCCESS", "", "d/old.csv", "1", "d/new.csv", "2", "_journal-x",
			fmt.Sprintf(`{"version":1,"committed":%v,"files":["d/new.csv"],"replaced":["_SUCCESS","d/","d/old.csv"]}`, committed))
		if !committed {
			put(ctx, store, dir, "_staging-x/_shared", "")
			if read(ctx, store, dir); !must.Get(table{store, dir}.exists(ctx, dir+"/d/new.csv")) {
				t.Error("a write that may be under way was undone")
			}
			must.Do(store.RemoveAll(ctx, dir+"/_staging-x"))
		}
		read(ctx, store, dir)
		if got := slices.DeleteFunc(must.Get(store.Tree(ctx, dir)), func(path string) bool { return path == "d/" }); fmt.Sprint(got) != want {
			t.Errorf("committed %v: left %q", committed, got)
		}
	}
}

func TestAJournalRemovesNothingOutsideItsTable(t *testing.T) {
	for _, path := range []string{"../other/precious", "link/precious"} {
		ctx, root := t.Context(), t.TempDir()
		put(ctx, disk, root, "other/precious", "1", "t/_journal-x", `{"version":1,"committed":true,"replaced":["`+path+`"]}`)
		must.Do(os.Symlink("../other", root+"/t/link"))
		read(ctx, disk, root+"/t")
		if _, err := os.Stat(root + "/other/precious"); err != nil {
			t.Error(path, err)
		}
	}
}

func TestWritesThroughALinkOrWithALongName(t *testing.T) {
	ctx, root := t.Context(), t.TempDir()
	must.Do(os.Symlink("real", root+"/link"))
	for typed, real := range map[string]string{"link": "real", strings.Repeat("x", 255): strings.Repeat("x", 255)} {
		must.Do(writeOnce(ctx, disk, root+"/"+typed, original))
		must.Do(writeOnce(ctx, disk, root+"/"+typed, job{label: "a", mode: Overwrite, folders: []string{"k=2"}}))
		if got := onDisk(ctx, disk, root+"/"+real); got != "2a 2a" {
			t.Errorf("%s: %s", typed, got)
		}
	}
	if left := must.Get(os.ReadDir(root)); len(left) != 3 {
		t.Errorf("left %v", left)
	}
}
