package frameworks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

func TestHiveOnTez(t *testing.T) {
	jars, c := hadoop.Folder(t, "hive"), hadoop.Start(t, "--nodes", "2")
	u := hadoop.NewUser(t, c.Shell)
	w := writeWords(t, u.Dir, storage.Config{}, 2)
	must.Do(os.Mkdir(u.Dir+"/kinds", 0o700))
	must.Do(os.WriteFile(u.Dir+"/kinds/0", []byte("w0,even\nw1,odd\nw2,even\nw3,odd\nabsent,none\n"), 0o600))

	// Hive 4.0 was made for Java 8.
	var opens string
	for _, name := range []string{"lang", "net", "nio", "util", "util.concurrent.atomic", "util.regex"} {
		opens += " --add-opens=java.base/java." + name + "=ALL-UNNAMED"
	}
	tez := u.UseTez()
	u.Env = append(u.Env, "HADOOP_CLASSPATH="+tez+"/*:"+jars+"/*", "HADOOP_CLIENT_OPTS="+opens)
	u.Set("tez-site.xml", hadoop.Site{"tez.am.launch.cmd-opts": opens})
	u.Set("hive-site.xml", hadoop.Site{
		"hive.execution.engine": "tez", "hive.tez.java.opts": opens, "hive.tez.container.size": "1024", "hive.auto.convert.join": "false",
		"datanucleus.schema.autoCreateAll": "true", "hive.metastore.schema.verification": "false", "hive.stats.autogather": "false",
		"hive.metastore.warehouse.dir": t.TempDir(), "hive.exec.scratchdir": u.Dir + "/scratch", "hive.exec.local.scratchdir": t.TempDir(),
		// Hadoop 3.4.2 no longer has it.
		"hive.aux.jars.path":          "file://" + must.Get(filepath.Glob(jars + "/commons-collections-3*.jar"))[0],
		"hive.user.install.directory": t.TempDir(), "hive.materializedview.rewriting": "false", "hive.query.results.cache.enabled": "false",
	})
	query := fmt.Sprintf(`create external table words (word string) location '%s';
		create external table kinds (word string, kind string) row format delimited fields terminated by ',' location '%s/kinds';
		select kind, count(*) from words join kinds on words.word = kinds.word group by kind order by kind`, w.in, u.Dir)
	result := u.Do("hadoop", "org.apache.hadoop.hive.cli.CliDriver", "-e", query)
	if want := fmt.Sprintf("even\t%d\nodd\t%d\n", w.counts["w0"]+w.counts["w2"], w.counts["w1"]+w.counts["w3"]); !strings.HasSuffix(result.Stdout, want) {
		t.Errorf("want %q\n%v", want, result)
	}
	cluster.WantText(t, c.Must("app", "logs", "-f", result.ApplicationID(), "--label", "tez tasks").Stdout, "Reducer 2")
}
