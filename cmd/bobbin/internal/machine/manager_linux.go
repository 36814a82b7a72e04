package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/google/renameio/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm"
	"github.com/bobbin/bobbin/rm/store"
)

// manager is a manager's settings, not yet saved.
type manager struct {
	rm.Config
	// peerAddress is where its member of etcd would listen: two ports above its own.
	peerAddress string
	// secrets is nil on a machine that is no manager yet.
	secrets *pb.Authority
	// setUp says that cluster.yaml has made this machine a manager before.
	setUp bool
}

func (m *Machine) readManager() (*manager, error) {
	known, err := m.load("rm")
	if err != nil {
		return nil, err
	}
	var earlier config.File
	_ = m.written.Decode(&earlier) // settings reports a fault.
	if !known {
		m.put("rm.name", m.Name)
		if !m.installed() {
			m.put("rm.dir", filepath.Join(m.Root, rm.DefaultConfig().Dir))
		}
	}
	file, err := m.settings()
	if err != nil {
		return nil, err
	}
	mgr := &manager{Config: file.Manager(), secrets: new(pb.Authority), setUp: earlier.RM.Advertise != ""}
	if err := mgr.findAddresses(m.Host); err != nil {
		return nil, err
	}
	// Both are in etcd's list of members, and in every profile and worker's credentials.
	if host, _, _ := net.SplitHostPort(mgr.Advertise); (m.Named && m.Name != mgr.Name) || (m.Host != "" && m.Host != host) {
		return nil, fmt.Errorf("this machine is set up as the manager %s at %s, which --name and --address can't change; "+
			"to start over, stop it and remove %s and the rm and etcd sections of %s", mgr.Name, host, mgr.Dir, m.configPath(writtenFile))
	}
	m.put("rm.advertise", mgr.Advertise)
	if err = auth.Load(mgr.AuthorityFile(), mgr.secrets); errors.Is(err, fs.ErrNotExist) {
		mgr.secrets, err = nil, nil
	}
	return mgr, err
}

func (mgr *manager) findAddresses(host string) error {
	if mgr.Advertise == "" {
		listenHost, port, err := net.SplitHostPort(mgr.Address)
		if err != nil {
			return fmt.Errorf("rm.address: %w", err)
		}
		if host == "" && !net.ParseIP(listenHost).IsUnspecified() {
			host = listenHost
		}
		if host == "" {
			if host, err = ownAddress(); err != nil {
				return err
			}
		}
		mgr.Advertise = net.JoinHostPort(host, port)
	}
	host, port, err := net.SplitHostPort(mgr.Advertise)
	number, portErr := strconv.Atoi(port)
	if err != nil || portErr != nil {
		return fmt.Errorf("rm.advertise: %q is not HOST:PORT", mgr.Advertise)
	}
	mgr.peerAddress = net.JoinHostPort(host, strconv.Itoa(number+2))
	return nil
}

// ownAddress is the machine's one address, not counting those of containers' bridges. With several it won't guess.
func ownAddress() (string, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	var candidates []string
	for _, device := range interfaces {
		addresses, _ := device.Addrs() // A device that went away has none.
		for _, address := range addresses {
			network, ok := address.(*net.IPNet)
			if ok && device.Flags&net.FlagRunning != 0 && network.IP.To4() != nil && network.IP.IsGlobalUnicast() && !bridge.MatchString(device.Name) {
				candidates = append(candidates, network.IP.String())
			}
		}
	}
	if len(candidates) != 1 {
		return "", fmt.Errorf("this machine's addresses are %v; say with --address how other machines reach it", candidates)
	}
	return candidates[0], nil
}

var bridge = regexp.MustCompile(`^(docker|br-|virbr|cni|podman|lx[cd]br)`)

// permit makes the folder of a new manager.
func (m *Machine) permit(ctx context.Context, mgr *manager, first store.FirstStart) error {
	if err := rm.Permit(mgr.Config, first); err != nil {
		return err
	}
	return m.give(ctx, managerAccount, mgr.MembershipFile())
}

// saveManager writes the secrets last, since they mark the machine as done.
func (m *Machine) saveManager(ctx context.Context, mgr *manager) error {
	if err := errors.Join(m.makeDir(ctx, mgr.Dir, managerAccount, 0o700), m.saveSettings()); err != nil {
		return err
	}
	if password, given := m.Set[passwordKey]; given {
		path := filepath.Join(mgr.Dir, config.PasswordFile)
		if err := errors.Join(renameio.WriteFile(path, []byte(password), 0o600), m.give(ctx, managerAccount, path)); err != nil {
			return err
		}
	}
	return m.saveSecrets(ctx, mgr.AuthorityFile(), managerAccount, mgr.secrets)
}

// standAlone makes the manager's embedded etcd a cluster of one that others can join.
func (m *Machine) standAlone(mgr *manager) {
	if len(mgr.Etcd.Endpoints) == 0 {
		mgr.Etcd.Peers, mgr.Etcd.Joining = map[string]string{mgr.Name: mgr.peerAddress}, false
		m.put("etcd.peers", mgr.Etcd.Peers)
		m.put("etcd.joining", "false")
	}
}

// Init makes the machine a new cluster's first manager, and returns the profile of founder, its first administrator.
// On a machine that is a manager, it returns that cluster's first administrator's. One that was, and has lost all its
// state, founds another cluster only with anew.
func (m *Machine) Init(ctx context.Context, founder string, anew bool) (client.Profile, error) {
	mgr, err := m.readManager()
	if err != nil {
		return client.Profile{}, err
	}
	var authority *auth.Authority
	if mgr.secrets == nil {
		authority, err = m.found(ctx, mgr, founder, anew)
	} else if err = rm.CheckPresent(mgr.Config); err != nil {
		err = fmt.Errorf("%w. To give the cluster up and found an empty one, move %s aside and give --anew", err, mgr.Dir)
	} else {
		authority, err = auth.OpenAuthority(mgr.secrets)
	}
	if err != nil {
		return client.Profile{}, err
	}
	mgr.secrets = authority.Secrets
	return client.NewProfile(authority.Cluster([]string{mgr.Advertise}), mgr.secrets.Founder, authority.FounderToken()), m.saveManager(ctx, mgr)
}

func (m *Machine) found(ctx context.Context, mgr *manager, founder string, anew bool) (*auth.Authority, error) {
	if err := rm.CheckUnused(mgr.Config); err != nil {
		return nil, err
	}
	// A run that was cut short has left its permit.
	if mgr.setUp && !anew && !rm.MayFound(mgr.Config) {
		return nil, fmt.Errorf("this machine was the manager %s, and %s has lost its state. %s. To give the cluster up and found an empty one, give --anew",
			mgr.Name, mgr.Dir, mgr.WayBack())
	}
	authority, err := auth.NewAuthority(founder)
	if err != nil {
		return nil, err
	}
	m.standAlone(mgr)
	return authority, m.permit(ctx, mgr, store.Found)
}

// HandOut saves a profile in the machine's configuration folder, and in the usual place of each of the accounts
// that has none. It returns where it now is.
func (m *Machine) HandOut(ctx context.Context, profile client.Profile, accounts ...string) (paths []string, err error) {
	paths = []string{m.configPath("admin-profile.yaml")}
	// This cluster's may know of further managers.
	if kept, err := client.ReadProfile(paths[0]); err != nil || kept.CA != profile.CA {
		if err := profile.Save(paths[0]); err != nil {
			return nil, err
		}
	}
	for _, name := range accounts {
		owner, found := lookUp(ctx, name)
		path := client.ProfileIn(owner.home)
		if _, err := os.Lstat(path); !m.installed() || !found || err == nil {
			continue
		}
		if err := errors.Join(profile.Save(path), m.give(ctx, name, path, filepath.Dir(path), filepath.Dir(filepath.Dir(path)))); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// JoinAsManager returns the manager's name.
func (m *Machine) JoinAsManager(ctx context.Context, invitation auth.Invitation) (string, error) {
	mgr, err := m.readManager()
	switch {
	case err != nil:
		return "", err
	case mgr.secrets != nil && !invitation.Pins(mgr.secrets.Ca.GetChain()):
		return "", fmt.Errorf("this machine is a manager of another cluster; to start over, stop bobbin-rm and remove %s", mgr.Dir)
	case mgr.secrets != nil && m.wasRemoved(ctx, invitation, invitation.Token, cmp.Or(mgr.Etcd.Peers[mgr.Name], mgr.peerAddress)):
		return "", fmt.Errorf("the manager %s was removed, or the cluster restored without it; to bring it back, stop bobbin-rm, move %s aside and join again",
			mgr.Name, mgr.Dir)
	case mgr.secrets != nil:
		if err := rm.CheckPresent(mgr.Config); err != nil {
			return "", err
		}
		return mgr.Name, m.saveManager(ctx, mgr)
	}
	// A failure to write comes before the cluster hears of this machine.
	if err := m.permit(ctx, mgr, store.Join); err != nil {
		return "", err
	}
	joined, err := client.Join(ctx, invitation, &pb.JoinRequest{Name: mgr.Name, Manager: true, PeerAddress: mgr.peerAddress})
	if err != nil {
		return "", err
	}
	if mgr.secrets = joined.Authority; len(joined.Endpoints) > 0 {
		m.put("etcd.endpoints", joined.Endpoints)
	} else {
		m.put("etcd.peers", joined.Peers)
		m.put("etcd.joining", "true")
	}
	return mgr.Name, m.saveManager(ctx, mgr)
}

// Restore makes the machine the only manager of the cluster in a snapshot, and returns the users that it brings back.
func (m *Machine) Restore(ctx context.Context, snapshot io.Reader) ([]*pb.User, error) {
	mgr, err := m.readManager()
	if err != nil {
		return nil, err
	}
	m.standAlone(mgr)
	if err := m.makeDir(ctx, mgr.Dir, managerAccount, 0o700); err != nil {
		return nil, err
	}
	users, err := rm.Restore(ctx, mgr.Config, snapshot)
	if err != nil {
		return nil, err
	}
	var restored []string
	err = filepath.WalkDir(mgr.Dir, func(path string, _ fs.DirEntry, err error) error {
		restored = append(restored, path)
		return err
	})
	return users, errors.Join(err, m.give(ctx, managerAccount, restored...), m.saveSettings())
}
