package storagetest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/kerberos"
	"github.com/bobbin/bobbin/internal/storage"
)

// HDFS starts a name node and a data node from the jars in the folder $BOBBIN_TEST_HDFS_JARS, which pom.xml names.
// Any user may write in the folder that it returns.
func HDFS(t testing.TB) (root string, config storage.Config) {
	t.Helper()
	config.User = "test" // the superuser
	return startHDFS(t, t.TempDir(), map[string]string{}, config, "-DHADOOP_USER_NAME="+config.User), config
}

// Security has the settings of a Kerberized HDFS. Each has Hadoop's default, or else "authentication".
type Security struct {
	RenewInterval, MaxLifetime    time.Duration // of its delegation tokens
	RPCProtection, DataProtection string
	// Site has any other keys.
	Site map[string]string
}

// SecureHDFS is an HDFS with Kerberos, whose superuser is hdfs.
type SecureHDFS struct {
	KDC *KDC
	// Root is a folder in which any user may write.
	Root string
	// ConfDir has its site files, and Site their keys.
	ConfDir string
	Site    map[string]string
}

// KerberizedHDFS is HDFS with a KDC of its own.
func KerberizedHDFS(t testing.TB, security Security) *SecureHDFS {
	t.Helper()
	kdc := StartKDC(t)
	site := map[string]string{
		"hadoop.security.authentication": "kerberos", "dfs.block.access.token.enable": "true", "ignore.secure.ports.for.testing": "true",
		"hadoop.security.group.mapping":                "org.apache.hadoop.security.NullGroupsMapping",
		"hadoop.rpc.protection":                        cmp.Or(security.RPCProtection, "authentication"),
		"dfs.data.transfer.protection":                 cmp.Or(security.DataProtection, "authentication"),
		"dfs.namenode.delegation.token.renew-interval": fmt.Sprint(cmp.Or(security.RenewInterval, 24*time.Hour).Milliseconds()),
		"dfs.namenode.delegation.token.max-lifetime":   fmt.Sprint(cmp.Or(security.MaxLifetime, 7*24*time.Hour).Milliseconds()),
		"dfs.web.authentication.kerberos.principal":    "HTTP/localhost@" + Realm,
		"dfs.web.authentication.kerberos.keytab":       kdc.Keytab("HTTP/localhost"),
	}
	for _, server := range []string{"dfs.namenode", "dfs.datanode"} {
		site[server+".kerberos.principal"], site[server+".keytab.file"] = "hdfs/localhost@"+Realm, kdc.Keytab("hdfs/localhost")
	}
	maps.Copy(site, security.Site)
	fs := &SecureHDFS{KDC: kdc, ConfDir: t.TempDir(), Site: site}
	fs.Root = startHDFS(t, fs.ConfDir, site, fs.As("hdfs"), "-Djava.security.krb5.conf="+kdc.Config)
	return fs
}

// As returns a user's access, by a keytab.
func (fs *SecureHDFS) As(principal string) storage.Config {
	login, err := kerberos.FromKeytab(principal, fs.KDC.Keytab(principal), fs.KDC.Config)
	if err != nil {
		fs.KDC.t.Fatal(err)
	}
	return storage.Config{Hadoop: maps.Clone(fs.Site), Kerberos: login}
}

// startHDFS completes site, and writes it in dir.
func startHDFS(t testing.TB, dir string, site map[string]string, superuser storage.Config, javaOption string) (root string) {
	t.Helper()
	jars := os.Getenv("BOBBIN_TEST_HDFS_JARS")
	if jars == "" {
		t.Skip("HDFS is not tested: BOBBIN_TEST_HDFS_JARS is not set (see docs/files.md)")
	}
	address, text := "hdfs://127.0.0.1:"+FreePorts(t, 1)[0], ""
	maps.Copy(site, map[string]string{
		"fs.defaultFS": address, "dfs.replication": "1", "dfs.blocksize": "4194304",
		"dfs.namenode.name.dir": "file://" + dir + "/names", "dfs.datanode.data.dir": dir + "/blocks",
		"dfs.namenode.http-address": "127.0.0.1:0", "dfs.datanode.address": "127.0.0.1:0", "dfs.datanode.http.address": "127.0.0.1:0",
		"dfs.datanode.ipc.address": "127.0.0.1:0", "dfs.datanode.hostname": "127.0.0.1",
		"dfs.namenode.datanode.registration.ip-hostname-check": "false",
	})
	for name, value := range site {
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
	}
	write(t, dir+"/core-site.xml", "<configuration>"+text+"</configuration>")
	write(t, dir+"/hdfs-site.xml", "<configuration>"+text+"</configuration>")
	write(t, dir+"/log4j.properties", "log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\nlog4j.appender.out.layout=org.apache.log4j.SimpleLayout")
	// The servers want their web pages, which the jars lack.
	for _, pages := range []string{"hdfs", "datanode", "static"} {
		if err := os.MkdirAll(filepath.Join(dir, "webapps", pages), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	java := func(class string, args ...string) []string {
		return append([]string{
			"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", dir + ":" + jars + "/*",
			javaOption, "org.apache.hadoop.hdfs.server." + class,
		}, args...)
	}
	if output, err := exec.CommandContext(t.Context(), "java", java("namenode.NameNode", "-format", "-nonInteractive")...).CombinedOutput(); err != nil {
		t.Fatalf("format the name node: %v\n%s", err, output)
	}
	start(t, dir, nil, "java", java("namenode.NameNode")...)
	start(t, dir, nil, "java", java("datanode.DataNode")...)
	superuser.Hadoop = maps.Clone(site)
	superuser.Hadoop["fs.permissions.umask-mode"] = "000"
	return awaitWritable(t, dir, address+"/data", superuser)
}
