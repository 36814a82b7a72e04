package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/storage"
)

// folder is a temporary one that no other account can enter, which is what keeps them from its sockets.
type folder struct{ *os.File }

func newFolder() (folder, error) {
	path, err := os.MkdirTemp(os.Getenv("BOBBIN_SCRATCH"), "bobbin-")
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return folder{}, err
	}
	opened, err := os.Open(path)
	return folder{opened}, err
}

func (f folder) path(elements ...string) string {
	return filepath.Join(append([]string{f.Name()}, elements...)...)
}

func (f folder) remove() {
	_, _ = f.Close(), os.RemoveAll(f.Name()) // There is nothing more to try.
}

// listen makes a Unix socket. Its address may have only about 100 bytes, so a deep folder is named by its descriptor.
func (f folder) listen(ctx context.Context, name string) (net.Listener, error) {
	address := f.path(name)
	if len(address) > 100 {
		address = fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), f.Fd(), name)
	}
	return new(net.ListenConfig).Listen(ctx, "unix", address)
}

// fetch puts a file at a path: a link to one on this machine, or a copy of any other.
func fetch(ctx context.Context, values settings.Values, location, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	} else if storage.IsLocal(location) {
		return os.Symlink(location, path)
	}
	location, store, err := format.UsersStoreOf(ctx, location, values)
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	from, err := store.Read(ctx, location)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
