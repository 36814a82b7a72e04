package clientconf

import (
	"encoding/pem"
	"os"
	"os/exec"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/test/must"
)

func readAsUsers(t *testing.T, dir string) *Configuration {
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv("YARN_CONF_DIR", "")
	return must.Get(Read())
}

func TestIncludedSettingsAreReadAndSurviveTheCopy(t *testing.T) {
	const key = "fs.s3a.encryption.key"
	dir := t.TempDir()
	t.Setenv("KMS_KEY", "ours")
	must.Do(os.Mkdir(dir+"/site", 0o700))
	must.Do(os.WriteFile(dir+"/site/s3.xml", []byte(`<property name="`+key+`" value="${env.KMS_KEY}"/>`), 0o600))
	must.Do(os.WriteFile(dir+"/core-site.xml", []byte(`<configuration><xi:include href="site/s3.xml"/></configuration>`), 0o600))
	user := readAsUsers(t, dir)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE"}))
	conf, theirs := must.Get(user.overlay(Target{CA: ca})), user.Sites
	var copied site.Configuration
	if err := copied.Add(conf["core-site.xml"]); err != nil || theirs[key] != "ours" || copied.Values()[key] != "ours" {
		t.Errorf("read %q, and from the copy %q: %v", theirs[key], copied.Values()[key], err)
	}
}

func TestStorageKeysKeepTheirLetters(t *testing.T) {
	for encoding, value := range map[string]string{"UTF-8": "café", "ISO-8859-1": "caf\xe9"} {
		site := `<?xml version="1.0" encoding="` + encoding + `"?><configuration><property><name>fs.key</name><value>` + value + "</value></property></configuration>"
		dir := t.TempDir()
		must.Do(Folder{"core-site.xml": []byte(site)}.Write(dir, 0o600))
		if got := readAsUsers(t, dir).Sites; got["fs.key"] != "café" {
			t.Errorf("%s: got %q", encoding, got)
		}
	}
}

func TestMapReduceRunsOnTheClusterUnlessTheUserSaysOtherwise(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(mapreduce.HistoryVariable, "")
	wantSettings(t, properties{"mapreduce.framework.name": "yarn", "mapreduce.jobhistory.address": ""},
		must.Get(readAsUsers(t, dir).overlay(oneManager))["mapred-site.xml"])
	theirs := properties{"mapreduce.framework.name": "local", "mapreduce.jobhistory.address": "history:10020"}
	must.Do(Folder{"mapred-site.xml": siteFile(theirs, false)}.Write(dir, 0o600))
	wantSettings(t, theirs, must.Get(readAsUsers(t, dir).overlay(oneManager))["mapred-site.xml"])
}

func TestTheCopyComesFirstOnAClassPathMadeBeforeIt(t *testing.T) {
	target := oneManager
	target.Dir = t.TempDir()
	t.Setenv("HADOOP_CLASSPATH", "/etc/hadoop/conf:"+ConfDir(target.Dir)+":/jars/*")
	if got := must.Get(readAsUsers(t, "").Write(target))["HADOOP_CLASSPATH"]; got != ConfDir(target.Dir)+":/etc/hadoop/conf:/jars/*" {
		t.Errorf("got %q", got)
	}
}

func TestTheUsersScriptsCannotLeadBackToTheirOwnFolder(t *testing.T) {
	dir, target := t.TempDir(), oneManager
	target.Dir = "/the copy"
	must.Do(Folder{"hadoop-env.sh": []byte("export HADOOP_CONF_DIR=/etc/hadoop/conf KEPT=yes")}.Write(dir, 0o600))
	script := must.Get(readAsUsers(t, dir).overlay(target))["hadoop-env.sh"]
	if got := must.Get(exec.Command("sh", "-c", string(script)+`echo "$HADOOP_CONF_DIR $KEPT"`).Output()); string(got) != "/the copy/hadoop yes\n" {
		t.Errorf("got %q", got)
	}
}
