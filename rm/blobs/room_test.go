package blobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/must"
)

// testDisk is a store on a disk of diskSize, and the catalog of its applications, each of which is named USER.N.
type testDisk struct {
	*Store
	live    map[string]bool
	foreign int64
	warned  map[string]bool
}

const diskSize, reserve, least = 16 << 20, 4 << 20, 2 << 20

func newTestDisk(t *testing.T) *testDisk {
	d := &testDisk{Store: alone(t), live: map[string]bool{}, warned: map[string]bool{}}
	d.Limits = Limits{
		Catalog: d, Spare: 1 << 30, Grace: time.Hour, Warn: func(user, _ string) { d.warned[user] = true },
		Room: func() Room { return Room{Free: diskSize - d.foreign - d.onDisk(), Reserve: reserve, Least: least} },
	}
	return d
}

func (d *testDisk) onDisk() (bytes int64) {
	_ = filepath.Walk(d.dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

func (d *testDisk) Wanted(context.Context) (Wanted, error) {
	// The file system's clock is coarser than time.Now.
	wanted := Wanted{At: time.Now().Add(time.Second), Applications: map[string]bool{}, Live: maps.Clone(d.live)}
	for id := range d.live {
		wanted.Applications[id] = true
	}
	return wanted, nil
}

func (d *testDisk) Owners(_ context.Context, applications []string) (map[string]string, error) {
	owners := map[string]string{}
	for _, id := range applications {
		owners[id], _, _ = strings.Cut(id, ".")
	}
	return owners, nil
}

func (d *testDisk) handIn(application string, size int) error {
	d.live[application], d.nextReview = false, time.Time{}
	return write(d.Store, Logs(application, "n"), strings.Repeat("x", size))
}

func TestCarelessUsersTakeNeitherTheReserveNorAQuietUsersFiles(t *testing.T) {
	for seed := range uint64(2) {
		d, random := newTestDisk(t), rand.New(rand.NewPCG(seed, 0))
		var kept []Name
		for step := range 100 {
			user := []string{"loud", "louder"}[random.IntN(2)]
			id, data := fmt.Sprint(user, ".", step), make([]byte, random.IntN(1<<20))
			var err error
			switch d.nextReview = (time.Time{}); random.IntN(8) {
			case 0:
				_, err = d.Upload(t.Context(), user, func(to io.Writer) error { _, err := to.Write(data); return err })
			case 1:
				d.live[id] = true
				if _, err = d.Append(History(id, 1), 0, data); err == nil {
					kept = append(kept, History(id, 1)+growingSuffix)
				}
			case 2:
				id = fmt.Sprint("quiet.", step)
				if err := d.handIn(id, random.IntN(8<<10)); err != nil {
					t.Fatalf("seed %d, step %d: %v", seed, step, err)
				}
				kept = append(kept, Logs(id, "n"))
			default:
				err = d.handIn(id, len(data))
			}
			if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
				t.Fatal(err)
			}
			if used := d.onDisk(); used != d.ledger.total() || diskSize-used < least {
				t.Fatalf("seed %d, step %d: %d bytes are on the disk, and %d in the ledger", seed, step, used, d.ledger.total())
			}
		}
		for _, name := range kept {
			must.Get(os.Stat(d.path(name)))
		}
		if !d.warned["loud"] || !d.warned["louder"] || d.warned["quiet"] {
			t.Errorf("seed %d: %v were named", seed, d.warned)
		}
	}
}

func TestAHalfDoneUploadCountsUntilItEnds(t *testing.T) {
	d := newTestDisk(t)
	content, cut := strings.Repeat("x", 4<<20), errors.New("cut short")
	err := d.Write(hashed("other"), func(to io.Writer) error {
		must.Get(io.WriteString(to, content))
		if err := write(d.Store, hashed(content), content); !overQuota(err) {
			t.Errorf("beside it, got %v", err)
		}
		return cut
	})
	if after := write(d.Store, hashed(content), content); !errors.Is(err, cut) || after != nil {
		t.Errorf("got %v, and then %v", err, after)
	}
}

func TestAnotherProgramsFilesBlameNobodyAndCostNoLogsInVain(t *testing.T) {
	d := newTestDisk(t)
	if err := d.handIn("ada.1", 1<<20); err != nil {
		t.Fatal(err)
	}
	d.foreign = diskSize - d.onDisk()
	d.Guard()
	if err := d.handIn("ada.2", 2<<20); err == nil || overQuota(err) || len(d.warned) > 0 || !d.Has(Logs("ada.1", "n")) || d.Shortage() == "" {
		t.Errorf("got %v; %v were named", err, d.warned)
	}
	d.foreign -= least - 1
	if d.Guard(); !strings.Contains(d.Loss(Logs("ada.1", "n")), "dropped") {
		t.Error("the logs stayed, though they had the room that etcd lacked")
	}
}

func TestARestartAndAWriteDropNoRecentLogsForBlobSpace(t *testing.T) {
	d := newTestDisk(t)
	if err := errors.Join(d.handIn("ada.1", 2<<20), d.handIn("ada.2", 2<<20)); err != nil {
		t.Fatal(err)
	}
	limits := d.Limits
	limits.Spare = 1 << 20
	d.Store = must.Get(Open(filepath.Dir(d.dir), d.peers))
	d.Limits = limits
	if err := errors.Join(d.Sweep(t.Context(), must.Get(d.Wanted(t.Context()))), d.handIn("ada.3", 1<<20)); err != nil || d.onDisk() != 5<<20 {
		t.Errorf("%d bytes are left: %v", d.onDisk(), err)
	}
}

func TestASweepDropsNoOldLogsForAnotherUsersRecentOnes(t *testing.T) {
	d, old := newTestDisk(t), Logs("quiet.1", "n")
	err := errors.Join(d.handIn("quiet.1", 1<<20), os.Chtimes(d.path(old), time.Time{}, time.Now().Add(-24*time.Hour)), d.handIn("loud.1", 2<<20), d.handIn("loud.2", 2<<20))
	d.Limits.Spare = 3 << 20
	if err = errors.Join(err, d.Sweep(t.Context(), must.Get(d.Wanted(t.Context())))); err != nil || d.onDisk() != 5<<20 {
		t.Fatalf("%d bytes are left: %v", d.onDisk(), err)
	}
	// The next write of theirs is what they pay at.
	if err := d.handIn("loud.3", 2<<20); err != nil || d.onDisk() != 3<<20 || !d.Touch(old) {
		t.Errorf("%d bytes are left: %v", d.onDisk(), err)
	}
}
