package nodeagent

import (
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

// state is all that the agent stores. A work disk's format file is one with only Format, Node and Cluster.
type state struct {
	Format int    `json:"format"`
	Node   string `json:"node,omitempty"`
	// Epoch is the highest seen in the cluster whose CA has the hash Cluster, and whose id is ClusterID.
	Epoch     int64  `json:"epoch,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
	ClusterID string `json:"clusterId,omitempty"`
	// Copy is the hash of a token that another agent was found to have. A new token ends the refusal.
	Copy string `json:"copy,omitempty"`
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
