// Package hadoop is the harness for real Hadoop and the frameworks that run on it. From the jars that pom.xml names it lays
// out a folder like a Hadoop installation, which clients and nodes then share.
//
//	func TestMain(m *testing.M) { hadoop.Main(m) }
//
//	func TestPi(t *testing.T) {
//		c := hadoop.Start(t, "--nodes", "2")
//		hadoop.NewUser(t, c.Shell).Do("yarn", "jar", hadoop.Jar(t, "hadoop-mapreduce-examples"), "pi", "2", "10")
//	}
package hadoop

import (
	_ "embed"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

// Variable names the folder that has a subfolder for each framework. Tests are skipped without it.
const Variable = "BOBBIN_TEST_FRAMEWORKS"

// Folder returns the folder of a framework, such as "tez", or skips the test.
func Folder(t testing.TB, framework string) string {
	t.Helper()
	dir := filepath.Join(os.Getenv(Variable), framework)
	if _, err := os.Stat(dir); err != nil || os.Getenv(Variable) == "" {
		t.Skipf("needs Java, and %s in $%s/%[1]s; see test/hadoop/pom.xml", framework, Variable)
	}
	return dir
}

// Jar returns the path of one of Hadoop's, by its name without a version.
func Jar(t testing.TB, name string) string {
	t.Helper()
	found := must.Get(filepath.Glob(filepath.Join(Folder(t, "hadoop"), name+"-[0-9]*.jar")))
	if len(found) != 1 {
		t.Fatalf("want one jar called %s, and found %q", name, found)
	}
	return found[0]
}

//go:embed command.sh
var command []byte

// LogSettings is a log4j.properties that prints what Hadoop's own does.
const LogSettings = `log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.target=System.err
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
`

// Install makes home a HADOOP_HOME, with links to the jars in a folder.
func Install(home, jars string) {
	in := func(dir, name string) string {
		must.Do(os.MkdirAll(filepath.Join(home, dir), 0o755))
		return filepath.Join(home, dir, name)
	}
	for _, jar := range must.Get(filepath.Glob(filepath.Join(jars, "*.jar"))) {
		name, part := filepath.Base(jar), "common/lib"
		if words := strings.Split(name, "-"); words[0] == "hadoop" {
			switch words[1] {
			case "common", "hdfs", "yarn", "mapreduce":
				part = words[1]
			case "distcp", "streaming":
				part = "tools/lib"
			}
		}
		must.Do(os.Symlink(jar, in("share/hadoop/"+part, name)))
	}
	for _, name := range []string{"hadoop", "hdfs", "mapred", "yarn"} {
		must.Do(os.WriteFile(in("bin", name), command, 0o755))
	}
	must.Do(os.WriteFile(in("etc/hadoop", "log4j.properties"), []byte(LogSettings), 0o644))
}

// Site is the properties of a site file.
type Site map[string]string

// Write writes the file.
func (s Site) Write(dir, name string) {
	text := "<configuration>\n"
	for key, value := range s {
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", key, html.EscapeString(value))
	}
	must.Do(os.WriteFile(filepath.Join(dir, name), []byte(text+"</configuration>\n"), 0o644))
}
