package nodeagent

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/nodeagent/keeper"
)

// Config is an agent's configuration. The node's name is in its credentials.
type Config struct {
	// Credentials is the file that `bobbin join` wrote. The agent renews it.
	Credentials string `yaml:"credentials"`
	// Dir holds the agent's own state.
	Dir string `yaml:"dir"`
	// WorkDirs hold applications' files, output and the cache: one on each disk.
	WorkDirs []string `yaml:"workDirs"`

	Listen string `yaml:"listen"`
	// Host is how others reach this node. Empty means Listen's address, or else the one that leads to the managers.
	Host        string `yaml:"host"`
	ShufflePort int    `yaml:"shufflePort"`

	// Cores and Memory are offered as they are. Zero means what the machine has, less some for the system.
	Cores  int64     `yaml:"cores"`
	Memory conf.Size `yaml:"memory"`
	// GPUs are values for CUDA_VISIBLE_DEVICES. With none, and FindGPUs, the NVIDIA driver is asked.
	GPUs      []string          `yaml:"gpus"`
	FindGPUs  bool              `yaml:"findGpus"`
	Resources map[string]int64  `yaml:"resources"`
	Labels    map[string]string `yaml:"labels"`
	Rack      string            `yaml:"rack"`

	KeeperDir string `yaml:"keeperDir"`
	// StartKeeper has the agent start a keeper when none answers, with KeeperConfig if that is set.
	StartKeeper  bool   `yaml:"startKeeper"`
	KeeperConfig string `yaml:"keeperConfig"`

	Containers ContainerConfig `yaml:"containers"`
	Cache      CacheConfig     `yaml:"cache"`
	Health     HealthConfig    `yaml:"health"`
	Leaving    LeavingConfig   `yaml:"leaving"`
}

// ContainerConfig applies to every container.
type ContainerConfig struct {
	// Env holds variables that a launch may override.
	Env map[string]string `yaml:"env"`
	// MaxProcesses counts threads too.
	MaxProcesses int64 `yaml:"maxProcesses"`
	// KillGrace is the time from SIGTERM to SIGKILL.
	KillGrace conf.Duration `yaml:"killGrace"`
	// LogCap bounds a container's output on disk, and ApplicationLogCap that of an application's ended containers.
	LogCap            conf.Size `yaml:"logCap"`
	ApplicationLogCap conf.Size `yaml:"applicationLogCap"`
}

// CacheConfig bounds the cache of programs, files and unpacked archives.
type CacheConfig struct {
	Size         conf.Size `yaml:"size"`
	LargestEntry conf.Size `yaml:"largestEntry"`
}

// HealthConfig says when the node should get no containers.
type HealthConfig struct {
	// MaxDiskUse is the percentage above which a work disk isn't used; 100 turns that off.
	MaxDiskUse   float64       `yaml:"maxDiskUse"`
	DiskInterval conf.Duration `yaml:"diskInterval"`
	// Script marks the node unhealthy if it fails, takes too long, or prints a line that starts with ERROR.
	Script         string        `yaml:"script"`
	ScriptInterval conf.Duration `yaml:"scriptInterval"`
	ScriptTimeout  conf.Duration `yaml:"scriptTimeout"`
}

// LeavingConfig says how the node learns that its machine is going away.
type LeavingConfig struct {
	// Hook is run every HookInterval. If it succeeds and prints a reason, the node drains within Notice.
	Hook         string        `yaml:"hook"`
	HookInterval conf.Duration `yaml:"hookInterval"`
	Notice       conf.Duration `yaml:"notice"`
	// ShutdownDrain is how long the node may hold up a shutdown under systemd to drain.
	ShutdownDrain conf.Duration `yaml:"shutdownDrain"`
}

// DefaultConfig returns the settings that a file overrides.
func DefaultConfig() Config {
	return Config{
		Credentials: "/var/lib/bobbin-node/credentials.json",
		Dir:         "/var/lib/bobbin-node",
		WorkDirs:    []string{"/var/lib/bobbin-work"},
		Listen:      ":7441",
		ShufflePort: 7337,
		FindGPUs:    true,
		KeeperDir:   keeper.DefaultDir,
		StartKeeper: true,
		Containers: ContainerConfig{
			MaxProcesses: 8192, KillGrace: conf.Duration(time.Second), LogCap: conf.GiB, ApplicationLogCap: 4 * conf.GiB,
		},
		Cache: CacheConfig{Size: 10 * conf.GiB, LargestEntry: 64 * conf.GiB},
		Health: HealthConfig{
			MaxDiskUse: 90, DiskInterval: conf.Duration(5 * time.Second),
			ScriptInterval: conf.Duration(time.Minute), ScriptTimeout: conf.Duration(time.Minute),
		},
		Leaving: LeavingConfig{
			HookInterval: conf.Duration(5 * time.Second), Notice: conf.Duration(90 * time.Second), ShutdownDrain: conf.Duration(time.Minute),
		},
	}
}

func (c *Config) check() error {
	var errs []error
	need := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	need(len(c.WorkDirs) > 0, "workDirs must name at least one folder")
	seen := map[string]bool{}
	for _, dir := range c.WorkDirs {
		need(filepath.IsAbs(dir) && !strings.Contains(dir, ","), "workDirs: %q must be an absolute path with no comma", dir)
		need(!seen[filepath.Clean(dir)], "workDirs: %s is there twice", dir)
		seen[filepath.Clean(dir)] = true
	}
	need(c.Resources[resource.GPU] == 0, "resources: list GPUs by device under gpus, as in [0, 1]")
	need(c.Health.MaxDiskUse >= 1 && c.Health.MaxDiskUse <= 100, "health.maxDiskUse is %v; it must be a percentage from 1 to 100", c.Health.MaxDiskUse)
	need(c.Containers.MaxProcesses >= 16, "containers.maxProcesses must be at least 16")
	need(c.Containers.LogCap >= conf.MiB, "containers.logCap must be at least 1m")
	need(min(c.Health.DiskInterval, c.Health.ScriptInterval, c.Health.ScriptTimeout, c.Leaving.HookInterval) > 0,
		"health.diskInterval, health.scriptInterval, health.scriptTimeout and leaving.hookInterval must be above 0")
	return errors.Join(errs...)
}
