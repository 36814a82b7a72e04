// Package rm is the resource manager: it takes applications, tracks nodes, and grants containers.
//
// Any number of managers run and one leads. This package only starts one, and wires its parts together:
//
//	grpcapi, yarnapi, web     front doors, which translate
//	api                       what callers can do, and who may
//	identity, logs, blobs     tokens and users; output and event logs; files on the managers' disks
//	renewer                   applications' HDFS delegation tokens
//	leader                    the election, and the loop that drives the cluster
//	cluster, scheduler        what a leader knows and decides, with no I/O
//	store, records            etcd, and what is kept in it
package rm

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/logs"
	"github.com/bobbin/bobbin/rm/renewer"
	"github.com/bobbin/bobbin/rm/store"
	"github.com/bobbin/bobbin/rm/web"
)

const (
	day               = 24 * time.Hour
	leastStreamMemory = 16 * conf.MiB
	// This many messages a second, and the answers that they bring, take about a third of a core.
	messagesPerCore = 5000
	// An app master deletes its files on HDFS only after it has ended its application, so its tokens are good for this much longer.
	tokenLinger = 15 * time.Second
)

// Config is the `rm` section of the configuration file.
type Config struct {
	Name string `yaml:"name"`
	// Dir holds the manager's secrets, its etcd member and its blobs.
	Dir string `yaml:"dir"`
	// Address is where to listen. Advertise is how others reach that, when Address doesn't tell.
	Address   string `yaml:"address"`
	Advertise string `yaml:"advertise,omitempty"`

	// NodeTimeout is how long a node may be silent before it is lost, and ForgetNodes how long it then stays listed.
	NodeTimeout conf.Duration `yaml:"nodeTimeout"`
	ForgetNodes conf.Duration `yaml:"forgetNodes"`
	// Ended applications are kept, with their logs, up to this many and for this long.
	KeepApplications int           `yaml:"keepApplications"`
	KeepFor          conf.Duration `yaml:"keepFor"`
	// DriverLinger is how long a client-mode Spark application waits, after its session stops, for its program's exit status.
	DriverLinger conf.Duration `yaml:"driverLinger"`
	// HadoopTokenIdle is how long a token of `bobbin env` may go unused before it lapses.
	HadoopTokenIdle conf.Duration `yaml:"hadoopTokenIdle"`
	// MaxUserApplications bounds each user's waiting and running applications.
	MaxUserApplications int `yaml:"maxUserApplications"`
	// BlobSpace is how much disk to spend on programs and logs that no live application needs.
	BlobSpace conf.Size `yaml:"blobSpace"`
	// StreamMemory bounds what is held for users' connections, with a little more for each node.
	StreamMemory conf.Size `yaml:"streamMemory,omitempty"`
	// UserBlobSpace, unless 0, caps each user's quota, which is otherwise half of the room that the others leave.
	UserBlobSpace conf.Size `yaml:"userBlobSpace,omitempty"`

	Web        web.Config         `yaml:"web"`
	LogStorage logs.StorageConfig `yaml:"logStorage,omitempty"`
	Kerberos   renewer.Config     `yaml:"kerberos,omitempty"`
	// These are as in renewer.Renewer, and only tests set them.
	NameNodes   renewer.NameNodes `yaml:"-"`
	TokenLinger time.Duration     `yaml:"-"`

	// Etcd is the file's `etcd` section.
	Etcd store.Config `yaml:"-"`
}

// DefaultConfig is a manager's on a machine of its own.
func DefaultConfig() Config {
	host, _ := os.Hostname()
	return Config{
		Name: strings.ToLower(host), Dir: "/var/lib/bobbin-rm", Address: ":7440",
		NodeTimeout: conf.Duration(30 * time.Second), ForgetNodes: conf.Duration(7 * day),
		KeepApplications: 20_000, KeepFor: conf.Duration(30 * day), HadoopTokenIdle: conf.Duration(90 * day), DriverLinger: conf.Duration(10 * time.Minute),
		MaxUserApplications: 10_000, BlobSpace: 20 * conf.GiB, StreamMemory: 256 * conf.MiB,
		Etcd: store.DefaultConfig(),
	}
}

// AuthorityFile is where the manager keeps the cluster's secrets.
func (c Config) AuthorityFile() string { return filepath.Join(c.Dir, "authority.json") }

// Advertised returns the address at which others reach what this manager serves on listen.
func (c Config) Advertised(listen string) string {
	if listen == c.Address && c.Advertise != "" {
		return c.Advertise
	}
	host, port, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		advertised, _, _ := net.SplitHostPort(c.Advertise)
		hostname, _ := os.Hostname()
		host = cmp.Or(advertised, hostname)
	}
	return net.JoinHostPort(host, port)
}

func (c Config) check() error {
	if err := ids.CheckMachine(c.Name); err != nil {
		return fmt.Errorf("rm.name: %w", err)
	}
	if _, _, err := net.SplitHostPort(c.Advertised(c.Address)); err != nil {
		return fmt.Errorf("rm.advertise: %w", err)
	}
	if c.NodeTimeout.Std() < 100*time.Millisecond {
		return errors.New("rm.nodeTimeout must be at least 100ms")
	}
	if c.HadoopTokenIdle.Std() < time.Second {
		return errors.New("rm.hadoopTokenIdle must be at least 1s")
	}
	if c.StreamMemory < leastStreamMemory {
		return fmt.Errorf("rm.streamMemory must be at least %v", leastStreamMemory)
	}
	if c.KeepApplications < 1 || c.MaxUserApplications < 1 || c.KeepFor <= 0 {
		return errors.New("rm.keepApplications, rm.keepFor and rm.maxUserApplications must be above 0")
	}
	return nil
}

func (c Config) etcdDir() string { return filepath.Join(c.Dir, "etcd") }

func (c Config) forCluster() cluster.Config {
	return cluster.Config{
		NodeTimeout: c.NodeTimeout.Std(), ForgetNodes: c.ForgetNodes.Std(), KeepFor: c.KeepFor.Std(), DriverLinger: c.DriverLinger.Std(),
		KeepApplications: c.KeepApplications, MaxUserApplications: c.MaxUserApplications,
		MessageSpacing: time.Second / time.Duration(messagesPerCore*runtime.GOMAXPROCS(0)),
	}
}
