package yarnimport

import (
	"fmt"
	"html"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/rm/queues"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/test/must"
	"github.com/bobbin/bobbin/test/script"
)

// TestScripts plays testdata/*.txt. A case is "file", the file's lines, and "import". A line is XML for the fair scheduler,
// KEY=VALUE for the capacity scheduler, whose prefix is left out, or "site KEY=VALUE". In a value, ~ is a space.
func TestScripts(t *testing.T) {
	script.Run(t, func(out *strings.Builder) func(string) {
		var fair, capacity, site string
		property := func(line string) string {
			key, value, _ := strings.Cut(strings.ReplaceAll(line, "~", " "), "=")
			return fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", key, html.EscapeString(value))
		}
		return func(line string) {
			switch rest, ofSite := strings.CutPrefix(line, "site "); {
			case line == "file":
				fair, capacity, site = "", "", ""
			case ofSite:
				site += property(rest)
			case line[0] == '<':
				fair += line
			case line != "import":
				capacity += property(capacityPrefix + line)
			case fair != "":
				out.WriteString(describe(t, "<allocations>"+fair+"</allocations>", site))
			default:
				out.WriteString(describe(t, "<configuration>"+capacity+"</configuration>", site))
			}
		}
	})
}

// describe leaves out what nearly every import has, and TestSamples shows: YARN's defaults, unless site is set.
func describe(t *testing.T, file, site string) string {
	dir := t.TempDir()
	if site != "" {
		must.Succeed(t, os.WriteFile(dir+"/yarn-site.xml", []byte("<configuration>"+site+"</configuration>"), 0o600))
	}
	result, err := Read(strings.NewReader(file), dir)
	if err != nil {
		return fmt.Sprintf("refused: %v\n", err)
	}
	if root := result.Config.Queues[scheduler.Root]; !strings.Contains(site, "allocation") {
		root.YARNMinimum, root.YARNIncrement, root.YARNMaximum = scheduler.Share{}, scheduler.Share{}, scheduler.Share{}
		result.Config.Queues[scheduler.Root] = root
	}
	lines := queues.Diff(scheduler.Config{}, result.Config)
	usual := []string{"YARN's default of", "YARN's other", "sizes of containers", "limits on app masters", "resource-calculator"}
	for _, note := range result.Notes {
		if !slices.ContainsFunc(usual, func(part string) bool { return strings.Contains(note, part) }) {
			lines = append(lines, strings.ReplaceAll(strings.ReplaceAll(note, dir, "DIR"), capacityPrefix, ""))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// FuzzRead checks that whatever is accepted can be sent to a manager, arrives the same, and places an application or refuses it.
func FuzzRead(f *testing.F) {
	for _, name := range []string{"capacity", "fair"} {
		f.Add(string(must.Get(os.ReadFile("testdata/" + name + "-scheduler.xml"))))
	}
	f.Fuzz(func(t *testing.T, file string) {
		if !strings.Contains(file, "include") { // That would read this machine's files.
			checkImport(t, file)
		}
	})
}

// FuzzValues gives each parser of a value more of the time than FuzzRead does.
func FuzzValues(f *testing.F) {
	keys := []string{
		"root.a.capacity", "root.a.maximum-capacity", "root.a.maximum-allocation", "root.a.acl_submit_applications", "root.a.user-limit-factor",
		"root.a.acl_application_max_priority", "root.a.accessible-node-labels.x.capacity", "queue-mappings", "mapping-rule-json",
	}
	for i, seed := range []string{
		"[memory=50%,vcores=2w]", "[memory=4G,vcores=30%,yarn.io/gpu=0]", "memory-mb=4096,vcores=2", "ada,bo ops", "0.5",
		"[user=* max_priority=2]", "3w", "u:%user:%primary_group.%user,g:ops:a", `{"rules":[{"type":"user","matches":"*","policy":"user","parentQueue":"b"}]}`,
	} {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		key, file := keys[int(which)%len(keys)], "<configuration>"
		values := map[string]string{"root.queues": "a,b", "root.a.capacity": "1w", "root.b.capacity": "1w", "root.b." + flexibleKey + "enabled": "true"}
		if values[key] = value; key == "mapping-rule-json" {
			values["mapping-rule-format"] = "json"
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			file += fmt.Sprintf("<property name='%s' value='%s'/>", capacityPrefix+key, html.EscapeString(values[key]))
		}
		checkImport(t, file+"</configuration>")
		checkImport(t, fmt.Sprintf("<allocations><queue name='a'><minResources>%s</minResources><maxResources>%[1]s</maxResources></queue></allocations>", html.EscapeString(value)))
	})
}

func checkImport(t *testing.T, file string) {
	result, err := Read(strings.NewReader(file))
	if err != nil {
		return
	}
	sent, err := queues.Parse(must.Get(queues.Format(result.Config)))
	if diff := queues.Diff(result.Config, sent); err != nil || len(diff) > 0 {
		t.Fatalf("%v %q", err, diff)
	}
	_, _ = must.Get(scheduler.New(sent)).AddApp(scheduler.AppSpec{User: "ada", Groups: []string{"ops"}})
}
