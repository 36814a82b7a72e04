package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/nodeagent"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/rm"
	"github.com/bobbin/bobbin/rm/store"
	"github.com/bobbin/bobbin/shuffleservice"
)

// File is a configuration file. One may serve every daemon of a machine, each of which reads its own section.
type File struct {
	RM      rm.Config             `yaml:"rm"`
	Etcd    store.Config          `yaml:"etcd"`
	Agent   nodeagent.Config      `yaml:"agent"`
	Keeper  keeper.Config         `yaml:"keeper"`
	Shuffle shuffleservice.Config `yaml:"shuffle"`
}

// Default is what an empty file means.
func Default() *File {
	manager := rm.DefaultConfig()
	return &File{
		RM: manager, Etcd: manager.Etcd,
		Agent: nodeagent.DefaultConfig(), Keeper: keeper.DefaultConfig(), Shuffle: shuffleservice.DefaultConfig(),
	}
}

// Read lays the file at path over f.
func (f *File) Read(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := conf.DecodeYAML(text, f); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Set lays entries such as agent.health.maxDiskUse=95 over f.
func (f *File) Set(entries []string) error {
	for _, entry := range entries {
		key, value, ok := strings.Cut(entry, "=")
		if !ok {
			return fmt.Errorf("--set: %q is not KEY=VALUE", entry)
		}
		if err := conf.SetYAML(strings.TrimSpace(key), value, f); err != nil {
			return fmt.Errorf("--set: %w", err)
		}
	}
	return nil
}

// PasswordFile holds etcd.password in rm.dir, since every account can read the configuration.
const PasswordFile = "etcd-password"

// Manager returns the two sections that a manager reads, as one.
func (f *File) Manager() rm.Config {
	manager := f.RM
	manager.Etcd = f.Etcd
	if password, err := os.ReadFile(filepath.Join(f.RM.Dir, PasswordFile)); err == nil && f.Etcd.Password == "" {
		manager.Etcd.Password = strings.TrimRight(string(password), "\r\n")
	}
	return manager
}
