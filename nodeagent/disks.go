package nodeagent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
)

// What a work disk holds, beside localize.Dir.
const (
	appsDir    = "apps"
	logsDir    = "logs"
	formatFile = "format.json"
	probeFile  = "probe"
)

const diskTimeout = 30 * time.Second

type disk struct {
	dir      string
	problem  string // empty while it is good
	checking atomic.Bool
}

// scanDisks finds what an earlier agent left, and returns what of that should be removed.
func (a *Agent) scanDisks() (unfinished []keeper.Place, err error) {
	for _, dir := range a.cfg.WorkDirs {
		dir = filepath.Clean(dir)
		a.disks = append(a.disks, &disk{dir: dir})
		// Any other fault only makes the disk bad.
		if _, err := readState(filepath.Join(dir, formatFile)); errors.Is(err, errNewerFormat) {
			return nil, err
		}
		unfinished = append(unfinished, a.cache.Scan(dir)...)
		entries, _ := os.ReadDir(filepath.Join(dir, logsDir))
		for _, entry := range entries {
			if _, err := ids.ParseApplication(entry.Name()); err == nil {
				app := a.application(entry.Name())
				app.hasFiles = true
				app.loadLogs(dir)
			}
		}
	}
	a.checkDisks()
	return unfinished, nil
}

func (a *Agent) watchDisks() {
	for ticks := time.Tick(a.cfg.Health.DiskInterval.Std()); ; {
		select {
		case <-ticks:
		case <-a.recheck:
		case <-a.life.Done():
			return
		}
		for _, full := range a.checkDisks() {
			a.cache.Free(full)
		}
		a.writeIndexes()
		a.mu.Lock()
		a.spent.age()
		a.ended.age()
		a.mu.Unlock()
	}
}

// checkDisks returns those that are bad.
func (a *Agent) checkDisks() (bad []string) {
	for _, d := range a.disks {
		// A disk that hangs keeps one goroutine, not one for every check.
		if !d.checking.CompareAndSwap(false, true) {
			continue
		}
		checked := make(chan error, 1)
		go func() {
			err := checkDisk(d.dir, a.cfg.Health.MaxDiskUse)
			d.checking.Store(false)
			checked <- err
		}()
		problem := ""
		select {
		case err := <-checked:
			if err != nil {
				problem, bad = fmt.Sprintf("work folder %s: %v", d.dir, err), append(bad, d.dir)
			}
		case <-time.After(diskTimeout):
			problem = fmt.Sprintf("work folder %s: no answer in %v", d.dir, diskTimeout)
		}
		a.changeHealth(func(*health) { d.problem = problem })
	}
	return bad
}

func checkDisk(dir string, maxUse float64) error {
	if err := layOut(dir); err != nil {
		return err
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return err
	}
	used := float64(stat.Blocks - stat.Bfree)
	switch {
	case stat.Flags&unix.ST_NOEXEC != 0:
		return errors.New("it is mounted noexec, so programs can't run from it")
	case maxUse < 100 && 100*used > maxUse*(used+float64(stat.Bavail)):
		return fmt.Errorf("its disk is more than %v%% full (health.maxDiskUse); free some space", maxUse)
	case maxUse < 100 && 100*float64(stat.Files-stat.Ffree) > maxUse*float64(stat.Files):
		return fmt.Errorf("its disk has used more than %v%% of its inodes (health.maxDiskUse); remove some files", maxUse)
	}
	probe := filepath.Join(dir, probeFile)
	if err := os.WriteFile(probe, []byte("probe\n"), 0o600); err != nil {
		return err
	}
	return os.Remove(probe)
}

// layOut makes folders that users can pass through but not list.
func layOut(dir string) error {
	stored, err := readState(filepath.Join(dir, formatFile))
	if errors.Is(err, unix.ENOTDIR) {
		return errors.New("it is not a folder")
	} else if err != nil {
		return err
	}
	for _, sub := range []string{"", appsDir, logsDir, localize.Dir} {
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
		if d.problem == "" {
			good = append(good, d.dir)
		} else {
			problems = append(problems, d.problem)
		}
	}
	return good, strings.Join(problems, "; ")
}
