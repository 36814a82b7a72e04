package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
)

// ProfileVariable is the environment variable that names a profile.
const ProfileVariable = "BOBBIN_PROFILE"

const profileFormat = 1

// ErrNoProfile means that no profile was named, and that there is none in the usual place.
var ErrNoProfile = errors.New("no profile: give --profile FILE or set " + ProfileVariable +
	"; get the file from your cluster's administrator, or from `bobbin local`")

// Profile is all that a user needs to reach a cluster.
type Profile struct {
	Format   int      `yaml:"format"`
	Managers []string `yaml:"managers"`
	User     string   `yaml:"user"`
	Token    string   `yaml:"token"`
	// Timeout is how long a call goes on trying when no manager answers. Zero means 10 s.
	Timeout conf.Duration `yaml:"timeout,omitempty"`
	// CA is in PEM.
	CA string `yaml:"ca"`

	// Path is the file that it was read from.
	Path string `yaml:"-"`
}

// NewProfile returns the profile of one user of a cluster.
func NewProfile(cluster *pb.Cluster, user, token string) Profile {
	return Profile{Format: profileFormat, Managers: cluster.GetManagers(), CA: cluster.GetCa(), User: user, Token: token}
}

// ProfileIn returns the usual place of the profile of the user with this home folder.
func ProfileIn(home string) string { return filepath.Join(home, ".config", "bobbin", "profile.yaml") }

// ReadProfile reads the file at path. An empty path means $BOBBIN_PROFILE, or else ~/.config/bobbin/profile.yaml.
func ReadProfile(path string) (Profile, error) {
	if path == "" {
		path = os.Getenv(ProfileVariable)
	}
	if path == "" {
		home, err := os.UserHomeDir()
		path = ProfileIn(home)
		if _, statErr := os.Lstat(path); err != nil || errors.Is(statErr, fs.ErrNotExist) {
			return Profile{}, ErrNoProfile
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Profile{}, fmt.Errorf("read the profile: %w", err)
	}
	profile := Profile{Path: path}
	switch err := yaml.Unmarshal(text, &profile); {
	case profile.Format > profileFormat:
		return Profile{}, fmt.Errorf("%s has format %d, and this bobbin reads format %d; upgrade bobbin", path, profile.Format, profileFormat)
	case err != nil || len(profile.Managers) == 0 || profile.CA == "" || profile.Token == "":
		return Profile{}, errors.Join(
			fmt.Errorf("%s is not a whole profile, which has managers, ca and token; `bobbin admin user add` makes one", path),
			conf.DecodeYAML(text, &profile))
	}
	if err := conf.DecodeYAML(text, &profile); err != nil {
		return Profile{}, fmt.Errorf("%s: %w", path, err)
	}
	return profile, nil
}

// Encode returns the contents of the profile's file.
func (p Profile) Encode() ([]byte, error) { return yaml.Marshal(p) }

// Save replaces the file at path atomically. Only its owner can read it.
func (p Profile) Save(path string) error {
	text, err := p.Encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o600, renameio.WithStaticPermissions(0o600))
}
