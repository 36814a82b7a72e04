package yarn_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/bench/peers"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

// hadoopJars has YARN's daemons, and MapReduce for its shuffle.
func hadoopJars(b *testing.B) string {
	return peers.YARNJars(b) + "/*:" + hadoop.Folder(b, "hadoop") + "/*"
}

// logOnlyWarnings is for a folder on a class path. With no settings, Hadoop would format every debug message.
func logOnlyWarnings(dir string) {
	must.Do(os.WriteFile(filepath.Join(dir, "log4j.properties"), []byte(strings.Replace(hadoop.LogSettings, "INFO", "WARN", 1)), 0o600))
}

// realYARN has each daemon in a process of its own, on its own loopback address.
type realYARN struct {
	system
	network  string
	site     hadoop.Site
	managers []*cluster.Process
}

func (h *realYARN) daemon(b *testing.B, own hadoop.Site, classAndArgs ...string) *cluster.Process {
	dir, all := b.TempDir(), maps.Clone(h.site)
	maps.Copy(all, own)
	for _, name := range []string{"yarn-site.xml", "capacity-scheduler.xml", "mapred-site.xml"} {
		all.Write(dir, name)
	}
	hadoop.Site{"hadoop.tmp.dir": dir}.Write(dir, "core-site.xml")
	logOnlyWarnings(dir)
	cmd := exec.Command("java", append([]string{
		h.javaOptions[0], "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Dyarn.log.dir=" + dir, "-Dzookeeper.admin.enableServer=false", "-cp", dir + ":" + hadoopJars(b),
	}, classAndArgs...)...)
	java := must.Get(filepath.EvalSymlinks(cmd.Path))
	cmd.Env, cmd.Dir = append(os.Environ(), "JAVA_HOME="+strings.TrimSuffix(java, "/bin/java"), "HADOOP_CONF_DIR="+dir), dir
	for _, part := range []string{"COMMON", "HDFS", "YARN", "MAPRED"} {
		cmd.Env = append(cmd.Env, "HADOOP_"+part+"_HOME="+os.Getenv("HADOOP_HOME"))
	}
	process := cluster.Launch(b, cmd)
	// A NodeManager takes its time over SIGTERM.
	b.Cleanup(func() {
		if process.Signal(syscall.SIGKILL); b.Failed() {
			b.Log(process.SoFar())
		}
	})
	return process
}

func newYARN(b *testing.B, settings hadoop.Site) *realYARN {
	h := &realYARN{network: fmt.Sprintf("127.%d.%d.", 1+rand.N(250), rand.N(250))}
	h.site = hadoop.Site{
		"yarn.resourcemanager.hostname": h.network + "1", "yarn.nodemanager.resource.memory-mb": "8192", "yarn.nodemanager.resource.cpu-vcores": "8",
		"yarn.nodemanager.vmem-check-enabled": "false", "yarn.nodemanager.disk-health-checker.enable": "false",
		"yarn.resourcemanager.connect.retry-interval.ms": "250",
		"yarn.scheduler.capacity.root.queues":            "default", "yarn.scheduler.capacity.root.default.capacity": "100",
	}
	maps.Copy(h.site, settings)
	dir := b.TempDir()
	// A real YARN's nodes have names. These have none, and its clients would wait for DNS to say so.
	hosts := filepath.Join(dir, "hosts")
	must.Do(os.WriteFile(hosts, []byte("127.0.0.1 localhost "+must.Get(os.Hostname())+"\n"), 0o600))
	h.system = system{
		env: append(withSpark(b, os.Environ()), "HADOOP_CONF_DIR="+dir, "SPARK_LOCAL_IP=127.0.0.1"), conf: dir,
		javaOptions: []string{"-Djdk.net.hosts.file=" + hosts}, rest: "http://" + h.network + "1:8088", web: http.DefaultClient,
	}
	h.site.Write(dir, "yarn-site.xml")
	return h
}

// bestSettings are those with which YARN runs short containers soonest.
var bestSettings = hadoop.Site{
	"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms":                  "50",
	"yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments": "100",
	"yarn.nodemanager.container-monitor.enabled":                               "false",
	"yarn.nodemanager.container-metrics.enable":                                "false",
	"yarn.nodemanager.log-container-debug-info.enabled":                        "false",
	"yarn.nodemanager.sleep-delay-before-sigkill.ms":                           "0",
	"yarn.client.max-cached-nodemanagers-proxies":                              "100",
}

const resourceManager = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"

func startYARN(b *testing.B, settings hadoop.Site) *realYARN {
	h := newYARN(b, settings)
	h.pids = append(h.pids, h.daemon(b, nil, resourceManager).PID())
	for _, host := range []string{h.network + "11", h.network + "12"} {
		h.pids = append(h.pids, h.daemon(b, hadoop.Site{"yarn.nodemanager.hostname": host}, "org.apache.hadoop.yarn.server.nodemanager.NodeManager").PID())
	}
	// A node's pages are the last thing that it starts before it registers.
	awaitPorts(b, h.network+"1:8032", h.network+"11:8042", h.network+"12:8042")
	return h
}

// startYARNPair starts an active manager, a standby and their ZooKeeper.
func startYARNPair(b *testing.B) *realYARN {
	h := newYARN(b, nil)
	const rm = "yarn.resourcemanager."
	delete(h.site, rm+"hostname")
	maps.Copy(h.site, hadoop.Site{
		rm + "ha.enabled": "true", rm + "ha.rm-ids": "1,2", rm + "cluster-id": "peer", "hadoop.zk.address": h.network + "9:2181",
		rm + "hostname.1": h.network + "1", rm + "hostname.2": h.network + "2", "yarn.client.failover-sleep-base-ms": "100",
		"yarn.client.failover-sleep-max-ms": "500", rm + "recovery.enabled": "true",
		rm + "store.class": "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore",
	})
	h.site.Write(h.conf, "yarn-site.xml")
	zoo := filepath.Join(b.TempDir(), "zoo.cfg")
	must.Do(os.WriteFile(zoo, fmt.Appendf(nil, "tickTime=2000\ndataDir=%s\nclientPort=2181\nclientPortAddress=%s9\n", filepath.Dir(zoo), h.network), 0o600))
	h.daemon(b, nil, "org.apache.zookeeper.server.ZooKeeperServerMain", zoo)
	awaitPorts(b, h.network+"9:2181")
	h.managers = append(h.managers, h.daemon(b, hadoop.Site{rm + "ha.id": "1"}, resourceManager))
	awaitPorts(b, h.network+"1:8032")
	h.managers = append(h.managers, h.daemon(b, hadoop.Site{rm + "ha.id": "2"}, resourceManager))
	awaitPorts(b, h.network+"2:8033")
	return h
}

func awaitPorts(b *testing.B, addresses ...string) {
	for _, address := range addresses {
		cluster.Eventually(b, address+" listens", func() bool {
			conn, err := new(net.Dialer).DialContext(b.Context(), "tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
}
