package nodeagent

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/instance"
	"github.com/bobbin/bobbin/nodeagent/logs"
	pb "github.com/bobbin/bobbin/proto"
)

// identity is who the agent is, and whom it follows. Only the goroutine that attaches uses it.
type identity struct {
	instance string
	// cluster is empty until a leader has welcomed the agent.
	cluster string
	// copy is set once a leader has found another agent with these credentials.
	copy bool
}

func caHash(credentials *pb.NodeCredentials) string {
	return auth.ClusterID("", credentials.GetCluster().GetCa())
}

func tokenHash(credentials *pb.NodeCredentials) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(credentials.GetToken())))
}

// diskMark is the format file of a work disk that belongs to the node.
func diskMark(credentials *pb.NodeCredentials) state {
	return state{Format: format, Node: credentials.GetNode(), Cluster: caHash(credentials)}
}

func (c *Config) statePath() string { return filepath.Join(c.Dir, "agent.json") }

// loadIdentity takes up what was stored, unless that is from another CA's cluster, and makes the work disks the node's.
func (a *Agent) loadIdentity() error {
	credentials := a.credentials.Current().NodeCredentials
	stored, err := readState(a.cfg.statePath())
	if err != nil {
		return err
	}
	if stored.Cluster == caHash(credentials) {
		a.epoch, a.identity.cluster, a.identity.copy = stored.Epoch, stored.ClusterID, stored.Copy == tokenHash(credentials)
	}
	if a.identity.instance, err = instance.Of(a.cfg.Dir); err != nil {
		return err
	}
	return markDisks(a.cfg, diskMark(credentials))
}

// storeIdentity only warns, since a full disk must not cut the node off: what is in memory guards it until the agent restarts.
func (a *Agent) storeIdentity() {
	credentials := a.credentials.Current().NodeCredentials
	stored := state{Epoch: a.epoch, Cluster: caHash(credentials), ClusterID: a.identity.cluster}
	if a.identity.copy {
		stored.Copy = tokenHash(credentials)
	}
	if err := writeState(a.cfg.statePath(), stored); err != nil {
		a.log.Warn("can't store which leader the node follows", zap.Error(err))
	}
}

// markDisks refuses a work disk with another node's applications on it: the rm would have them deleted, or take their
// logs for this node's. Any other fault of a disk is left to the disk checks.
func markDisks(cfg Config, mark state) error {
	var unmarked []string
	for _, dir := range cfg.WorkDirs {
		path := filepath.Join(dir, formatFile)
		stored, err := readState(path)
		if err != nil || stored == mark {
			continue
		}
		if applications, _ := os.ReadDir(filepath.Join(dir, logs.Dir)); stored.Node != "" && len(applications) > 0 {
			cluster := "this cluster"
			if stored.Cluster != mark.Cluster {
				cluster = "another cluster"
			}
			return fmt.Errorf("the work folder %s holds the files of node %s of %s, and %s is for node %s. Put the right disk or credentials back; "+
				"or, to give those files up, remove %s", dir, stored.Node, cluster, cfg.Credentials, mark.Node, path)
		}
		unmarked = append(unmarked, dir)
	}
	for _, dir := range unmarked {
		if layOut(dir) == nil {
			_ = writeState(filepath.Join(dir, formatFile), mark)
		}
	}
	return nil
}

// FormerName returns the node that the work disks belong to, if they say.
func FormerName(cfg Config) (name string) {
	for _, dir := range cfg.WorkDirs {
		stored, _ := readState(filepath.Join(dir, formatFile)) // The disk checks report a bad one.
		name = cmp.Or(name, stored.Node)
	}
	return name
}

// Rejoin is for a machine that has been given new credentials on purpose. The agent forgets whom it followed, and the work
// disks that were the former node's pass to the new one. It returns the files that it wrote.
func Rejoin(cfg Config, former, now *pb.NodeCredentials) (written []string, err error) {
	if err := os.Remove(cfg.statePath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, dir := range cfg.WorkDirs {
		path := filepath.Join(dir, formatFile)
		if stored, _ := readState(path); stored == diskMark(former) {
			written, err = append(written, path), errors.Join(err, writeState(path, diskMark(now)))
		}
	}
	return written, err
}

// ownsAddress reports whether host is an IP address of this machine, which no copy of it can be using too.
func ownsAddress(host string) bool {
	ip := net.ParseIP(host)
	own, _ := net.InterfaceAddrs() // Without them, a rebooted node only waits a little.
	return ip.IsLoopback() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
