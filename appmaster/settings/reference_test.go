package settings

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/test/docs"
)

const introduction = `# Settings

## Daemons

[deploy/config/bobbin.yaml](../deploy/config/bobbin.yaml), which is installed as /etc/bobbin/bobbin.yaml, shows their
settings and defaults. Queues' settings are in [queues.md](queues.md), and rm.kerberos in [kerberos.md](kerberos.md).

## Go jobs, and the native engine

They have Spark's names and units. Give them with ` + "`--conf KEY=VALUE` or `--properties-file`" + `.
In a Go job, any other key that starts with "spark." draws a warning. The native engine refuses one that could change an answer.
An Apache Spark job takes Spark's own settings.

| key | default | meaning |
|---|---|---|
`

func TestReferencePageIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(introduction)
	row := func(key, def, meaning string) { fmt.Fprintf(&page, "| `%s` | %s | %s |\n", key, def, meaning) }
	for _, key := range slices.SortedFunc(maps.Keys(known), func(a, b string) int { return known[a].order - known[b].order }) {
		row(key, known[key].defaultText(), known[key].meaning)
	}
	row(ExecutorEnvPrefix+"NAME", "", "an environment variable of executors")
	row(DriverEnvPrefix+"NAME", "", "an environment variable of a cluster-mode driver")
	row(HadoopPrefix+"KEY", "", "a setting for S3 or HDFS; see [files.md](files.md)")
	docs.Generated(t, "settings.md", "./appmaster/settings", page.String())
}

func (d declaration) defaultText() string {
	text := fmt.Sprint(d.def)
	switch {
	case d.def == Never:
		return "never"
	case d.def == math.MaxInt32:
		return "no limit"
	case d.def == conf.Size(0), text == "[]", d.check(text) != nil: // These stand for "not set".
		return ""
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "min").Replace(text)
}
