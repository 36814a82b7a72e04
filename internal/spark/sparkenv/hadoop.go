package sparkenv

import (
	"crypto/sha1" //nolint:gosec // Java's key store format is fixed.
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
)

const (
	tokensVariable = "HADOOP_TOKEN_FILE_LOCATION"
	trustVariable  = "BOBBIN_TRUSTSTORE"
	trustFile      = "bobbin-ca.jks"
	// Without this an app master, for each container, dials its node, shakes hands, and looks up the name of its address.
	keptNodeConnections = "yarn.client.max-cached-nodemanagers-proxies"
)

type properties = map[string]string

// origins are the folders that f was read from.
func (f folder) origins() []string { return strings.Split(string(f[originFile]), "\n") }

func readSites(conf folder) (properties, error) {
	var sites site.Configuration
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "ssl-client.xml", "resource-types.xml"} {
		if err := sites.Add(conf[name], conf.origins()...); err != nil {
			return nil, fmt.Errorf("your %s: %w", name, err)
		}
	}
	theirs := sites.Trimmed()
	if strings.EqualFold(theirs["hadoop.security.authentication"], "kerberos") {
		return nil, errors.New("your core-site.xml turns on Kerberos, which bobbin does not support")
	}
	return theirs, nil
}

func (e Environment) addHadoopSettings(conf folder, theirs properties, staging bool) (err error) {
	alongside := func(key, value string) string { return strings.TrimPrefix(theirs[key]+","+value, ",") }
	sites := map[string]properties{
		"core-site.xml": {"hadoop.rpc.protection": "privacy"},
		"yarn-site.xml": e.yarnSite(),
	}
	if !strings.Contains(theirs["yarn.resource-types"], yarnwire.GPU) {
		sites["resource-types.xml"] = properties{"yarn.resource-types": alongside("yarn.resource-types", yarnwire.GPU)}
	}
	if staging {
		sites["hdfs-site.xml"] = e.stagingSite(alongside("dfs.nameservices", yarnwire.StagingHost))
		// In a container the variable is unset, and the file is among those that Spark sent.
		sites["ssl-client.xml"] = properties{
			"ssl.client.truststore.location": "${env." + trustVariable + ":-__spark_conf__/__hadoop_conf__/" + trustFile + "}",
			"ssl.client.truststore.type":     "jks", "ssl.client.truststore.password": "",
		}
		conf[trustFile] = trustStore(e.CA)
	}
	for name, text := range conf {
		if strings.HasSuffix(name, ".xml") {
			conf[name] = anchorIncludes(text, conf.origins())
		}
	}
	for name, ours := range sites {
		if conf[name], err = overlaySite(conf[name], ours); err != nil {
			return fmt.Errorf("your %s: %w", name, err)
		}
	}
	return nil
}

func (e Environment) yarnSite() properties {
	const rm = "yarn.resourcemanager."
	// Hadoop's default pause between tries is 30 s, far longer than a failover. It still tries for 15 minutes.
	site := properties{
		rm + "connect.retry-interval.ms": "250", "yarn.client.failover-sleep-base-ms": "100", "yarn.client.failover-sleep-max-ms": "500",
		"yarn.client.failover-max-attempts": "1800", "yarn.client.nodemanager-connect.retry-interval-ms": "500",
		"yarn.client.application-client-protocol.poll-interval-ms": "20",
		"yarn.client.failover-proxy-provider":                      "org.apache.hadoop.yarn.client.ConfiguredRMFailoverProxyProvider",
		"yarn.timeline-service.enabled":                            "false", "yarn.federation.enabled": "false",
		rm + "ha.enabled": fmt.Sprint(len(e.Managers) > 1), keptNodeConnections: "100",
	}
	var ids []string
	for i, manager := range e.Managers {
		id, suffix := fmt.Sprint("bobbin", i+1), ""
		if len(e.Managers) > 1 {
			suffix = "." + id
		}
		ids = append(ids, id)
		for _, key := range []string{"address", "scheduler.address", "webapp.https.address"} {
			site[rm+key+suffix] = manager.Address
		}
		// Spark's own UI admits only requests from this host.
		site[rm+"webapp.address"+suffix] = manager.ProxyAddress
	}
	if len(e.Managers) == 1 {
		// Hadoop would put this machine's name in place of a lone manager's loopback address.
		site["yarn.web-proxy.address"] = e.Managers[0].ProxyAddress
	}
	site[rm+"ha.rm-ids"] = strings.Join(ids, ",")
	return site
}

func (e Environment) stagingSite(nameServices string) properties {
	const service = yarnwire.StagingHost
	site := properties{
		"dfs.nameservices": nameServices,
		"dfs.client.failover.proxy.provider." + service: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
	}
	var ids []string
	for i, manager := range e.Managers {
		ids = append(ids, fmt.Sprint("rm", i+1))
		site["dfs.namenode.https-address."+service+"."+ids[i]] = manager.Address
	}
	site["dfs.ha.namenodes."+service] = strings.Join(ids, ",")
	return site
}

// tokens keeps those that the user had, for HDFS and the like.
func (e Environment) tokens() ([]byte, error) {
	theirs, _ := os.ReadFile(os.Getenv(tokensVariable)) // Hadoop passes over a missing file too.
	credentials, err := yarnwire.ParseCredentials(theirs)
	if err != nil {
		return nil, fmt.Errorf("$%s: %w", tokensVariable, err)
	}
	// Hadoop picks a token by the address that it dials, by name or by number.
	var services []string
	for _, manager := range e.Managers {
		services = append(services, manager.Address)
		host, port, _ := net.SplitHostPort(manager.Address)
		addresses, _ := net.LookupHost(host) //nolint:noctx // The resolver has its own time limit.
		for _, address := range addresses {
			services = append(services, address+":"+port)
		}
	}
	credentials.DropClusterTokens()
	credentials.Add(yarnwire.NewToken(e.Token, yarnwire.UserTokenKind, strings.Join(slices.Compact(services), ",")))
	credentials.Add(yarnwire.StagingToken(e.Token))
	return credentials.Bytes(), nil
}

// trustStore returns a Java key store, with an empty password, that trusts one certificate.
func trustStore(ca string) []byte {
	const magic, version, entries, trusted = 0xfeedfeed, 2, 1, 2
	block, _ := pem.Decode([]byte(ca)) // The client has connected with it.
	var store []byte
	for _, word := range []uint32{magic, version, entries, trusted} {
		store = binary.BigEndian.AppendUint32(store, word)
	}
	// Its alias, a date of zero, and its type.
	store = append(store, "\x00\x06bobbin"+"\x00\x00\x00\x00\x00\x00\x00\x00"+"\x00\x05X.509"...)
	store = append(binary.BigEndian.AppendUint32(store, uint32(len(block.Bytes))), block.Bytes...)
	digest := sha1.Sum(append([]byte("Mighty Aphrodite"), store...)) //nolint:gosec // The format is fixed, salt and all.
	return append(store, digest[:]...)
}
