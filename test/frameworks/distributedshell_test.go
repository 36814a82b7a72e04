package frameworks_test

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

// startWithHomes starts a cluster whose nodes and user have an HDFS, since these clients stage files in a home folder there.
func startWithHomes(t *testing.T) (*cluster.Cluster, *hadoop.User) {
	hadoop.Folder(t, "hadoop")
	root, _ := storagetest.HDFS(t)
	folder, nodeConf := must.Get(url.Parse(root)), t.TempDir()
	site := hadoop.Site{"fs.defaultFS": "hdfs://" + folder.Host}
	site.Write(nodeConf, "core-site.xml")
	c := hadoop.Start(t, "--nodes", "2", "--set", "agent.containers.env.HADOOP_CONF_DIR="+nodeConf)
	u := hadoop.NewUser(t, c.Shell)
	u.Set("core-site.xml", site)
	u.Set("hdfs-site.xml", hadoop.Site{"dfs.user.home.dir.prefix": folder.Path, "dfs.replication": "1"})
	return c, u
}

func distributedShell(t *testing.T, flags ...string) []string {
	jar := hadoop.Jar(t, "hadoop-yarn-applications-distributedshell")
	return append([]string{"yarn", "jar", jar, "-jar", jar, "-master_memory", "512", "-container_memory", "64"}, flags...)
}

func TestDistributedShell(t *testing.T) {
	_, u := startWithHomes(t)
	must.Do(os.WriteFile(filepath.Join(u.Dir, "script.sh"), []byte(`echo "shell $YARN_SHELL_ID says $(cat word) $1 $WHO"`), 0o644))
	must.Do(os.WriteFile(filepath.Join(u.Dir, "word"), []byte("hello"), 0o644))
	id := u.Do(distributedShell(t, "-num_containers", "3", "-shell_script", "script.sh", "-shell_args", "to", "-shell_env", "WHO=you",
		"-localize_files", "word")...).ApplicationID()
	cluster.WantText(t, u.Do("yarn", "logs", "-applicationId", id).Stdout,
		"shell 1 says hello to you\n", "shell 2 says hello to you\n", "shell 3 says hello to you\n")
}
