package keeper

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/nodeagent/output"
)

const (
	logFolderPoll = 2 * time.Second
	maxLogFiles   = 1000
)

// followLogFolder passes on what the log folder's files gain until stop is called. It writes into the container's own
// pipes, so the text is paced and stored like any other.
func (c *container) followLogFolder() (stop func()) {
	if c.LogFolder == "" {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stopping:
				return
			case <-time.After(logFolderPoll):
			}
			c.copyLogFolder(false, func(p *pipe, write func(io.Writer)) {
				if file := p.openForWriting(); file != nil {
					_ = file.SetDeadline(time.Now().Add(logFolderPoll / 2)) // A pipe takes one.
					write(file)
					_ = file.Close()
				}
			})
		}
	}()
	return func() { close(stopping); <-stopped }
}

// openForWriting returns nil once the pipe is closed.
func (p *pipe) openForWriting() (file *os.File) {
	if raw, err := p.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			file, _ = os.OpenFile(fmt.Sprint("/proc/self/fd/", fd), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		})
	}
	return file
}

// finishLogFolder passes on the rest, once the pipes have been drained. It reports whether there was any.
func (c *container) finishLogFolder() (printed bool) {
	if c.LogFolder == "" || slices.Contains(c.pipes[:], nil) {
		return false
	}
	c.copyLogFolder(true, func(p *pipe, write func(io.Writer)) {
		write(steadyWriter{c.keeper, &p.writer})
		c.keeper.steady.RLock()
		defer c.keeper.steady.RUnlock()
		_ = p.writer.Close()
		printed = printed || p.writer.Offset > 0
	})
	return printed
}

// steadyWriter holds off an upgrade for one write at a time.
type steadyWriter struct {
	keeper *keeper
	writer *output.Writer
}

func (w steadyWriter) Write(data []byte) (int, error) {
	w.keeper.steady.RLock()
	defer w.keeper.steady.RUnlock()
	return w.writer.Write(data)
}

// streamOf tells a file that holds standard output by its name, such as Flink's taskmanager.out or DistributedShell's AppMaster.stdout.
func streamOf(name string) int {
	if suffix := path.Ext(name); suffix == ".out" || suffix == ".stdout" {
		return output.Stdout
	}
	return output.Stderr
}

// copyLogFolder knows files by inode, so one that a logger has renamed is finished rather than repeated.
// into calls write with a way into a pipe's stream, if it has one.
func (c *container) copyLogFolder(last bool, into func(p *pipe, write func(io.Writer))) {
	folder := c.Scratch.Path + "/" + c.LogFolder
	files := c.ownFiles(folder)
	c.keeper.mu.Lock()
	before := maps.Clone(c.LogOffsets)
	c.keeper.mu.Unlock()
	var counts [output.Streams]int
	for _, info := range files {
		counts[streamOf(info.Name())]++
	}
	offsets := map[uint64]int64{}
	for _, info := range files {
		inode, stream := info.Sys().(*syscall.Stat_t).Ino, streamOf(info.Name())
		if offsets[inode] = before[inode]; before[inode] == notText || before[inode] == info.Size() {
			continue
		}
		file, size, err := beneath.Open(c.Scratch.Root, folder+"/"+info.Name())
		if err != nil {
			continue
		}
		if opened, err := file.Stat(); err == nil && os.SameFile(info, opened) {
			log := logFile{
				SectionReader: io.NewSectionReader(file, 0, size), name: info.Name(), bare: stream == output.Stdout && counts[stream] == 1,
				// One round can't push all of the container's own text out of its cap.
				limit: c.OutputCap / 4 / int64(counts[stream]),
			}
			into(c.pipes[stream], func(to io.Writer) { offsets[inode] = log.copy(to, before[inode], last) })
		}
		_ = file.Close()
	}
	c.keeper.mu.Lock()
	defer c.keeper.mu.Unlock()
	c.LogOffsets = offsets
}

// ownFiles lists, oldest first, the regular files that the container's account owns. The keeper can read anyone's,
// and a hard link could lead to those.
func (c *container) ownFiles(folder string) []fs.FileInfo {
	dir, err := beneath.OpenDir(c.Scratch.Root, folder)
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	files, _ := dir.Readdir(maxLogFiles) // What was read is still good.
	files = slices.DeleteFunc(files, func(info fs.FileInfo) bool {
		if !info.Mode().IsRegular() {
			return true
		}
		owner, err := c.keeper.accounts.of(c.User)
		return err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != owner.uid
	})
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return files
}
