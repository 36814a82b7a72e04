package nodeagent

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// format is the version of the agent's state file, and of the layout of a work disk.
const format = 1

var errNewerFormat = errors.New("upgrade bobbin")

// state is all that the agent stores. A work disk's format file is one with only Format.
type state struct {
	Format int `json:"format"`
	// Epoch is the highest seen in the cluster whose CA has this hash.
	Epoch   int64  `json:"epoch,omitempty"`
	Cluster string `json:"cluster,omitempty"`
}

// readState returns the zero state if there is no file.
func readState(path string) (state, error) {
	var s state
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	err = json.Unmarshal(text, &s)
	if s.Format > format {
		return s, fmt.Errorf("%s is in format %d, and this bobbin reads up to %d; %w", path, s.Format, format, errNewerFormat)
	} else if err != nil {
		return s, fmt.Errorf("%s is damaged; remove it: %w", path, err)
	}
	return s, nil
}

func writeState(path string, s state) error {
	s.Format = format
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

func (a *Agent) statePath() string { return filepath.Join(a.cfg.Dir, "agent.json") }

func (a *Agent) clusterHash() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(a.credentials.Current().GetCluster().GetCa())))
}

func (a *Agent) loadEpoch() (int64, error) {
	s, err := readState(a.statePath())
	if s.Cluster != a.clusterHash() {
		return 0, err
	}
	return s.Epoch, err
}

func (a *Agent) storeEpoch(epoch int64) error {
	return writeState(a.statePath(), state{Epoch: epoch, Cluster: a.clusterHash()})
}
