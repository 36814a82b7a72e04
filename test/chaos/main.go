// Package chaos breaks a real cluster at random while it runs jobs. The soak and the failover benchmark use it too.
//
// Three managers and three nodes each have a network namespace and a small disk, so it needs root and iproute2.
// A fault kills, stops or pauses a daemon, cuts a machine off from one other or from all, or fills its disk.
// A careless plan adds operators who wipe, truncate or clone a daemon's state, and tenants who fill disks, flood the
// managers, launch what can't run, stall their readers or submit in a loop.
//
// Its own test runs two clusters, on embedded and on external etcd, with up to three faults at once. Each of a
// well-behaved user's acknowledged submissions must become one application with the right result, no node's real
// processes may add up to more than it offers, no tenant may end a daemon or make a node unhealthy, and no container's
// process, file or cgroup may be left. With -prompt, each job must also start within the preemption grace and 5 s
// of the cluster being able to. The seed fixes the faults and their order, not how they fall among the jobs.
//
//	go test ./test/chaos                                               # 12 faults on each cluster
//	go test ./test/chaos -v -timeout 1h -faults 250 -prompt -seed 7    # on a quiet machine
package chaos

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/bobbin/bobbin/test/cluster"
)

// roleVariable tells a copy of the test binary what it is for.
const roleVariable = "BOBBIN_CHAOS_ROLE"

// cannotRun says why the tests are skipped, if they are.
var cannotRun error

// Main takes the place of cluster.Main.
func Main(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "etcd":
		fmt.Fprintln(os.Stderr, serveEtcd(os.Args[1], os.Args[2], os.Args[3]))
		os.Exit(1)
	case "":
		if cannotRun = exec.Command("unshare", "--net", "--mount", "sh", "-c", "ip link add br0 type bridge && command -v nsenter").Run(); cannotRun == nil {
			os.Exit(cluster.RunIsolated(syscall.CLONE_NEWNET|syscall.CLONE_NEWNS, roleVariable+"=tests"))
		}
	}
	cluster.Main(m)
}

// serveEtcd is one member of an external etcd. members is as etcd's --initial-cluster.
func serveEtcd(host, dir, members string) error {
	config := embed.NewConfig()
	config.Name, config.Dir, config.InitialCluster, config.LogLevel = strings.ReplaceAll(host, ".", "-"), dir, members, "error"
	config.ListenPeerUrls, config.ListenClientUrls = []url.URL{{Scheme: "http", Host: host + ":2380"}}, []url.URL{{Scheme: "http", Host: host + ":2379"}}
	config.AdvertisePeerUrls, config.AdvertiseClientUrls = config.ListenPeerUrls, config.ListenClientUrls
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	<-etcd.Server.StopNotify()
	return errors.New("etcd has stopped")
}
