package renewer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/kerberos"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
)

// Config is `rm.kerberos`: how a manager logs in to a Kerberized HDFS.
type Config struct {
	// Principal may have _HOST for the manager's host name.
	Principal string `yaml:"principal,omitempty"`
	Keytab    string `yaml:"keytab,omitempty"`
	// Krb5Conf is $KRB5_CONFIG or /etc/krb5.conf if it is empty.
	Krb5Conf string `yaml:"config,omitempty"`
	// HadoopConfDir has the site files that name the name nodes. No other is ever dialled.
	HadoopConfDir string `yaml:"hadoopConfDir,omitempty"`
}

// Open returns the login of the manager on host, and its principal, or neither if there are no settings.
// It checks the files and calls no server, since a manager must start while those are down.
func (c Config) Open(ctx context.Context, host string) (_ storage.Config, principal string, _ error) {
	if c == (Config{}) {
		return storage.Config{}, "", nil
	}
	if c.Principal == "" || c.Keytab == "" || c.HadoopConfDir == "" {
		return storage.Config{}, "", errors.New("rm.kerberos needs all of principal, keytab and hadoopConfDir")
	}
	sites, err := readSites(c.HadoopConfDir)
	if err != nil {
		return storage.Config{}, "", fmt.Errorf("rm.kerberos.hadoopConfDir: %w", err)
	}
	login, err := c.login(ctx, host)
	if err != nil {
		return storage.Config{}, "", fmt.Errorf("rm.kerberos: %w", err)
	}
	return storage.Config{Hadoop: sites, Kerberos: login}, login.Principal(), nil
}

func readSites(dir string) (map[string]string, error) {
	conf, err := site.LoadFrom(dir)
	if err != nil {
		return nil, err
	}
	switch sites := conf.Trimmed(); {
	case !site.Kerberos(sites):
		return nil, fmt.Errorf("%s has no core-site.xml that sets hadoop.security.authentication to kerberos", dir)
	case len(nameNodeAddresses(sites)) == 0:
		return nil, fmt.Errorf("%s names no name node, in fs.defaultFS or dfs.namenode.rpc-address", dir)
	case sites["dfs.namenode.kerberos.principal"]+sites["dfs.namenode.kerberos.principal.pattern"] == "":
		return nil, fmt.Errorf("%s doesn't set dfs.namenode.kerberos.principal", dir)
	default:
		return sites, nil
	}
}

// login takes _HOST for the first of the manager's names that the keytab has.
func (c Config) login(ctx context.Context, host string) (*kerberos.Login, error) {
	as := func(host string) (*kerberos.Login, error) {
		host = strings.ToLower(strings.TrimSuffix(host, "."))
		return kerberos.FromKeytab(strings.Replace(c.Principal, "/_HOST", "/"+host, 1), c.Keytab, c.Krb5Conf)
	}
	login, err := as(host)
	if err == nil || !strings.Contains(c.Principal, "/_HOST") {
		return login, err
	}
	for _, name := range otherNames(ctx, host) {
		if login, err := as(name); err == nil {
			return login, nil
		}
	}
	return nil, err
}

// otherNames returns this machine's name, and those that DNS has for host's addresses. It goes without any that it can't get.
func otherNames(ctx context.Context, host string) []string {
	own, _ := os.Hostname()
	all := []string{own}
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host)
	for _, address := range addresses {
		names, _ := net.DefaultResolver.LookupAddr(ctx, address)
		all = append(all, names...)
	}
	return all
}

// Mismatches warns of managers that may be unable to renew what clients got for pb.TokenRenewer.
func Mismatches(managers []*pb.Manager) (warnings []string) {
	hostless := func(principal string) []string {
		rest, realm, _ := strings.Cut(principal, "@")
		name, _, _ := strings.Cut(rest, "/")
		return []string{name, realm}
	}
	renewer := pb.TokenRenewer(managers)
	for _, m := range managers {
		if m.Principal == "" && renewer != "" {
			warnings = append(warnings, fmt.Sprintf("manager %s has no rm.kerberos, so no delegation token is renewed while it leads", m.Name))
		} else if !slices.Equal(hostless(m.Principal), hostless(renewer)) {
			warnings = append(warnings, fmt.Sprintf("manager %s logs in as %s, and tokens are issued for %s to renew; only their hosts should differ", m.Name, m.Principal, renewer))
		}
	}
	return warnings
}
