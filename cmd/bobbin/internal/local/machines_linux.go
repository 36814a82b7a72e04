package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm"
	"github.com/bobbin/bobbin/rm/store"
)

const startOver = "put back what is missing, or for an empty cluster remove the folder or give another --dir"

// openAuthority returns the cluster's secrets, which it makes on the first start.
func (c *Cluster) openAuthority() (*auth.Authority, error) {
	secrets := new(pb.Authority)
	switch err := auth.Load(rm.Config{Dir: c.path("rm-1")}.AuthorityFile(), secrets); {
	case err == nil:
		return auth.OpenAuthority(secrets)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	if _, err := os.Stat(c.path("profile.yaml")); err == nil {
		return nil, fmt.Errorf("%s has lost its cluster's secrets, rm-1/authority.json; %s", c.Dir, startOver)
	}
	for n := 1; n <= c.Layout.Managers; n++ {
		if err := rm.Permit(rm.Config{Dir: c.path(numbered("rm", n))}, store.Found); err != nil {
			return nil, err
		}
	}
	// Everything runs as this process's account, so the name is only a label, and an odd one needn't stop the cluster.
	name := os.Getenv("USER")
	if account, err := user.Current(); err == nil {
		name = cmp.Or(account.Username, name)
	}
	if ids.CheckUser(name) != nil {
		name = "owner"
	}
	return auth.NewAuthority(name)
}

// prepareManager writes what `bobbin admin init` would on a real manager.
func (c *Cluster) prepareManager(n int, authority *auth.Authority) error {
	file, name := config.Default(), numbered("rm", n)
	file.RM.Name, file.RM.Dir, file.RM.Address = name, c.path(name), c.Layout.managerAddress(n, rmPort)
	file.RM.Web.Address, file.RM.Web.ProxyAddress = c.Layout.managerAddress(n, webPort), c.Layout.managerAddress(n, proxyPort)
	if c.Layout.Managers > 1 {
		file.Etcd.Peers = map[string]string{}
		for peer := 1; peer <= c.Layout.Managers; peer++ {
			file.Etcd.Peers[numbered("rm", peer)] = c.Layout.managerAddress(peer, etcdPort)
		}
	}
	if err := c.writeConfig(name, file); err != nil {
		return err
	}
	// The manager would say so too, but its way back is a real machine's.
	if errors.Is(rm.CheckPresent(file.Manager()), store.ErrMissing) {
		return fmt.Errorf("the state of %s is missing from %s; %s", name, c.Dir, startOver)
	}
	return saveOnce(file.RM.AuthorityFile(), authority.Secrets)
}

// prepareNode writes what `bobbin join` would on a real worker.
func (c *Cluster) prepareNode(n int, authority *auth.Authority) error {
	file, name := config.Default(), numbered("node", n)
	file.Keeper.Dir, file.Keeper.Local = c.path(name, "keeper"), true

	agent := &file.Agent
	agent.Credentials, agent.Dir, agent.WorkDirs = c.path(name, "credentials.json"), c.path(name, "agent"), []string{c.path(name, "work")}
	agent.Listen, agent.ShufflePort = c.Layout.nodeAddress(n, agentPort), c.Layout.FirstPort+shufflePort
	agent.Cores, agent.Memory = c.Layout.Cores, c.Layout.Memory
	agent.KeeperDir, agent.StartKeeper = file.Keeper.Dir, false
	// The nodes share one machine's GPUs, and one disk that is not theirs to keep clear.
	agent.FindGPUs, agent.Health.MaxDiskUse = n == 1, 100

	file.Shuffle.Credentials, file.Shuffle.WorkDirs = agent.Credentials, agent.WorkDirs
	file.Shuffle.Listen = c.Layout.nodeAddress(n, shufflePort)

	credentials, err := authority.NodeCredentials(name, authority.FirstKeys(), c.Layout.managerAddresses())
	if err != nil {
		return err
	}
	if err := saveOnce(agent.Credentials, credentials); err != nil {
		return err
	}
	return c.writeConfig(name, file)
}

// saveOnce leaves a file that is there alone, since its daemon renews it.
func saveOnce(path string, secrets auth.Secrets) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return auth.Save(path, secrets)
}

func (c *Cluster) configPath(machine string) string { return c.path("conf", machine+".yaml") }

func (c *Cluster) writeConfig(machine string, file *config.File) error {
	if err := file.Set(c.Overrides); err != nil {
		return err
	}
	if len(file.Etcd.Endpoints) > 0 {
		file.Etcd.Peers = nil
	}
	text, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	return os.WriteFile(c.configPath(machine), text, 0o600)
}
