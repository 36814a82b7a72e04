// Package chaos_test breaks a real cluster at random while it runs jobs. Each machine is a network namespace with a
// small disk of its own, so it needs root and iproute2.
//
//	go test ./test/chaos                                              # a short run
//	go test ./test/chaos -v -timeout 1h -faults 250 -seed 7           # the long one: 250 faults on each kind of etcd
//	go test ./test/chaos -run - -bench Failover -benchtime 5x
package chaos_test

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

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "etcd":
		fmt.Fprintln(os.Stderr, serveEtcd(os.Args[1], os.Args[2], os.Args[3]))
		os.Exit(1)
	case "":
		if cannotRun = exec.Command("unshare", "--net", "--mount", "sh", "-c", "ip link add br0 type bridge && command -v nsenter").Run(); cannotRun == nil {
			os.Exit(runIsolated())
		}
	}
	cluster.Main(m)
}

// runIsolated runs the tests again with a network and mounts of their own, which vanish with them.
func runIsolated() int {
	// There will be no way to a module proxy.
	_ = exec.Command("go", "list", "-deps", "../../cmd/bobbin", "../jobs/tasks").Run()
	inner := exec.Command(os.Args[0], os.Args[1:]...)
	inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), roleVariable+"=tests"), os.Stdout, os.Stderr
	inner.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := inner.Run(); err != nil {
		return 1
	}
	return 0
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
