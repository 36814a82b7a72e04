package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
	"github.com/bobbin/bobbin/nodeagent/output"
)

// The codes that a shell gives.
const (
	codeCannotRun = 126
	codeNotFound  = 127
)

// BadLaunchf returns a Failure that blames the launch.
func BadLaunchf(format string, args ...any) error { return badLaunch(0, format, args...) }

func badLaunch(code int, format string, args ...any) error {
	return &Failure{Cause: BadLaunch, Code: code, Message: fmt.Sprintf(format, args...)}
}

var devNull = sync.OnceValues(func() (int, error) { return unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0) })

func (c *container) launch(launch *Launch) error {
	if launch.Probe {
		return c.probe(launch)
	}
	if len(launch.Args) == 0 {
		return badLaunch(codeNotFound, "it has no command")
	}
	owner, err := c.keeper.accounts.of(launch.User)
	if err != nil {
		return err
	}
	return c.launchAs(owner, launch)
}

func (c *container) launchAs(owner *account, launch *Launch) error {
	k := c.keeper
	attr := &syscall.ProcAttr{
		Dir: cmp.Or(launch.Dir, launch.Scratch.String()),
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: owner.credential},
	}
	attr.Env = withDefaults(launch.Env, "USER="+owner.name, "LOGNAME="+owner.name, "HOME="+owner.home)
	// A user's folder may be on a dead network mount, so it is tried before anything shared is held.
	var path string
	if err := isolate.OnOwnThread(func() error {
		return owner.access(func() (err error) {
			path, err = prepare(launch, attr)
			return err
		})
	}); err != nil {
		return err
	}
	attr.Env = append(slices.DeleteFunc(attr.Env, func(v string) bool { return strings.HasPrefix(v, "PWD=") }), "PWD="+attr.Dir)
	k.forks <- struct{}{}
	defer func() { <-k.forks }()
	k.steady.RLock()
	defer k.steady.RUnlock()
	if err := c.group.Create(); err != nil {
		return err
	}
	return c.fork(path, launch.Args, attr, owner)
}

func withDefaults(env []string, defaults ...string) []string {
	for _, variable := range defaults {
		if name, _, _ := strings.Cut(variable, "="); indexOf(env, name) < 0 {
			env = append(env, variable)
		}
	}
	return env
}

func indexOf(env []string, name string) int {
	return slices.IndexFunc(env, func(variable string) bool {
		key, _, _ := strings.Cut(variable, "=")
		return key == name
	})
}

// prepare makes the scratch folder and finds the program, with the user's access.
func prepare(launch *Launch, attr *syscall.ProcAttr) (string, error) {
	if launch.Scratch.Path != "" {
		if err := makeScratch(launch); err != nil {
			return "", err
		}
	}
	var stat unix.Stat_t
	if err := unix.Stat(attr.Dir+"/.", &stat); err != nil && launch.DirOptional {
		attr.Dir = launch.Scratch.String()
	} else if err != nil {
		return "", BadLaunchf("can't start in %s on this node: %v; run from a folder that every node has, or use --scratch", attr.Dir, err)
	}
	name := launch.Args[0]
	dirs := []string{""}
	if i := indexOf(attr.Env, "PATH"); i >= 0 && !strings.Contains(name, "/") {
		dirs = filepath.SplitList(strings.TrimPrefix(attr.Env[i], "PATH="))
	}
	failure := badLaunch(codeNotFound, "%s: command not found on this node", name)
	for _, dir := range dirs {
		path := name
		if dir != "" {
			path = dir + "/" + name
		}
		if !filepath.IsAbs(path) {
			path = attr.Dir + "/" + path
		}
		switch err := unix.Stat(path, &stat); {
		case err == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Mode&0o111 != 0:
			return path, nil
		case err == nil || errors.Is(err, fs.ErrPermission) && dir == "":
			failure = badLaunch(codeCannotRun, "%s: permission denied, or not a program", path)
		}
	}
	return "", failure
}

func (c *container) fork(path string, args []string, attr *syscall.ProcAttr, owner *account) error {
	stdin, err := devNull()
	if err != nil {
		return err
	}
	attr.Files = []uintptr{uintptr(stdin)}
	var pipes [output.Streams]*pipe
	defer func() {
		c.keeper.mu.Lock()
		defer c.keeper.mu.Unlock()
		c.pipes = pipes
	}()
	for stream := range pipes {
		reader, writer, err := newPipe(owner)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(writer) }()
		pipes[stream] = c.capture(stream, pipeState{FD: reader})
		attr.Files = append(attr.Files, uintptr(writer))
	}
	return isolate.OnOwnThread(func() error {
		return c.group.Start(attr.Sys, func() error {
			pid, err := c.keeper.children.start(path, args, attr, c.reaped)
			if errors.Is(err, syscall.ENOEXEC) && isText(path, owner) {
				pid, err = c.keeper.children.start("/bin/sh", slices.Concat([]string{"sh", path}, args[1:]), attr, c.reaped)
			}
			if err != nil {
				return explainExec(path, err)
			}
			c.keeper.mu.Lock()
			defer c.keeper.mu.Unlock()
			c.PID, c.Began = pid, sinceBoot()
			c.keeper.tell(Event{Started: c.ID})
			return nil
		})
	})
}

// isText tells a script with no #! line, which a shell would run, from a program for another machine.
func isText(path string, owner *account) bool {
	start := make([]byte, 80)
	return owner.access(func() error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		n, _ := file.Read(start) // an empty script is one too
		start = start[:n]
		return file.Close()
	}) == nil && !slices.Contains(start, 0)
}

func explainExec(path string, err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOENT, syscall.ENOTDIR:
		return badLaunch(codeNotFound, "%s: its interpreter was not found on this node; check its #! line, and that its lines don't end in CRLF", path)
	case syscall.ENOEXEC:
		return badLaunch(codeCannotRun, "%s is not a program for this node's system and processor", path)
	case syscall.EINVAL:
		return badLaunch(codeCannotRun, "can't run %s: an argument or variable holds a NUL byte", path)
	case syscall.E2BIG:
		return badLaunch(codeCannotRun, "can't run %s: %v; an argument or variable may have 128 KiB, so send more than that as a file", path, err)
	case syscall.EACCES, syscall.EPERM, syscall.EISDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.ELIBBAD:
		return badLaunch(codeCannotRun, "can't run %s: %v; check that it, and the interpreter on its #! line, are programs that you may run", path, err)
	case syscall.ETXTBSY, syscall.ENOMEM:
		return badLaunch(codeCannotRun, "can't run %s: %v", path, err)
	default:
		return fmt.Errorf("can't run %s: %w", path, err)
	}
}
