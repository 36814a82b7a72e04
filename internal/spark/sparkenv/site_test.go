package sparkenv

import (
	"os"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/test/must"
)

func TestIncludedSettingsAreReadAndSurviveTheCopy(t *testing.T) {
	const key = "fs.s3a.encryption.key"
	dir := t.TempDir()
	t.Setenv("KMS_KEY", "ours")
	must.Do(os.Mkdir(dir+"/site", 0o700))
	must.Do(os.WriteFile(dir+"/site/s3.xml", []byte(`<property name="`+key+`" value="${env.KMS_KEY}"/>`), 0o600))
	must.Do(os.WriteFile(dir+"/core-site.xml", []byte(`<configuration><xi:include href="site/s3.xml"/></configuration>`), 0o600))
	conf := must.Get(readFolders(dir))
	theirs := must.Get(readSites(conf))
	must.Do(Environment{}.addHadoopSettings(conf, theirs, false))
	var copied site.Configuration
	if err := copied.Add(conf["core-site.xml"]); err != nil || theirs[key] != "ours" || copied.Values()[key] != "ours" {
		t.Errorf("read %q, and from the copy %q: %v", theirs[key], copied.Values()[key], err)
	}
}
