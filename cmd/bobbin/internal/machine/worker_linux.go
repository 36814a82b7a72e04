package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"strconv"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/nodeagent"
	pb "github.com/bobbin/bobbin/proto"
)

// WorkerDaemons are a worker's, in the order to start them.
var WorkerDaemons = []string{"keeper", "shuffle", "agent"}

// JoinAsWorker returns the node's name. A machine that has joined this cluster keeps its credentials, unless anew is set.
func (m *Machine) JoinAsWorker(ctx context.Context, invitation auth.Invitation, anew bool) (string, error) {
	agent, err := m.workerSettings()
	if err != nil {
		return "", err
	}
	credentials := new(pb.NodeCredentials)
	switch err := auth.Load(agent.Credentials, credentials); {
	case anew || errors.Is(err, fs.ErrNotExist):
		// A failure to write comes before the cluster hears of this machine.
		if err := m.makeDir(ctx, filepath.Dir(agent.Credentials), workerAccount, 0o700); err != nil {
			return "", err
		}
		name := m.Name
		if !m.Named {
			name = cmp.Or(credentials.Node, nodeagent.FormerName(agent), name)
		}
		joined, err := client.Join(ctx, invitation, &pb.JoinRequest{Name: name})
		if err != nil {
			return "", err
		}
		written, err := nodeagent.Rejoin(agent, credentials, joined.Credentials)
		if err := errors.Join(err, m.give(ctx, workerAccount, written...)); err != nil {
			return "", err
		}
		credentials = joined.Credentials
		m.restart = true
		if err := m.saveSecrets(ctx, agent.Credentials, workerAccount, credentials); err != nil {
			return "", err
		}
	case err != nil:
		return "", fmt.Errorf("%w; if the file is damaged, give --anew", err)
	case !invitation.Pins(credentials.Cluster.GetCa()):
		return "", fmt.Errorf("this machine is %s in another cluster; to move it, drain it there and give --anew", credentials.Node)
	case m.wasRemoved(ctx, invitation, credentials.Token, ""):
		return "", fmt.Errorf("this machine was removed from the cluster, as the node %s; to bring it back, give --anew", credentials.Node)
	}
	for _, dir := range agent.WorkDirs {
		if err := m.makeDir(ctx, dir, workerAccount, 0o711); err != nil {
			return "", err
		}
	}
	return credentials.Node, m.saveSettings()
}

func (m *Machine) workerSettings() (nodeagent.Config, error) {
	known, err := m.load("shuffle")
	if err == nil && !known {
		err = m.findWorkerPlaces()
	}
	if err != nil {
		return nodeagent.Config{}, err
	}
	if m.Host != "" {
		m.put("agent.host", m.Host)
	}
	file, err := m.settings()
	if err != nil {
		return nodeagent.Config{}, err
	}
	agent := file.Agent
	host, _, err := net.SplitHostPort(agent.Listen)
	if err != nil {
		return agent, fmt.Errorf("agent.listen: %w", err)
	}
	// The keeper and the shuffle service must agree with the agent in these.
	m.put("keeper.dir", agent.KeeperDir)
	m.put("shuffle.credentials", agent.Credentials)
	m.put("shuffle.workDirs", agent.WorkDirs)
	m.put("shuffle.listen", net.JoinHostPort(host, strconv.Itoa(agent.ShufflePort)))
	return agent, nil
}

// findWorkerPlaces runs once: a disk that is mounted later is not taken unasked.
func (m *Machine) findWorkerPlaces() error {
	m.put("agent.startKeeper", "false")
	if !m.installed() {
		defaults := nodeagent.DefaultConfig()
		m.put("agent.credentials", filepath.Join(m.Root, defaults.Credentials))
		m.put("agent.dir", filepath.Join(m.Root, defaults.Dir))
		m.put("agent.keeperDir", filepath.Join(m.Root, defaults.KeeperDir))
		m.put("agent.workDirs", []string{filepath.Join(m.Root, defaults.WorkDirs[0])})
		return nil
	}
	disks, err := nodeagent.FindDisks()
	for i := range disks {
		disks[i] = filepath.Join(disks[i], "bobbin-work")
	}
	if len(disks) > 0 {
		m.put("agent.workDirs", disks)
	}
	return err
}
