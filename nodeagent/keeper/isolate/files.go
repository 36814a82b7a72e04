package isolate

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func children(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // a cgroup that is gone has none
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// tree lists a cgroup and those beneath it, parents first. A container that runs as the keeper does can make some.
func tree(dir string) []string {
	dirs := []string{dir}
	for _, name := range children(dir) {
		dirs = append(dirs, tree(dir+"/"+name)...)
	}
	return dirs
}

func members(dir string) []int {
	text, _ := os.ReadFile(dir + "/cgroup.procs") // a cgroup that is gone has none
	var pids []int
	for line := range strings.FieldsSeq(string(text)) {
		if pid, err := strconv.Atoi(line); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func counter(dir, file, prefix string) int64 {
	text, _ := read(dir, file) // older kernels lack some counters
	return number(text, prefix)
}

// number returns that on the first line that starts with prefix, or 0.
func number(text, prefix string) int64 {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			n, _ := strconv.ParseInt(strings.TrimSpace(rest), 10, 64)
			return n
		}
	}
	return 0
}

// A container touches a dozen of these files, and package os would spend five more system calls on each.

func open(dir, file string, flags int) (int, error) {
	fd, err := unix.Open(dir+"/"+file, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: dir + "/" + file, Err: err}
	}
	return fd, nil
}

func closeFD(fd int) { _ = unix.Close(fd) }

func read(dir, file string) (string, error) {
	fd, err := open(dir, file, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer closeFD(fd)
	var text [256]byte
	n, err := unix.Read(fd, text[:])
	return string(text[:max(n, 0)]), err
}

func write(dir, file, value string) error {
	fd, err := open(dir, file, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	for {
		// Setting a memory limit gives up at any signal, and the keeper gets one at every exit.
		switch _, err := unix.Write(fd, []byte(value)); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: "write " + value + " to", Path: dir + "/" + file, Err: err}
		}
	}
}

// dirMode lets a container read its limits, by which Java and others size themselves. Only the files' owner can write them.
const dirMode = 0o755

func mkdir(dir string) error {
	if err := os.Mkdir(dir, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(dir, dirMode) // the keeper's umask has cut it
}
