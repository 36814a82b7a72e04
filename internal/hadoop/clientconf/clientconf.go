// Package clientconf points Hadoop's clients at a cluster. It writes a copy of the user's own configuration with the
// cluster's laid over it, a token, and a `yarn` command. It knows no framework; sparkenv adds Spark's settings beside it.
package clientconf

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	tokensVariable = "HADOOP_TOKEN_FILE_LOCATION"
	trustVariable  = "BOBBIN_TRUSTSTORE"
	trustFile      = "bobbin-ca.jks"
	yarnSite       = "yarn-site.xml"
	// KeptNodeConnections is a property without which an app master, for each container, dials its node, shakes hands,
	// and looks up the name of its address.
	KeptNodeConnections = "yarn.client.max-cached-nodemanagers-proxies"
)

type properties map[string]string

// Target is the cluster, and the places, that a copy is for.
type Target struct {
	Managers  []*pb.Manager
	CA, Token string
	// Finalized says that every manager can keep delegation tokens.
	Finalized bool
	// Dir is where the copy goes. It holds the token, so only its user can enter it.
	Dir string
	// ContainerDir is where the framework puts HADOOP_CONF_DIR in its containers.
	ContainerDir string
	// Bobbin is this program, and Profile the file, if any, that the `yarn` command is to use.
	Bobbin, Profile string
}

// ConfDir is the HADOOP_CONF_DIR of the copy in dir.
func ConfDir(dir string) string { return filepath.Join(dir, "hadoop") }

// Configuration is the user's own.
type Configuration struct {
	// Sites has the properties of their site files, but for YARN's.
	Sites map[string]string
	files Folder
}

// UserFolder reads the folders that the user's variables name.
func UserFolder() (Folder, error) {
	return ReadFolders(os.Getenv("HADOOP_CONF_DIR"), os.Getenv("YARN_CONF_DIR"))
}

// Read reads the configuration in UserFolder.
func Read() (*Configuration, error) {
	files, err := UserFolder()
	if err != nil {
		return nil, err
	}
	return parse(files)
}

func parse(files Folder) (*Configuration, error) {
	var sites site.Configuration
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "ssl-client.xml", "resource-types.xml"} {
		if err := sites.Add(files[name], strings.Split(files.Origins(), "\n")...); err != nil {
			return nil, fmt.Errorf("your %s: %w", name, err)
		}
	}
	return &Configuration{Sites: sites.Trimmed(), files: files}, nil
}

// CanStage reports whether the copy will reach the managers' staging area. Hadoop's clients have only one trust store,
// so a user who has their own can't.
func (c *Configuration) CanStage() bool { return c.Sites["ssl.client.truststore.location"] == "" }

// Write writes the copy, and returns the variables that put it in force.
func (c *Configuration) Write(t Target) (map[string]string, error) {
	if site.Kerberos(c.Sites) && !t.Finalized {
		return nil, errNotFinalized
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	dir, bin := ConfDir(t.Dir), filepath.Join(t.Dir, "bin")
	env := map[string]string{
		"HADOOP_CONF_DIR": dir, "YARN_CONF_DIR": dir, trustVariable: filepath.Join(dir, trustFile),
		"PATH": putFirst(bin, os.Getenv("PATH")),
		// A framework may send all of HADOOP_CONF_DIR to its containers, so the token must be elsewhere.
		// It is good only from this machine, which may share its home folders with others.
		tokensVariable: filepath.Join(t.Dir, "tokens-"+host),
	}
	// What `hadoop classpath` printed before now starts with the user's own folder, which names the old cluster.
	if path := os.Getenv("HADOOP_CLASSPATH"); path != "" {
		env["HADOOP_CLASSPATH"] = putFirst(dir, path)
	}
	files, err := c.overlay(t)
	if err != nil {
		return nil, err
	}
	tokens, err := t.tokens(site.Kerberos(c.Sites))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(t.Dir, 0o700); err != nil {
		return nil, err
	}
	return env, errors.Join(
		files.Write(dir, 0o600), Folder{"yarn": t.yarnScript()}.Write(bin, 0o700), renameio.WriteFile(env[tokensVariable], tokens, 0o600),
	)
}

func putFirst(dir, path string) string {
	others := slices.DeleteFunc(filepath.SplitList(path), func(other string) bool { return other == dir })
	return strings.Join(append([]string{dir}, others...), ":")
}

// additions returns what is laid over the configuration: properties, by their site file, and whole files.
func (c *Configuration) additions(t Target) (map[string]properties, Folder) {
	files, theirs := Folder{}, c.Sites
	alongside := func(key, value string) string { return strings.TrimPrefix(theirs[key]+","+value, ",") }
	sites := map[string]properties{
		"core-site.xml": {protectionKey: Protection(theirs[protectionKey])},
		yarnSite:        t.yarnSite(),
	}
	if !strings.Contains(theirs["yarn.resource-types"], yarnwire.GPU) {
		sites["resource-types.xml"] = properties{"yarn.resource-types": alongside("yarn.resource-types", yarnwire.GPU)}
	}
	if c.CanStage() {
		sites["hdfs-site.xml"] = t.stagingSite(alongside("dfs.nameservices", yarnwire.StagingHost))
		// In a container the variable is unset, and the file is among those that the framework sent.
		sites["ssl-client.xml"] = properties{
			"ssl.client.truststore.location": "${env." + trustVariable + ":-" + t.ContainerDir + "/" + trustFile + "}",
			"ssl.client.truststore.type":     "jks", "ssl.client.truststore.password": "",
		}
		files[trustFile] = trustStore(t.CA)
	}
	return sites, files
}

func (c *Configuration) overlay(t Target) (conf Folder, err error) {
	conf = maps.Clone(c.files)
	sites, files := c.additions(t)
	sites["mapred-site.xml"] = mapReduceSite
	maps.Copy(conf, files)
	if site.Kerberos(c.Sites) {
		conf["hadoop-env.sh"] = append(slices.Clip(conf["hadoop-env.sh"]), TicketCheck(t.Bobbin)...)
	}
	for name, text := range conf {
		if strings.HasSuffix(name, ".xml") {
			conf[name] = anchorIncludes(text, strings.Split(c.files.Origins(), "\n"))
		} else if strings.HasSuffix(name, "-env.sh") {
			// Hadoop's commands run these, and one that names the user's own folder would send a job to the old cluster.
			conf[name] = fmt.Appendf(slices.Clip(text), "\nexport HADOOP_CONF_DIR=%s YARN_CONF_DIR=%[1]s\n", child.ShellWord(ConfDir(t.Dir)))
		}
	}
	for name, ours := range sites {
		if conf[name], err = overlaySite(conf[name], ours); err != nil {
			return nil, fmt.Errorf("your %s: %w", name, err)
		}
	}
	return conf, nil
}

// mapReduceSite gives way to the user's own settings.
var mapReduceSite = properties{
	// By default a job would run on the client's machine, without a word.
	"mapreduce.framework.name": "yarn",
	// By default a client that finds its job ended would dial a JobHistory server on its own machine, and fail.
	// With no address it takes the result from the managers.
	"mapreduce.jobhistory.address": "${env." + mapreduce.HistoryVariable + ":-}",
	// The shuffle service survives its restart, so a reducer should fetch again rather than have the map run again.
	"mapreduce.reduce.shuffle.fetch.retry.enabled": "true",
}

func (t Target) yarnSite() properties {
	const rm = "yarn.resourcemanager."
	// Hadoop's default pause between tries is 30 s, far longer than a failover. It still tries for 15 minutes.
	site := properties{
		rm + "connect.retry-interval.ms": "250", "yarn.client.failover-sleep-base-ms": "100", "yarn.client.failover-sleep-max-ms": "500",
		"yarn.client.failover-max-attempts": "1800", "yarn.client.nodemanager-connect.retry-interval-ms": "500",
		"yarn.client.application-client-protocol.poll-interval-ms": "20",
		"yarn.client.failover-proxy-provider":                      "org.apache.hadoop.yarn.client.ConfiguredRMFailoverProxyProvider",
		"yarn.timeline-service.enabled":                            "false", "yarn.federation.enabled": "false",
		rm + "ha.enabled": fmt.Sprint(len(t.Managers) > 1), KeptNodeConnections: "100", rm + "principal": renewer(t.Managers),
	}
	var ids []string
	for i, manager := range t.Managers {
		ids = append(ids, fmt.Sprint("bobbin", i+1))
		// MapReduce and Tez look up each id's addresses even when there is no failover.
		suffixes := []string{"." + ids[i]}
		if len(t.Managers) == 1 {
			// Hadoop would put this machine's name in place of a lone manager's loopback address.
			suffixes, site["yarn.web-proxy.address"] = append(suffixes, ""), manager.ProxyAddress
		}
		for _, suffix := range suffixes {
			for _, key := range []string{"address", "scheduler.address", "webapp.https.address"} {
				site[rm+key+suffix] = manager.Address
			}
			// An app master's own UI admits only requests from this host.
			site[rm+"webapp.address"+suffix] = manager.ProxyAddress
		}
	}
	site[rm+"ha.rm-ids"] = strings.Join(ids, ",")
	return site
}

func (t Target) stagingSite(nameServices string) properties {
	const service = yarnwire.StagingHost
	site := properties{
		"dfs.nameservices": nameServices,
		"dfs.client.failover.proxy.provider." + service: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
	}
	var ids []string
	for i, manager := range t.Managers {
		ids = append(ids, fmt.Sprint("rm", i+1))
		site["dfs.namenode.https-address."+service+"."+ids[i]] = manager.Address
	}
	site["dfs.ha.namenodes."+service] = strings.Join(ids, ",")
	return site
}
