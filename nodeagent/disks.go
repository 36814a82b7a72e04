package nodeagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/diskuse"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/nodeagent/logs"
	pb "github.com/bobbin/bobbin/proto"
)

// What a work disk holds, beside localize.Dir and logs.Dir.
const (
	appsDir    = keeper.AppsDir
	formatFile = "format.json"
	probeFile  = "probe"
)

const diskTimeout = 30 * time.Second

// workDisks are the folders in which containers' files are kept. It checks them, says which are good, and removes files.
type workDisks struct {
	*daemon
	keeper *keeperLink
	// all is in the order of workDirs, and never changes.
	all []*disk

	// mu guards the rest. launches counts the containers that have been placed, so that disks take turns.
	launches int
	// watched are the disks that the keeper was last told of, or nil for a keeper that is yet to be.
	watched []string
}

func newWorkDisks(d *daemon, link *keeperLink) *workDisks {
	w := &workDisks{daemon: d, keeper: link}
	for _, dir := range d.cfg.WorkDirs {
		w.all = append(w.all, &disk{dir: filepath.Clean(dir), checking: make(chan struct{}, 1)})
	}
	return w
}

type disk struct {
	dir string
	// fault is what the last check found wrong. No check depends on what a user has launched.
	fault string
	// checking is held through a check, and guards probed: when the last one with a launch began.
	checking chan struct{}
	probed   time.Time
	// failsLaunches has every check try a launch, until one works.
	failsLaunches bool
	// removals counts those under way. A busy machine may take longer than settleTime to free one large file.
	removals atomic.Int32
	diskSpace
}

// problem is empty while the disk is good. It needs daemon.mu.
func (d *disk) problem() string {
	if problem := cmp.Or(d.fault, d.crowded); problem != "" {
		return fmt.Sprintf("work folder %s: %s", d.dir, problem)
	}
	return ""
}

// at returns nil for a folder that is no longer among workDirs.
func (w *workDisks) at(dir string) *disk {
	if i := slices.IndexFunc(w.all, func(d *disk) bool { return d.dir == dir }); i >= 0 {
		return w.all[i]
	}
	return nil
}

func (w *workDisks) dirs() (dirs []string) {
	for _, d := range w.all {
		dirs = append(dirs, d.dir)
	}
	return dirs
}

func (w *workDisks) checkAll() {
	for _, d := range w.all {
		// A disk that hangs keeps one goroutine, not one for every check.
		if len(d.checking) == 0 {
			w.check(d, false)
		}
	}
}

// check returns once d has had a check that began after the call. Callers that come together share one.
func (w *workDisks) check(d *disk, withLaunch bool) {
	asked, checked := time.Now(), make(chan struct{})
	for turn, timeout := d.checking, time.After(diskTimeout); ; turn = nil {
		select {
		case turn <- struct{}{}:
			go func() {
				if !d.probed.After(asked) {
					w.examine(d, withLaunch || d.failsLaunches)
				}
				<-d.checking
				close(checked)
			}()
			continue
		case <-timeout:
			w.update(func() { d.fault = fmt.Sprintf("no answer in %v", diskTimeout) })
		case <-checked:
		case <-w.life.Done():
		}
		return
	}
}

// examine needs d.checking.
func (w *workDisks) examine(d *disk, withLaunch bool) {
	if withLaunch {
		d.probed = time.Now()
	}
	try := func() error {
		err := checkDisk(d.dir)
		if err == nil && withLaunch {
			err = w.probeLaunch(d.dir)
			d.failsLaunches = err != nil
		}
		return err
	}
	// A full disk fails any check, and is the spaceWatcher's business. The second try is for one that has just been emptied.
	fault := ""
	if try() != nil && !isFull(d.dir) {
		if err := try(); err != nil && !isFull(d.dir) {
			fault = err.Error()
		}
	}
	w.update(func() { d.fault = fault })
}

func isFull(dir string) bool {
	space, err := diskuse.Stat(dir)
	return err == nil && space.Full()
}

func checkDisk(dir string) error {
	if err := layOut(dir); err != nil {
		return err
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return err
	}
	if stat.Flags&unix.ST_NOEXEC != 0 {
		return errors.New("it is mounted noexec, so programs can't run from it")
	}
	probe := filepath.Join(dir, probeFile)
	if err := os.WriteFile(probe, []byte("probe\n"), 0o600); err != nil {
		return err
	}
	return os.Remove(probe)
}

// probeLaunch takes every step of a launch with nothing of a user's. A keeper too old to do so proves nothing.
func (w *workDisks) probeLaunch(dir string) error {
	if _, err := os.Stat(w.binary); err != nil {
		return fmt.Errorf("the node's own bobbin is gone: %w", err)
	}
	id := "probe-" + rand.Text()
	exit, err := w.keeper.runJob(w.life, &keeper.Launch{
		ID: id, Probe: true, Limits: w.cfg.limits(resource.Amount{Cores: 1, MemoryMiB: 64}), Scratch: appPlace(dir, id), Output: logs.Place(dir, ""),
	})
	if err == nil && exit.Cause == keeper.NodeFault {
		// Without the id, the node's status is the same from one probe to the next.
		return errors.New("a trial launch fails: " + strings.ReplaceAll(exit.Message, id, probeFile))
	}
	return nil
}

// layOut makes folders that users can pass through but not list.
func layOut(dir string) error {
	stored, err := readState(filepath.Join(dir, formatFile))
	if errors.Is(err, unix.ENOTDIR) {
		return errors.New("it is not a folder")
	} else if err != nil {
		return err
	}
	for _, sub := range []string{"", appsDir, logs.Dir, localize.Dir} {
		path := filepath.Join(dir, sub)
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.MkdirAll(path, 0o711); err != nil { //nolint:gosec // see above
			return err
		}
		if err := os.Chmod(path, 0o711); err != nil { //nolint:gosec // the umask may have cut it
			return err
		}
	}
	if stored.Format == 0 {
		return writeState(filepath.Join(dir, formatFile), state{})
	}
	return nil
}

// good also says what is wrong with the others. It needs mu.
func (w *workDisks) good() (good []string, problem string) {
	var problems []string
	for _, d := range w.all {
		if d.problem() == "" {
			good = append(good, d.dir)
		} else {
			problems = append(problems, d.problem())
		}
	}
	return good, strings.Join(problems, "; ")
}

// remove warns of what it can't remove.
func (w *workDisks) remove(place keeper.Place) {
	if err := w.tryRemove(place); err != nil && w.life.Err() == nil {
		w.log.Warn("files are left behind", zap.Stringer("path", place), zap.Error(err))
	}
}

// tryRemove is the way of every order to remove files, so that those that are half gone aren't taken for another program's.
func (w *workDisks) tryRemove(place keeper.Place) error {
	if d := w.at(place.Root); d != nil {
		d.removals.Add(1)
		defer d.removals.Add(-1)
	}
	return w.keeper.call(w.life, &keeper.Call{Place: place, Remove: true})
}

// watchExits tells the keeper which disks to look at as containers end, if that has changed. It needs mu.
func (w *workDisks) watchExits() {
	if good, _ := w.good(); !slices.Equal(good, w.watched) {
		w.watched = good
		w.keeper.send(keeper.Request{Watch: &keeper.Watch{Disks: good, MaxUse: w.cfg.Health.MaxDiskUse}})
	}
}

// place chooses a container's disks. It waits while all that are good are full, since those are being cleared.
func (w *workDisks) place(ctx context.Context, c *container, spec *pb.LaunchSpec) (err error) {
	var largest *pb.LocalResource
	for _, file := range spec.GetFiles() {
		if file.GetSize() > largest.GetSize() {
			largest = file
		}
	}
	waitErr := w.await(ctx, func() bool {
		good, problem := w.good()
		usable := slices.DeleteFunc(slices.Clone(good), func(dir string) bool { return w.at(dir).space.Full() })
		switch {
		case c.app.stopped != "":
			err = keeper.BadLaunchf("%s", c.app.stopped)
		case len(good) == 0:
			err = errors.New(problem)
		case len(usable) == 0:
			return false
		default:
			w.launches++
			c.placement = placement{time.Now(), good}
			c.Disk, err = w.diskFor(usable, diskAsked(c), largest)
		}
		return true
	})
	return cmp.Or(waitErr, err)
}

// diskFor takes the disks in turn, but gives the emptiest to a container that the next has no room for. It needs mu.
func (w *workDisks) diskFor(usable []string, asked int64, file *pb.LocalResource) (string, error) {
	limit := func(dir string) int64 { return w.at(dir).space.Limit(w.cfg.Health.MaxDiskUse).Bytes }
	free := func(dir string) int64 { return limit(dir) - w.at(dir).space.Used.Bytes }
	dir := usable[w.launches%len(usable)]
	if asked+file.GetSize() > free(dir) {
		dir = slices.MaxFunc(usable, func(x, y string) int { return cmp.Compare(free(x), free(y)) })
	}
	if most := limit(dir); most > 0 && file.GetSize() > most {
		return dir, keeper.BadLaunchf("its file %s is %v, and the work disk %s holds at most %v; read it from shared storage instead",
			file.GetName(), conf.Size(file.GetSize()), dir, conf.Size(most))
	}
	return dir, nil
}
