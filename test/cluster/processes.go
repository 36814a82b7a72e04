package cluster

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// Alive reports whether a process exists and isn't a zombie.
func Alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

// ProcessesMentioning returns the command lines of the processes that have text in theirs, or in their environment.
// With a test's own temporary folder as text, that is all that the test has left running.
func ProcessesMentioning(text string) map[int]string {
	found := map[int]string{}
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		// A process that ends meanwhile reads as empty.
		command, _ := os.ReadFile(filepath.Join(folder, "cmdline"))
		env, _ := os.ReadFile(filepath.Join(folder, "environ"))
		if pid, _ := strconv.Atoi(filepath.Base(folder)); bytes.Contains(append(env, command...), []byte(text)) {
			found[pid] = string(bytes.ReplaceAll(command, []byte{0}, []byte(" ")))
		}
	}
	return found
}
