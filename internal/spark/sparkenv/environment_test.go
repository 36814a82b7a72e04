package sparkenv

import (
	"bytes"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	pb "github.com/bobbin/bobbin/proto"
)

func write(t *testing.T, theirs clientconf.Folder) (map[string]string, error) {
	return writeAs(t, Environment{}, theirs)
}

func writeAs(t *testing.T, e Environment, theirs clientconf.Folder) (map[string]string, error) {
	dir := t.TempDir()
	if err := theirs.Write(dir, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"HADOOP_CONF_DIR": dir, "SPARK_CONF_DIR": dir, "YARN_CONF_DIR": "", "HADOOP_TOKEN_FILE_LOCATION": ""} {
		t.Setenv(name, value)
	}
	e.Dir, e.Cluster = filepath.Join(t.TempDir(), "it's here"), Cluster{
		Managers: []*pb.Manager{{Address: "127.0.0.1:7440"}}, Token: "c2VjcmV0.c2VjcmV0", ShufflePort: "7337",
		CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("ca")})),
	}
	env, err := e.Write()
	if err != nil {
		return nil, err
	}
	// A second `eval "$(bobbin env)"` starts from what the first exported.
	for name, value := range env {
		t.Setenv(name, value)
	}
	return e.Write()
}

func TestTheUsersSettingsStay(t *testing.T) {
	site := func(key, value string) []byte {
		return []byte("\ufeff<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\r\n<!-- caf\xe9 <configuration> -->\r\n<configuration>\r\n<property><name>" +
			key + "</name><value>" + value + "</value><final>true</final></property></configuration>")
	}
	env, err := write(t, clientconf.Folder{
		"hdfs-site.xml": site("dfs.nameservices", "prod"), "yarn-site.xml": site("yarn.resourcemanager.address", "old:8032"),
		"core-site.xml": []byte("<configuration/>"), "hive-site.xml": []byte("as it was"),
		defaultsFile: []byte("\ufeffspark.shuffle.service.enabled  false \r\nspark.authenticate false\r\nspark.x ${env:X} C:\\\\é\r\n"),
	})
	if err != nil {
		t.Fatal(err)
	}
	read := func(variable, name string) []byte {
		text, _ := os.ReadFile(filepath.Join(env[variable], name))
		return text
	}
	for name, inOrder := range map[string][]string{
		"hdfs-site.xml": {"caf\xe9", ">prod,bobbin<", ">prod<"}, "yarn-site.xml": {"127.0.0.1:7440", "old:8032"},
		"core-site.xml": {"privacy"}, "hive-site.xml": {"as it was"},
	} {
		var found bool
		rest := string(read("HADOOP_CONF_DIR", name))
		for _, part := range inOrder {
			if _, rest, found = strings.Cut(rest, part); !found || strings.Contains(rest, "bobbin,bobbin") {
				t.Errorf("%s lacks %q, or has it out of order", name, part)
			}
		}
	}
	got, err := parseDefaults(clientconf.Folder{defaultsFile: read("SPARK_CONF_DIR", defaultsFile)})
	if got["spark.shuffle.service.enabled"] != "false" || got["spark.authenticate"] != "true" || got["spark.x"] != `${env:X} C:\é` {
		t.Errorf("got %v, %v", got, err)
	}
	if strings.HasPrefix(env["HADOOP_TOKEN_FILE_LOCATION"], env["HADOOP_CONF_DIR"]) {
		t.Error("the token is in the folder that Spark sends to containers")
	}
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	for site, want := range map[string]string{
		"<configuration><property><name>hadoop.security.authentication</name><value>kerberos</value></property></configuration>": "Kerberos",
		"<configuration><property>": "your core-site.xml: XML syntax error",
	} {
		if _, err := write(t, clientconf.Folder{"core-site.xml": []byte(site)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFlagsAreTranslatedAndTheJobsArgumentsLeftAlone(t *testing.T) {
	env, err := write(t, clientconf.Folder{envFile: []byte("export HADOOP_CONF_DIR=/etc/hadoop")})
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"-v|--name|a b|--proxy-user|ada|job.py|--proxy-user|": "-v|--name|a b|--conf|spark.yarn.appMasterEnv.BOBBIN_PROXY_USER=ada|job.py|--proxy-user|",
		"--num-executors=3|job.py":                            "--num-executors=3|job.py",
		"-c|spark.authenticate=false|job.py":                  "job.py",
		"--conf=spark.shuffle.service.enabled=false|job.py":   "--conf|spark.network.crypto.cipher=AES/CTR/NoPadding|--conf=spark.shuffle.service.enabled=false|job.py",
		"--conf=spark.yarn.jars=x|job.py":                     "--properties-file|" + filepath.Join(env["SPARK_CONF_DIR"], ownJarsFile) + "|--conf=spark.yarn.jars=x|job.py",
		"--class":                                             "--class",
	} {
		if got := source(t, `$HADOOP_CONF_DIR|$*`, strings.Split(given, "|")...); got != env["HADOOP_CONF_DIR"]+"|"+submitClass+"|"+want {
			t.Errorf("%s became %s", given, got)
		}
	}
}

const submitClass = "org.apache.spark.deploy.SparkSubmit"

// source reads spark-env.sh as spark-submit does, and then expands text.
func source(t *testing.T, text string, args ...string) string {
	t.Helper()
	script := `. "$SPARK_CONF_DIR/spark-env.sh"; IFS='|'; printf %s "` + text + `"`
	got, err := exec.CommandContext(t.Context(), "bash", append([]string{"-c", script, "spark-class", submitClass}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatal(err, string(got))
	}
	return string(got)
}

func TestAnOldConfigurationIsRenewed(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "it's renewed")
	env, err := writeAs(t, Environment{Home: &Home{Dir: t.TempDir()}, Bobbin: "touch", Renewal: []string{mark}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, age := range []time.Duration{0, time.Hour} {
		if err := os.Chtimes(filepath.Join(env["SPARK_CONF_DIR"], envFile), time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
		if said := source(t, "", "job.py"); said != "" || exists(mark) != (age > 0) {
			t.Errorf("at the age of %v: renewed is %t, and it said %q", age, exists(mark), said)
		}
	}
}

func TestTheSenderLastsAsLongAsSparkSubmit(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	sender := Environment{Bobbin: "sh", EventsSender: []string{"-c", `cat; rmdir "$0"`}}
	for _, c := range []struct {
		defaults, flags string
		started         bool
	}{
		{"", "job.py", true}, {"", "--deploy-mode cluster job.py", false},
		{"spark.eventLog.dir /mine", "job.py", false}, {"spark.eventLog.enabled false", "job.py", false},
	} {
		env, err := writeAs(t, sender, clientconf.Folder{defaultsFile: []byte(c.defaults)})
		if err != nil {
			t.Fatal(err)
		}
		dir := source(t, `$(wait; ls -d "$TMPDIR"/* 2>/dev/null)`, strings.Fields(c.flags)...)
		if (dir != "") != c.started || exists(dir) {
			t.Errorf("%+v: the folder was %q; it is left: %t", c, dir, exists(dir))
		}
		if text, _ := os.ReadFile(filepath.Join(env["SPARK_CONF_DIR"], defaultsFile)); bytes.Contains(text, []byte("BOBBIN_SPARK_EVENTS")) != (c.defaults == "") {
			t.Errorf("%+v: the settings are\n%s", c, text)
		}
	}
}
