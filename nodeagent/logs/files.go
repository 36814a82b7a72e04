package logs

import (
	"bytes"
	"errors"
	"os"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/output"
)

const tailBytes = 2 << 10

func eachStream(place keeper.Place, container string, f func(dir *os.Root, name string) error) error {
	dir, err := os.OpenRoot(place.String())
	if err != nil {
		return err
	}
	return errors.Join(f(dir, output.Name(container, output.Stdout)), f(dir, output.Name(container, output.Stderr)), dir.Close())
}

func (log *containerLog) place() keeper.Place { return Place(log.Disk, log.app.id) }

func (log *containerLog) size() (size int64) {
	_ = eachStream(log.place(), log.ID, func(dir *os.Root, name string) error { // unreadable counts as empty
		start, end, err := output.Extent(dir, name)
		size += end - start
		return err
	})
	return size
}

// Remove removes the output of a container that no Application was told of.
func Remove(place keeper.Place, container string) error {
	return eachStream(place, container, (*os.Root).Remove)
}

// StderrTail returns nothing if the file can't be read: the exit matters more.
func StderrTail(place keeper.Place, container string) []byte {
	dir, err := os.OpenRoot(place.String())
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	name := output.Name(container, output.Stderr)
	_, end, _ := output.Extent(dir, name)
	tail, _ := output.ReadRange(dir, name, max(0, end-tailBytes), end)
	if i := bytes.IndexByte(tail, '\n'); end > tailBytes && i+1 < len(tail) {
		return tail[i+1:]
	}
	return tail
}

// openDirs are the folders that one reader has opened.
type openDirs map[keeper.Place]*os.Root

func (d openDirs) of(log *containerLog) (*os.Root, error) {
	place := log.place()
	if d[place] == nil {
		dir, err := os.OpenRoot(place.String())
		if err != nil {
			return nil, err
		}
		d[place] = dir
	}
	return d[place], nil
}

func (d openDirs) close() {
	for _, dir := range d {
		_ = dir.Close()
	}
}
