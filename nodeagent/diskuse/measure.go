package diskuse

import (
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// A survey tells apart the folders down to this depth, as in apps/APPLICATION/CONTAINER, but only so many.
	partDepth = 3
	maxParts  = 20_000
	// Below this depth a walk holds one descriptor, however deep it goes.
	openDepth = 64
)

// Survey is what one work disk held at one time.
type Survey struct {
	Disk string
	// Before and After are its space at the walk's start and end.
	Before, After Space
	// Parts holds each file once: under the deepest of the folders above it that the survey tells apart.
	Parts map[string]Amount
	// Steps is how many files and descriptors were looked at, and so what the survey cost.
	Steps int
}

// Scope says what to measure beside the folders.
type Scope struct {
	// Sessions has the part to which each session's deleted files belong, if they were made outside the disk's folder.
	Sessions map[int]string
	// Thorough looks for deleted files in every process, and in what it has mapped too.
	Thorough bool
}

type walk struct {
	*Survey
	seen map[uint64]bool // inodes that could be met again
}

// Measure surveys the folder disk, which is open as dir. It follows no link and enters no other file system.
func Measure(disk string, dir *os.File, scope Scope) (*Survey, error) {
	w := walk{Survey: &Survey{Disk: disk, Parts: map[string]Amount{}}, seen: map[uint64]bool{}}
	var err error
	if w.Before, err = Stat(disk); err != nil {
		return nil, err
	}
	// Deleted files come first, since they go without trace when their process does.
	if resolved, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(dir.Fd()))); err == nil {
		w.deleted(resolved, scope)
	}
	_ = w.folder(openDir(dir, "."), ".", 0).Close()
	w.After, err = Stat(disk)
	return w.Survey, err
}

// openDir returns nil if it can't: files come and go during a walk.
func openDir(parent *os.File, name string) *os.File {
	fd, err := unix.Openat(int(parent.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), name)
}

// folder adds up all beneath dir, and returns dir, which it may have opened anew, or nil if it has lost its way.
func (w *walk) folder(dir *os.File, part string, depth int) *os.File {
	var own unix.Stat_t
	if unix.Fstat(int(dir.Fd()), &own) != nil {
		return dir
	}
	for _, name := range w.entries(dir, part) {
		child, childPart := openDir(dir, name), part
		if child == nil {
			continue
		}
		if depth < partDepth && len(w.Parts) < maxParts {
			childPart = path.Join(part, name)
		}
		if depth < openDepth {
			_ = w.folder(child, childPart, depth+1).Close()
			continue
		}
		_ = dir.Close()
		child = w.folder(child, childPart, depth+1)
		dir = openDir(child, "..")
		_ = child.Close()
		var back unix.Stat_t
		if unix.Fstat(int(dir.Fd()), &back) != nil || back.Ino != own.Ino || back.Dev != own.Dev {
			_ = dir.Close()
			return nil
		}
	}
	return dir
}

// entries counts what dir lists, and returns the folders among that.
func (w *walk) entries(dir *os.File, part string) (folders []string) {
	for names, _ := dir.Readdirnames(1024); len(names) > 0; names, _ = dir.Readdirnames(1024) {
		for _, name := range names {
			var stat unix.Stat_t
			if w.Steps++; unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Dev != w.Before.Device {
				continue
			}
			if w.count(part, &stat); stat.Mode&unix.S_IFMT == unix.S_IFDIR {
				folders = append(folders, name)
			}
		}
	}
	return folders
}

func (w *walk) count(part string, stat *unix.Stat_t) {
	held := Amount{stat.Blocks * 512, 1}
	if stat.Nlink != 1 && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		if w.seen[stat.Ino] {
			held.Bytes = 0 // tmpfs spends an inode on every name
		}
		w.seen[stat.Ino] = true
	}
	w.Parts[part] = w.Parts[part].Plus(held)
}

// deleted adds the files that have no name but are still open.
func (w *walk) deleted(root string, scope Scope) {
	lists := []string{"/fd/"}
	if scope.Thorough {
		lists = append(lists, "/map_files/")
	} else if len(scope.Sessions) == 0 {
		return
	}
	procs, _ := procfs.AllProcs() // the keeper can't start without /proc
	w.Steps += len(procs)
	for _, proc := range procs {
		session, _ := unix.Getsid(proc.PID)
		if own := scope.Sessions[session]; own != "" || scope.Thorough {
			for _, list := range lists {
				w.deletedIn("/proc/"+strconv.Itoa(proc.PID)+list, root, own)
			}
		}
	}
}

func (w *walk) deletedIn(list, root, own string) {
	links, _ := os.ReadDir(list) // the process may have gone
	for _, link := range links {
		w.Steps++
		// The name is looked at first, since a stat could hang on someone's network mount.
		target, _ := os.Readlink(list + link.Name())
		name, inside := strings.CutPrefix(target, root+"/")
		if !strings.HasSuffix(target, " (deleted)") || !inside && own == "" {
			continue
		}
		var stat unix.Stat_t
		if !w.onDisk(list+link.Name()) || unix.Stat(list+link.Name(), &stat) != nil || stat.Nlink != 0 || w.seen[stat.Ino] {
			continue
		}
		part := own
		if folders := strings.Split(path.Dir(name), "/"); inside && (len(folders) >= partDepth || own == "") {
			part = path.Join(folders[:min(len(folders), partDepth)]...)
		}
		w.count(part, &stat)
	}
}

// onDisk asks no server.
func (w *walk) onDisk(name string) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, name, unix.AT_STATX_DONT_SYNC, 0, &stat)
	return err == nil && unix.Mkdev(stat.Dev_major, stat.Dev_minor) == w.Before.Device
}
