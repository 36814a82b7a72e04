package rm

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/instance"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

const membershipFormat = 1

// membership is what a manager remembers of its cluster outside etcd, so that it can tell a first start from a loss.
// One that has no such file has run under an earlier release, or has lost it: it must find its state, and trusts what it finds.
type membership struct {
	Format int `json:"format"`
	// FirstStart is cleared once the manager has reached its cluster, whose id is Cluster, from Address.
	FirstStart store.FirstStart `json:"firstStart,omitempty"`
	Cluster    string           `json:"cluster,omitempty"`
	Address    string           `json:"address,omitempty"`
}

// MembershipFile is where the manager keeps which cluster it belongs to.
func (c Config) MembershipFile() string { return filepath.Join(c.Dir, "membership.json") }

func (c Config) blobDir() string { return filepath.Join(c.Dir, "blobs") }

func readMembership(config Config) (was membership, err error) {
	text, err := os.ReadFile(config.MembershipFile())
	if errors.Is(err, fs.ErrNotExist) {
		return was, nil
	} else if err != nil {
		return was, err
	}
	if err = json.Unmarshal(text, &was); was.Format > membershipFormat {
		return was, fmt.Errorf("%s has format %d, and this bobbin reads up to format %d; upgrade this manager", config.MembershipFile(), was.Format, membershipFormat)
	} else if err != nil {
		return was, fmt.Errorf("%s is damaged; remove it, and the manager will write it again: %w", config.MembershipFile(), err)
	}
	return was, nil
}

func (r membership) save(config Config) error {
	r.Format = membershipFormat
	text, _ := json.Marshal(r) // plain data
	return renameio.WriteFile(config.MembershipFile(), append(text, '\n'), 0o600)
}

func (r membership) member(config Config, ca string) store.Member {
	return store.Member{
		Name: config.Name, Dir: config.etcdDir(), CA: ca, FirstStart: r.FirstStart, Cluster: r.Cluster,
		CAFile: filepath.Join(config.Dir, "ca.pem"), KeyPairFile: filepath.Join(config.Dir, "manager.pem"),
	}
}

func (m *manager) member() store.Member {
	return m.membership.member(m.config, m.authority.Secrets.Ca.Chain)
}

// CheckUnused refuses a folder in which a manager has run.
func CheckUnused(config Config) error {
	for _, dir := range []string{config.etcdDir(), config.blobDir()} {
		if _, err := os.Stat(dir); err == nil {
			return fmt.Errorf("%s holds a cluster's state, but not its secrets. %s. To start over instead, move %[1]s aside", config.Dir, secretsWayBack(config))
		}
	}
	return nil
}

// Permit lets the manager of an unused folder found a cluster, or join one, on its first start. Nothing else does.
// The caller then saves the secrets in AuthorityFile.
func Permit(config Config, first store.FirstStart) error {
	if err := errors.Join(CheckUnused(config), os.MkdirAll(config.Dir, 0o700)); err != nil {
		return err
	}
	return membership{FirstStart: first}.save(config)
}

// MayFound reports whether the folder has an unused permit to found a cluster.
func MayFound(config Config) bool {
	was, _ := readMembership(config) // A damaged one permits nothing.
	return was.FirstStart == store.Found
}

// WayBack tells an operator what to do about a manager whose state is lost.
func (c Config) WayBack() string {
	if len(c.Etcd.Endpoints) > 0 {
		return secretsWayBack(c)
	}
	return membership{}.member(c, "").WayBack()
}

// CheckPresent refuses a manager that has lost its embedded etcd's data. The manager may be running.
func CheckPresent(config Config) error {
	was, err := readMembership(config)
	if err != nil {
		return err
	}
	return store.CheckPresent(config.Etcd, was.member(config, ""))
}

func secretsWayBack(config Config) string {
	return fmt.Sprintf("Every manager of a cluster has the same %s: copy it from another, with its owner and mode. "+
		"If there is none, `bobbin admin snapshot restore --root DIR --address 127.0.0.1 FILE` unpacks it beneath an empty DIR", config.AuthorityFile())
}

// credentials is what a manager starts from.
type credentials struct {
	authority  *auth.Authority
	trust      auth.Trust
	membership membership
}

func newCredentials(secrets *pb.Authority, was membership) (c credentials, err error) {
	c.membership = was
	if c.authority, err = auth.OpenAuthority(secrets); err == nil {
		c.trust, err = auth.NewTrust(secrets.Ca.Chain)
	}
	return c, err
}

// loadCredentials refuses a manager whose secrets are missing or another cluster's, or that is a copy of one that runs.
// It writes nothing, and must come before the manager listens.
func loadCredentials(ctx context.Context, config Config) (c credentials, err error) {
	was, err := readMembership(config)
	if err != nil {
		return c, err
	}
	secrets := new(pb.Authority)
	if err = auth.Load(config.AuthorityFile(), secrets); err == nil {
		c, err = newCredentials(secrets, was)
	} else if errors.Is(err, fs.ErrNotExist) && CheckUnused(config) == nil {
		return c, fmt.Errorf("this machine is not a manager yet, or has lost all of %s (see `bobbin admin init` and `bobbin join`). %s",
			config.Dir, config.WayBack())
	}
	if err != nil {
		return c, fmt.Errorf("this manager's secrets can't be read: %w. %s", err, secretsWayBack(config))
	}
	// A member with the wrong CA would wait for its peers for ever, and so never read the CA in etcd.
	member := was.member(config, secrets.Ca.Chain)
	if ca, err := os.ReadFile(member.CAFile); err == nil && len(ca) > 0 && string(ca) != member.CA && was.FirstStart == "" {
		return c, fmt.Errorf("%s belongs to another cluster than %s does. %s", config.AuthorityFile(), member.CAFile, secretsWayBack(config))
	}
	for _, address := range slices.Compact([]string{config.Advertised(config.Address), was.Address}) {
		if address != "" && c.managerAnswers(ctx, address) {
			return c, fmt.Errorf("this manager is running already, at %s. If %s is a copy of its folder, move that aside, "+
				"and `bobbin join` with a --manager token, under a name and an address of this machine's own", address, config.Dir)
		}
	}
	return c, store.CheckData(config.Etcd, member)
}

// managerAnswers reports whether a manager with this CA serves at address.
func (c credentials) managerAnswers(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	config := c.trust.ClientTLS(auth.ManagerServer)
	config.NextProtos = []string{"h2"}
	connection, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = connection.Close()
	}
	return err == nil
}

func (m *manager) openStore(ctx context.Context) (err error) {
	member := m.member()
	if member.Instance, err = instance.Of(m.config.Dir); err == nil {
		m.store, err = store.Open(ctx, m.config.Etcd, member, m.log)
	}
	return err
}

// establish returns once etcd is known to hold this manager's cluster, and the manager can never found another.
func (m *manager) establish(ctx context.Context) error {
	secrets := m.authority.Secrets
	id, err := m.store.Establish(ctx, store.PutKeys([]*pb.Key{secrets.FirstKey}), store.PutUser(&pb.UserRecord{
		User:   &pb.User{Name: secrets.Founder, Admin: true, CreatedMs: secrets.FirstKey.CreatedMs},
		Serial: secrets.FounderSerial, OldestKey: secrets.FirstKey.Id,
	}))
	now := membership{Format: membershipFormat, Cluster: id, Address: m.self.Address}
	if err != nil || now == m.membership {
		return err
	}
	return now.save(m.config)
}
