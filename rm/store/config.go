package store

import (
	"errors"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
)

// Config says which etcd to use. With no Endpoints, one is embedded in the manager.
type Config struct {
	// Peers has the host:port at which each manager's embedded member talks to the others, by the manager's name.
	// It is read on the first start, and for this manager's own address. A manager that is not in it opens no port.
	Peers map[string]string `yaml:"peers,omitempty"`
	// Listen is where to listen for peers, when that isn't this manager's address in Peers.
	Listen string `yaml:"listen,omitempty"`
	// Joining says that the other Peers are running already.
	Joining bool `yaml:"joining,omitempty"`
	// Quota bounds the embedded member's database.
	Quota conf.Size `yaml:"quota,omitempty"`

	// Endpoints are an external etcd's client URLs. CA, Cert and Key are files.
	Endpoints []string `yaml:"endpoints,omitempty"`
	CA        string   `yaml:"ca,omitempty"`
	Cert      string   `yaml:"cert,omitempty"`
	Key       string   `yaml:"key,omitempty"`
	Username  string   `yaml:"username,omitempty"`
	Password  string   `yaml:"password,omitempty"`
	// Prefix is put before every key, so that clusters can share an etcd.
	Prefix string `yaml:"prefix,omitempty"`
	// Maintain has the managers compact an external etcd, defragment it and clear its alarm, as they do an embedded one.
	// Compaction drops the history of every key, and a member serves nobody while it is defragmented.
	Maintain bool `yaml:"maintain,omitempty"`
}

// DefaultConfig embeds a lone member.
func DefaultConfig() Config { return Config{Quota: 2 * conf.GiB, Prefix: "/bobbin/"} }

func (c Config) check() error {
	switch {
	case len(c.Endpoints) > 0 && len(c.Peers) > 0:
		return errors.New("etcd.endpoints names an external etcd and etcd.peers an embedded one; set only one")
	case c.Quota < conf.MiB:
		return errors.New("etcd.quota must be at least 1m")
	case !strings.HasSuffix(c.Prefix, "/"):
		return errors.New("etcd.prefix must end in /")
	}
	return nil
}
