package nodeagent

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
)

func findCapacity(cfg Config, gpus int) (resource.Amount, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return resource.Amount{}, fmt.Errorf("find the machine's memory: %w", err)
	}
	memory := conf.Size(info.Totalram) * conf.Size(info.Unit)
	if own, err := isolate.OwnCgroups(); err == nil {
		memory = min(memory, conf.Size(own.MemoryLimit()))
	}
	cores, memory := lessReserve(int64(runtime.NumCPU()), memory)
	capacity := resource.Amount{Cores: cmp.Or(cfg.Cores, cores), MemoryMiB: cmp.Or(cfg.Memory, memory).MiB(), Named: map[string]int64{}}
	maps.Copy(capacity.Named, cfg.Resources)
	if gpus > 0 {
		capacity.Named[resource.GPU] = int64(gpus)
	}
	return capacity, capacity.Check()
}

// lessReserve keeps back, for the system and bobbin's daemons, a core in 16, and a tenth of the memory but from 256 MiB to 8 GiB.
func lessReserve(cores int64, memory conf.Size) (int64, conf.Size) {
	reserve := min(max(memory/10, 256*conf.MiB), 8*conf.GiB, memory/2)
	return cores - cores/16, memory - reserve
}

func findGPUs(cfg Config) []string {
	if len(cfg.GPUs) > 0 || !cfg.FindGPUs {
		return slices.Compact(slices.Sorted(slices.Values(cfg.GPUs)))
	}
	found, _ := os.ReadDir("/proc/driver/nvidia/gpus") // no driver, no GPUs
	devices := make([]string, len(found))
	for i := range found {
		devices[i] = strconv.Itoa(i)
	}
	return devices
}

func findHost(cfg Config, listening *net.TCPAddr, managers []string) (string, error) {
	if cfg.Host != "" {
		return cfg.Host, nil
	}
	if !listening.IP.IsUnspecified() {
		return listening.IP.String(), nil
	}
	for _, manager := range managers {
		// Connecting a UDP socket picks a route and sends nothing.
		if conn, err := net.Dial("udp", manager); err == nil {
			local := conn.LocalAddr().(*net.UDPAddr).IP
			// A manager's own name often resolves, on that machine alone, to loopback.
			if err := conn.Close(); err == nil && !local.IsLoopback() {
				return local.String(), nil
			}
			if host, _, err := net.SplitHostPort(manager); err == nil {
				return host, nil
			}
		}
	}
	return "", fmt.Errorf("no route leads to the managers (%s), so this node's address is unknown; fix that, or set host", strings.Join(managers, ", "))
}

// FindDisks returns the mount points of the machine's data disks: local file systems of 10 GiB or more that the system doesn't use.
func FindDisks() ([]string, error) {
	mounts, err := procfs.GetMounts()
	return slices.DeleteFunc(dataMounts(mounts), func(dir string) bool {
		var stat unix.Statfs_t
		return unix.Statfs(dir, &stat) != nil || conf.Size(stat.Blocks)*conf.Size(stat.Bsize) < 10*conf.GiB
	}), err
}

func dataMounts(mounts []*procfs.MountInfo) []string {
	system := []string{"", "boot", "efi", "etc", "home", "nix", "opt", "root", "run", "snap", "tmp", "usr", "var"}
	taken := map[string]bool{}
	isSystem := func(mount *procfs.MountInfo) bool {
		top, _, _ := strings.Cut(strings.TrimPrefix(mount.MountPoint, "/"), "/")
		return slices.Contains(system, top)
	}
	for _, mount := range mounts {
		taken[mount.Source] = taken[mount.Source] || isSystem(mount)
	}
	var dirs []string
	for _, mount := range mounts {
		_, writable := mount.Options["rw"]
		_, noExec := mount.Options["noexec"]
		local := slices.Contains([]string{"ext4", "xfs", "btrfs"}, mount.FSType)
		if local && writable && !noExec && !taken[mount.Source] && !strings.HasPrefix(mount.MountPoint, "/media/") {
			taken[mount.Source] = true
			dirs = append(dirs, filepath.Clean(mount.MountPoint))
		}
	}
	return dirs
}
