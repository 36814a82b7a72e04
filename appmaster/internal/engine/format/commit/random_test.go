package commit

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
)

var (
	rounds    = flag.Int("rounds", 0, "of random writes on each storage; the default is 100 on a disk and 15 on a server")
	firstSeed = flag.Uint64("seed", 1, "of the first round")
)

// withoutExchange is a disk that behaves as NFS does.
type withoutExchange struct{ Store }

func (withoutExchange) Exchange(string, string) error { return errors.ErrUnsupported }

func TestCommitsOnEveryStorage(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		t.Helper()
		store := storage.New(config)
		defer store.Close()
		for name, check := range map[string]func(*testing.T, Store, string){
			"random": checkRandomWrites, "paused": checkPausedWriterIsFenced, "appends": checkAppendsAllSucceed, "release": checkFirstReleasesJournals,
		} {
			t.Run(name, func(t *testing.T) { check(t, store, root+"/"+name) })
		}
	})
}

func checkRandomWrites(t *testing.T, store Store, root string) {
	useDrivers(t)
	n, tally := *rounds, map[string]int{}
	if n == 0 && storage.IsLocal(root) {
		n = 100
	} else if n == 0 {
		n = 15
	}
	for seed := *firstSeed; seed < *firstSeed+uint64(n); seed++ {
		r := round{store: store, dir: fmt.Sprint(root, "/", seed, "/t"), seed: seed, tally: tally}
		if err := r.play(t.Context()); err != nil {
			t.Fatalf("-seed %d: %v", seed, err)
		}
	}
	if t.Log(tally); tally["succeeded"] < n/2 || tally["killed"] < n/10 {
		t.Error("too little happened")
	}
}

// blind sees no journal but its own, so it takes no turn.
type blind struct {
	Store
	own string
}

func (b *blind) Mkdir(ctx context.Context, dir string) error {
	if id, ok := strings.CutPrefix(storage.Base(strings.TrimSuffix(dir, "/"+draftsName)), stagingPrefix); ok {
		b.own = journalPrefix + id
	}
	return b.Store.Mkdir(ctx, dir)
}

func (b *blind) ListPrefixed(ctx context.Context, dir, prefix string) ([]storage.Entry, error) {
	if prefix == journalPrefix {
		prefix = b.own
	}
	return b.Store.ListPrefixed(ctx, dir, prefix)
}

// unfenced removes nothing from a staging folder, so its vetoes stop no writer.
type unfenced struct{ Store }

func (u unfenced) Remove(ctx context.Context, location string) error {
	if strings.Contains(location, stagingPrefix) {
		return nil
	}
	return u.Store.Remove(ctx, location)
}

func TestRandomWritesFindPlantedFaults(t *testing.T) {
	useDrivers(t)
	for name, r := range map[string]round{
		"no turns":    {fault: func(s Store) Store { return &blind{Store: s} }},
		"no fencing":  {fault: func(s Store) Store { return unfenced{s} }},
		"no identity": {forgetful: true},
	} {
		root, found := t.TempDir(), error(nil)
		for r.seed = 1; !errors.Is(found, errNoOrder); r.seed++ {
			if r.seed > 2000 {
				t.Fatalf("%s was not found", name)
			}
			r.store, r.dir, r.tally = storage.New(storage.Config{}), fmt.Sprint(root, "/", r.seed, "/t"), map[string]int{}
			found = r.play(t.Context())
		}
		t.Logf("%s was found in %d rounds", name, r.seed-1)
	}
}

// A round is two or three jobs that write one table at once, while a fourth reads it.
type round struct {
	store Store
	dir   string
	seed  uint64
	tally map[string]int

	fault     func(Store) Store
	forgetful bool // each attempt takes itself for another application's
}

// run is a job and what became of its attempts, of which the second may be missing.
type run struct {
	job
	drivers []*driver
	errs    [2]error
}

func randomJob(random *rand.Rand, label string) job {
	kind := random.IntN(8)
	j := job{label: label, mode: []Mode{ErrorIfExists, Ignore, Append, Append, Overwrite, Overwrite, Overwrite, Overwrite}[kind], dynamic: kind > 5}
	for _, k := range random.Perm(3)[:1+random.IntN(2)] {
		j.folders = append(j.folders, fmt.Sprint("k=", k))
	}
	return j
}

func (r round) play(ctx context.Context) error {
	random := rand.New(rand.NewPCG(r.seed, 0))
	if random.IntN(2) == 0 {
		r.store = withoutExchange{r.store}
	}
	var start model
	if random.IntN(4) > 0 {
		first := job{label: "z", folders: []string{"k=0", "k=1"}}
		if err := first.write(ctx, newDriver(r.store, "z"), r.dir, nil, permitted); err != nil {
			return err
		}
		start, _ = start.apply(first)
	}

	var runs []*run
	var drivers []*driver
	var work []func()
	nested := start.occupied && random.IntN(5) == 0
	// Dynamic overwrites of the same folders have the most ways to go wrong, and chance alone would seldom pair them.
	rivals := random.IntN(4) == 0
	for i, label := range []string{"a", "b", "c"}[:2+random.IntN(4)/3] {
		run := &run{job: randomJob(random, label)}
		if rivals {
			run.mode, run.dynamic, run.folders = Overwrite, true, []string{"k=1", "k=2"}
		}
		if nested && i == 0 {
			run.direct, run.dynamic, run.folders = true, false, run.folders[:1]
		}
		work = append(work, r.plan(ctx, random, run)...)
		runs, drivers = append(runs, run), append(drivers, run.drivers...)
	}
	// A reader of a whole table is promised nothing about a write to one of its folders.
	var seen [][]string
	if reader := newDriver(r.store, "r"); !nested && random.IntN(2) == 0 {
		drivers, work = append(drivers, reader), append(work, func() {
			for range 3 {
				if rows, ok := read(ctx, reader, r.dir); ok {
					seen = append(seen, rows)
				}
			}
		})
	}
	s := newSchedule(random)
	s.run(drivers, func(i int) { work[i]() })

	err := r.check(ctx, start, runs, seen)
	if err != nil {
		for _, run := range runs {
			err = fmt.Errorf("%w\n%+v: %v", err, run.job, run.errs[:len(run.drivers)])
		}
		err = fmt.Errorf("%w\n%s", err, strings.ReplaceAll(strings.Join(s.trace, "\n"), storage.Dir(r.dir), ""))
	}
	return err
}

// plan chooses a job's fate, and returns the work of its drivers.
func (r round) plan(ctx context.Context, random *rand.Rand, run *run) (work []func()) {
	var superseded atomic.Bool
	add := func(wait func(*driver), permit func() error) *driver {
		store, n, application := r.store, len(run.drivers), run.label
		if r.fault != nil {
			store = r.fault(store)
		}
		if r.forgetful {
			application += fmt.Sprint(n)
		}
		d := newDriver(store, fmt.Sprint(run.label, n+1))
		run.drivers, work = append(run.drivers, d), append(work, func() {
			wait(d)
			run.errs[n] = run.write(ctx, d, r.dir, NewAttempt(application, n+1), permit)
		})
		return d
	}
	first := add(func(*driver) {}, func() error {
		if superseded.Load() {
			return errors.New("superseded")
		}
		return nil
	})
	retry := func() {
		add(func(d *driver) {
			for !superseded.Load() && !hasExited(first.name) {
				_ = d.step("wait", func() error {
					d.schedule.choose()
					return nil
				})
			}
		}, permitted)
	}
	at, steps := 5+random.IntN(45), 0
	atStep := func(happen func() error) {
		first.mishap = func(string) error {
			if steps++; steps == at {
				return happen()
			}
			return nil
		}
	}
	switch random.IntN(10) {
	case 0:
		atStep(func() error { return errKilled })
	case 1, 2:
		atStep(func() error { return errKilled })
		retry()
	case 3: // It is cut off from the cluster, and goes on beside the next attempt.
		atStep(func() error {
			superseded.Store(true)
			return nil
		})
		retry()
	case 4: // It is paused for so long that it is taken for dead.
		atStep(func() error {
			exited.Store(first.name, true)
			first.schedule.choose()
			return nil
		})
	case 5:
		atStep(func() error { return errLostReply })
	}
	return work
}

var errNoOrder = errors.New("no order of the writes explains it")

func (r round) check(ctx context.Context, start model, runs []*run, seen [][]string) error {
	var sure, possible []job
	for _, run := range runs {
		last := run.drivers[len(run.drivers)-1]
		err := run.errs[len(run.drivers)-1]
		if run.drivers[0].killed {
			r.tally["killed"]++
		}
		switch {
		case last.killed || err != nil && strings.Contains(err.Error(), "may or may not"):
			possible = append(possible, run.job)
		case err == nil || strings.Contains(err.Error(), "the new files are in place"):
			r.tally["succeeded"]++
			if sure = append(sure, run.job); len(run.drivers) > 1 && run.mode == Overwrite {
				possible = append(possible, run.job)
			}
		case len(run.drivers) > 1:
			r.tally["failed"]++
			possible = append(possible, run.job)
		default:
			r.tally["failed"]++
		}
	}
	rows, ok := read(ctx, r.store, r.dir)
	r.tally["reads"] += len(seen)
	if !start.leadsTo(sure, possible, seen, rows) {
		return fmt.Errorf("%w: read %v and in the end %v", errNoOrder, seen, rows)
	}
	// That reader has settled everything, so other tools see the same.
	paths, err := r.store.Tree(ctx, r.dir)
	if ok && !slices.Equal(rowsOf(paths), rows) {
		return fmt.Errorf("the table is %v, but its files are %v", rows, paths)
	}
	return err
}

// model is a table that is written by one job at a time.
type model struct {
	occupied bool
	rows     []string
}

// apply reports false for a write that would fail.
func (m model) apply(j job) (model, bool) {
	inFolders := func(row string) bool { return slices.Contains(j.folders, row[:strings.Index(row, "/")]) }
	occupied, rows := m.occupied, slices.Clone(m.rows)
	if j.direct {
		occupied = slices.ContainsFunc(rows, inFolders)
	}
	switch {
	case occupied && (j.mode == ErrorIfExists || j.mode == Ignore):
		return m, j.mode == Ignore
	case j.mode == Overwrite && (j.dynamic || j.direct):
		rows = slices.DeleteFunc(rows, inFolders)
	case j.mode == Overwrite:
		rows = nil
	}
	for _, folder := range j.folders {
		rows = append(rows, slices.Repeat([]string{folder + "/" + j.label}, filesPerFolder)...)
	}
	slices.Sort(rows)
	return model{true, rows}, true
}

// leadsTo reports whether some order of all sure writes and any possible ones passes through what was seen, to the final rows.
func (m model) leadsTo(sure, possible []job, seen [][]string, final []string) bool {
	for len(seen) > 0 && slices.Equal(seen[0], m.rows) {
		seen = seen[1:]
	}
	if len(sure) == 0 && len(seen) == 0 && slices.Equal(m.rows, final) {
		return true
	}
	without := func(jobs []job, i int) []job { return slices.Delete(slices.Clone(jobs), i, i+1) }
	for i, j := range sure {
		if next, ok := m.apply(j); ok && next.leadsTo(without(sure, i), possible, seen, final) {
			return true
		}
	}
	for i, j := range possible {
		if next, ok := m.apply(j); ok && next.leadsTo(sure, without(possible, i), seen, final) {
			return true
		}
	}
	return false
}
