package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// openRoot opens a folder of the agent's. Anywhere else, the agent could have root's help to reach what it may not.
func (k *keeper) openRoot(dir string) (*os.Root, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	info, err := root.Stat(".")
	if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != k.accounts.agent.uid {
		err = fmt.Errorf("%s does not belong to the agent's account, %s", dir, k.accounts.agent.name)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

func (k *keeper) inRoot(place Place, f func(*os.Root) error) error {
	root, err := k.openRoot(place.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := f(root); err != nil {
		return fmt.Errorf("in %s: %w", place.Root, err)
	}
	return nil
}

// makeUserDir sets the group bit, so that all the user makes inside is the agent's group's to read.
func (k *keeper) makeUserDir(place Place, user string, agentWrites bool) error {
	owner, err := k.accounts.of(user)
	if err != nil {
		return err
	}
	mode := fs.ModeSetgid | 0o750
	if agentWrites {
		mode |= 0o020
	}
	return k.inRoot(place, func(root *os.Root) error {
		parent, err := root.Open(filepath.Dir(place.Path))
		if err != nil {
			return err
		}
		defer func() { _ = parent.Close() }()
		// The parent may be the user's, and os.Root would follow a link of theirs to another user's folder.
		fd, name := -1, filepath.Base(place.Path)
		if err = unix.Mkdirat(int(parent.Fd()), name, 0o700); err == nil || errors.Is(err, fs.ErrExist) {
			fd, err = unix.Openat(int(parent.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		}
		if errors.Is(err, unix.ENOTDIR) && isUsers(parent, owner) && k.accounts.switching {
			return BadLaunchf("%s has been replaced by something that is not a folder", place)
		} else if err != nil {
			return &fs.PathError{Op: "make", Path: place.Path, Err: err}
		}
		dir := os.NewFile(uintptr(fd), place.String())
		return errors.Join(dir.Chown(owner.uid, k.accounts.agent.gid), dir.Chmod(mode), dir.Close())
	})
}

func isUsers(file *os.File, user *account) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && int(stat.Uid) == user.uid
}

func (k *keeper) remove(place Place) error {
	return k.inRoot(place, func(root *os.Root) error {
		if err := root.RemoveAll(place.Path); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		// A keeper that isn't root is stopped by a read-only folder, such as Go's module cache leaves.
		_ = fs.WalkDir(root.FS(), place.Path, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700) // RemoveAll says what is still in the way
			}
			return nil
		})
		return root.RemoveAll(place.Path)
	})
}

// makeScratch runs with the user's access, so it may follow whatever links the user has made.
func makeScratch(launch *Launch) error {
	dir := launch.Scratch.String()
	if err := os.Mkdir(dir, 0o750); err != nil {
		return err
	}
	create := func(name string, write func(path string) error) error {
		path := filepath.Join(dir, name)
		if parent := filepath.Dir(path); parent != dir {
			if err := os.MkdirAll(parent, 0o750); err != nil {
				return err
			}
		}
		return write(path)
	}
	var err error
	for name, data := range launch.Files {
		err = cmp.Or(err, create(name, func(path string) error { return os.WriteFile(path, data, 0o600) }))
	}
	for name, target := range launch.Links {
		err = cmp.Or(err, create(name, func(path string) error { return os.Symlink(target, path) }))
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return BadLaunchf("its files' names clash or are too long: %v", err)
	}
	return err
}
