package yarnimport

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func imported(t *testing.T, file string) string {
	t.Helper()
	result, err := Read(strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	text, err := yaml.Marshal(result.Config)
	if err != nil {
		t.Fatal(err)
	}
	for _, note := range result.Notes {
		text = append(text, "# "+note+"\n"...)
	}
	return string(text)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestSamples(t *testing.T) {
	for _, name := range []string{"testdata/capacity-scheduler", "testdata/fair-scheduler"} {
		got := imported(t, read(t, name+".xml"))
		if *update {
			if err := os.WriteFile(name+".yaml", []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(read(t, name+".yaml"), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestEncodingsGiveTheSameResult(t *testing.T) {
	clean := read(t, "testdata/capacity-scheduler.xml")
	for label, saved := range map[string]encoding.Encoding{
		"UTF-8": unicode.UTF8BOM, "UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "ISO-8859-1": charmap.ISO8859_1,
	} {
		declared := strings.NewReplacer(`"1.0"`, `"1.0" encoding="`+label+`"`, "\n", "\r\n").Replace(clean)
		file, err := saved.NewEncoder().String(declared)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(imported(t, clean), imported(t, file)); diff != "" {
			t.Errorf("%s:\n%s", label, diff)
		}
	}
}

func TestWrongFilesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"queues: {default: {}}":  "use `apply`",
		"<project/>":             "it starts with <project>",
		"<configuration/>":       "not yarn-site.xml",
		"<allocations>\n<queue>": "line 2",
		`<allocations><queue name="a b"/></allocations>`: `queue "a b"`,
	} {
		if _, err := Read(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestCapacitiesAreNeverRescaled(t *testing.T) {
	const file = `<configuration><property name="yarn.scheduler.capacity.root.queues" value="a,b"/>
		<property name="yarn.scheduler.capacity.root.a.capacity" value="%s"/>
		<property name="yarn.scheduler.capacity.root.b.capacity" value="%s"/></configuration>`
	for _, test := range [][3]string{
		{"70", "50", "under root add up to 120%"},
		{"50.01", "50.01", "50% 50%"},
		{"30", "50", "30% 50%"},
		{"90w", "30w", "75% 25%"},
		{"60", "100w", "60% 40%"},
	} {
		result, err := Read(strings.NewReader(fmt.Sprintf(file, test[0], test[1])))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(result.Config.Queues["a"].Guaranteed, result.Config.Queues["b"].Guaranteed)
		}
		if !strings.Contains(got, test[2]) {
			t.Errorf("%q: got %s", test, got)
		}
	}
}
