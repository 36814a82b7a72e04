package renewer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage"
)

// errNotOurs is the error for a token that these managers aren't set up to renew.
var errNotOurs = errors.New("it lasts for one renewal interval")

// refused reports whether a name node has answered that a token is no good, which is final.
func refused(err error) bool {
	return errors.Is(err, storage.ErrTokenInvalid) || errors.Is(err, storage.ErrNotRenewer)
}

// NameNodes renew and cancel tokens.
type NameNodes interface {
	// RenewToken returns when the token now expires.
	RenewToken(context.Context, yarnwire.Token) (time.Time, error)
	CancelToken(context.Context, yarnwire.Token) error
}

// configured are the name nodes of the operator's configuration. A token's service is its user's text, so it only picks among those.
type configured struct {
	hdfs      storage.Config
	addresses []string
}

// Configured takes what Config.Open returned.
func Configured(hdfs storage.Config) NameNodes {
	// The schedule has the retries, and says meanwhile what is wrong.
	sites := map[string]string{}
	maps.Copy(sites, hdfs.Hadoop)
	sites["dfs.client.failover.max.attempts"], sites["ipc.client.connect.max.retries"] = "0", "0"
	hdfs.Hadoop = sites
	return &configured{hdfs, nameNodeAddresses(sites)}
}

func nameNodeAddresses(sites map[string]string) (addresses []string) {
	for key, address := range sites {
		if strings.HasPrefix(key, "dfs.namenode.rpc-address") {
			addresses = append(addresses, address)
		}
	}
	if fs, err := url.Parse(sites["fs.defaultFS"]); err == nil && fs.Scheme == "hdfs" && sites["dfs.ha.namenodes."+fs.Host] == "" {
		addresses = append(addresses, net.JoinHostPort(fs.Hostname(), cmp.Or(fs.Port(), "8020")))
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func (c *configured) RenewToken(ctx context.Context, t yarnwire.Token) (_ time.Time, err error) {
	if t.Service, err = c.pick(ctx, t.Service); err != nil {
		return time.Time{}, err
	}
	return c.hdfs.RenewToken(ctx, t)
}

func (c *configured) CancelToken(ctx context.Context, t yarnwire.Token) (err error) {
	if t.Service, err = c.pick(ctx, t.Service); err != nil {
		return err
	}
	return c.hdfs.CancelToken(ctx, t)
}

// pick returns the name service or the name node that a token is for. It looks up only the operator's names.
func (c *configured) pick(ctx context.Context, service string) (string, error) {
	if c.hdfs.Kerberos == nil {
		return "", fmt.Errorf("the managers have no keytab (rm.kerberos), so %w", errNotOurs)
	}
	name, isNameService := strings.CutPrefix(service, storage.NameServicePrefix)
	if isNameService && c.hdfs.Hadoop["dfs.ha.namenodes."+name] != "" {
		return service, nil
	}
	if i := slices.IndexFunc(c.addresses, func(address string) bool { return strings.EqualFold(address, service) }); i >= 0 {
		return c.addresses[i], nil
	}
	// Hadoop's clients name a lone name node by number.
	var unresolved error
	ip, port, _ := net.SplitHostPort(service)
	for _, address := range c.addresses {
		if host, itsPort, _ := net.SplitHostPort(address); itsPort == port && net.ParseIP(ip) != nil {
			ips, err := net.DefaultResolver.LookupHost(ctx, host)
			if unresolved = cmp.Or(unresolved, err); slices.Contains(ips, ip) {
				return address, nil
			}
		}
	}
	return "", cmp.Or(unresolved, fmt.Errorf("its name node is not in the managers' rm.kerberos.hadoopConfDir, so %w", errNotOurs))
}
