package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/conf"
)

const (
	layoutFile   = "cluster.yaml"
	layoutFormat = 1

	// MaxNodes and MaxManagers share the last byte of a cluster's addresses.
	MaxNodes    = 200
	MaxManagers = 7
)

// Layout is what stays the same when a folder's cluster starts again, unless it is told otherwise.
type Layout struct {
	Format   int `yaml:"format"`
	Managers int `yaml:"managers"`
	Nodes    int `yaml:"nodes"`
	// Cores and Memory are each node's.
	Cores  int64     `yaml:"cores"`
	Memory conf.Size `yaml:"memory"`
	// Network is the first three bytes of every address. Each cluster has its own, so many can run at once.
	Network string `yaml:"network"`
	// FirstPort starts a run of ports, which every address uses alike.
	FirstPort int `yaml:"firstPort"`
}

// The ports, as counted from Layout.FirstPort.
const (
	rmPort = iota
	etcdPort
	agentPort
	shufflePort
	webPort
	proxyPort
	portCount
)

// readLayout returns the layout of the cluster in dir, and whether there is one.
func readLayout(dir string) (layout Layout, found bool, err error) {
	path := filepath.Join(dir, layoutFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return layout, false, nil
	}
	if err == nil {
		err = yaml.Unmarshal(text, &layout)
	}
	if layout.Format > layoutFormat {
		err = fmt.Errorf("it has format %d, and this bobbin reads format %d; use a newer bobbin or another --dir", layout.Format, layoutFormat)
	}
	if err != nil {
		return layout, false, fmt.Errorf("read %s: %w", path, err)
	}
	return layout, true, nil
}

// save gives a new layout its addresses first.
func (l *Layout) save(ctx context.Context, dir string) error {
	if l.Network == "" {
		l.Format, l.Network = layoutFormat, fmt.Sprintf("127.%d.%d", 1+rand.N(254), rand.N(256))
		if err := l.pickPorts(ctx); err != nil {
			return err
		}
	}
	text, err := yaml.Marshal(l)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, layoutFile), text, 0o600)
}

// pickPorts stays below the range from which the kernel picks, so nothing takes a port while its daemon is down.
func (l *Layout) pickPorts(ctx context.Context) (err error) {
	for range 100 {
		l.FirstPort = 10000 + rand.N(10000-portCount)
		if err = l.tryPorts(ctx); err == nil {
			return nil
		}
	}
	return fmt.Errorf("find free ports: %w", err)
}

func (l *Layout) tryPorts(ctx context.Context) error {
	for port := range portCount {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", l.managerAddress(1, port))
		if err != nil {
			return err
		}
		if err := listener.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Layout) nodeAddress(n, port int) string {
	return fmt.Sprintf("%s.%d:%d", l.Network, n, l.FirstPort+port)
}

func (l *Layout) managerAddress(n, port int) string { return l.nodeAddress(MaxNodes+n, port) }

func (l *Layout) managerAddresses() (addresses []string) {
	for n := 1; n <= l.Managers; n++ {
		addresses = append(addresses, l.managerAddress(n, rmPort))
	}
	return addresses
}

func numbered(kind string, n int) string { return kind + "-" + strconv.Itoa(n) }

// Size is what a user has asked of a cluster. What is zero or nil stays as it was, or gets its default.
type Size struct {
	Managers int
	Nodes    *int
	Cores    int64
	Memory   conf.Size
}

// DefaultNodes is how many a new cluster has.
const DefaultNodes = 2

// PlanLayout returns the layout of the cluster in dir, or of a new one, with the size that was asked for.
func PlanLayout(dir string, size Size) (Layout, error) {
	layout, found, err := readLayout(dir)
	switch {
	case err != nil:
		return layout, err
	case !found:
		layout = Layout{Managers: cmp.Or(size.Managers, 1), Nodes: DefaultNodes}
	case size.Managers != 0 && size.Managers != layout.Managers:
		return layout, fmt.Errorf("the cluster in %s has --managers %d, which can't change; give another --dir", dir, layout.Managers)
	}
	if size.Nodes != nil {
		layout.Nodes = *size.Nodes
	}
	sharers := max(layout.Nodes, 1)
	layout.Cores = cmp.Or(size.Cores, layout.Cores, int64(max(4, runtime.NumCPU()/sharers)))
	layout.Memory = cmp.Or(size.Memory, layout.Memory, max(8*conf.GiB, machineMemory()/conf.Size(sharers)/conf.GiB*conf.GiB))
	return layout, nil
}

func machineMemory() conf.Size {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only for a bad pointer.
	return conf.Size(info.Totalram) * conf.Size(info.Unit)
}
