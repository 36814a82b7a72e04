package spark_test

import (
	"fmt"
	"net"
	"os"
	account "os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// Accounts that every Linux system has, standing in for bobbin's and a user's.
const agentAccount, jobAccount = "daemon", "bin"

const installedConfig = `
keeper: {dir: %[1]s/keeper, agentAccount: %[2]s, minUid: 1}
agent: {credentials: %[1]s/agent/credentials, dir: %[1]s/agent, workDirs: [%[1]s/work], keeperDir: %[1]s/keeper, startKeeper: false,
  listen: "%[3]s:0", shufflePort: %[4]s, cores: 2, memory: 4g, gpus: [5, 7], health: {maxDiskUse: 100}}
shuffle: {credentials: %[1]s/agent/credentials, workDirs: [%[1]s/work], listen: "%[3]s:%[4]s"}
`

// addInstalledNode adds a node with two GPUs whose keeper is root and whose other daemons are not, as a package has them.
// It returns the file of the node's keys.
func addInstalledNode(t *testing.T, c *cluster.Cluster) string {
	agent, err := account.Lookup(agentAccount)
	if os.Geteuid() != 0 || err != nil {
		t.Skipf("needs root, and the accounts %s and %s", agentAccount, jobAccount)
	}
	uid, gid, dir := must.Get(strconv.Atoi(agent.Uid)), must.Get(strconv.Atoi(agent.Gid)), t.TempDir()
	must.Do(os.Chmod(filepath.Dir(dir), 0o755))
	for _, name := range []string{"agent", "work"} {
		must.Do(os.Mkdir(filepath.Join(dir, name), 0o711))
	}
	secrets, keys := new(pb.Authority), filepath.Join(dir, "agent", "credentials")
	must.Do(auth.Load(rm.Config{Dir: filepath.Join(c.State, "rm-1")}.AuthorityFile(), secrets))
	authority := must.Get(auth.OpenAuthority(secrets))
	must.Do(auth.Save(keys, must.Get(authority.NodeCredentials("installed", authority.FirstKeys(), c.Client().Profile.Managers))))
	for _, path := range []string{keys, filepath.Dir(keys), filepath.Join(dir, "work")} {
		must.Do(os.Chown(path, uid, gid))
	}

	host, port, _ := net.SplitHostPort(must.Get(c.Client().Nodes(t.Context()))[0].Endpoint.ShuffleAddress)
	config := writeFile(t, dir, "bobbin.yaml", fmt.Sprintf(installedConfig, dir, agentAccount, host+"0", port))
	must.Do(os.Chmod(config, 0o644))
	for _, daemon := range []string{"keeper", "shuffle", "agent"} {
		cmd := c.Command(daemon, "--config", config)
		if cmd.Dir = "/"; daemon != "keeper" {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
		}
		process := cluster.Launch(t, cmd)
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(process.SoFar())
			}
		})
	}
	cluster.Eventually(t, "the node has joined", func() bool { return len(must.Get(c.Client().Nodes(t.Context()))) == 2 })
	return keys
}

func TestAnExecutorHasItsOwnersAccountAndItsGPU(t *testing.T) {
	needSpark(t)
	c := cluster.Start(t, "--nodes", "1")
	keys, owner := addInstalledNode(t, c), c.AddUser(jobAccount)
	submittersOnly := writeFile(t, filepath.Dir(filepath.Dir(keys)), "private", "text")
	var args []string
	for _, setting := range []string{
		"executor.resource.gpu.amount=1", "task.resource.gpu.amount=1", "executor.resource.gpu.discoveryScript=./bobbin-gpus",
		"executor.instances=1", "yarn.shuffle.server.recovery.disabled=true",
	} {
		args = append(args, "--conf", "spark."+setting)
	}
	result := sparkSubmit(owner, slices.Concat(args, probe(t), []string{keys, submittersOnly, "/etc/passwd"})...).Expect(0)
	wantText(t, result.Stdout, probeTotal, "account "+jobAccount, "tokens 0", "gpu [0] of 5\n",
		"can't read "+keys, "can't read "+submittersOnly, "can read /etc/passwd")
	logs := owner.Must("app", "logs", "-f", newest(owner).ID)
	wantText(t, logs.Stdout+logs.Stderr, "a line in the job's own log")
}
