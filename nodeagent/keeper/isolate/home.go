package isolate

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
)

// MakeHome makes a cgroup called name beneath the caller's own. If it can't, the error says why and the Home measures.
func MakeHome(name string) (Home, error) {
	measured := Home{Kind: Measured, Name: name}
	own, err := OwnCgroups()
	if err != nil {
		return measured, err
	}
	home := own.child(name)
	if own.Kind == CgroupV2 {
		err = makeV2Home(own.Memory, home.Memory)
	} else {
		err = makeV1Home(&home)
	}
	if err != nil {
		return measured, errors.Join(err, home.Remove())
	}
	return home, nil
}

// OwnCgroups finds the cgroups that the calling process is in.
func OwnCgroups() (Home, error) {
	self, err := procfs.Self()
	if err != nil {
		return Home{}, err
	}
	memberships, err := self.Cgroups()
	if err != nil {
		return Home{}, err
	}
	mounts, err := self.MountInfo()
	if err != nil {
		return Home{}, err
	}
	find := func(controller string) string { return findCgroup(controller, memberships, mounts) }
	if memory := find("memory"); memory != "" {
		return Home{Kind: CgroupV1, Memory: memory, CPU: find("cpu"), PIDs: find("pids")}, nil
	}
	dir := find("")
	if dir == "" {
		return Home{}, errors.New("no cgroup file system is mounted")
	}
	if leaf := filepath.Base(dir); leaf == keeperLeaf || leaf == systemdLeaf {
		dir = filepath.Dir(dir)
	}
	return Home{Kind: CgroupV2, Memory: dir, CPU: dir, PIDs: dir}, nil
}

// findCgroup returns the process's folder under a v1 controller, or under v2 if controller is empty.
func findCgroup(controller string, memberships []procfs.Cgroup, mounts []*procfs.MountInfo) string {
	i := slices.IndexFunc(memberships, func(m procfs.Cgroup) bool {
		return slices.Contains(m.Controllers, controller) || controller == "" && m.HierarchyID == 0
	})
	if i < 0 {
		return ""
	}
	for _, mount := range mounts {
		_, hasController := mount.SuperOptions[controller]
		serves := mount.FSType == "cgroup" && hasController || mount.FSType == "cgroup2" && controller == ""
		if rel, err := filepath.Rel(mount.Root, memberships[i].Path); serves && err == nil && filepath.IsLocal(rel) {
			return filepath.Join(mount.MountPoint, rel)
		}
	}
	return ""
}

func makeV1Home(home *Home) error {
	for _, optional := range []*string{&home.CPU, &home.PIDs} {
		if *optional != "" && makeV1Dir(*optional) != nil {
			*optional = ""
		}
	}
	return makeV1Dir(home.Memory)
}

func makeV1Dir(dir string) error {
	// A forking thread has to get back to where it came from.
	if err := write(filepath.Dir(dir), "tasks", "0"); err != nil {
		return err
	}
	return mkdir(dir)
}

func (h Home) child(name string) Home {
	h.Name = name
	for _, dir := range []*string{&h.Memory, &h.CPU, &h.PIDs} {
		if *dir != "" {
			*dir += "/" + name
		}
	}
	return h
}

func (h Home) dirs() []string {
	return slices.Compact(slices.DeleteFunc([]string{h.Memory, h.CPU, h.PIDs}, func(dir string) bool { return dir == "" }))
}

// Groups lists the cgroups that exist in the home.
func (h Home) Groups() []string {
	var names []string
	for _, dir := range h.dirs() {
		names = append(names, children(dir)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// MakeReadable opens a home that an earlier keeper made as mkdir would have.
func (h Home) MakeReadable() (err error) {
	for _, top := range h.dirs() {
		err = errors.Join(err, syscall.Chmod(top, dirMode))
	}
	return err
}

// Remove deletes the home, which must hold no groups.
func (h Home) Remove() error {
	for _, dir := range h.dirs() {
		switch err := syscall.Rmdir(dir); {
		case errors.Is(err, syscall.EBUSY):
			return ErrBusy
		case err != nil && !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.EROFS):
			return fmt.Errorf("remove %s: %w", dir, err)
		}
	}
	return nil
}

// MemoryLimit returns the least of the limits on the cgroup and its ancestors, in bytes.
func (h Home) MemoryLimit() int64 {
	limit := int64(math.MaxInt64)
	for dir := h.Memory; len(dir) > 1; dir = filepath.Dir(dir) {
		if n := max(counter(dir, "memory.max", ""), counter(dir, "memory.limit_in_bytes", "")); n > 0 {
			limit = min(limit, n)
		}
	}
	return limit
}
