package nodeagent

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/diskuse"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/nodeagent/logs"
)

// What a work disk holds, beside localize.Dir and logs.Dir.
const (
	appsDir    = keeper.AppsDir
	formatFile = "format.json"
	probeFile  = "probe"
)

const diskTimeout = 30 * time.Second

type disk struct {
	dir string
	// fault is what the last check found wrong. No check depends on what a user has launched.
	fault string
	// checking is held through a check, and guards probed: when the last one with a launch began.
	checking chan struct{}
	probed   time.Time
	// failsLaunches has every check try a launch, until one works.
	failsLaunches bool
	diskSpace
}

// problem is empty while the disk is good. It needs Agent.mu.
func (d *disk) problem() string {
	if problem := cmp.Or(d.fault, d.crowded); problem != "" {
		return fmt.Sprintf("work folder %s: %s", d.dir, problem)
	}
	return ""
}

// diskAt returns nil for a folder that is no longer among workDirs.
func (a *Agent) diskAt(dir string) *disk {
	if i := slices.IndexFunc(a.disks, func(d *disk) bool { return d.dir == dir }); i >= 0 {
		return a.disks[i]
	}
	return nil
}

func (a *Agent) diskDirs() (dirs []string) {
	for _, d := range a.disks {
		dirs = append(dirs, d.dir)
	}
	return dirs
}

// scanDisks finds what an earlier agent left, and returns what of that should be removed.
func (a *Agent) scanDisks() (unfinished []keeper.Place, err error) {
	for _, dir := range a.cfg.WorkDirs {
		dir = filepath.Clean(dir)
		a.disks = append(a.disks, &disk{dir: dir, checking: make(chan struct{}, 1)})
		// Any other fault only makes the disk bad.
		if _, err := readState(filepath.Join(dir, formatFile)); errors.Is(err, errNewerFormat) {
			return nil, err
		}
		unfinished = append(unfinished, a.cache.Scan(dir)...)
		entries, _ := os.ReadDir(filepath.Join(dir, logs.Dir))
		for _, entry := range entries {
			if _, err := ids.ParseApplication(entry.Name()); err == nil {
				app := a.application(entry.Name())
				app.hasFiles = true
				app.logs.Load(dir)
			}
		}
	}
	a.checkDisks()
	return unfinished, nil
}

func (a *Agent) watchDisks() {
	for _, d := range a.disks {
		go a.watchSpace(d) // not waited for, since a disk may hang
	}
	for pause.For(a.life, a.cfg.Health.DiskInterval.Std()) {
		a.checkDisks()
		a.logs.WriteIndexes()
		a.mu.Lock()
		a.spent.age()
		a.ended.age()
		a.mu.Unlock()
	}
}

func (a *Agent) checkDisks() {
	for _, d := range a.disks {
		// A disk that hangs keeps one goroutine, not one for every check.
		if len(d.checking) == 0 {
			a.check(d, false)
		}
	}
}

// check returns once d has had a check that began after the call. Callers that come together share one.
func (a *Agent) check(d *disk, withLaunch bool) {
	asked, checked := time.Now(), make(chan struct{})
	for turn, timeout := d.checking, time.After(diskTimeout); ; turn = nil {
		select {
		case turn <- struct{}{}:
			go func() {
				if !d.probed.After(asked) {
					a.examine(d, withLaunch || d.failsLaunches)
				}
				<-d.checking
				close(checked)
			}()
			continue
		case <-timeout:
			a.changeHealth(func(*health) { d.fault = fmt.Sprintf("no answer in %v", diskTimeout) })
		case <-checked:
		case <-a.life.Done():
		}
		return
	}
}

// examine needs d.checking.
func (a *Agent) examine(d *disk, withLaunch bool) {
	if withLaunch {
		d.probed = time.Now()
	}
	try := func() error {
		err := checkDisk(d.dir)
		if err == nil && withLaunch {
			err = a.probeLaunch(d.dir)
			d.failsLaunches = err != nil
		}
		return err
	}
	// A full disk fails any check, and is watchSpace's business. The second try is for one that has just been emptied.
	fault := ""
	if try() != nil && !isFull(d.dir) {
		if err := try(); err != nil && !isFull(d.dir) {
			fault = err.Error()
		}
	}
	a.changeHealth(func(*health) { d.fault = fault })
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
func (a *Agent) probeLaunch(dir string) error {
	if _, err := os.Stat(a.binary); err != nil {
		return fmt.Errorf("the node's own bobbin is gone: %w", err)
	}
	id := "probe-" + rand.Text()
	exit, err := a.keeper.runJob(a.life, &keeper.Launch{
		ID: id, Probe: true, Limits: a.limits(resource.Amount{Cores: 1, MemoryMiB: 64}), Scratch: appPlace(dir, id), Output: logs.Place(dir, ""),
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

// goodDisks also says what is wrong with the others. It needs a.mu.
func (a *Agent) goodDisks() (good []string, problem string) {
	var problems []string
	for _, d := range a.disks {
		if d.problem() == "" {
			good = append(good, d.dir)
		} else {
			problems = append(problems, d.problem())
		}
	}
	return good, strings.Join(problems, "; ")
}
