// Package instance tells a daemon from a copy of it, which has the same files and so the same name and credentials.
package instance

import (
	"crypto/sha256"
	"fmt"
	"os"
	"syscall"
)

// Of names a state folder in this boot of this machine. A restart keeps the name. A copy of the folder has another, and
// so has a copy of the machine; but a reboot changes it too, so two names mean a copy only while both are in use.
func Of(dir string) (string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, copies of the folder still differ.
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(boot, "%d/%d", stat.Dev, stat.Ino))), nil
}
